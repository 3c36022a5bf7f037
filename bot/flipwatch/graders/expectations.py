"""What a text, a number or a JSON value is expected to be. Many graders share these."""

import json
import re
from contextlib import nullcontext, suppress
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from flipwatch.graders.base import Finding, Found, Scene
from flipwatch.graders.patterns import Pattern, Text, around, instead, quoted, search
from flipwatch.model.base import Spec
from flipwatch.util.text import clip


def _tidy(text: str) -> str:
    return text.replace("\r\n", "\n").rstrip("\n")


class TextTest(Spec):
    """One test of a text. Written as a plain string, it means `contains`."""

    contains: Text | None = None
    """The text is somewhere in it."""
    equals: str | None = None
    """It is the whole text. Line endings and final newlines do not count."""
    matches: Pattern | None = None
    """The pattern is found in it."""
    ignore_case: bool = False
    """Letter case does not count."""

    @model_validator(mode="after")
    def _one_test(self) -> Self:
        if [self.contains, self.equals, self.matches].count(None) != 2:
            raise ValueError("give exactly one of `contains`, `equals` and `matches`")
        return self

    def __str__(self) -> str:
        if self.matches is not None:
            return f"matching {quoted(self.matches)}"
        if self.contains is not None:
            return f"containing {quoted(self.contains)}"
        return f"equal to {quoted(self.equals or '')}"

    @property
    def is_local(self) -> bool:
        """A match says nothing of the rest of the text, as `\\A(?!.*TODO)` does."""
        return self.equals is None and not re.search(r"\(\?<?!|\\[AZz]", self.matches or "")

    def holds(self, text: str) -> bool:
        return self._span(text) is not None

    def check(self, what: str, text: str) -> Finding:
        """`what` names the text in the reason: "`out.txt`", "the output"."""
        span = self._span(text)
        if self.equals is not None:
            found = f"is {quoted(text)}" if span else _first_difference(self.equals, text)
            return Finding(span is not None, f"{what} {found}")
        if span:
            return (Found if self.is_local else Finding)(True, f"{what} has {around(text, *span)}")
        wanted = self.contains or self.matches or ""
        verb = "contain" if self.contains else "match"
        return Finding(False, f"{what} does not {verb} {quoted(wanted)}; {instead(wanted, text)}")

    def check_evidence(self, scene: Scene, what: str, text: str) -> Finding:
        """Like `check`, for a text in which secrets were masked."""
        if not (finding := self.check(what, text)).holds:
            scene.require_unmasked(self.holds, text)
        return finding

    def _span(self, text: str) -> tuple[int, int] | None:
        text = text.replace("\r\n", "\n")
        if self.matches is not None:
            return search(self.matches, text, ignore_case=self.ignore_case)
        wanted = (self.contains or self.equals or "").replace("\r\n", "\n")
        if self.ignore_case:
            text, wanted = text.lower(), wanted.lower()
        if self.equals is not None:
            return (0, len(text)) if _tidy(text) == _tidy(wanted) else None
        start = text.find(wanted)
        return (start, start + len(wanted)) if start >= 0 else None


def _first_difference(wanted: str, text: str) -> str:
    expected, found = _tidy(wanted).split("\n"), _tidy(text).split("\n")
    for number, (left, right) in enumerate(zip(expected, found, strict=False), 1):
        if left != right:
            return f"differs at line {number}: expected {quoted(left)}, found {quoted(right)}"
    if len(found) > len(expected):
        return f"has an extra line {len(expected) + 1}: {quoted(found[len(expected)])}"
    return f"ends before line {len(found) + 1}: expected {quoted(expected[len(found)])}"


class Bounds(Spec):
    """A range of numbers, both ends included."""

    min: float | None = Field(default=None, ge=0)
    """At least this."""
    max: float | None = Field(default=None, ge=0)
    """At most this."""
    equals: float | None = Field(default=None, ge=0)
    """Exactly this."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if (self.equals is None) == (self.min is None and self.max is None):
            raise ValueError("give `min`, `max` or both, or else `equals`")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("`min` is above `max`")
        if self.min == 0 and self.max is None:
            raise ValueError("`min: 0` alone allows every number, so it checks nothing")
        return self

    @property
    def wanted(self) -> str:
        ends = {"exactly": self.equals, "at least": self.min, "at most": self.max}
        return " and ".join(f"{word} {end:,.10g}" for word, end in ends.items() if end is not None)

    def is_settled(self, number: float) -> bool:
        """Whether every greater number would be judged the same."""
        most = self.max if self.equals is None else self.equals
        return self.allows(number) if most is None else number > most

    def allows(self, number: float) -> bool:
        if self.equals is not None:
            return number == self.equals
        return number >= (self.min or 0) and (self.max is None or number <= self.max)


def count_finding(count: Bounds | None, found: float, phrase: str) -> Finding:
    """With no `count`, one is enough."""
    holds = count.allows(found) if count else found > 0
    kind = Found if (count.is_settled(found) if count else holds) else Finding
    return kind(holds, f"{phrase}; expected {count.wanted}" if count and not holds else phrase)


def _under(key: str) -> Any:
    return lambda value: value if isinstance(value, dict | Spec | None) else {key: value}


TextMatch = Annotated[
    TextTest, BeforeValidator(_under("contains"), json_schema_input_type=str | TextTest)
]
Count = Annotated[Bounds, BeforeValidator(_under("equals"), json_schema_input_type=int | Bounds)]


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def shown(value: Any) -> str:
    return clip(json.dumps(value, ensure_ascii=False, default=str), 120)


def same_value(left: Any, right: Any) -> bool:
    """Equality as JSON means it: Python alone would take `true` for 1."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same_value(left[k], right[k]) for k in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same_value, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def value_at(document: Any, place: str, *, lenient: bool = False) -> Any:
    """Follow `a.b[0].c`, or the JSON Pointer `/a/b/0/c`. LookupError says where it stopped.

    `*` in place of an index gives a list, with what follows taken from each item, or if `lenient`
    from each that has it.
    """
    if place.startswith("/"):
        steps = [step.replace("~1", "/").replace("~0", "~") for step in place.split("/")[1:]]
    else:
        dotted = place.replace("[", ".").replace("]", "")
        steps = [step for step in dotted.split(".") if step not in ("", "$")]
    for number, step in enumerate(steps):
        if step == "*" and isinstance(document, list):
            rest = "".join(
                f"/{s.replace('~', '~0').replace('/', '~1')}" for s in steps[number + 1 :]
            )
            return _of_each(document, rest, lenient)
        if isinstance(document, dict) and step in document:
            document = document[step]
        elif isinstance(document, list) and _is_index(step, len(document)):
            document = document[int(step)]
        else:
            raise LookupError(f"no `{step}` in {shown(document)}")
    return document


def _of_each(items: list[Any], place: str, lenient: bool) -> list[Any]:
    values = []
    for item in items:
        with suppress(LookupError) if lenient else nullcontext():
            values.append(value_at(item, place, lenient=lenient))
    if items and not values:
        raise LookupError(f"no item has `{place}`")
    return values


def _is_index(step: str, length: int) -> bool:
    return step.removeprefix("-").isdecimal() and -length <= int(step) < length
