import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flipwatch.github.action.command import CommentCommand, find_command, parse_command
from flipwatch.model.errors import UsageError


@pytest.mark.parametrize(
    "body",
    [
        "/flipwatch run",
        "  /flipwatch run  ",
        "Looks odd.\r\n/flipwatch run\r\nThanks",
        "> /flipwatch accept\n\n/flipwatch run",
        "```\n/flipwatch accept\n```\n/flipwatch run",
        "/flipwatch run\n---\nSent from my phone",
    ],
)
def test_a_command_on_a_line_of_its_own_is_found(body):
    assert find_command(body) == "/flipwatch run"


@pytest.mark.parametrize(
    "body",
    [
        "",
        "try /flipwatch run",
        "/flipwatcher run",
        "`/flipwatch run`",
        "> /flipwatch run",
        "> She wrote:\n/flipwatch run",
        "```sh\n/flipwatch run\n```",
        "````\n```\n/flipwatch run\n```\n````",
        "~~~\n/flipwatch run",
        "    /flipwatch run",
        "- /flipwatch run",
        "<!--\n/flipwatch run\n-->",
        "hidden <!--\n/flipwatch run\n-->",
        "<pre>\n/flipwatch run\n</pre>",
        "see `this\n/flipwatch run\nspan`",
    ],
)
def test_a_command_that_is_only_mentioned_is_ignored(body):
    assert find_command(body) is None


def test_options_are_repeated_or_comma_separated():
    line = (
        "/Flipwatch RUN --case a,b --case=c \u2014agent `claude@2.1.0` --tag x --trials 3 ABC1234"
    )
    assert parse_command(line) == CommentCommand(
        verb="run",
        cases=["a", "b", "c"],
        agents=["claude@2.1.0"],
        tags=["x"],
        trials=3,
        commit="abc1234",
    )


@pytest.mark.parametrize("line", ["/flipwatch", "/flipwatch help", "/flipwatch --help"])
def test_the_bare_prefix_asks_for_help(line):
    assert parse_command(line).verb == "help"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("rnu", "did you mean `run`?"),
        ("run --cases a", "did you mean `--case`?"),
        ("accept --trials 3", "`accept` does not take `--trials`"),
        ("run --trusted-config x", "does not take `--trusted-config`"),
        ("run --trials 0", "whole number"),
        ("run --trials", "whole number"),
        ("run --case --keep", "takes a name"),
        ("run --case $(id)", "takes a name"),
        ("run --agent claude@npm:other", "takes a name"),
        ("run" + " --case a" * 40, "at most 60 words"),
        ("@all`<b>", "unknown command `?all??b?`"),
    ],
)
def test_a_mistake_is_explained(words, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        parse_command(f"/flipwatch {words}")


WORDS = st.sampled_from(["--case", "--agent", "--tag", "--trials", "a,b", "3", "-x"]) | st.text()


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(WORDS, max_size=5))
def test_whatever_is_typed_gives_plain_names_or_a_usage_error(words):
    try:
        command = parse_command(find_command(" ".join(["/flipwatch run", *words])) or "/flipwatch")
    except UsageError as error:
        assert "@" not in str(error)
        return
    for name in command.cases + command.agents + command.tags:
        assert not name.startswith("-")
        assert not re.search(r"[\s$`;|&<>'\"\\]", name)
