"""evals.json and trigger sets, in the shapes that people really write, with checks as graders."""

import re
import unicodedata
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from flipwatch.graders import parse_grader
from flipwatch.model.base import GraderEntry
from flipwatch.model.errors import UsageError
from flipwatch.skills.json_file import Fields, as_text, read_json
from flipwatch.suite.yaml_data import Document, Location

_SUBJECT = r"(?:(?:the )?(?:output|response|answer|reply) )?"
_ANY_CASE = r"(?i) \((?:case[- ]insensitive|ignoring case)\)$"
_QUOTED = r"""(?:'[^']+'|"[^"]+")"""
_CONTAINS = rf"contains {_QUOTED}"
# `type`s that name a matcher. Any other is only a label.
_PATTERN_TYPES = ("contains_pattern", "regex", "matches", "regex_match")
_PHRASE_TYPES = ("contains_phrase", "contains", "contains_text")

LISTS = ("evals", "evaluations", "cases", "test_cases", "tests", "queries")
PROMPTS = ("prompt", "question", "task", "query")
CHECKS = ("expectations", "assertions", "expected_behavior", "expected_behaviour", "must_have")
FORBIDDEN = ("unexpected_behavior", "unexpected_behaviour", "must_not")
NOTHING_TO_GRADE = "it has nothing to grade; give it `expectations`"


@dataclass(frozen=True)
class Check:
    text: str
    grader: GraderEntry

    @property
    def entry(self) -> GraderEntry:
        return self.grader | {"label": self.text}

    @property
    def needs_judge(self) -> bool:
        return parse_grader(self.grader).needs_judge


def read_check(document: Document, at: Location, item: Any, *, negated: bool) -> Check | None:
    """None after a fault, which goes to the document."""
    if isinstance(item, dict):
        text, grader = _from_object(Fields(document, at, item))
    else:
        text = as_text(item).strip() if isinstance(item, str) else ""
        grader = _from_phrase(text)
    if not text:
        document.report(at, "a check must be a sentence, or an object with `text` or a `pattern`")
        return None
    if negated:
        statement = f"The agent did not do this, and its work does not show it: {text}"
        grader = {"not": grader} if grader else {"judge": statement}
        text = f"Must not: {text}"
    return checked(document, at, Check(text, grader or {"judge": text}))


def checked(document: Document, at: Location, check: Check) -> Check | None:
    try:
        parse_grader(check.grader)
    except ValidationError as error:
        document.report(at, error.errors()[0]["msg"])
        return None
    return check


def _from_object(fields: Fields) -> tuple[str, GraderEntry | None]:
    wording = fields.text("text", "description", "name", "assertion", "expectation").strip()
    kind = str(fields.get("type") or "").strip().lower().replace("-", "_")
    if found := _from_type(fields, kind):
        return wording or f"{kind.replace('_', ' ')} {found[0]}", found[1]
    phrase = as_text(check).strip() if isinstance(check := fields.get("check"), str) else ""
    text = wording or phrase
    if grader := _from_phrase(phrase or wording):
        return text, grader
    if pattern := fields.get("pattern"):
        # With a type that we do not know, only the judge can tell what the pattern is for.
        if not kind:
            return text or f"matches {pattern}", _search(as_text(pattern), literal=False)
        text = text or f"{kind.replace('_', ' ')}: {as_text(pattern)}"
    return text, {"judge": f"{wording} ({phrase})"} if wording and phrase else None


def _from_type(fields: Fields, kind: str) -> tuple[str, GraderEntry] | None:
    positive = kind.removeprefix("not_")
    if positive not in ("file_exists", *_PATTERN_TYPES, *_PHRASE_TYPES):
        return None
    keys, path = ("pattern", "phrase", "value"), fields.text("path", "file")
    if isinstance(fields.get(*keys), list | dict):
        return None
    value, grader = fields.text(*keys), None
    if positive == "file_exists":
        value = path or value
        grader = {"file_exists": value}
    else:
        any_case = fields.flag("ignore_case") or fields.flag("case_sensitive") is False
        grader = _search(value, literal=positive in _PHRASE_TYPES, any_case=any_case, path=path)
    return (value, grader if positive == kind else {"not": grader}) if value else None


def _search(value: str, *, literal: bool, any_case: bool = False, path: str = "") -> GraderEntry:
    options: dict[str, Any] = {"text" if literal else "pattern": value}
    options |= {"ignore_case": True} if any_case else {}
    options |= {"path": path} if path else {}
    return {f"{'file' if path else 'output'}_{'contains' if literal else 'matches'}": options}


def _from_phrase(text: str) -> GraderEntry | None:
    """Only a phrase that is mechanical from end to end. Any more words need a reader."""
    text, any_case = re.subn(_ANY_CASE, "", text)

    def said(form: str) -> re.Match[str] | None:
        return re.fullmatch(rf"{_SUBJECT}{form}\.?", text, re.IGNORECASE)

    def search(value: str, *, literal: bool = False) -> GraderEntry:
        return _search(value, literal=literal, any_case=bool(any_case))

    for word, combination in (("or", "any"), ("and", "all")):
        if said(rf"{_CONTAINS}(?: {word} (?:contains )?{_QUOTED})*"):
            parts = [search(each[1:-1], literal=True) for each in re.findall(_QUOTED, text)]
            return parts[0] if len(parts) == 1 else {combination: parts}
    if found := said(rf"(?:does not contain|not contains) ({_QUOTED})"):
        return {"not": search(found[1][1:-1], literal=True)}
    if found := said(rf"starts with ({_QUOTED})"):
        return search(rf"\A\s*{re.escape(found[1][1:-1])}")
    if found := said(rf"ends with ({_QUOTED})"):
        return search(rf"{re.escape(found[1][1:-1])}\s*\Z")
    if found := said(r"matches (?:regex |pattern )?/(.+)/([ims]*)"):
        return search(f"(?{found[2].lower()}){found[1]}" if found[2] else found[1])
    if found := said(rf"matches regex ({_QUOTED})"):
        return search(found[1][1:-1])
    if found := said(r"has at least ([1-9][0-9]{0,3}) lines?"):
        return search(rf"\A\s*+(?:[^\n]*\n){{{int(found[1]) - 1}}}\s*\S")
    return {"json_schema": {"schema": {}}} if said("is valid json") else None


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
