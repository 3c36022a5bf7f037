import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from flipwatch.report import inert

PIECES = [
    *"`*_[]()<>|\\!#~&\n\r\t -:1a",
    *["```", "~~~", "<!--", "-->", "<img src=x>", "](http://x.invalid)", "@octocat", "fixes #1"],
    *["::error::", "##[group]", "\x1b[31m", "&lt;", "    ", "\u2028", "www.x.invalid"],
]
hostile = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def tags(markdown):
    return re.findall(r"<(\w+)", MARKDOWN.render(markdown))


@given(hostile)
def test_text_in_a_table_makes_no_markup_and_no_column(text):
    for render in (inert.text, inert.code):
        found = tags(f"| a | b |\n|---|---|\n| {render(text)} | end |")
        assert [tag for tag in found if tag != "code"] == [
            *["table", "thead", "tr", "th", "th", "tbody", "tr", "td", "td"]
        ]
        assert "<td>end</td>" in MARKDOWN.render(f"| a | b |\n|-|-|\n| {render(text)} | end |")


@given(hostile)
def test_text_outside_code_holds_no_mention_reference_or_marker(text):
    rendered = inert.text(text)
    prose = re.sub(r"<code>.*?</code>", "", MARKDOWN.renderInline(rendered))
    assert not re.search(r"@\w|#\d|://|www\.", prose)
    assert "<!--" not in rendered
    assert "fixes #1" not in rendered


@given(hostile)
def test_a_fence_cannot_be_closed_from_inside(text):
    assert tags(f"{inert.fence(text)}\n\n# after") == ["pre", "code", "h1"]
    assert "<!--" not in inert.fence(text)


@given(hostile)
def test_a_log_line_holds_no_runner_command_or_escape(text):
    logged = inert.for_log(text)
    assert not any(line.strip().startswith("::") for line in logged.splitlines())
    assert "##[" not in logged
    assert "\x1b" not in logged


@pytest.mark.parametrize("text", ["file_contains out.txt: no `hello` in it", "2.1.328 (é)"])
def test_ordinary_text_is_left_as_it_is(text):
    assert inert.text(text) == text


WORDS = ["a", "Z9", "www", "gh", "fixes", "1", *" .,;-", ". ", "_", "é", "\u212a"]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(WORDS), max_size=6).map("".join))
def test_plain_words_come_out_as_they_would_the_long_way(text):
    # A final `!` means nothing in Markdown, and is no plain word.
    assert inert.text(text.strip()) + "!" == inert.text(text.strip() + "!")
