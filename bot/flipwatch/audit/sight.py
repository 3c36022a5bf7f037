"""What one launch showed: the text that reached the model, the calls, and the hooks that ran."""

import hashlib
import html
import re
from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any, Literal

from flipwatch.graders.requests import strings_in
from flipwatch.model.trial import Evidence, ModelRequest

Arrival = Literal["whole", "cut", "missing"]

TELLING_LINE = 20
MOST_MARKS = 3
MOST_GAPS = 2
CHARACTERS_A_TOKEN = 4
_LEFT_OUT = re.compile(r"<!--.*?-->|^```!.*?^```", re.DOTALL | re.MULTILINE)
# A CLI fills in arguments, variables, commands' output and imports.
_FILLED_IN = re.compile(r"\$(ARGUMENTS|\d|\{?[A-Za-z_])|![`{]|\{\{args\}\}|(?<!\S)@[\w.]")


def plain(text: str) -> str:
    return " ".join(html.unescape(text).split())


def lines_of(text: str) -> list[str]:
    """Those that should reach the model as they stand. Short ones only if there are no others."""
    lines = dict.fromkeys(filter(None, map(plain, _LEFT_OUT.sub("\n", text).splitlines())))
    fixed = [line for line in lines if not _FILLED_IN.search(line)]
    pieces = (piece for line in lines for piece in re.split(r"\S*[$@`{]\S*", line))
    fixed = fixed or [piece.strip() for piece in pieces if len(piece) >= TELLING_LINE // 2]
    return [line for line in fixed if len(line) >= TELLING_LINE] or fixed


def mark(line: str) -> str:
    return hashlib.sha256(line.encode(errors="replace")).hexdigest()[:6]


def marks_of(lines: list[str]) -> str:
    """Digests of a few lines, by which a text is known again under another name."""
    return " ".join(map(mark, lines[:: max(1, len(lines) // MOST_MARKS)][:MOST_MARKS]))


def _added(before: Any, now: Any) -> Iterator[str]:
    """The strings of a request, less most that the one before it had. Each repeats the last."""
    if isinstance(before, dict) and isinstance(now, dict):
        for key, item in now.items():
            yield str(key)
            yield from _added(before[key], item) if key in before else strings_in(item)
    elif isinstance(before, list) and isinstance(now, list):
        for place, item in enumerate(now):
            yield from () if before[place : place + 1] == [item] else strings_in(item)
    else:
        yield from strings_in(now)


class Sent:
    """The text of some requests."""

    def __init__(self, requests: Iterable[ModelRequest]) -> None:
        bodies = [None, *(each.body for each in requests)]
        parts = dict.fromkeys(part for pair in pairwise(bodies) for part in _added(*pair))
        self.text = "\n".join(map(plain, parts))
        self._last_found = 0

    def __contains__(self, line: object) -> bool:
        if not isinstance(line, str):
            return False
        # Lines are mostly asked for in their order, and the text can have megabytes.
        place = self.text.find(line, self._last_found)
        if place < 0:
            place = self.text.find(line, 0, self._last_found + len(line))
        self._last_found = max(place, 0)
        return place >= 0

    def arrival(self, lines: list[str], elsewhere: Container[str] = ()) -> tuple[Arrival, str]:
        """A line that is also `elsewhere` proves nothing by coming."""
        lost = [line for line in lines if line not in self]
        if not lost:
            return "whole", ""
        if not any(line not in elsewhere for line in lines if line not in lost):
            return "missing", ""
        return "cut", f"{len(lost)} of {len(lines)} lines are lost, from “{lost[0][:60]}”"

    def arrival_of_one(self, lines: list[str], elsewhere: Container[str]) -> tuple[Arrival, str]:
        """A cut leaves the start of a text. A few lines from all over it came with another."""
        outcome, lost = self.arrival(lines, elsewhere)
        came = [line in self for line in lines if line not in elsewhere] if lost else []
        gaps = sum(not present for present, _ in groupby(came))
        if sum(came) < len(came) / 2 and (gaps > MOST_GAPS or not came[0]):
            return "missing", ""
        return outcome, lost


class Sight:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.requests = evidence.requests or []
        self.main = [each for each in self.requests if each.sender == "main"]
        self.calls = evidence.tool_calls
        self.hooks = [run for each in evidence.transcripts for run in each.hooks or ()]

    @cached_property
    def first(self) -> Sent:
        return Sent(self.main[:1])

    @cached_property
    def ever(self) -> Sent:
        return Sent(each for each in self.requests if each.sender != "side")

    @cached_property
    def _children(self) -> list[tuple[ModelRequest, str]]:
        children = (each for each in self.requests if each.sender == "child")
        return [(each, "\n".join(strings_in(each.body))) for each in children]

    def child(self, prompt: str) -> ModelRequest | None:
        """The first request of the subagent that was given this prompt."""
        return next((each for each, text in self._children if prompt in text), None)
