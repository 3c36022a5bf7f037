"""Loads a YAML file into any pydantic model, with every problem in plain words at its line."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from flipwatch.model.base import TypedText, as_data
from flipwatch.model.errors import UsageError, suggestion
from flipwatch.suite.yaml_data import MAX_PROBLEMS, Document, Location, parse_yaml, value_at
from flipwatch.util.text import read_text

WANTED = {
    "string": "text",
    "int": "a whole number",
    "float": "a number",
    "finite": "a number",
    "bool": "true or false",
    "list": "a list",
    "tuple": "a list",
    "dict": "a mapping of keys to values",
    "model": "a mapping of keys to values",
    "date": "a date such as 2026-12-25",
}
BOUNDS = {
    "greater_than": "more than {gt:g}",
    "greater_than_equal": "at least {ge:g}",
    "less_than": "less than {lt:g}",
    "less_than_equal": "at most {le:g}",
}

SUFFIXES = (".yaml", ".yml")
Model = TypeVar("Model", bound=BaseModel)
Value = TypeVar("Value")


@dataclass
class ValidationFault:
    location: Location
    errors: list[ErrorDetails]

    @property
    def kinds(self) -> set[str]:
        return {error["type"] for error in self.errors}


def _locate(data: Any, error: ErrorDetails) -> Location:
    """Leave out what pydantic adds to a path: the names of a union's members."""
    location: list[str | int] = []
    for part in error["loc"][:-1] if error["type"] == "missing" else error["loc"]:
        in_list = isinstance(data, list) and isinstance(part, int) and part < len(data)
        if in_list or (isinstance(data, dict) and part in data):
            location.append(part)
            data = data[part]
    return tuple(location)


def find_faults(data: Any, errors: Sequence[ErrorDetails]) -> list[ValidationFault]:
    """One fault for each place. Of a union's members, the one that fitted best is heard."""
    faults: dict[Location, ValidationFault] = {}
    for error in errors:
        location = _locate(data, error)
        faults.setdefault(location, ValidationFault(location, [])).errors.append(error)
    parents = {location[:length] for location in faults for length in range(len(location))}
    for fault in faults.values():
        specific = [error for error in fault.errors if not _wanted(error)]
        if specific or fault.location in parents:
            fault.errors = specific
    return [fault for fault in faults.values() if fault.errors]


def _wanted(error: ErrorDetails) -> str | None:
    kind, context = error["type"], error.get("ctx", {})
    if kind in ("literal_error", "enum"):
        return str(context["expected"]).replace("'", "`")
    if kind in BOUNDS:
        return BOUNDS[kind].format(**context)
    if kind.endswith(("_type", "_parsing", "_number", "_from_float", "_inexact")):
        return WANTED.get(kind.split("_")[0])
    return None


def _keys_at(annotation: Any, location: Location) -> Iterator[str]:
    """The keys that a mapping at this place may have."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (list, dict):
        yield from _keys_at(arguments[-1], location[1:]) if location else ()
    elif origin:
        for member in arguments:
            yield from _keys_at(member, location)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            if not location:
                yield field.alias or name
            elif location[0] == (field.alias or name):
                yield from _keys_at(field.annotation, location[1:])


def _subject(location: Location) -> str:
    keys = [part for part in location if isinstance(part, str)]
    if not keys:
        return "the file"
    return f"`{keys[-1]}`" if isinstance(location[-1], str) else f"this entry of `{keys[-1]}`"


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    text = " ".join(str(value).split())
    if value is None or not text:
        return "empty"
    if "://" in text:
        from flipwatch.sandbox.secrets import mask_message

        text = mask_message(text)
    return f"`{text[:40]}…`" if len(text) > 40 else f"`{text}`"


def _mismatch(fault: ValidationFault, value: Any, subject: str) -> str:
    wanted = " or ".join(dict.fromkeys(filter(None, map(_wanted, fault.errors))))
    message = f"{subject} must be {wanted}, not {_shown(value)}"
    if "string_type" in fault.kinds and isinstance(value, dict):
        return f"{message}; put text that holds `: ` or starts with {{ in quotes"
    choices = re.findall("`(.+?)`", wanted)
    return message + (suggestion(value, choices, or_list=False) if isinstance(value, str) else "")


def explain(fault: ValidationFault, data: Any, model: Any, at: Location = ()) -> Iterator[str]:
    """`data` is of the type `model`, and stands at `at` in its file."""
    location = fault.location
    subject = _subject((*at, *location))
    if _wanted(fault.errors[0]):
        yield _mismatch(fault, value_at(data, location), subject)
        return
    for error in fault.errors:
        if error["type"] == "extra_forbidden":
            key = str(error["loc"][-1])
            valid = set(_keys_at(model, location[:-1]))
            yield f"unknown key `{key}`{suggestion(key, valid)}"
        elif error["type"] == "grader":
            yield error["msg"]
        elif error["type"] == "missing":
            yield f"{subject} needs `{error['loc'][-1]}`"
        elif error["type"] in ("too_short", "string_too_short") and not error["input"]:
            yield f"{subject} must not be empty"
        else:
            message = error["msg"].removeprefix("Value error, ")
            message = message[:1].lower() + message[1:] if message == error["msg"] else message
            key = str(location[-1]) if location else ""
            yield (
                message
                if not location
                or f"`{key}`" in message
                or (error["type"] == "value_error" and "`" in message)
                else f"{subject}: {message}"
            )


def load_yaml(path: Path, model: type[Model], name: str | None = None) -> Model:
    """Raises UsageError with all of the file's problems. `name` is what they call the file."""
    document = read_yaml(path, name)
    value = validate(document, model)
    if value is None or document.problems:
        raise UsageError(*sorted(document.problems, key=lambda problem: problem.line or 0))
    return value


def read_yaml(
    path: Path | str, name: str | None = None, *, newest_format: int | None = None
) -> Document:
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
