"""JSON Schemas of the files that people write, for their editors."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from flipwatch.graders import graders_schema
from flipwatch.graders.table import WithDescriptions
from flipwatch.model.baseline import (
    BASELINE_FORMAT,
    DEFAULT_KIND,
    KINDS,
    BaselineFile,
    all_verdicts,
)
from flipwatch.model.case import Case
from flipwatch.model.config import Config
from flipwatch.model.errors import UsageError, suggestion
from flipwatch.suite.config import SUITE_FORMAT
from flipwatch.util.files import write_atomically

MODELS: dict[str, type[BaseModel]] = {"config": Config, "case": Case, "baseline": BaselineFile}
NAMES = tuple(MODELS)
GRADER_LISTS = ("graders", "gate")


def schema(name: str) -> dict[str, Any]:
    if name not in MODELS:
        raise UsageError(f"unknown format `{name}`{suggestion(name, NAMES)}")
    document = MODELS[name].model_json_schema(schema_generator=WithDescriptions)
    newest = BASELINE_FORMAT if name == "baseline" else SUITE_FORMAT
    document["properties"]["format"] = {"type": "integer", "minimum": 1, "maximum": newest}
    definitions = document["$defs"]
    if name == "baseline":
        keys = definitions["Baseline"]["properties"]
        keys["kind"] = {"default": DEFAULT_KIND, "enum": list(KINDS), "type": "string"}
        keys["expected"]["enum"] = list(all_verdicts())
    else:
        _add_graders(document)
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"flipwatch {name}"}
    return head | {key: value for key, value in _as_typed(document).items() if key != "title"}


def _add_graders(document: dict[str, Any]) -> None:
    # A grader's class may share its name with a model of the file.
    graders = json.loads(json.dumps(graders_schema()).replace("#/$defs/", "#/$defs/graders."))
    for model in (document, *document["$defs"].values()):
        for key in GRADER_LISTS:
            if key in model.get("properties", {}):
                model["properties"][key]["items"] = {"$ref": graders["$ref"]}
    document["$defs"] |= {f"graders.{name}": each for name, each in graders["$defs"].items()}


def _as_typed(node: Any) -> Any:
    """Where text is wanted, flipwatch takes `1.10` or `true` as typed, so an editor should too."""
    if isinstance(node, list):
        return [_as_typed(item) for item in node]
    if not isinstance(node, dict):
        return node
    if node.get("type") == "string" and not {"enum", "const"} & node.keys():
        node = node | {"type": ["string", "number", "boolean"]}
    # pydantic's titles only repeat the keys.
    return {
        key: _as_typed(value)
        for key, value in node.items()
        if key != "title" or not isinstance(value, str)
    }


def schema_text(name: str) -> str:
    return json.dumps(schema(name), indent=1, ensure_ascii=False) + "\n"


def write_schemas(folder: Path, names: tuple[str, ...] = NAMES) -> list[Path]:
    """Write each as NAME.schema.json."""
    paths = {name: folder / f"{name}.schema.json" for name in names}
    for name, path in paths.items():
        write_atomically(path, schema_text(name).encode())
    return list(paths.values())
