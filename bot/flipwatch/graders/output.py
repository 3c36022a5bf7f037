"""Graders of what the agent printed: its final text, its raw event stream, and its screen."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field

from flipwatch.graders.base import Finding, Found, Grader, Scene, cannot_tell, doubted
from flipwatch.graders.expectations import (
    Count,
    TextTest,
    count_finding,
    same_value,
    shown,
    value_at,
)
from flipwatch.graders.patterns import (
    OneOrMany,
    TellingPattern,
    Text,
    around,
    listed,
    misspelt,
    search,
)
from flipwatch.model.base import JsonData
from flipwatch.model.transcript import Gap, is_garbled
from flipwatch.util.text import count

_BREAK = re.compile(r"[ │]*\n[ │]*")
_BLANK_LINE = re.compile(r"\n[ │]*\n[\s│]*")

PromptIndex = Annotated[
    int | None, Field(ge=0, description="Only this one of the trial's prompts, counted from 0.")
]


class OutputGrader(Grader):
    ignore_case: bool = False
    """Letter case does not count."""
    prompt_index: PromptIndex = None
    role: str | None = None
    """Only this role of a team."""

    def gaps(self, scene: Scene) -> list[Gap]:
        last = scene.transcripts(self.prompt_index, self.role)[-1]
        return [gap for gap in last.gaps if gap.part == "output"]

    def apply(self, test: TextTest, scene: Scene) -> Finding:
        last = scene.transcripts(self.prompt_index, self.role)[-1]
        return test.check_evidence(scene, "the output", last.final_text)


class OutputContains(OutputGrader):
    """The agent's final text holds a text."""

    key = "output_contains"
    shorthand = "text"
    text: Text
    """The text to look for."""

    def check(self, scene: Scene) -> Finding:
        return self.apply(TextTest(contains=self.text, ignore_case=self.ignore_case), scene)


class OutputMatches(OutputGrader):
    """A regular expression matches somewhere in the agent's final text."""

    key = "output_matches"
    shorthand = "pattern"
    pattern: TellingPattern
    """The pattern to look for."""

    def check(self, scene: Scene) -> Finding:
        return self.apply(TextTest(matches=self.pattern, ignore_case=self.ignore_case), scene)


class StreamContains(Grader):
    """The CLI's raw stdout holds a text."""

    key = "stream_contains"
    needs = "stream"
    looks_at = ("stream",)
    shorthand = "text"
    text: Text
    """The text to look for."""
    prompt_index: PromptIndex = None

    def check(self, scene: Scene) -> Finding:
        return TextTest(contains=self.text).check_evidence(
            scene, "stdout", scene.stream(self.prompt_index)
        )


class StreamMatches(Grader):
    """A regular expression matches somewhere in the CLI's raw stdout."""

    key = "stream_matches"
    needs = "stream"
    looks_at = ("stream",)
    shorthand = "pattern"
    pattern: TellingPattern
    """The pattern to look for."""
    prompt_index: PromptIndex = None

    def check(self, scene: Scene) -> Finding:
        return TextTest(matches=self.pattern).check_evidence(
            scene, "stdout", scene.stream(self.prompt_index)
        )


class ScreenGrader(Grader):
    needs = "screen"
    looks_at = ("screen",)
    ignore_case: bool = False
    """Letter case does not count."""
    prompt_index: PromptIndex = None

    def screens(self, scene: Scene) -> list[str]:
        transcripts = scene.transcripts(self.prompt_index)
        if not all(any(s.text.strip() for s in each.screens) for each in transcripts):
            raise cannot_tell("no screen was kept")
        return [screen.text for each in transcripts for screen in each.screens]

    def apply(self, test: TextTest, scene: Scene) -> Finding:
        screens = self.screens(scene)
        # The program has wrapped its lines, between words or within one, but never to a blank line.
        blocks = [block for each in screens for block in _BLANK_LINE.split(each)]
        texts = ["\n\n".join(_BREAK.sub(joint, each) for each in blocks) for joint in (" ", "")]
        texts.insert(0, "\n\n".join(screens))
        holding = [text for text in texts if test.holds(text)] if test.is_local else []
        return test.check_evidence(scene, "the screen", (holding or texts)[0])


class ScreenContains(ScreenGrader):
    """The terminal showed a text, however it was wrapped."""

    key = "screen_contains"
    shorthand = "text"
    text: Text
    """The text to look for."""

    def check(self, scene: Scene) -> Finding:
        shown, words = "\n".join(self.screens(scene)), self.text.split()
        gap = f"(?:{_BREAK.pattern})?"
        pattern = r"[\s│]+".join(gap.join(map(re.escape, word)) for word in words)
        if span := search(pattern, shown, ignore_case=self.ignore_case):
            return Found(True, f"the screen has {around(shown, *span)}")
        return self.apply(TextTest(contains=self.text, ignore_case=self.ignore_case), scene)


class ScreenMatches(ScreenGrader):
    """A regular expression matches somewhere in what the terminal showed."""

    key = "screen_matches"
    shorthand = "pattern"
    pattern: TellingPattern
    """The pattern to look for."""

    def check(self, scene: Scene) -> Finding:
        return self.apply(TextTest(matches=self.pattern, ignore_case=self.ignore_case), scene)


def _is_one_document(stream: str) -> bool:
    try:
        json.loads(stream)
    except ValueError:
        return False
    return True


def stream_events(stream: str) -> Iterator[Any]:
    """The JSON lines of a stream, or the whole of it where it is one document."""
    for text in [stream] if _is_one_document(stream) else stream.split("\n"):
        with suppress(ValueError):
            yield json.loads(text)


class StreamEvent(Grader):
    """The CLI printed a JSON event with given values and keys."""

    key = "stream_event"
    needs = "stream"
    looks_at = ("stream",)
    where: dict[str, JsonData] = {}
    """Places in the event, such as `usage.output_tokens`, and their values."""
    has: Annotated[list[Text], OneOrMany] = []
    """Places that must exist."""
    count: Count | None = None
    """How many such events."""
    prompt_index: PromptIndex = None

    @property
    def subject(self) -> str:
        return " ".join([*(f"{at}={value}" for at, value in self.where.items()), *self.has])

    def check(self, scene: Scene) -> Finding:
        every = range(len(scene.evidence.transcripts))
        indexes = every if self.prompt_index is None else [self.prompt_index]
        streams = [scene.stream(index) for index in indexes]
        events = [event for stream in streams for event in stream_events(stream)]
        mismatches = [self._mismatches(event) for event in events]
        found = mismatches.count([])
        phrase = f"{found} of {count(len(events), 'event')} fit"
        if events and not found:
            fewest = min(reversed(mismatches), key=len)
            phrase += f"; the nearest has {listed(fewest)}"
        return doubted(count_finding(self.count, found, phrase), self._doubt(streams, events))

    def _doubt(self, streams: list[str], events: list[Any]) -> str | None:
        if not events:
            return "the agent printed no JSON event"
        in_lines = (each for each in streams if not _is_one_document(each))
        if any(is_garbled(line) for each in in_lines for line in each.split("\n")):
            return "a line of the output is not JSON"
        keys = [key for event in events if isinstance(event, dict) for key in event]
        for at in (*self.where, *self.has):
            first = re.split(r"[./[]", at.lstrip("$./"))[0]
            if meant := misspelt(first, keys):
                return f"no event has `{first}`; did you mean `{meant}`?"
        return None

    def _mismatches(self, event: Any) -> list[str]:
        found = []
        for at in (*self.where, *self.has):
            try:
                value = value_at(event, at)
            except LookupError:
                found.append(f"no `{at}`")
                continue
            if at in self.where and not same_value(value, self.where[at]):
                found.append(f"{at}={shown(value)}")
        return found
