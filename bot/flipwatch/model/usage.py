"""Tokens, and what they cost."""

from collections.abc import Iterable

from pydantic import Field

from flipwatch.model.base import Record, Spec


class Usage(Record):
    """Token counts. The classes never overlap, whatever a CLI's own habit is."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    reasoning: int = 0

    @property
    def total(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.output + self.reasoning

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count + getattr(other, name) for name, count in self})

    def __sub__(self, other: "Usage") -> "Usage":
        return Usage(**{name: max(0, count - getattr(other, name)) for name, count in self})

    @classmethod
    def sum(cls, parts: "Iterable[Usage | None]") -> "Usage | None":
        """The sum of the known parts; None when there are none."""
        known = [part for part in parts if part is not None]
        return sum(known, cls()) if known else None

    @classmethod
    def from_totals(cls, *, cached_in_input: bool = False, **counts: int) -> "Usage":
        """From counts whose output has the reasoning in it, and whose input may have the cache."""
        usage = cls(**counts)
        cached = usage.cache_read + usage.cache_write if cached_in_input else 0
        return usage - cls(input=cached, output=usage.reasoning)


class Price(Spec):
    """Dollars for a million tokens. Cache rates default to `input`, reasoning to `output`."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)
    reasoning: float | None = Field(default=None, ge=0)


class Figures(Record):
    """What a trial took, or the mean or sum over several. None means unknown, never zero."""

    turns: float | None = None
    seconds: float | None = None
    tokens: float | None = None
    dollars: float | None = None

    @classmethod
    def sum(cls, parts: "list[Figures]") -> "Figures":
        """A figure that is unknown in any part is unknown in the sum."""
        columns = {name: [getattr(part, name) for part in parts] for name in cls.model_fields}
        return cls(**{n: sum(v) for n, v in columns.items() if v and None not in v})

    @classmethod
    def mean(cls, parts: "list[Figures]") -> "Figures":
        total = cls.sum(parts)
        return cls(**{name: round(v / len(parts), 6) for name, v in total if v is not None})
