"""Edit a YAML text one key at a time.

Even a round trip through ruamel tidies what it did not change. So ruamel finds each key's place
and writes each new value, and only those lines are replaced.
"""

import datetime
import io
import json
import math
import re
import textwrap
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from decimal import Decimal
from functools import lru_cache
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from flipwatch.model.baseline import BASELINE_FORMAT, Baseline, BaselineFile, Kind
from flipwatch.model.errors import Problem, UsageError
from flipwatch.suite.facts import Circumstances, circumstances
from flipwatch.suite.yaml_data import parse_yaml
from flipwatch.suite.yaml_models import validate
from flipwatch.util.text import TextFile, with_newlines

ONE_LINE = 80
# What no YAML reader takes for anything but text, or splits inside braces.
PLAIN = r"[^\W\d][\w./+-]*( [\w./+()-]+)*|\d+(\.\d+){2,}[\w.+-]*|\.[A-Za-z][\w.-]*/[\w./-]*"
PLAIN_DIGEST = r"(?!0b)(?!\d+(e\d+)?$)[0-9a-f]+"
_RESOLVER: Any = yaml.resolver.Resolver()
_LONGEST_KEY = 100

MEASURED = tuple(name for name in Baseline.model_fields if name != "action")


class NotInLines(Exception):
    """The place to edit does not have lines of its own."""


class YamlLines:
    """A YAML text in which one key of a block mapping is changed at a time."""

    def __init__(self, text: str, newline: str) -> None:
        self.text, self.newline = text, newline

    def _entries(self, path: tuple[str, ...]) -> dict[str, tuple[Any, Any]] | None:
        """The key's node and the value's, for each entry of the block mapping at `path`."""
        node = YAML(typ="safe", pure=True).compose(self.text)
        for key in (*path, None):
            if not isinstance(node, MappingNode) or node.flow_style:
                return None
            entries = {name.value: (name, value) for name, value in node.value}
            if key is None:
                return entries
            name, node = entries.get(key, (None, None))
            # An alias stands for a node that is further up.
            if node is None or node.start_mark.index < name.start_mark.index:
                return None
        return None

    def is_block(self, path: tuple[str, ...]) -> bool:
        return self._entries(path) is not None

    def put(self, path: tuple[str, ...], key: str, value: Any, after: str | None = None) -> None:
        """Set a key, or with None remove it. A new one follows `after`, or else all the others."""
        entries = self._entries(path)
        if entries is None:
            raise NotInLines
        anchor = entries.get(key) or entries.get(after or "") or [*entries.values()][-1]
        indent, end = " " * anchor[0].start_mark.column, self._end(*anchor)
        new = "" if value is None else textwrap.indent(dump({styled(key): value}), indent)
        if key not in entries:
            self._insert(self._line_end(end), new)
            return
        start = anchor[0].start_mark.index - len(indent)
        rest = re.split(r"[\r\n]", self.text[end:], maxsplit=1)[0]
        comments = self._comments(start, end)
        if new and "\n" not in new[:-1]:
            new = new[:-1] + rest + "\n"
        elif rest.strip():
            comments.append(rest.strip())
        kept = "".join(f"{indent}{comment}\n" for comment in comments)
        self.text = self.text[:start] + self.text[self._line_end(end) :]
        self._insert(start, kept + new)

    def append(self, data: Any) -> None:
        self._insert(len(self.text), dump(data))

    def _insert(self, index: int, lines: str) -> None:
        before = self.text[:index]
        if lines and before and not before.endswith(("\n", "\r")):
            before += self.newline
        self.text = before + with_newlines(lines, self.newline) + self.text[index:]

    def _line_end(self, index: int) -> int:
        found = re.compile(r"\r\n?|\n").search(self.text, index)
        return found.end() if found else len(self.text)

    def _end(self, key: Any, node: Any) -> int:
        """Just past the value's last character. A block's own end mark is at the next key."""
        if node.start_mark.index < key.end_mark.index:
            raise NotInLines
        if isinstance(node, ScalarNode) and not node.value and not node.style:
            return self.text.index(":", key.end_mark.index) + 1
        if isinstance(node, ScalarNode) or node.flow_style:
            return len(self.text[: node.end_mark.index].rstrip())
        last = node.value[-1]
        return self._end(*last) if isinstance(node, MappingNode) else self._end(key, last)

    def _comments(self, start: int, end: int) -> list[str]:
        """The comments inside an entry: any `#` that is not part of a scalar."""
        entry = self.text[start:end]
        for token in YAML(typ="safe", pure=True).scan(entry):
            if isinstance(getattr(token, "value", None), str):
                first, last = token.start_mark.index, token.end_mark.index
                entry = entry[:first] + " " * (last - first) + entry[last:]
        return [comment.rstrip() for comment in re.findall(r"#[^\r\n]*", entry)]


def _editor() -> YAML:
    editor = YAML()
    editor.preserve_quotes = True
    editor.width = 100_000
    editor.indent(mapping=2, sequence=4, offset=2)
    representer = editor.representer
    representer.yaml_representers = representer.yaml_representers | {float: _decimal}
    return editor


def _decimal(representer: Any, number: float) -> Any:
    """YAML 1.1 readers take `2e-05` for text."""
    return representer.represent_scalar("tag:yaml.org,2002:float", f"{Decimal(repr(number)):f}")


def loaded(text: str) -> Any:
    return _editor().load(with_newlines(text))


def dump(data: Any) -> str:
    stream = io.StringIO()
    _editor().dump(data, stream)
    return stream.getvalue()


def styled(value: Any) -> Any:
    """Quote text that a reader could take for something else; keep what is short on one line."""
    if isinstance(value, str):
        return value if _is_plain(value) else DoubleQuotedScalarString(value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, dict | list):
        node: Any
        if isinstance(value, dict):
            node = CommentedMap((styled(key), styled(item)) for key, item in value.items())
        else:
            node = CommentedSeq(map(styled, value))
        if _fits_a_line(value):
            node.fa.set_flow_style()
        return node
    return value


@lru_cache(maxsize=1000)
def _is_plain(text: str) -> bool:
    plain = re.fullmatch(f"{PLAIN}|{PLAIN_DIGEST}|[A-Za-z][\\w.-]*:[\\w./-]+", text)
    return bool(plain) and _RESOLVER.resolve(yaml.ScalarNode, text, (True, False)).endswith(":str")


def _fits_a_line(value: Any) -> bool:
    return len(json.dumps(value, default=datetime.date.isoformat)) <= ONE_LINE


def _whole_file(cells: Mapping[str, dict[str, Any]]) -> str:
    """What `dump` would write for these measurements, in a fraction of its time."""
    lines = [f"format: {BASELINE_FORMAT}", "agents:"]
    for agent, cell in cells.items():
        lines += [f"  {_inline(agent)}:", *_block(cell, "    ")]
    return "\n".join(lines) + "\n"


def _block(values: Mapping[str, Any], indent: str) -> Iterator[str]:
    for key, value in values.items():
        if not isinstance(value, dict | list) or _fits_a_line(value):
            yield f"{indent}{_inline(key)}: {_inline(value)}"
        elif isinstance(value, dict):
            yield from (f"{indent}{_inline(key)}:", *_block(value, f"{indent}  "))
        else:
            raise NotInLines


def _inline(value: Any) -> str:
    match value:
        case str() if len(value) <= _LONGEST_KEY and value.isprintable():
            return value if _is_plain(value) else json.dumps(value, ensure_ascii=False)
        case bool() | int():
            return str(value).lower()
        case float() if math.isfinite(value):
            return str(int(value)) if value.is_integer() else f"{Decimal(repr(value)):f}"
        case datetime.date():
            return value.isoformat()
        case dict():
            return f"{{{', '.join(f'{_inline(k)}: {_inline(v)}' for k, v in value.items())}}}"
        case list():
            return f"[{', '.join(map(_inline, value))}]"
    raise NotInLines


def measurement(baseline: Baseline) -> dict[str, Any]:
    """The keys that flipwatch owns, with defaults left out."""
    values = baseline.model_dump(include=set(MEASURED), exclude_defaults=True)
    if baseline.trials:
        values["passed"] = baseline.passed
    return {name: values[name] for name in MEASURED if name in values}


def replacing(old: Baseline | None, new: Baseline) -> Baseline:
    """The new measurement, with what people added to the old one."""
    kept = {**(old.model_extra or {}), "action": old.action} if old else {}
    return Baseline.model_validate(measurement(new) | kept)


def edit_baselines(
    file: TextFile,
    name: str,
    cells: Mapping[str, Baseline],
    likely: Mapping[str, Baseline] | None = None,
) -> str:
    """The file's text with these agents' cells recorded. `likely` is what it was last read as."""
    text = file.text or f"format: {BASELINE_FORMAT}\n"
    if not file.text:
        likely = {}
    elif likely is None:
        likely = _read(text, name).agents
    before = {agent: measurement(cell) for agent, cell in likely.items()}
    with suppress(NotInLines):
        # Most files hold nothing but what flipwatch wrote, and so there is nothing to spare.
        if not file.text or with_newlines(_whole_file(before), file.newline) == text:
            after = before | {agent: measurement(cell) for agent, cell in cells.items()}
            return with_newlines(_whole_file(after), file.newline)
    stored = _read(text, name)
    for agent, baseline in cells.items():
        old, new = stored.agents.get(agent), measurement(baseline)
        if old and measurement(old) == new:
            continue
        agents = stored.agents | {agent: replacing(old, baseline)}
        stored = stored.model_copy(update={"agents": agents})
        change = _Change(agent, measurement(old) if old else {}, new)
        text = _apply(change, text, file.newline, name, stored)
    return text


def _read(text: str, name: str) -> BaselineFile:
    document = parse_yaml(with_newlines(text), name)
    document.data = document.data or {}
    stored = validate(document, BaselineFile)
    if stored is None or document.problems:
        raise UsageError(*document.problems)
    return stored


def _apply(change: "_Change", text: str, newline: str, name: str, wanted: BaselineFile) -> str:
    """Take the gentlest edit that reads back as it should."""
    for edit in (change.in_lines, change.in_document):
        try:
            with warnings.catch_warnings(action="ignore"):
                edited = edit(text, newline)
            if _read(edited, name).model_dump() == wanted.model_dump():
                return edited
        except (NotInLines, UsageError, YAMLError, KeyError):
            continue
    message = f"the cell of `{change.agent}` shares an anchor or a merge; write it out in full"
    raise UsageError(Problem(message, name))


class _Change:
    def __init__(self, agent: str, old: dict[str, Any], new: dict[str, Any]) -> None:
        self.agent, self.old, self.new = agent, old, new

    def in_lines(self, text: str, newline: str) -> str:
        lines = YamlLines(text, newline)
        if not self.old:
            self._add(lines)
        elif not lines.is_block(("agents", self.agent)):
            cell = loaded(text)["agents"][self.agent]
            lines.put(("agents",), self.agent, self._updated(cell))
        else:
            previous = None
            for key in MEASURED:
                if self.old.get(key) != self.new.get(key):
                    lines.put(("agents", self.agent), key, styled(self.new.get(key)), previous)
                previous = key if key in self.new else previous
        return lines.text

    def _add(self, lines: YamlLines) -> None:
        cell = CommentedMap((key, styled(value)) for key, value in self.new.items())
        if lines.is_block(("agents",)):
            lines.put(("agents",), self.agent, cell)
        elif (loaded(lines.text) or {}).get("agents"):
            raise NotInLines
        elif lines.is_block(()):
            lines.put((), "agents", {styled(self.agent): cell})
        else:
            lines.append({"agents": {styled(self.agent): cell}})

    def in_document(self, text: str, newline: str) -> str:
        document = loaded(text) or CommentedMap()
        agents = document["agents"] = document.get("agents") or CommentedMap()
        key = self.agent if self.agent in agents else styled(self.agent)
        agents[key] = self._updated(agents.get(key, CommentedMap()))
        return with_newlines(dump(document), newline)

    def _updated(self, cell: CommentedMap) -> CommentedMap:
        """A copy, since an alias may share the original."""
        cell = deepcopy(cell)
        cell.yaml_set_anchor(None)
        for key in MEASURED:
            if key in self.old and key not in self.new:
                cell.pop(key, None)
            elif self.old.get(key) != self.new.get(key):
                cell[key] = styled(self.new[key])
        return cell


def edit_facts(file: TextFile, kind: Kind, facts: Mapping[str, Baseline]) -> str:
    """The file's text with these facts recorded, each at its place in the sorted list."""
    head = circumstances(next(iter(facts.values())))
    document = loaded(file.text or dump({"format": BASELINE_FORMAT} | _each_styled(head)))
    lines = document["facts"] = document.get("facts") or CommentedMap()
    ours = {"is", *Circumstances.model_fields, *kind.fact_keys}
    for case, baseline in sorted(facts.items()):
        key = case.removeprefix(f"{kind.name}/")
        if baseline.expected in kind.final_verdicts:
            lines.pop(key, None)
            continue
        own = lines[key] if isinstance(lines.get(key), dict) else {}
        differs = {k: v for k, v in circumstances(baseline).items() if document.get(k) != v}
        line = CommentedMap(_each_styled({"is": baseline.expected, **baseline.figures, **differs}))
        line.update({k: v for k, v in own.items() if k not in ours})
        line.fa.set_flow_style()
        value = line if len(line) > 1 else line["is"]
        if key in lines:
            lines[key] = value
        else:
            lines.insert(sum(str(other) < key for other in lines), styled(key), value)
    return with_newlines(dump(document), file.newline)


def _each_styled(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: styled(value) for key, value in values.items()}
