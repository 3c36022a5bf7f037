"""Whether the tool, argument or hook event that a grader names is one that could have come up."""

import re
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, get_args

from flipwatch.graders.patterns import is_misspelling, listed, misspelt
from flipwatch.model.transcript import UNNAMED, ToolKind
from flipwatch.model.trial import Evidence, OfferedTool

if TYPE_CHECKING:
    from flipwatch.agents.adapter import Adapter

PORTABLE_TOOLS = get_args(ToolKind)


def _adapters(clis: Collection[str] = ()) -> "list[Adapter]":
    from flipwatch.agents.clis import CLIS

    return [CLIS[name] for name in clis or CLIS]


def _own_names(adapter: "Adapter") -> list[str]:
    return [name for names in adapter.reader.tools.values() for name in names]


def is_known_tool(name: str, clis: Collection[str] = ()) -> bool:
    """Some CLI has such a tool, though it may not offer it in every request."""
    return name.lower().startswith("mcp_") or any(
        name in _own_names(each) or (each.known_tools and re.fullmatch(each.known_tools, name))
        for each in _adapters(clis)
    )


def tool_fault(name: str | None, clis: Collection[str]) -> str | None:
    """For `check`: a name that none of the case's CLIs has, and that is nearly one of theirs."""
    if not (name and clis) or name in PORTABLE_TOOLS or is_known_tool(name, clis):
        return None
    own = [each for adapter in _adapters(clis) for each in _own_names(adapter)]
    meant = misspelt(name, [*own, *PORTABLE_TOOLS])
    return meant and f"no agent of this case has a tool `{name}`; did you mean `{meant}`?"


def offered_tools(evidence: Evidence) -> list[OfferedTool]:
    return [tool for request in evidence.requests or [] for tool in request.tools]


def tool_doubt(name: str | None, evidence: Evidence) -> str | None:
    """For a trial: why no call could have had this name."""
    calls = evidence.tool_calls
    if name is None:
        return None
    if name in PORTABLE_TOOLS:
        return _unclassed(name, [call.name for call in calls if call.kind == "other"])
    if any(call.name.startswith(UNNAMED) for call in calls):
        return "the agent does not name its tools; use `shell`, `write` or `read`"
    offered = [tool.name for tool in offered_tools(evidence)]
    offered += [tool for each in evidence.transcripts for tool in each.tools or ()]
    seen = [*(call.name for call in calls), *offered]
    if name in seen:
        return None
    if meant := misspelt(name, seen):
        return f"the agent has no tool `{name}`; did you mean `{meant}`?"
    tables = [adapter.reader.tools for adapter in _adapters()]
    is_cli = any(each.session_id for each in evidence.transcripts)
    # An agent has one shell, but may have several tools of another kind.
    for call in (each for each in calls if is_cli or each.kind == "shell"):
        having = [table[call.kind] for table in tables if name in table.get(call.kind, ())]
        if having and not any(call.name in names for names in having):
            return f"this agent calls it `{call.name}`, not `{name}`; `{call.kind}` fits any agent"
    if is_known_tool(name):
        return None
    if meant := misspelt(name, PORTABLE_TOOLS):
        return f"the agent has no tool `{name}`; did you mean `{meant}`?"
    return f"the agent has no tool `{name}`; it has {listed(offered, 12)}" if offered else None


def _unclassed(kind: str, others: list[str]) -> str | None:
    """A command agent may report a `Bash` and leave out its kind."""
    for adapter in _adapters() if others else ():
        for each, names in adapter.reader.tools.items():
            if each == kind and (found := [name for name in others if name in names]):
                return f"the agent did not say whether `{found[0]}` is of the kind `{kind}`"
    return None


def argument_doubt(name: str, real: Iterable[str], *, complete: bool) -> str | None:
    """`real` are the tool's arguments: all of them if `complete`, or else those that were used."""
    real = list(real)
    if name in real:
        return None
    for each in real:
        letters = iter(each.lower())
        is_short_form = name[2:] and name[0] == each[:1] and all(it in letters for it in name)
        if is_misspelling(name, each) or is_short_form:
            return f"the tool has no argument `{name}`; did you mean `{each}`?"
    return f"the tool has no argument `{name}`, only {listed(real, 12)}" if complete else None


def hook_event_fault(event: str, clis: Collection[str]) -> str | None:
    """CLIs keep adding events, so only a near miss is refused."""

    def events(adapters: "list[Adapter]") -> list[str]:
        return [name for adapter in adapters for name in adapter.layout.hook_events]

    if meant := misspelt(event, events(_adapters(clis))):
        return f"there is no hook event `{event}`; did you mean `{meant}`?"
    return None
