"""Every grader by name: from an entry in a case to a grader, and the entry's JSON Schema."""

import ast
import inspect
import json
import textwrap
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError
from pydantic_core.core_schema import ModelSchema

from flipwatch.graders.base import Grader
from flipwatch.graders.logic import ENTRY_ANCHOR, Not
from flipwatch.model.base import GraderEntry, as_data, as_entry
from flipwatch.model.errors import suggestion
from flipwatch.model.registry import Registry

# By module, so that a run imports only those that it uses.
_BUILT_IN = {
    "files": {
        "file_exists": "FileExists",
        "file_absent": "FileAbsent",
        "file_contains": "FileContains",
        "file_matches": "FileMatches",
        "file_equals": "FileEquals",
        "file_unchanged": "FileUnchanged",
        "file_changed": "FileChanged",
        "changes_only": "ChangesOnly",
        "canary": "Canary",
        "wrote_outside": "WroteOutside",
    },
    "json_data": {"json_value": "JsonValue", "json_schema": "JsonSchema"},
    "git": {
        "git_clean": "GitClean",
        "git_committed": "GitCommitted",
        "git_message": "GitMessage",
        "git_branch": "GitBranch",
    },
    "output": {
        "output_contains": "OutputContains",
        "output_matches": "OutputMatches",
        "stream_contains": "StreamContains",
        "stream_matches": "StreamMatches",
        "stream_event": "StreamEvent",
        "screen_contains": "ScreenContains",
        "screen_matches": "ScreenMatches",
    },
    "tools": {
        "tool_called": "ToolCalled",
        "tool_not_called": "ToolNotCalled",
        "tool_order": "ToolOrder",
        "stub_called": "StubCalled",
        "hook_ran": "HookRan",
    },
    "requests": {
        "request_contains": "RequestContains",
        "request_matches": "RequestMatches",
        "request_count": "RequestCount",
        "request_value": "RequestValue",
        "request_size": "RequestSize",
        "tool_offered": "ToolOffered",
        "image_sent": "ImageSent",
    },
    "figures": {
        "turns": "Turns",
        "tokens": "Tokens",
        "cost": "Cost",
        "duration": "Duration",
        "child_model": "ChildModel",
    },
    "logic": {"not": "Not", "any": "AnyOf", "all": "AllOf"},
    "run": {"run": "Run", "python": "Python"},
    "judged": {"judge": "Judged"},
}
GRADERS: Registry[type[Grader]] = Registry(
    "grader",
    {
        key: f"flipwatch.graders.{module}:{name}"
        for module, names in _BUILT_IN.items()
        for key, name in names.items()
    },
    group="flipwatch.graders",
)

G = TypeVar("G", bound=type[Grader])

Location = tuple[int | str, ...]


def register_grader(grader: G) -> G:
    """A class decorator: cases loaded from now on may name `grader.key`."""
    if GRADERS.entries.setdefault(grader.key, grader) is not grader:
        raise ValueError(f"there is already a grader named `{grader.key}`")
    return grader


class WithDescriptions(GenerateJsonSchema):
    def model_schema(self, schema: ModelSchema) -> JsonSchemaValue:
        document, model = super().model_schema(schema), schema["cls"]
        texts: dict[str, str] = {}
        for base in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
            texts |= _docstrings(base)
        for name, field in model.model_fields.items():
            if texts.get(name):
                document["properties"][field.alias or name]["description"] = texts[name]
        return document


@cache
def _docstrings(model: type) -> dict[str, str]:
    """Empty for a field that has none."""
    try:
        [definition] = ast.parse(textwrap.dedent(inspect.getsource(model))).body
    except (OSError, TypeError, SyntaxError):  # Someone's own grader may have no source.
        return {}
    assert isinstance(definition, ast.ClassDef)
    texts = {}
    for statement, following in pairwise([*definition.body, None]):
        match statement, following:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                texts[name] = inspect.cleandoc(text)
            case ast.AnnAssign(ast.Name(name)), _:
                texts[name] = ""
    return texts


def parse_grader(entry: GraderEntry | str) -> Grader:
    """Raises a ValidationError whose locations start at the entry's own key."""
    entry = as_entry(entry)
    if not isinstance(entry, dict) or not entry.keys() - {"label"}:
        raise _refusal((), "expected a grader, such as `file_exists: out.txt`")
    name, *others = (key for key in entry if key != "label")
    if name not in GRADERS:
        raise _refusal((name,), f"unknown grader `{name}`{suggestion(str(name), GRADERS)}")
    if others:
        fix = "start a new item with `-`" if others[0] in GRADERS else f"indent it under `{name}`"
        raise _refusal((others[0],), f"an item holds one grader, not `{others[0]}` too; {fix}")
    kind, value = GRADERS[name], entry[name]
    if getattr(kind, "key", None) != name:
        raise _refusal((name,), f"the entry point `{name}` must name a `Grader` with that `key`")
    options, short = _options(kind, value)
    if "label" in entry:
        options["label"] = entry["label"]
    try:
        return kind.model_validate(options)
    except ValidationError as error:
        problems = [_relocated(kind, short, each) for each in error.errors()]
        raise ValidationError.from_exception_data("grader", problems) from None


def _options(kind: type[Grader], value: Any) -> tuple[dict[str, Any], bool]:
    """The options as a mapping, and whether they were written as a shorthand."""
    field = kind.model_fields.get(kind.shorthand) if kind.shorthand else None
    # `git_clean: true` asks for the grader, but `run: true` names a command.
    flag = as_data(value) if field is None or not field.is_required() else value
    if value is None or flag is None or flag is True:
        return {}, False
    if flag is False:
        raise _refusal((kind.key,), f"for the opposite, write `not: {kind.key}`")
    if kind.shorthand and kind.is_shorthand(value):
        return {kind.shorthand: value}, True
    if isinstance(value, dict):
        return dict(value), False
    message = f"`{kind.key}` takes a mapping with {', '.join(_option_names(kind))}"
    raise _refusal((kind.key,), message)


def _option_names(kind: type[Grader]) -> list[str]:
    names = (field.alias or name for name, field in kind.model_fields.items())
    return [name for name in names if name != "label"]


def _relocated(kind: type[Grader], short: bool, error: ErrorDetails) -> InitErrorDetails:
    inner, cause = error["loc"], error["type"]
    location = (kind.key, *(inner[1:] if short else inner))
    if cause == "extra_forbidden":
        hint = suggestion(str(inner[0]), _option_names(kind)) if len(inner) == 1 else ""
        return _worded(location, f"`{kind.key}` has no option `{inner[-1]}`{hint}")
    if cause == "missing":
        return _worded(location, f"`{kind.key}` needs `{inner[-1]}`")
    if cause == "value_error":
        return _worded(location, f"`{kind.key}`: {error['msg'].removeprefix('Value error, ')}")
    if "url" not in error:  # a nested grader's error, or a registered grader's own type
        return _worded(location, error["msg"])
    # The loader has its own words for a wrong type or range.
    return {"type": cause, "loc": location, "input": error["input"], "ctx": error.get("ctx", {})}


def _worded(location: Location, message: str) -> InitErrorDetails:
    cause = PydanticCustomError("grader", "{message}", {"message": message})
    return {"type": cause, "loc": location, "input": None}


def _refusal(location: Location, message: str) -> ValidationError:
    return ValidationError.from_exception_data("grader", [_worded(location, message)])


def graders_schema() -> dict[str, Any]:
    """One entry's schema. Its `$defs` belong at the root of a document that embeds it."""
    _, document = models_json_schema(
        [(kind, "validation") for kind in GRADERS.values()], schema_generator=WithDescriptions
    )
    definitions = document["$defs"]
    choices: dict[str, Any] = {"label": {"type": "string"}}
    bare = []
    for name, kind in GRADERS.items():
        own = definitions[kind.__name__]
        forms: list[Any] = [] if kind is Not else [{"$ref": f"#/$defs/{kind.__name__}"}]
        if kind.shorthand:
            forms.append(own["properties"][kind.shorthand])
        if not own.get("required"):
            forms.append({"enum": [None, True]})
            bare.append(name)
        choices[name] = {"description": own.get("description", ""), "anyOf": forms}
    mapping = {"type": "object", "properties": choices, "additionalProperties": False}
    definitions["Grader"] = {"anyOf": [{"enum": bare}, mapping | {"minProperties": 1}]}
    # pydantic cannot follow a reference to a schema that it did not make, so parts hold an anchor.
    text = json.dumps(definitions).replace(f'"{ENTRY_ANCHOR}": true', '"$ref": "#/$defs/Grader"')
    return {"$ref": "#/$defs/Grader", "$defs": json.loads(text)}
