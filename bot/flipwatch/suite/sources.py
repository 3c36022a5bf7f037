"""The files of the repository that a case names."""

import os
import posixpath
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from flipwatch.graders import parse_grader
from flipwatch.model.case import Case
from flipwatch.model.errors import suggestion
from flipwatch.model.setup import Setup, Source
from flipwatch.suite.yamlfile import SUFFIXES


def locate(root: Path, folder: str, written: str) -> str:
    """The path from the root to a source, which is written from there or from `folder`."""
    candidates = [posixpath.normpath(posixpath.join(base, written)) for base in (".", folder)]
    inside = [path for path in candidates if not path.startswith(("../", "/"))] or candidates
    for path in inside:
        for form in (path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path)):
            if os.path.exists(root / form):  # noqa: PTH110 - Path.exists raises on a long name
                return form
    return inside[0]


def escapes(root: Path, path: str) -> bool:
    """Whether a path leads out of the root, perhaps through a link."""
    return "\0" in path or not Path(os.path.realpath(root / path)).is_relative_to(root)


def source_fault(root: Path, folder: str, written: str) -> str | None:
    if not written.strip():
        return "a path must not be empty"
    path = locate(root, folder, written)
    if posixpath.isabs(path) or escapes(root, path):
        return f"`{written}` is outside the suite's folder; use a relative path inside it"
    if os.path.exists(root / path):  # noqa: PTH110
        return None
    if "\\" in written:
        return f"`{written}` does not exist; write paths with / between folders"
    parent = posixpath.dirname(written)
    beside = root / locate(root, folder, parent)
    names = [posixpath.join(parent, each.name) for each in beside.glob("*")]
    nearest = suggestion(written, names)
    return f"`{written}` does not exist{nearest if nearest.endswith('?') else ''}"


def rooted(root: Path, folder: str, setup: Setup) -> Setup:
    """The same setup, with its sources named from the root and going where they did."""

    def move(source: Source, subject: bool) -> Source:
        path = locate(root, folder, source.source)
        if path == source.source:
            return source
        return source.model_copy(update={"source": path, "to": source.destination(subject=subject)})

    moved = {
        name: [move(source, name == "subject") for source in sources]
        for name in ("copies", "subject")
        if (sources := getattr(setup, name))
    }
    return setup.model_copy(update=moved) if moved else setup


def grader_files(root: Path, case: Case) -> list[str]:
    """The files that a resolved case's graders read, relative to the root."""
    written = [path for entry in case.graders for path in parse_grader(entry).source_files()]
    return [locate(root, case.folder, path) for path in written]


def yaml_files(root: Path, folder: str) -> Iterator[str]:
    """The YAML files under a folder of the root, in a fixed order. Hidden ones are editors'."""
    for parent, folders, files in os.walk(root / folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        relative = Path(parent).relative_to(root).as_posix()
        for name in sorted(files):
            if name.lower().endswith(SUFFIXES) and not name.startswith("."):
                yield f"{relative}/{name}"


def id_from(path: str) -> str:
    """macOS may spell an accent in a file's name as two characters."""
    return unicodedata.normalize("NFC", posixpath.splitext(path)[0])
