"""YAML text to plain data and line numbers, within limits that keep a bad file cheap."""

import re
from copy import deepcopy
from dataclasses import dataclass, field
from sys import intern
from typing import Any

import yaml

from flipwatch.model.base import TypedText
from flipwatch.model.errors import Problem, UsageError

MAX_DEPTH = 40
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
MAX_VALUES = 200_000
MAX_PROBLEMS = 100
MAX_ALIASED_CHARACTERS = 10_000_000

Location = tuple[str | int, ...]
NULLS = frozenset({"", "~", "null", "Null", "NULL"})
BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False}
BOOLEANS["FALSE"] = False
INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]{1,100}(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?")
NO_BREAK_SPACE = "\u00a0"
ODD_SPACE = "a no-break space stands where YAML needs an ordinary one; type it again"
HINTS = {
    "mapping values are not allowed": "put text that holds `: ` in quotes",
    "cannot start any token": "indent with spaces, and quote text that starts with @, ` or %",
    "tab character": "indent with spaces",
    "unknown escape": "use single quotes round text that holds a backslash",
    "did not find expected key": "check the indentation and the quotes",
    "could not find expected ':'": "check the indentation, and look for a merge conflict",
}


def value_at(data: Any, location: Location) -> Any:
    for part in location:
        data = data[part]
    return data


@dataclass
class Document:
    name: str
    data: Any = None
    lines: dict[Location, int] = field(default_factory=dict)
    nulls: dict[Location, str] = field(default_factory=dict)
    """How each null was spelled, for where text turns out to be wanted."""
    problems: list[Problem] = field(default_factory=list)

    def line(self, location: Location) -> int:
        while location and location not in self.lines:
            location = location[:-1]
        return self.lines.get(location, 1)

    def problem(self, location: Location, message: str) -> Problem:
        return Problem(message, self.name, self.line(location))

    def report(self, location: Location, message: str) -> None:
        if len(self.problems) >= MAX_PROBLEMS:
            return
        if (problem := self.problem(location, message)) not in self.problems:
            self.problems.append(problem)

    def keep_lines(self, depth: int) -> None:
        """Once it is a model, only so much is still needed to place a problem."""
        self.data, self.nulls = None, {}
        self.lines = {at: line for at, line in self.lines.items() if len(at) <= depth}

    def remove(self, location: Location) -> None:
        """Take a value out. The items after it in a list keep their lines."""
        parent, last, depth = location[:-1], location[-1], len(location) - 1
        del value_at(self.data, parent)[last]
        if isinstance(last, str):
            return
        lines = {}
        for at, line in self.lines.items():
            index = at[depth] if len(at) > depth and at[:depth] == parent else None
            if not isinstance(index, int) or index < last:
                lines[at] = line
            elif index > last:
                lines[*parent, index - 1, *at[depth + 1 :]] = line
        self.lines = lines


def parse_yaml(text: str, name: str) -> Document:
    """Raises UsageError for text that is not YAML. Lesser faults are in `problems`."""
    try:
        return _Builder(text, name).build()
    except yaml.MarkedYAMLError as error:
        raise UsageError(_pasted(text, name) or _syntax_problem(error, name)) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise UsageError(Problem(f"not valid YAML: {error.reason}", name, line)) from None


def _pasted(text: str, name: str) -> Problem | None:
    """What copying from a web page leaves behind, and the parser blames on another line."""
    for pattern, message in (
        (r"\A\s*```", "a Markdown code fence is not YAML; remove it"),
        (rf"(?m)(^ *-?|:){NO_BREAK_SPACE}", ODD_SPACE),
    ):
        if found := re.search(pattern, text):
            return Problem(message, name, text.count("\n", 0, found.end()) + 1)
    return None


def _syntax_problem(error: yaml.MarkedYAMLError, name: str) -> Problem:
    cause = error.problem or "cannot be parsed"
    if "nesting depth" in cause:  # some builds of libyaml look ahead, and refuse first
        cause = TOO_DEEP
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    if error.context and error.context_mark and error.context_mark.line + 1 != line:
        cause += f", {error.context} from line {error.context_mark.line + 1}"
    hint = next((f"; {hint}" for sign, hint in HINTS.items() if sign in cause), "")
    return Problem(f"not valid YAML: {cause}{hint}", name, line)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _plain(text: str) -> str:
    """YAML 1.2's reading. A field that wants a boolean also takes `yes` and `no`."""
    if text in BOOLEANS:
        return TypedText(text, BOOLEANS[text])
    if text[0] in "0123456789+-.":
        if INTEGER.fullmatch(text):
            return TypedText(text, int(text))
        if FLOAT.fullmatch(text):
            return TypedText(text, float(text))
    return text


class _Builder:
    """Works from the parser's events: libyaml's own composer has no limits, and can overflow."""

    def __init__(self, text: str, name: str) -> None:
        self.next_event = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(text).get_event
        self.document = Document(name)
        self.anchors: dict[str, tuple[Any, int, int, int]] = {}
        self.values = self.characters = self.deepest = 0

    def build(self) -> Document:
        while not isinstance(event := self.next_event(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent):
                if self.document.data is None:
                    self.document.lines.setdefault((), _line(event))
                    self.document.data = self.value(event, ())
                elif getattr(event, "value", None) != "":
                    raise self.refuse(event, "a second YAML document; keep one to a file")
        return self.document

    def refuse(self, event: Any, message: str) -> UsageError:
        return UsageError(Problem(message, self.document.name, _line(event)))

    def count(self, event: Any, values: int, depth: int) -> None:
        self.values += values
        if depth > self.deepest:
            self.deepest = depth
        if depth > MAX_DEPTH:
            raise self.refuse(event, TOO_DEEP)
        if self.values > MAX_VALUES:
            raise self.refuse(event, f"more than {MAX_VALUES:,} values, aliases included")
        if self.characters > MAX_ALIASED_CHARACTERS:
            limit = f"{MAX_ALIASED_CHARACTERS:,}"
            raise self.refuse(event, f"aliases expand to more than {limit} characters")

    def value(self, event: Any, at: Location) -> Any:
        if type(event) is yaml.AliasEvent:
            return self.alias(event, at)
        if event.tag not in (None, "!", "tag:yaml.org,2002:str"):
            raise self.refuse(event, f"`{event.tag}` reads as a YAML tag; put the text in quotes")
        return self.anchored(event, at) if event.anchor else self.node(event, at)

    def node(self, event: Any, at: Location) -> Any:
        self.count(event, 1, len(at))
        if type(event) is yaml.ScalarEvent:
            return self.scalar(event, at)
        if type(event) is yaml.MappingStartEvent:
            return self.mapping(at)
        items: list[Any] = []
        while type(item := self.next_event()) is not yaml.SequenceEndEvent:
            self.document.lines[place := (*at, len(items))] = _line(item)
            items.append(self.value(item, place))
        return items

    def anchored(self, event: Any, at: Location) -> Any:
        """Measured, since each alias of it counts against the limits."""
        values, characters = self.values, self.characters
        outer_deepest, self.deepest = self.deepest, len(at)
        value = self.node(event, at)
        size = self.values - values, self.characters - characters, self.deepest - len(at)
        self.anchors[event.anchor] = (value, *size)
        self.deepest = max(self.deepest, outer_deepest)
        return value

    def alias(self, event: Any, at: Location) -> Any:
        if event.anchor not in self.anchors:
            message = f"`*{event.anchor}` names no earlier anchor; if it is text, put it in quotes"
            raise self.refuse(event, message)
        value, values, characters, height = self.anchors[event.anchor]
        self.characters += characters
        self.count(event, values, len(at) + height)
        return deepcopy(value)

    def scalar(self, event: Any, at: Location) -> str | None:
        text: str = event.value
        self.characters += len(text)
        if event.tag == "!":
            # YAML would drop the `!`, and so turn `! grep x` into its opposite.
            raise self.refuse(event, "`!` reads as a YAML tag; put the text in quotes")
        if event.style or event.tag:
            return text
        if text in NULLS:
            self.document.nulls[at] = text
            return None
        return _plain(text)

    def mapping(self, at: Location) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        lines = self.document.lines
        while type(event := self.next_event()) is not yaml.MappingEndEvent:
            if type(event) is not yaml.ScalarEvent:
                raise self.refuse(event, "a key must be text; quote text that starts with { or [")
            key, line = intern(event.value), _line(event)
            place = (*at, key)
            if key.startswith(NO_BREAK_SPACE):
                raise self.refuse(event, ODD_SPACE)
            if key in own:
                message = f"`{key}` is given twice; it is also on line {self.document.line(place)}"
                self.document.problems.append(Problem(message, self.document.name, line))
            lines[place] = line
            item = self.next_event()
            if type(item) is yaml.ScalarEvent and not (item.tag or item.anchor):  # most are
                self.count(item, 1, len(place))
                value: Any = self.scalar(item, place)
            else:
                value = self.value(item, place)
            if key != "<<" or event.style:
                own[key] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise self.refuse(event, "`<<` takes a mapping, or a list of them")
                merged = source | merged
        return merged | own if merged else own
