"""pydantic's errors, in plain words and at the place in the file that they are about."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from flipwatch.model.errors import suggestion
from flipwatch.suite.yamldata import Location, value_at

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
    return f"`{text[:40]}…`" if len(text) > 40 else f"`{text}`"


def _mismatch(fault: ValidationFault, value: Any, subject: str) -> str:
    wanted = " or ".join(dict.fromkeys(filter(None, map(_wanted, fault.errors))))
    message = f"{subject} must be {wanted}, not {_shown(value)}"
    if "string_type" in fault.kinds and isinstance(value, dict):
        return f"{message}; put text that holds `: ` or starts with {{ in quotes"
    choices = re.findall("`(.+?)`", wanted)
    nearest = suggestion(value, choices) if isinstance(value, str) else ""
    return message + (nearest if nearest.endswith("?") else "")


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
