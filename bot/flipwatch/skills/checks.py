"""An eval's checks, in the forms that people write them, as graders."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from flipwatch.graders import parse_grader
from flipwatch.model.base import GraderEntry
from flipwatch.skills.json_file import Fields, JsonDocument, as_text
from flipwatch.suite.yaml_data import Location

# The order of the lists is that of the graders, which fingerprints hold.
CHECKS = ("expectations", "assertions", "expected_behavior", "expected_behaviour", "must_have")
FORBIDDEN = ("unexpected_behavior", "unexpected_behaviour", "must_not")
# Some authors keep other things under these, so what is no check there is only warned of.
MORE_CHECKS = (
    *("expected_behaviors", "expected_behaviours", "checks"),
    *("evaluation_criteria", "success_criteria"),
)
MORE_FORBIDDEN = (
    *("forbidden_behaviors", "forbidden_behaviours", "forbidden_behavior", "forbidden_behaviour"),
    *("unexpected_behaviors", "unexpected_behaviours", "anti_expectations"),
)

_WORDINGS = ("text", "description", "name", "assertion", "expectation")
_VALUES = ("pattern", "phrase", "value", "values")
_PATHS = ("path", "file")
# `type`s that name a matcher.
_PATTERN_TYPES = ("contains_pattern", "regex", "matches", "regex_match", "content")
_PHRASE_TYPES = ("contains_phrase", "contains", "contains_text")
_LIST_TYPES = {"contains_any": "any", "contains_all": "all"}
_TOOL_TYPES = ("tool_use", "tool_used", "tool_called")
_OPPOSITES = {"must_not": "not_content", "file_not_exists": "not_file_exists"}
_PORTABLE_TOOLS = {"Bash": "shell", "Read": "read", "Write": "write", "Skill": "skill"}

_PROHIBITION = r"(?i)(?:never|(?:must|should|do) not|mustn't|shouldn't|don't)\b"
_DENIAL = r"(?i)(?:the )?(?:\w+ )?(?:does not|doesn't|did not|didn't)\b|not? "
_NO_CHECK = "a check must be a sentence, or an object with `text` or a `pattern`"

_SUBJECT = r"(?:(?:the )?(?:output|response|answer|reply) )?"
_ANY_CASE = r"(?i) \((?:case[- ]insensitive|ignoring case)\)$"
_QUOTED = r"""(?:'[^']+'|"[^"]+")"""
_CONTAINS = rf"contains {_QUOTED}"


@dataclass(frozen=True)
class Check:
    text: str
    grader: GraderEntry
    names: tuple[str, ...] = ()
    """What the file calls it, where `how` does not say so."""

    @property
    def entry(self) -> GraderEntry:
        return self.grader | {"label": self.text}

    @property
    def needs_judge(self) -> bool:
        return parse_grader(self.grader).needs_judge

    @property
    def how(self) -> str:
        """What the code looks for, or the statement that the judge gets."""
        return _in_words(self.grader)


def read_checks(fields: Fields) -> tuple[list[Check], list[Check]]:
    """What the agent must do; then what it must not, and the files that it must leave."""
    document = fields.document
    wanted = [*_listed(fields, CHECKS), *_listed(fields, MORE_CHECKS, lenient=True)]
    wanted += _phrases(fields, "must_contain")
    forbidden = [*_listed(fields, FORBIDDEN), *_listed(fields, MORE_FORBIDDEN, lenient=True)]
    forbidden += _phrases(fields, "must_not_contain")
    others = [(at, _forbidden(document, at, check)) for at, check in forbidden]
    for at, path in fields.items("files_exist"):
        others.append((at, Check(f"{path} exists", {"file_exists": path})))
    return list(_valid(document, wanted)), list(_valid(document, others))


def distinct(checks: Iterable[Check]) -> list[Check]:
    """A repeated check counts once. Two that share only their words both count."""
    seen: Counter[str] = Counter()
    found = []
    for check in {(each.text, repr(each.grader)): each for each in checks}.values():
        seen[check.text] += 1
        number = seen[check.text]
        found.append(replace(check, text=f"{check.text} ({number})") if number > 1 else check)
    return found


def _valid(document: JsonDocument, found: list[tuple[Location, Check]]) -> Iterator[Check]:
    for at, check in found:
        try:
            parse_grader(check.grader)
        except ValidationError as error:
            document.report(at, error.errors()[0]["msg"])
        else:
            yield check


def _listed(
    fields: Fields, keys: tuple[str, ...], *, lenient: bool = False
) -> Iterator[tuple[Location, Check]]:
    document = fields.document
    for place, written in fields.items(*keys):
        for at, item, names in _by_name(document, place, written):
            if isinstance(item, dict):
                check = _from_object(Fields(document, at, item))
            else:
                text = as_text(item).strip() if isinstance(item, str) else ""
                check = Check(text, _from_phrase(text) or {"judge": text}, names)
            if check.text:
                yield at, check
            elif lenient:
                document.warn(at, f"this is not graded: {_NO_CHECK}")
            else:
                document.report(at, _NO_CHECK)


def _by_name(
    document: JsonDocument, at: Location, item: Any
) -> list[tuple[Location, Any, tuple[str, ...]]]:
    """In place of a list, an object may give each sentence under a name."""
    if isinstance(item, dict) and isinstance(at[-1], str):
        fields = Fields(document, at, item)
        is_one_check = fields.present(*_WORDINGS, *_VALUES, "type", "check")
        if not is_one_check and all(isinstance(each, str) for each in item.values()):
            return [(place, text, (as_text(name),)) for place, name, text in fields.pairs()]
    return [(at, item, ())]


def _phrases(fields: Fields, key: str) -> Iterator[tuple[Location, Check]]:
    for at, item in fields.items(key):
        if item and isinstance(item, str):
            phrase = as_text(item)
            yield at, Check(f"contains '{phrase}'", _search(phrase, literal=True))
        else:
            fields.document.warn(at, f"this is not graded: `{key}` takes only text")


def _forbidden(document: JsonDocument, at: Location, check: Check) -> Check:
    """Some list the fault ("Swears"), and some the rule against it ("Never swears")."""
    denies = re.match(_DENIAL, check.text)
    is_rule = re.match(_PROHIBITION, check.text) or (denies and "anti_expectations" in at)
    # Beside a pattern, the words are only a label: it is the pattern that is forbidden.
    is_worded = "judge" in check.grader or _from_phrase(check.text) == check.grader
    if is_rule and is_worded:
        return check
    if denies and is_worded:
        fix = "if it is what you want of the agent, move it to `expectations`"
        document.warn(at, f"a double negative: the agent fails if this is true of it; {fix}")
    grader: GraderEntry = {"not": check.grader}
    if check.grader == {"judge": check.text}:
        grader = {
            "judge": f"The agent did not do this, and its work does not show it: {check.text}"
        }
    return replace(check, text=f"Must not: {check.text}", grader=grader)


def _from_object(fields: Fields) -> Check:
    said = {key: fields.text(key).strip() for key in _WORDINGS if _is_plain(fields.peek(key))}
    wording = next(filter(None, said.values()), "")
    own_id = fields.text("id") if _is_plain(fields.peek("id")) else ""
    kind = str(fields.peek("type") or "").strip().lower().replace("-", "_")
    text, grader = _by_code(fields, kind, wording) or _by_judge(fields, kind, said)
    names = dict.fromkeys([own_id, *(n for n in said.values() if n not in _in_words(grader))])
    return Check(text, grader, tuple(filter(None, names)))


def _is_plain(value: Any) -> bool:
    return not isinstance(value, list | dict)


def _by_code(fields: Fields, kind: str, wording: str) -> tuple[str, GraderEntry] | None:
    meant = _OPPOSITES.get(kind, kind)
    if found := _from_type(fields, meant.removeprefix("not_")):
        fields.get("type")
        about, grader = found
        text = wording or f"{kind.replace('_', ' ')} {about}"
        return text, {"not": grader} if meant.startswith("not_") else grader
    if not kind and fields.peek("pattern") and (found := _from_type(fields, "regex")):
        return wording or fields.text_if_any("check").strip() or f"matches {found[0]}", found[1]
    phrase = fields.text_if_any("check").strip()
    if from_phrase := _from_phrase(phrase or wording):
        return wording or phrase, from_phrase
    return None


def _by_judge(fields: Fields, kind: str, said: dict[str, str]) -> tuple[str, GraderEntry]:
    """The judge gets all that the check says. A `name` stands in only for want of more."""
    sentences = dict.fromkeys(text for key, text in said.items() if text and key != "name")
    wording = ": ".join(sentences) or said.get("name", "")
    phrase, detail = fields.text_if_any("check").strip(), ""
    # With a type that we do not know, only the judge can tell what the value is for.
    if kind and (value := fields.peek(*_VALUES)) and isinstance(value, str | list):
        fields.get("type")
        detail = f"{kind.replace('_', ' ')}: {as_text(fields.get(*_VALUES))}"
    text, *more = [each for each in (wording, phrase, detail) if each] or [""]
    return text, {"judge": text + "".join(f" ({each})" for each in more)}


def _from_type(fields: Fields, kind: str) -> tuple[str, GraderEntry] | None:
    """What the check is about, and its grader. With None, it has used no key."""
    value = fields.peek(*_VALUES)
    has_value = _is_plain(value) and value is not None and bool(str(value).strip())
    if kind == "file_exists" and (fields.peek(*_PATHS) or has_value):
        path = fields.text(*_PATHS, *_VALUES)
        return path, {"file_exists": path}
    if kind in _TOOL_TYPES and fields.peek("tool") and (has_value or value is None):
        tool, pattern = fields.text("tool"), fields.text(*_VALUES)
        call: dict[str, Any] = {"tool": _PORTABLE_TOOLS.get(tool, tool)}
        call |= {"target": {"matches": pattern}} if pattern else {}
        return f"{tool} {pattern}".strip(), {"tool_called": call}
    if kind in (*_PATTERN_TYPES, *_PHRASE_TYPES) and has_value:
        # `content` has a `pattern`, or else plain text.
        literal = kind in _PHRASE_TYPES or (kind == "content" and not fields.present("pattern"))
        text = fields.text(*_VALUES)
        return text, _search(text, literal=literal, **_where_and_how(fields))
    if kind in _LIST_TYPES and value and isinstance(value, list) and all(map(_is_plain, value)):
        phrases, options = list(map(as_text, fields.get(*_VALUES))), _where_and_how(fields)
        parts = [_search(each, literal=True, **options) for each in phrases]
        return ", ".join(phrases), {_LIST_TYPES[kind]: parts}
    return None


def _where_and_how(fields: Fields) -> dict[str, Any]:
    any_case = fields.flag("ignore_case") or fields.flag("case_sensitive") is False
    return {"any_case": any_case, "path": fields.text(*_PATHS)}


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


def _in_words(grader: GraderEntry) -> str:
    [(key, options)] = grader.items()
    if key == "judge":
        return str(options)
    if key == "not":
        return f"not ({_in_words(options)})"
    if key in ("any", "all"):
        return (" or " if key == "any" else " and ").join(map(_in_words, options))
    if key == "file_exists":
        return f"the file {options} exists"
    if key == "json_schema":
        return "the final text is JSON"
    if key == "tool_called":
        target = f" on /{options['target']['matches']}/" if "target" in options else ""
        return f"the tool {options['tool']} is called{target}"
    where = f"the file {options['path']}" if "path" in options else "the final text"
    test = (
        f"contains '{options['text']}'" if "text" in options else f"matches /{options['pattern']}/"
    )
    return f"{where} {test}{', in any case' if options.get('ignore_case') else ''}"
