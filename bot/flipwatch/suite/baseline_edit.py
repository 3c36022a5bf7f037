"""Change cells in the text of a baseline file, and nothing else in it."""

import warnings
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import YAMLError

from flipwatch.model.baseline import BASELINE_FORMAT, Baseline, BaselineFile
from flipwatch.model.errors import Problem, UsageError
from flipwatch.suite.text import TextFile, with_newlines
from flipwatch.suite.yaml_lines import NotInLines, YamlLines, dump, loaded, styled
from flipwatch.suite.yamldata import parse_yaml
from flipwatch.suite.yamlfile import validate

MEASURED = tuple(name for name in Baseline.model_fields if name != "action")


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


def edit_baselines(file: TextFile, name: str, cells: Mapping[str, Baseline]) -> str:
    """The file's text with these agents' cells recorded."""
    text = file.text or f"format: {BASELINE_FORMAT}\n"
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
