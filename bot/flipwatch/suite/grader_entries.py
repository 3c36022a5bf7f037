"""Graders where a file lists them: in a case, or in a gate of a team."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from flipwatch.graders import Grader, parse_grader
from flipwatch.model.base import TypedText
from flipwatch.model.grade import GraderEntry, as_entry
from flipwatch.suite.yamldata import Document, Location, value_at
from flipwatch.suite.yamlfile import attempt


def check_graders(document: Document, at: Location) -> list[tuple[Location, Grader]]:
    """Parse the list at `at`, before its file becomes a model. Faults go to the document."""
    try:
        entries = value_at(document.data, at)
    except (LookupError, TypeError):
        return []
    graders = []
    for index, entry in enumerate(entries if isinstance(entries, list) else []):
        entries[index] = entry = as_entry(entry)
        _spell_nulls(document, (*at, index))
        grader, _ = attempt(document, (*at, index), parse_grader, GraderEntry)
        if grader is None:
            # It has been reported, and must not be again with the rest of the file.
            entries[index] = {}
        else:
            _settle(entry, grader)
            graders.append(((*at, index), grader))
    return graders


def _spell_nulls(document: Document, at: Location) -> None:
    """`output_contains: null` looks for that word."""
    if not document.nulls:
        return
    entry = value_at(document.data, at)
    nulls = {place: text for place, text in document.nulls.items() if place[: len(at)] == at}
    if any(nulls.values()) and isinstance(entry, dict) and _parsed(entry) is None:
        for place, text in nulls.items():
            with suppress(LookupError, TypeError):
                value_at(document.data, place[:-1])[place[-1]] = TypedText(text) if text else None


def _parsed(entry: GraderEntry) -> Grader | None:
    try:
        return parse_grader(entry)
    except ValidationError:
        return None


def _settle(entry: GraderEntry, grader: Grader) -> None:
    """Leave plain data behind: each unquoted scalar as the grader took it, value or text."""
    for parent, key in list(_typed_scalars(entry)):
        scalar = parent[key]
        parent[key] = scalar.value
        if _parsed(entry) != grader:
            parent[key] = str(scalar)


def _typed_scalars(parent: Any) -> Iterator[tuple[Any, Any]]:
    for key, value in parent.items() if isinstance(parent, dict) else enumerate(parent):
        if isinstance(value, TypedText):
            yield parent, key
        elif isinstance(value, dict | list):
            yield from _typed_scalars(value)
