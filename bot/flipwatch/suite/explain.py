"""pydantic's errors, in plain words and at the place in the file that they are about."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from flipwatch.model.errors import suggestion
from flipwatch.suite.yamldata import Location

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
# Models that a key selects where the type says only `dict`, as a grader's name does.
Named = Mapping[str, Any]


@dataclass
class Fault:
    location: Location
    errors: list[ErrorDetails]

    @property
    def kinds(self) -> set[str]:
        return {error["type"] for error in self.errors}


def value_at(data: Any, location: Location) -> Any:
    for part in location:
        data = data[part]
    return data


def _locate(data: Any, error: ErrorDetails) -> Location:
    """Leave out what pydantic adds to a path: the names of a union's members."""
    location: list[str | int] = []
    for part in error["loc"][:-1] if error["type"] == "missing" else error["loc"]:
        in_list = isinstance(data, list) and isinstance(part, int) and part < len(data)
        if in_list or (isinstance(data, dict) and part in data):
            location.append(part)
            data = data[part]
    return tuple(location)


def find_faults(data: Any, errors: Sequence[ErrorDetails]) -> list[Fault]:
    """One fault for each place. Of a union's members, the one that fitted best is heard."""
    faults: dict[Location, Fault] = {}
    for error in errors:
        location = _locate(data, error)
        faults.setdefault(location, Fault(location, [])).errors.append(error)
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


def _types_at(annotation: Any, location: Location, named: Named) -> Iterator[Any]:
    """Every type that a value at this place may have."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (list, dict, tuple):
        if location:
            inner = arguments[-1] if origin is dict else arguments[0]
            if inner is Any and origin is dict and location[0] in named:
                inner = named[str(location[0])]
            yield from _types_at(inner, location[1:], named)
    elif origin and origin is not Literal:
        for member in arguments:
            yield from _types_at(member, location, named)
    elif not location:
        yield annotation
    elif _is_model(annotation):
        fields = _fields(annotation)
        if location[0] in fields:
            yield from _types_at(fields[str(location[0])], location[1:], named)
        elif named:
            # A short form leaves out the name of its one field.
            for inner in fields.values():
                yield from _types_at(inner, location, named)


def _is_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


def _fields(model: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()}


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


def _mismatch(fault: Fault, value: Any, subject: str, types: list[Any]) -> str:
    wanted = " or ".join(dict.fromkeys(filter(None, map(_wanted, fault.errors))))
    message = f"{subject} must be {wanted}, not {_shown(value)}"
    if "string_type" in fault.kinds and isinstance(value, dict):
        return f"{message}; put text that holds `: ` or starts with {{ in quotes"
    choices = [
        str(each) for kind in types if get_origin(kind) is Literal for each in get_args(kind)
    ]
    nearest = suggestion(value, choices) if isinstance(value, str) else ""
    return message + (nearest if nearest.endswith("?") else "")


def explain(fault: Fault, data: Any, model: Any, named: Named, at: Location = ()) -> Iterator[str]:
    """`data` is of the type `model`, and stands at `at` in its file."""
    location = fault.location
    subject = _subject((*at, *location))
    if _wanted(fault.errors[0]):
        types = list(_types_at(model, location, named))
        yield _mismatch(fault, value_at(data, location), subject, types)
        return
    for error in fault.errors:
        if error["type"] == "extra_forbidden":
            key = str(error["loc"][-1])
            owners = filter(_is_model, _types_at(model, location[:-1], named))
            valid = {name for owner in owners for name in _fields(owner)}
            yield f"unknown key `{key}`{suggestion(key, valid)}"
        elif error["type"] == "missing":
            yield f"{subject} needs `{error['loc'][-1]}`"
        elif error["type"] in ("too_short", "string_too_short") and not error["input"]:
            yield f"{subject} must not be empty"
        else:
            message = error["msg"].removeprefix("Value error, ")
            message = message[:1].lower() + message[1:] if message == error["msg"] else message
            key = str(location[-1]) if location else ""
            yield message if not location or f"`{key}`" in message else f"{subject}: {message}"
