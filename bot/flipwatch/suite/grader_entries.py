"""Graders where a file lists them: in a case, or in a gate of a team."""

from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from flipwatch.graders import Grader, parse_grader
from flipwatch.model.base import TypedText
from flipwatch.model.grade import GraderEntry, as_entry
from flipwatch.suite.explain import value_at
from flipwatch.suite.yamldata import Document, Location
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
        grader, _ = attempt(document, (*at, index), parse_grader, GraderEntry)
        if grader is None:
            # It has been reported, and must not be again with the rest of the file.
            entries[index] = {}
        else:
            _settle(entry, grader)
            graders.append(((*at, index), grader))
    return graders


def _settle(entry: GraderEntry, grader: Grader) -> None:
    """Leave plain data behind: each unquoted scalar as the grader took it, value or text."""
    for parent, key in list(_typed_scalars(entry)):
        scalar = parent[key]
        parent[key] = scalar.value
        try:
            same = parse_grader(entry) == grader
        except ValidationError:
            same = False
        if not same:
            parent[key] = str(scalar)


def _typed_scalars(parent: Any) -> Iterator[tuple[Any, Any]]:
    for key, value in parent.items() if isinstance(parent, dict) else enumerate(parent):
        if isinstance(value, TypedText):
            yield parent, key
        elif isinstance(value, dict | list):
            yield from _typed_scalars(value)
