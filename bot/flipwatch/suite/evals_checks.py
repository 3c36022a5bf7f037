"""One check of an eval as a grader: a plain pattern where it is one, and else the judge."""

import re
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from flipwatch.graders import parse_grader
from flipwatch.model.grade import GraderEntry
from flipwatch.suite.evals_json import Fields, as_text
from flipwatch.suite.yamldata import Document, Location

_SUBJECT = r"(?:(?:the )?(?:output|response|answer|reply) )?"
_ANY_CASE = r"(?i) \((?:case[- ]insensitive|ignoring case)\)$"
_QUOTED = r"""(?:'[^']+'|"[^"]+")"""
_CONTAINS = rf"contains {_QUOTED}"
# `type`s that name a matcher. Any other is only a label.
_PATTERN_TYPES = ("contains_pattern", "regex", "matches", "regex_match")
_PHRASE_TYPES = ("contains_phrase", "contains", "contains_text")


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
