"""JSON files that people write by hand, read so that a fault can name its line."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flipwatch.model.errors import Problem, UsageError
from flipwatch.suite.yaml_data import Document, Location
from flipwatch.util.text import clip, encodable, read_text

LARGEST_FILE = 20_000_000
MOST_NAMED_LINES = 3
_TOKEN = r'(?s)"(?:[^"\\]++|\\.)*+"|[\[\]{},:\n]|[^\s\[\]{},:"]+'


@dataclass
class JsonDocument(Document):
    """It knows which keys `Fields` has handed out, so no reader can drop one unnoticed."""

    used: set[Location] = field(default_factory=set)
    doubts: list[Problem] = field(default_factory=list)

    def warn(self, location: Location, message: str) -> None:
        self.doubts.append(self.problem(location, message))

    def warnings(self) -> list[Problem]:
        """The doubts, and each key that is not used, once for all the items of a list."""
        unused: dict[Location, list[Location]] = defaultdict(list)
        for at in self._unused((), self.data):
            unused[tuple(part for part in at if isinstance(part, str))].append(at)
        found = [self._unused_key(keys, places) for keys, places in unused.items()]
        return sorted([*found, *self.doubts], key=lambda problem: problem.line or 0)

    def _unused(self, at: Location, value: Any) -> Iterator[Location]:
        if isinstance(value, list):
            for index, item in enumerate(value):
                yield from self._unused((*at, index), item)
        for key, item in value.items() if isinstance(value, dict) else ():
            inner = (*at, key)
            yield from self._unused(inner, item) if inner in self.used else [inner]

    def _unused_key(self, keys: Location, places: list[Location]) -> Problem:
        *parents, key = (clip(as_text(each), 60) for each in keys)
        message = f"`{key}`{f' in `{parents[-1]}`' if parents else ''} is not used"
        if others := list(dict.fromkeys(map(self.line, places)))[1:]:
            lines = ", ".join(map(str, others[:MOST_NAMED_LINES]))
            message += f"; also at {'lines' if others[1:] else 'line'} {lines}"
        if others[MOST_NAMED_LINES:]:
            message += f" and {len(others) - MOST_NAMED_LINES} more"
        return self.problem(places[0], message)


def read_json(path: Path, name: str | None = None) -> JsonDocument:
    """Raises UsageError for text that is not JSON. A key given twice is in `problems`."""
    name = name or str(path)
    text = read_text(path, name, limit=LARGEST_FILE)
    try:
        document = JsonDocument(name, json.loads(text, strict=False))
    except json.JSONDecodeError as error:
        raise UsageError(Problem(_explain(error), name, error.lineno)) from None
    except (RecursionError, ValueError):
        raise UsageError(Problem("is nested too deeply, or holds a huge number", name)) from None
    for location, line in _lines(text):
        if location in document.lines and not document.problems:
            document.problems.append(Problem(f"`{location[-1]}` is given twice", name, line))
        document.lines[location] = line
    return document


def _explain(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not error.doc.strip():
        return "the file is empty"
    if (before.endswith(",") and after.startswith(("]", "}"))) or re.match(r",\s*[]}]", after):
        hint = "take out the comma before the closing bracket"
    elif after.startswith(("//", "/*", "#")):
        hint = "JSON takes no comments"
    elif after.startswith(("'", "\u201c", "\u2018")):
        hint = "use straight double quotes"
    elif after.startswith("```"):
        hint = "take out the code fence"
    elif after.startswith("\u00a0"):
        hint = "a no-break space stands where an ordinary one should"
    elif error.msg == "Extra data":
        hint = "there is more after the first value; put several evals in one list"
    else:
        hint = f"{error.msg.removesuffix(' at').lower()} at column {error.colno}"
    return f"not valid JSON: {hint}"


def _lines(text: str) -> Iterator[tuple[Location, int]]:
    """The line on which each value of valid JSON starts."""
    path: list[str | int] = []
    line, wants_key = 1, False
    for token in re.findall(_TOKEN, text):
        if token in ("]", "}"):
            path.pop()
            wants_key = False
        elif token == ",":
            if isinstance(path[-1], int):
                path[-1] += 1
            else:
                wants_key = True
        elif token not in ("\n", ":"):
            if wants_key:
                path[-1], wants_key = json.loads(token, strict=False), False
            else:
                yield tuple(path), line
            if token in ("[", "{"):
                path.append(0 if token == "[" else "")
                wants_key = token == "{"
        line += token.count("\n")


class Fields:
    """A JSON object, whose keys may be spelled `should_trigger` or `shouldTrigger`.

    A key counts as used once a method other than `peek` has given its value.
    """

    def __init__(self, document: JsonDocument, at: Location, data: dict[str, Any]) -> None:
        self.document, self.at, self._data = document, at, data
        self._keys = {_folded(key): key for key, value in data.items() if value is not None}
        self._nulls = {_folded(key): key for key, value in data.items() if value is None}

    def present(self, *names: str) -> list[str]:
        """The keys as written, for those of the names that have a value."""
        return [key for name in names if (key := self._keys.get(_folded(name))) is not None]

    def peek(self, *names: str) -> Any:
        """As `get`, but the key stays unused."""
        return next((self._data[key] for key in self.present(*names)), None)

    def get(self, *names: str) -> Any:
        return next((value for _, value in self._take(names)), None)

    def _take(self, names: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
        """One at a time, so that a key that another outranks stays unused."""
        nulls = (self._nulls.get(_folded(name)) for name in names)
        self.document.used.update((*self.at, key) for key in nulls if key)
        for key in self.present(*names):
            self.document.used.add((*self.at, key))
            yield key, self._data[key]

    def report(self, key: str, message: str) -> None:
        self.document.report((*self.at, *self.present(key)), message)

    def text(self, *names: str) -> str:
        """The first of the keys that holds some text."""
        for key, value in self._take(names):
            if isinstance(value, list | dict):
                self.report(key, f"`{key}` must be text")
            elif str(value).strip():
                return as_text(value)
        return ""

    def text_if_any(self, *names: str) -> str:
        """A value that is not text is no fault, and stays unused."""
        return as_text(self.get(*names) or "") if isinstance(self.peek(*names), str | None) else ""

    def flag(self, *names: str) -> bool | None:
        for key, value in self._take(names):
            word = str(value).strip().lower()
            if word in ("true", "yes", "1", "false", "no", "0"):
                return word in ("true", "yes", "1")
            self.report(key, f"`{key}` must be true or false")
        return None

    def items(self, *names: str) -> Iterator[tuple[Location, Any]]:
        """The items under all of the keys. A lone value is a list of one."""
        for key, value in self._take(names):
            if isinstance(value, list):
                yield from (((*self.at, key, index), item) for index, item in enumerate(value))
            elif value != "":
                yield (*self.at, key), value

    def pairs(self) -> Iterator[tuple[Location, str, Any]]:
        """For an object whose keys are the author's own names."""
        for key, value in self._data.items():
            self.document.used.add((*self.at, key))
            yield (*self.at, key), key, value


def as_text(value: Any) -> str:
    return encodable(str(value))


def _folded(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).lower()
