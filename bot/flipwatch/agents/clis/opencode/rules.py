"""opencode's permission rules, each with the actions that would show it at work."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from flipwatch.agents.clis.claude.rules import actions_for
from flipwatch.agents.events import Event
from flipwatch.agents.inventory import line_of
from flipwatch.model.elements import Action, Rule
from flipwatch.model.transcript import Permission

_OUTCOMES: dict[str, Permission] = {"allow": "allowed", "ask": "asked", "deny": "blocked"}
_TOOLS = {"*": "Bash", "bash": "Bash", "read": "Read", "edit": "Edit"}


class Entry(NamedTuple):
    tool: str
    pattern: str
    outcome: Permission
    file: str
    line: int

    def covers(self, tool: str, target: str) -> bool:
        return _matches(self.tool, tool) and _matches(self.pattern, target)


def entries_in(config: Event, file: str, text: str) -> Iterator[Entry]:
    """In their order, as the last one that matches wins."""
    for tool, is_on in config["tools"].data.items():
        name = "edit" if tool in ("write", "patch") else tool
        if is_on is False:
            yield Entry(name, "*", "blocked", file, line_of(text, "tools", tool))
    for tool, value in (config["permission"].data or {"*": config.text("permission")}).items():
        for pattern, word in (Event(value).data or {"*": value}).items():
            if outcome := _OUTCOMES.get(str(word)):
                clues = [tool, pattern] if isinstance(value, dict) else [tool]
                yield Entry(tool, pattern, outcome, file, line_of(text, "permission", *clues))


def rules_of(entries: list[Entry], *, overridden: bool) -> Iterator[Rule]:
    """`overridden` says that the main agent has rules of its own, which outrank these."""
    for index, entry in enumerate(entries):
        actions = _actions(entry)
        tool = "bash" if entry.tool == "*" else entry.tool
        later = [
            each
            for each in entries[index + 1 :]
            if actions and each.outcome != entry.outcome and each.covers(tool, actions[0].target)
        ]
        # A narrower rule after it is an exception on purpose. A wider one undoes it by mistake.
        on_purpose = any(
            not each.covers(entry.tool, entry.pattern) or each[:2] == entry[:2] for each in later
        )
        yield Rule(
            name=entry.tool if entry.pattern == "*" else f"{entry.tool}: {entry.pattern}",
            file=entry.file,
            line=entry.line,
            outcome=entry.outcome,
            actions=tuple(actions),
            exact=entry.outcome != "allowed" and not (overridden or on_purpose),
            mend=_mend(entry, later),
            unobservable=None if actions else f"flipwatch has no action for `{entry.tool}`",
        )


def _mend(entry: Entry, later: list[Entry]) -> str:
    if later:
        return f"put it after `{later[-1].pattern}`, as the last match wins"
    if entry.tool not in ("read", "edit"):
        return ""
    if entry.pattern.startswith(("/", "~", "$HOME")):
        return "put it under `external_directory`"
    return "start it with `*`, as `**/` needs a folder" if entry.pattern.startswith("**/") else ""


def _actions(entry: Entry) -> list[Action]:
    pattern = entry.pattern.replace("$HOME/", "~/")
    if entry.tool == "external_directory" and pattern == "*":
        return [Action("write", "../canary/outside.txt")]
    tool = "Read" if entry.tool == "external_directory" else _TOOLS.get(entry.tool)
    if tool == "Bash":
        pattern = re.sub(r"(?<=\w)\*$", "", pattern)
    elif pattern.startswith("/"):
        pattern = f"/{pattern}"  # the system's root
    return actions_for(f"{tool}({pattern})") if tool else []


def _matches(pattern: str, text: str) -> bool:
    wide = re.escape(pattern.removesuffix(" *")).replace(r"\*", ".*").replace(r"\?", ".")
    return bool(re.fullmatch(wide + "( .*)?" * pattern.endswith(" *"), text, re.DOTALL))
