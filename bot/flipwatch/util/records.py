"""JSON files as models, with errors that name the file, the place and the cause."""

import json
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Self, TypeVar

from pydantic import BaseModel, ValidationError

from flipwatch.model.base import Record
from flipwatch.model.errors import Problem, UsageError

R = TypeVar("R", bound=BaseModel)


class NotJson(UsageError):
    pass


class NewerFormat(UsageError):
    """The file is whole, and a later release wrote it."""


def read_record(path: Path, model: type[R], name: str | None = None) -> R:
    """`name` is what a problem calls the file."""
    name = name or str(path)
    try:
        return parse_record(path.read_bytes(), model, name)
    except FileNotFoundError:
        raise UsageError(Problem("no such file", name)) from None


def read_records(path: Path, model: type[R]) -> Iterator[R]:
    """The lines of a JSON Lines file. One that is cut short or damaged is passed over."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                record = parse_record(line, model, str(path), number)
            except NewerFormat:
                raise
            except UsageError:
                continue
            yield record


def parse_record(data: bytes | str, model: type[R], name: str, line: int | None = None) -> R:
    """A model with a `format` is one of our own, and its default is the newest that we read."""
    try:
        raw = json.loads(data)
    except json.JSONDecodeError as error:
        raise NotJson(Problem(f"not JSON: {error.msg}", name, line or error.lineno)) from None
    except (ValueError, RecursionError):
        raise NotJson(Problem("not JSON: it is not text, or too deep", name, line)) from None
    known = model.model_fields.get("format")
    found = raw.get("format") if isinstance(raw, dict) else None
    if known and isinstance(found, int) and found > known.default:
        cause = f"format {found} comes from a newer flipwatch; upgrade to read it"
        raise NewerFormat(Problem(cause, name, line))
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        cause = f"`{key}`: {first['msg'].lower()}" if key else "expected a JSON object"
        raise UsageError(
            Problem(f"damaged at {cause}" if known and key else cause, name, line)
        ) from None


class Journal:
    """Appends records, each on disk before the call returns, so that a kill loses none."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("ab+")
        self._lock = threading.Lock()
        if self._file.tell() and os.pread(self._file.fileno(), 1, self._file.tell() - 1) != b"\n":
            self._file.write(b"\n")

    def append(self, record: Record) -> None:
        line = record.model_dump_json(exclude_none=True).encode() + b"\n"
        with self._lock:
            self._file.write(line)
            self._file.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
