"""Reads what a program or a provider wrote: JSON of any shape, its tokens and its models."""

import json
import re
from collections.abc import Iterator
from typing import Any

from flipwatch.model.transcript import Transcript, Usage

MESSAGE_LIMIT = 500
_ANY_MODEL = ("auto", "default", "best", "opusplan")


class Event:
    """A JSON object. A value that is absent, or of another type, reads as empty."""

    def __init__(self, data: object = None) -> None:
        self.data: dict[str, Any] = data if isinstance(data, dict) else {}

    @classmethod
    def parse(cls, text: str | bytes) -> "Event":
        if isinstance(text, bytes):
            text = text.decode(errors="replace")
        try:
            data = json.loads(text.lstrip("\ufeff"))
            if "\\ud" in text or "\\uD" in text:
                # Half of a surrogate pair is valid JSON, but could not be stored as UTF-8.
                data = json.loads(json.dumps(data, ensure_ascii=False).encode(errors="replace"))
        except (ValueError, RecursionError):
            return cls()
        return cls(data)

    def __bool__(self) -> bool:
        return bool(self.data)

    def __getitem__(self, key: str) -> "Event":
        return Event(self.data.get(key))

    def text(self, key: str) -> str:
        value = self.data.get(key)
        return value if isinstance(value, str) else ""

    def count(self, key: str) -> int:
        value = self.data.get(key)
        return value if type(value) is int and 0 < value < 10**15 else 0

    def amount(self, key: str) -> float:
        """Like `count`, for a number that need not be whole."""
        value = self.data.get(key)
        return float(value) if type(value) is float and 0 < value < 10**15 else self.count(key)

    def flag(self, key: str) -> bool:
        return self.data.get(key) is True

    def texts(self, key: str) -> list[str]:
        return [item for item in self._list(key) if isinstance(item, str)]

    def each(self, key: str) -> list["Event"]:
        return [Event(item) for item in self._list(key)]

    def members(self) -> Iterator[tuple[str, "Event"]]:
        return ((key, Event(value)) for key, value in self.data.items())

    def content(self, key: str) -> str:
        """Text that is given either as a string or as a list of blocks."""
        return self.text(key) or "\n".join(filter(None, (b.text("text") for b in self.each(key))))

    def _list(self, key: str) -> list[Any]:
        value = self.data.get(key)
        return value if isinstance(value, list) else []


def anthropic_usage(usage: Event) -> Usage:
    """Cached tokens stand apart from the input. Reasoning, where it is told, is in the output."""
    thinking = usage["output_tokens_details"].count("thinking_tokens")
    return Usage.from_totals(
        input=usage.count("input_tokens"),
        cache_read=usage.count("cache_read_input_tokens"),
        cache_write=usage.count("cache_creation_input_tokens"),
        output=usage.count("output_tokens"),
        reasoning=thinking or usage.count("reasoning_tokens"),
    )


def usage_by_model(models: Event) -> dict[str, Usage]:
    """The `modelUsage` of Claude Code, which Grok Build also writes."""
    return {
        model: Usage.from_totals(
            input=counts.count("inputTokens"),
            cache_read=counts.count("cacheReadInputTokens"),
            cache_write=counts.count("cacheCreationInputTokens"),
            output=counts.count("outputTokens"),
            reasoning=counts.count("thinkingTokens"),
        )
        for model, counts in models.members()
    }


def one_line(message: str) -> str:
    return " ".join(message[: MESSAGE_LIMIT * 4].split())[:MESSAGE_LIMIT]


def other_model_notes(transcript: Transcript, *asked_for: str | None) -> list[str]:
    """A note for each model of the main agent that does not fit one of these names."""
    answers = (turn.model for turn in transcript.turns if turn.subagent is None)
    notes = []
    for answered in dict.fromkeys(filter(None, answers)):
        if unmet := [name for name in asked_for if name and not is_same_model(name, answered)]:
            notes.append(f"`{answered}` answered, though `{unmet[0]}` was asked for")
    return notes


def is_same_model(asked: str, answered: str) -> bool:
    """`sonnet` fits any Sonnet, and a full name fits its dated releases."""
    asked, answered = (
        re.sub(r"\[\w+]$|-latest$", "", name.lower().rpartition("/")[2])
        for name in (asked, answered)
    )
    if asked.partition("-")[0] in _ANY_MODEL:
        return True
    if not re.search(r"\d", asked):
        return asked in answered
    return re.fullmatch(re.escape(asked) + r"([-@]\d{3,}[\d-]*)?", answered) is not None
