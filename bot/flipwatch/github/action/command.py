"""Reads `/flipwatch ...` from a comment. What comes out is checked values, never the text."""

import datetime
import re
from collections.abc import Iterator
from contextlib import suppress

from markdown_it import MarkdownIt

from flipwatch.model.base import Record
from flipwatch.model.errors import UsageError, suggestion

PREFIX = "/flipwatch"
OPTIONS = {
    "run": ("--case", "--agent", "--tag", "--trials"),
    "rerun": ("--trials",),
    "accept": ("--case", "--agent", "--tag"),
    "bisect": ("--case", "--agent"),
    "ignore": ("--case", "--release", "--agent", "--until", "--reason"),
    "snooze": ("--case", "--release", "--agent", "--until", "--reason"),
    "rebuild": (),
    "help": (),
}
_LISTS = {"--case": "cases", "--agent": "agents", "--tag": "tags"}
_NAME = re.compile(r"[\w*][\w.:/*+@-]{0,199}")
# After the @ goes a release or its tag. npm would also take a URL or another package there.
_AGENT = re.compile(r"[^@]+(@\w[\w.+-]*)*")
# The id of a fact holds a command or a path, so it may be quoted.
_FACT = re.compile(r"\w+/[ -+\--~]{1,200}")
_WORD = re.compile(r"""(?:--case=)?(?:`\w+/[^`]*`|"\w+/[^"]*")(?!\S)|\S+""")
_COMMIT = re.compile(r"[0-9a-f]{7,40}")
_MOST_WORDS = 60


class CommentCommand(Record):
    verb: str
    cases: list[str] = []
    agents: list[str] = []
    tags: list[str] = []
    trials: int | None = None
    release: str | None = None
    until: datetime.date | None = None
    reason: str = ""
    commit: str | None = None
    """The head commit that the commenter saw, or the start of it."""


def find_command(body: str) -> str | None:
    """The first line that is meant as a command: not quoted, in code, in a list or in HTML."""
    lines = (line.strip() for line in _own_lines(body))
    return next((line for line in lines if line.lower().split()[:1] == [PREFIX]), None)


def parse_command(line: str) -> CommentCommand:
    # Phones turn two hyphens into a dash.
    words = _WORD.findall(re.sub(r"(?<=\s)[\u2013\u2014]", "--", line))[1:] or ["help"]
    if len(words) > _MOST_WORDS:
        raise UsageError(f"a command takes at most {_MOST_WORDS} words")
    verb = "help" if words[0] in ("--help", "-h") else words[0].lower()
    if verb not in OPTIONS:
        raise UsageError(f"unknown command `{_shown(verb)}`{suggestion(verb, OPTIONS)}")
    command, rest = CommentCommand(verb=verb), iter(words[1:])
    while (word := next(rest, None)) is not None:
        option, equals, value = word.partition("=")
        if option == "--reason" and option in OPTIONS[verb]:
            said = [value, *rest]
            names = [it.partition("=")[0] for it in said]
            end = next((at for at, it in enumerate(names) if it in OPTIONS[verb]), len(said))
            command.reason, rest = " ".join(said[:end]).strip(" '\"")[:300], iter(said[end:])
        elif _COMMIT.fullmatch(word.lower()) and not command.commit:
            command.commit = word.lower()
        elif option not in OPTIONS[verb]:
            hint = suggestion(option, OPTIONS[verb])
            raise UsageError(f"`{verb}` does not take `{_shown(option)}`{hint}")
        else:
            _set(command, option, (value if equals else next(rest, "")).strip("`'\""))
    return command


def _day(text: str) -> datetime.date:
    today = datetime.datetime.now(datetime.UTC).date()
    if days := re.fullmatch(r"([1-9]\d{0,2})([dw])", text):
        return today + datetime.timedelta(int(days[1]) * (7 if days[2] == "w" else 1))
    with suppress(ValueError):
        if (day := datetime.date.fromisoformat(text)) >= today:
            return day
    raise UsageError("`--until` takes a day to come, as YYYY-MM-DD, or a span such as 14d or 2w")


def _set(command: CommentCommand, option: str, value: str) -> None:
    if option == "--until":
        command.until = _day(value)
        return
    if option == "--release":
        if not re.fullmatch(r"\d[\w.+-]{0,59}", value):
            raise UsageError("`--release` takes a version, such as 1.2.3")
        command.release = value
        return
    if option == "--trials":
        if not re.fullmatch(r"[1-9][0-9]{0,8}", value):
            raise UsageError("`--trials` takes a whole number, from 1")
        command.trials = int(value)
        return
    for name in value.split(","):
        is_name = _NAME.fullmatch(name) or (option == "--case" and _FACT.fullmatch(name))
        if not is_name or (option == "--agent" and not _AGENT.fullmatch(name)):
            raise UsageError(f"`{option}` takes a name, or several with commas between them")
        getattr(command, _LISTS[option]).append(name)


def _own_lines(body: str) -> Iterator[str]:
    lines = re.split(r"\r\n|\r|\n", body)
    for token in MarkdownIt("commonmark").disable("lheading").parse(body):
        if token.type == "paragraph_open" and token.level == 0 and token.map:
            paragraph = "\n".join(lines[slice(*token.map)])
            # A code span or an HTML comment can run over several lines.
            yield from re.sub(r"(?s)(?<!`)(`+)(?!`).*?\1|<!--.*?-->", _joined, paragraph).split(
                "\n"
            )


def _joined(match: re.Match[str]) -> str:
    return match[0].replace("\n", " ")


def _shown(word: str) -> str:
    return re.sub(r"[^\w.=/-]", "?", word[:40])
