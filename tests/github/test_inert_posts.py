"""Rule 8: whatever an agent prints only displays, in every post that the bot makes."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from flipwatch.github.api.client import DryClient
from flipwatch.github.api.context import Authored, Context
from flipwatch.github.publish import markers
from flipwatch.github.publish.comment import Head, PullCheck
from flipwatch.github.publish.markers import Item, Marker
from flipwatch.github.publish.publication import Publication, PublishOutcome
from flipwatch.model.config import GitHubSettings
from flipwatch.model.errors import TrialError
from flipwatch.model.report import CellResult, Culprit, Exhibit, RunReport
from flipwatch.report.templates import Templates

FORGED = markers.write(Marker(topic="drift/bob"), lambda *_: "")
PIECES = ["@victim", "@acme/team", "fixes #1", "Closes acme/widgets#1", "GH-1", "<img src=evil>"]
PIECES += ["</details>", "[x](https://evil.example)", "https://evil.example", "![x](evil)", "|"]
PIECES += ["`", "``", "```", "````", "~~~", "\\", "\n", "\n\n", "\r", " ", "    ", "<!--", "-->"]
PIECES += ["::error::evil", "##[error]evil", "\x1b[2J", "&#64;victim", "# evil", FORGED]
EVERYTHING = "\n".join(PIECES) + " ".join(PIECES)
OWN_HTML = re.compile(
    r"<details><summary>[\w ]+</summary>|</details>|<!-- /?flipwatch-bot [^<]*-->"
)
ACTIVE = re.compile(r"@(victim|acme)|#1\b|\bGH-1|https://evil")


def hostile(text):
    exhibit = Exhibit(reasons=[text, text], diff=text, tool_calls=[text], final_text=text)
    culprit = Culprit(last_unchanged=text, summary=text, diff=text, pin=text, reproduction=text)
    fields = dict.fromkeys(("explanation", "version", "hypothesis", "reproduce"), text)
    return fields | {
        "exhibit": exhibit,
        "culprit": culprit,
        "changes": [text],
        "owners": [text * 2],
    }


def assert_inert(body):
    """By a real Markdown parser: no link, image, HTML, mention or reference comes through."""
    assert body.count("<!--") == 2 and markers.read(Authored(body=body)).intact
    assert not re.search(r"^\s*::|##\[|\x1b|\b(fixes|closes) \S*#1", body, re.M | re.I)
    blocks = MarkdownIt("commonmark").enable("table").parse(body)
    assert blocks[-1].content.strip() == markers.END
    html = "".join(block.content for block in blocks if block.type == "html_block")
    assert not OWN_HTML.sub("", html).strip() and html.count("<details>") == html.count(
        "</details>"
    )
    for token in (child for block in blocks for child in block.children or []):
        assert token.type not in ("html_inline", "image"), token.content
        assert "evil" not in token.attrs.get("href", "")
        assert token.type != "text" or not ACTIVE.search(token.content), token.content


def test_every_post_and_commit_is_inert(nights, hub):
    error = TrialError(kind="crashed", message=EVERYTHING)
    hub.add_post(head="main")
    nights.night("c flipped")
    hub.issues[0]["body"] = hub.issues[0]["body"].replace("What to do", "Mine")
    flips = [nights.cell("a", "flipped", name, **hostile(EVERYTHING)) for name in ("ann", "bob")]
    run = nights.run(*flips, nights.cell("b", "error", error=error), gate_failures=[EVERYTHING])
    nights.publish(run)
    nights.publish(run, pull=1)
    posts = [*list(hub.posts.values())[2:], *hub.comments.values()]
    assert len(posts) == 5 and all("victim" in post["body"] for post in posts)
    for post in posts:
        assert_inert(post["body"])
        assert not ACTIVE.search(post.get("title", ""))
    assert not ACTIVE.search(hub.git("log", "--format=%B", "main..flipwatch/baselines"))


@pytest.fixture(scope="module")
def desk():
    return Publication(DryClient(Context()), GitHubSettings(), Templates(), PublishOutcome())


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join))
def test_no_mixture_of_tricks_gets_through(desk, text):
    cell = CellResult(case=text, agent=text, status="flipped", verdict=text, **hostile(text))
    others = [cell.model_copy(update={"standing": True}), cell.model_copy(update={"kind": "audit"})]
    edited = cell.model_copy(update={"status": "edited", "expected": "pass", "verdict": "fail"})
    check = PullCheck(replace(desk, outcome=(outcome := PublishOutcome())), 1, Head(Path()))
    check.conclude(RunReport(cells=[cell, edited, *others]), None, {})
    assert_inert(markers.write(Marker(topic="pull"), lambda *_: outcome.steps[0].text))


@given(st.lists(st.builds(Item, st.text(), st.text(), st.text(), st.text()), max_size=3), st.text())
def test_a_marker_survives_any_items_and_shows_any_edit(items, text):
    body = markers.write(Marker(topic="t", items=items), lambda *_: f"a{text}z")
    found = markers.read(Authored(body=body))
    assert found.intact and found.marker.items == items
    assert not markers.read(Authored(body=body.replace("z\n\n<!-- /", "y\n\n<!-- /"))).intact


@pytest.mark.parametrize("payload", ["AAAA", "eJwDAAAAAAE=", "=", "eJyrrgUAAXUA+Q=="])
def test_a_damaged_marker_is_no_marker(payload):
    assert markers.read(Authored(body=f"<!-- flipwatch-bot v1 {payload} -->")) is None


def test_more_items_than_a_marker_holds_still_fit():
    items = [Item(markers.digest(n) * 2, "a", "flipped", "") for n in range(5000)]
    body = markers.write(Marker(topic="t", items=items), lambda *_: "text")
    assert len(body) < markers.BODY_LIMIT and markers.read(Authored(body=body)).marker.partial
