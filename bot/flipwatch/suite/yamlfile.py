"""Load a YAML file into any pydantic model, with every problem at its line."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from flipwatch.model.base import TypedText, as_data
from flipwatch.model.errors import UsageError
from flipwatch.suite.explain import ValidationFault, explain, find_faults
from flipwatch.suite.text import read_text
from flipwatch.suite.yamldata import MAX_PROBLEMS, Document, Location, parse_yaml, value_at

SUFFIXES = (".yaml", ".yml")
Model = TypeVar("Model", bound=BaseModel)
Value = TypeVar("Value")


def load_yaml(path: Path, model: type[Model], name: str | None = None) -> Model:
    """Raises UsageError with all of the file's problems. `name` is what they call the file."""
    document = read_yaml(path, name)
    value = validate(document, model)
    if value is None or document.problems:
        raise UsageError(*sorted(document.problems, key=lambda problem: problem.line or 0))
    return value


def read_yaml(path: Path, name: str | None = None, *, newest_format: int | None = None) -> Document:
    """With `newest_format`, the file's `format` key is checked and taken out."""
    document = parse_yaml(read_text(path, name), name or str(path))
    if document.data is None:
        document.data = {}
    if newest_format and isinstance(document.data, dict) and "format" in document.data:
        written = document.data.pop("format")
        number = as_data(written) if isinstance(written, TypedText) else written
        if not str(number).isdecimal() or not int(number):
            document.report(
                ("format",), f"`format` must be a whole number, such as {newest_format}"
            )
        elif int(number) > newest_format:
            message = f"format {number} is newer than this flipwatch reads; upgrade flipwatch"
            raise UsageError(document.problem(("format",), message))
    return document


def validate(document: Document, model: type[Model]) -> Model | None:
    """The document as a model. Faults go to its `problems`.

    What is at fault is then left out, so that the caller can still check the rest.
    """
    value, faults = attempt(document, (), model.model_validate, model)
    while len(faults) < MAX_PROBLEMS and _prune(document, faults):
        try:
            return model.model_validate(document.data)
        except ValidationError as error:
            faults = find_faults(document.data, error.errors())
    return value


def attempt(
    document: Document,
    at: Location,
    parse: Callable[[Any], Value],
    model: Any,
) -> tuple[Value | None, list[ValidationFault]]:
    """Parse the part of a document at `at`, and report what is wrong with it."""
    data = value_at(document.data, at)
    while True:
        try:
            return parse(data), []
        except ValidationError as error:
            faults = find_faults(data, error.errors())
        filled = [fault for fault in faults if _fill_null(document, at, fault)]
        if not filled:
            break
    typos = {fault.location[:-1] for fault in faults if "extra_forbidden" in fault.kinds}
    for fault in faults:
        # A misspelled key is also a missing one, and once is enough.
        if fault.kinds != {"missing"} or fault.location not in typos:
            for message in explain(fault, data, model, at):
                document.report((*at, *fault.location), message)
    return None, faults


def _fill_null(document: Document, at: Location, fault: ValidationFault) -> bool:
    """A key with nothing after it is empty text, an empty list or an empty mapping."""
    location = (*at, *fault.location)
    if not fault.location or value_at(document.data, location) is not None:
        return False
    empty: Any
    if "string_type" in fault.kinds:
        empty = document.nulls.get(location, "")
    elif "list_type" in fault.kinds:
        empty = []
    elif fault.kinds & {"dict_type", "model_type"}:
        empty = {}
    else:
        return False
    value_at(document.data, location[:-1])[location[-1]] = empty
    return True


def _prune(document: Document, faults: list[ValidationFault]) -> bool:
    """Drop what is at fault, last first. False when that would be the whole file."""
    locations = [fault.location for fault in faults]
    # Siblings are all keys or all indexes, so locations compare.
    for location in sorted(filter(None, locations), reverse=True):
        document.remove(location)
    return any(locations)
