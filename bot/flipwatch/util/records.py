"""Reading and appending flipwatch's own JSON files."""

import json
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Self, TypeVar

from pydantic import ValidationError

from flipwatch.model.base import Record
from flipwatch.model.errors import Problem, UsageError

R = TypeVar("R", bound=Record)


def read_record(path: Path, model: type[R], known_format: int) -> R:
    try:
        return _parse(path.read_bytes(), model, known_format, path, None)
    except FileNotFoundError:
        raise UsageError(Problem("no such file", str(path))) from None
    except json.JSONDecodeError as error:
        raise UsageError(Problem(f"not JSON: {error.msg}", str(path), error.lineno)) from None
    except UnicodeDecodeError:
        raise UsageError(Problem("not JSON: it is not text", str(path))) from None


def read_records(path: Path, model: type[R], known_format: int) -> Iterator[R]:
    """The lines of a JSON Lines file. One that a kill or a full disk cut short is passed over."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                yield _parse(line, model, known_format, path, number)
            except (json.JSONDecodeError, UnicodeDecodeError):
                continue


def _parse(data: bytes, model: type[R], known_format: int, path: Path, line: int | None) -> R:
    raw = json.loads(data)
    found = raw.get("format") if isinstance(raw, dict) else None
    if isinstance(found, int) and found > known_format:
        cause = f"format {found} comes from a newer flipwatch; upgrade to read it"
        raise UsageError(Problem(cause, str(path), line))
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"])) or "the top"
        cause = f"damaged at `{key}`: {first['msg'].lower()}"
        raise UsageError(Problem(cause, str(path), line)) from None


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
