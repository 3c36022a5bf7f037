"""evals.json and trigger sets, in the shapes that people really write."""

import re
import unicodedata
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from flipwatch.model.errors import Problem, UsageError
from flipwatch.model.setup import folder_name
from flipwatch.skills.checks import Check, distinct, read_checks
from flipwatch.skills.json_file import Fields, JsonDocument, as_text, read_json
from flipwatch.suite.yaml_data import Location
from flipwatch.util.text import clip

LISTS = (
    *("evals", "evaluations", "cases", "test_cases", "tests", "queries"),
    *("behavior_evals", "behaviour_evals", "trigger_evals"),
)
PROMPTS = ("prompt", "question", "task", "query", "input")
# Not `<int>` or `{user_id}`, which prompts about code are full of.
_NAME = r"(?:[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|(?i:skill[_-]?(?:path|dir|root)))"
_PLACEHOLDER = rf"<{_NAME}>|(?<![${{])\{{(?:{_NAME}|\{{ ?{_NAME} ?\}})\}}"


@dataclass(frozen=True)
class InputFile:
    at: Location
    path: str
    content: str | None = None
    """Given in the evals file itself."""


@dataclass(frozen=True)
class Eval:
    at: Location
    id: int | str
    prompt: str
    name: str = ""
    expected_output: str = ""
    checks: list[Check] = field(default_factory=list)
    other_checks: list[Check] = field(default_factory=list)
    """What it must not do, and the files that it must leave."""
    files: list[InputFile] = field(default_factory=list)
    should_trigger: bool | None = None
    skill: str = ""
    """Where one file serves several skills, whose eval this is."""
    folder: str = ""
    """The name of the project's folder, where the eval gives one."""
    numbered: bool = False
    """It has no id of its own, and goes by its position."""

    @property
    def slug(self) -> str:
        return slug(str(self.id))

    @property
    def why_ungraded(self) -> str:
        """For one that has no checks."""
        why = ", since `expected_output` is a description and not a check"
        return (
            f"it has nothing to grade{why if self.expected_output else ''}; give it `expectations`"
        )

    @property
    def all_checks(self) -> list[Check]:
        return distinct(self.checks + self.other_checks)


@dataclass(frozen=True)
class EvalsFile:
    path: Path
    document: JsonDocument
    skill_name: str
    evals: list[Eval]
    warnings: list[Problem]
    """Each key that is not used, and what may have been meant otherwise."""


def slug(text: str) -> str:
    """Safe as a folder's name, and in a list of case ids."""
    tidy = re.sub(r"[^\w.-]+", "-", unicodedata.normalize("NFC", text)).strip(".-")
    return tidy[:60] or short_digest(text)


def short_digest(text: str) -> str:
    return sha256(text.strip().encode()).hexdigest()[:8]


def read_evals(path: Path, name: str | None = None) -> EvalsFile:
    """Raises UsageError with every problem. The input files are not looked at."""
    document = read_json(path, name)
    top = Fields(document, (), document.data if isinstance(document.data, dict) else {})
    evals = []
    for number, (at, item) in enumerate(_items(document, top), 1):
        if isinstance(item, dict):
            evals.append(_read_eval(Fields(document, at, item), number))
        else:
            document.report(at, "an eval must be an object with a `prompt`")
    first: dict[str, Eval] = {}
    for each in evals:
        # A file that serves several skills may number each one's evals from 1.
        if (other := first.setdefault(f"{each.skill}/{each.slug.casefold()}", each)) is not each:
            where = f"the eval at line {document.line(other.at)} has it too"
            document.report((*each.at, "id"), f"duplicate id `{each.id}`: {where}")
    skill_name = top.text("skill_name") or top.text_if_any("skill")
    if document.problems:
        raise UsageError(*sorted(document.problems, key=lambda problem: problem.line or 0))
    return EvalsFile(path, document, skill_name, evals, document.warnings())


def _items(document: JsonDocument, top: Fields) -> list[tuple[Location, Any]]:
    if isinstance(document.data, list):
        return [((index,), item) for index, item in enumerate(document.data)]
    if top.present(*LISTS):
        return list(top.items(*LISTS))
    if top.present(*PROMPTS):
        return [((), document.data)]
    document.report((), "there are no evals here; list them under `evals`, each with a `prompt`")
    return []


def _read_eval(fields: Fields, number: int) -> Eval:
    document = fields.document
    prompt = fields.text(*PROMPTS)
    if not prompt and not isinstance(fields.get(*PROMPTS), list | dict):
        fields.report("prompt", "the eval has no `prompt`")
    elif "\0" in prompt:
        fields.report("prompt", "the prompt holds a NUL character")
    if found := re.search(_PLACEHOLDER, prompt):
        message = f"`{clip(found[0], 60)}` looks like a placeholder, but is sent as it is written"
        document.warn((*fields.at, *fields.present(*PROMPTS)[:1]), message)
    checks, others = read_checks(fields)
    inputs = [*fields.items("files"), *fields.items("input_files")]
    return Eval(
        at=fields.at,
        id=_read_id(fields, number),
        prompt=prompt,
        name=fields.text("eval_name", "name"),
        expected_output=fields.text_if_any("expected_output", "ground_truth"),
        checks=checks,
        other_checks=others,
        files=[file for item in inputs for file in _read_files(document, *item)],
        should_trigger=fields.flag("should_trigger", "skill_should_trigger"),
        skill=fields.text_if_any("skill"),
        folder=_read_folder(fields),
        numbered=not fields.present("id", "eval_id"),
    )


def _read_folder(fields: Fields) -> str:
    try:
        return folder_name(name) if (name := fields.text("project_folder")) else ""
    except ValueError as error:
        fields.report("project_folder", str(error))
        return ""


def _read_id(fields: Fields, number: int) -> int | str:
    written = fields.get("id", "eval_id")
    if type(written) is int or (isinstance(written, float) and written.is_integer()):
        # Such a list numbers its own evals, beside another.
        return f"trigger-{int(written)}" if "trigger_evals" in fields.at else int(written)
    return fields.text("id", "eval_id").strip() or number


def _read_files(document: JsonDocument, at: Location, item: Any) -> list[InputFile]:
    path, content = item, None
    if isinstance(item, dict):
        fields = Fields(document, at, item)
        if not fields.present("path") and isinstance(at[-1], str):  # {"name.txt": "text"}
            return [file for pair in fields.pairs() for file in _input_file(document, *pair)]
        path, content = fields.get("path"), fields.get("content")
    return _input_file(document, at, path, content)


def _input_file(document: JsonDocument, at: Location, path: Any, content: Any) -> list[InputFile]:
    if not isinstance(path, str) or not path.strip() or not isinstance(content, str | None):
        document.report(at, "a file must be a path, or an object with a `path` and its `content`")
        return []
    path = as_text(path).strip().replace("\\", "/")
    return [InputFile(at, path, content and as_text(content))]
