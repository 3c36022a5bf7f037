"""evals.json and trigger sets, in the shapes that people really write."""

import re
import unicodedata
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from flipwatch.model.errors import UsageError
from flipwatch.suite.evals_checks import Check, checked, read_check
from flipwatch.suite.evals_json import Fields, as_text, read_json
from flipwatch.suite.yamldata import Document, Location

LISTS = ("evals", "evaluations", "cases", "test_cases", "tests", "queries")
PROMPTS = ("prompt", "question", "task", "query")
CHECKS = ("expectations", "assertions", "expected_behavior", "expected_behaviour", "must_have")
FORBIDDEN = ("unexpected_behavior", "unexpected_behaviour", "must_not")
NOTHING_TO_GRADE = "it has nothing to grade; give it `expectations`"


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
    numbered: bool = False
    """It has no id of its own, and goes by its position."""

    @property
    def slug(self) -> str:
        return slug(str(self.id))

    @property
    def all_checks(self) -> list[Check]:
        return list({check.text: check for check in self.checks + self.other_checks}.values())


@dataclass(frozen=True)
class EvalsFile:
    path: Path
    document: Document
    skill_name: str
    evals: list[Eval]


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
    skill_name = top.text("skill_name")
    if document.problems:
        raise UsageError(*sorted(document.problems, key=lambda problem: problem.line or 0))
    return EvalsFile(path, document, skill_name, evals)


def _items(document: Document, top: Fields) -> list[tuple[Location, Any]]:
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
    checks = [read_check(document, *item, negated=False) for item in fields.items(*CHECKS)]
    others = [read_check(document, *item, negated=True) for item in fields.items(*FORBIDDEN)]
    for at, path in fields.items("files_exist"):
        others.append(checked(document, at, Check(f"{path} exists", {"file_exists": path})))
    expected, skill = fields.get("expected_output", "ground_truth"), fields.get("skill")
    return Eval(
        at=fields.at,
        id=_read_id(fields, number),
        prompt=prompt,
        name=fields.text("eval_name", "name"),
        expected_output=as_text(expected) if isinstance(expected, str) else "",
        checks=list(filter(None, checks)),
        other_checks=list(filter(None, others)),
        files=[file for item in fields.items("files") for file in _read_files(document, *item)],
        should_trigger=fields.flag("should_trigger", "skill_should_trigger"),
        skill=skill if isinstance(skill, str) else "",
        numbered=not fields.present("id", "eval_id"),
    )


def _read_id(fields: Fields, number: int) -> int | str:
    written = fields.get("id", "eval_id")
    if type(written) is int or (isinstance(written, float) and written.is_integer()):
        return int(written)
    return fields.text("id", "eval_id").strip() or number


def _read_files(document: Document, at: Location, item: Any) -> list[InputFile]:
    path, content = item, None
    if isinstance(item, dict):
        fields = Fields(document, at, item)
        if not fields.present("path") and isinstance(at[-1], str):  # {"name.txt": "text"}
            named = ({"path": name, "content": text} for name, text in item.items())
            return [file for each in named for file in _read_files(document, at, each)]
        path, content = fields.get("path"), fields.get("content")
    if not isinstance(path, str) or not path.strip() or not isinstance(content, str | None):
        document.report(at, "a file must be a path, or an object with a `path` and its `content`")
        return []
    path = as_text(path).strip().replace("\\", "/")
    return [InputFile(at, path, content and as_text(content))]
