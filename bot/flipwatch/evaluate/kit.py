"""Rubrics as dev-harness-kit lays them out: a file of axes, a judge's prompt, or both."""

import re
from collections.abc import Container
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ConfigDict, Field

from flipwatch.evaluate.repository import text_inside
from flipwatch.graders.expectations import as_text
from flipwatch.model.base import Record
from flipwatch.suite.yaml_models import SUFFIXES, load_yaml

# These describe the two scales that are measured, and no judge scores them.
SCALES = ("agent-behavior", "harness-effectiveness")
CHECKLIST = "eval/prompts/judge-code-sanity.md"
_AXIS = re.compile(r"^\d+\. +\*\*(\w+)\*\*\W*(.+(?:\n[ \t]+\S.*)*)\n?", re.MULTILINE)
# flipwatch gives the judge the case, and asks for a reply with quotes, in its own way.
_REPLACED = re.compile(r"^## (?:Case|Output)\b.*?(?=^## |\Z)", re.MULTILINE | re.DOTALL)


class AxesFile(Record):
    model_config = ConfigDict(extra="allow")

    schema_version: Any = None
    rubric_name: Any = None
    dim: str | None = None
    axes: dict[str, str | dict[str, Any]] = Field(min_length=1)


class KitRubric(NamedTuple):
    axes: dict[str, str]
    aliases: list[str]
    guidance: str


def name_of(path: Path) -> str:
    return path.stem.removeprefix("judge-") if path.suffix == ".md" else path.stem


def rubric_paths(root: Path, built_in: Container[str]) -> dict[str, Path]:
    """Most of its prompts are for other jobs, so one counts only where a rubric needs it."""
    paths = {}
    for path in sorted(root.glob("eval/prompts/judge-*.md")):
        name, text = name_of(path), _text(root, path)
        has_fixtures = (root / "eval" / "cases" / name).is_dir()
        if text and (name in built_in or (has_fixtures and _AXIS.search(text))):
            paths[name] = path
    for path in sorted(root.glob("eval/rubrics/[!.]*")):
        if path.suffix in SUFFIXES and re.search(r"(?m)^axes:", _text(root, path)):
            paths[path.stem] = path
    return {name: path for name, path in paths.items() if name not in SCALES}


def read_rubric(root: Path, path: Path) -> KitRubric:
    prompt = _REPLACED.sub("", text_inside(root, f"eval/prompts/judge-{name_of(path)}.md") or "")
    if path.suffix == ".md":
        axes = {name: " ".join(text.split()) for name, text in _AXIS.findall(prompt)}
        prompt, aliases = re.sub(r"## .*\s*\Z", "", _AXIS.sub("", prompt)), []
    else:
        file = load_yaml(path, AxesFile, path.relative_to(root).as_posix())
        axes = {name: _in_words(axis) for name, axis in file.axes.items()}
        prompt, aliases = f"{_in_words(file.model_extra or {})}\n{prompt}", [file.dim or ""]
    guidance = prompt.replace("${RUBRIC}", text_inside(root, CHECKLIST) or "").strip()
    return KitRubric(axes, list(filter(None, aliases)), guidance)


def _text(root: Path, path: Path) -> str:
    return text_inside(root, path.relative_to(root).as_posix()) or ""


def _in_words(keys: str | dict[str, Any]) -> str:
    """Every key reaches the judge, whether flipwatch knows it or not."""
    if isinstance(keys, str):
        return keys
    return " ".join(f"{key}: {as_text(value).strip()}" for key, value in keys.items())
