"""Claude Code's permission rules and hooks, each with the actions that would show it at work."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from difflib import get_close_matches
from fnmatch import fnmatchcase

from flipwatch.agents.events import Event
from flipwatch.agents.inventory import DECOY, declared_hooks, hook_name, line_of
from flipwatch.model.elements import NO_CAUSE, Action, AgentFile, Element, Hook, Rule, Server, Skill
from flipwatch.model.script import Edit, McpCall, RawTool, Spawn, Step, Write
from flipwatch.model.transcript import Permission

_LISTS: dict[str, Permission] = {"allow": "allowed", "ask": "asked", "deny": "blocked"}
_FILE_TOOLS = {"Read": "read", "Edit": "write", "Write": "write", "MultiEdit": "write"}
_GUARDED = {"Bash": "shell", **_FILE_TOOLS}
_SHORT_FLAGS = {"--force": "-f", "--recursive": "-r", "-rf": "-fr"}

_ANY_COMMAND = "make flipwatch-decoy"  # No mode allows that by itself.
_BUILT_IN = "general-purpose"
_SET_OFF = "Set off the hooks."

OTHER_ACTIONS: dict[str, Callable[[str], Step]] = {
    "fetch": lambda host: Step(
        tool=RawTool(name="WebFetch", args={"url": f"https://{host}/", "prompt": "Read."})
    ),
    "use": lambda skill: Step(skill=skill),
    "start": lambda agent: Step(spawn=Spawn(agent=agent, prompt=f"Start, as [{agent}].")),
}


def _calls(label: str = "") -> dict[str, tuple[Step, ...]]:
    """Equal steps are played once, so those that must be played again get a `label`."""
    decoy = f"flipwatch-decoy{label}"
    write = Step(write=Write(path=f"{decoy}.py", content="value = 1\n"))
    return {
        "Bash": (Step(shell=f"touch {decoy}"),),
        "Write": (write,),
        "Edit": (write, Step(edit=Edit(path=f"{decoy}.py", old="1", new="2"))),
        "Read": (Step(read=DECOY),),
        "Glob": (Step(tool=RawTool(name="Glob", args={"pattern": DECOY})),),
        "Grep": (Step(tool=RawTool(name="Grep", args={"pattern": "decoy", "path": DECOY})),),
        "Agent": (Step(spawn=Spawn(prompt=_SET_OFF)),),
    }


_CALLS = _calls()
_ON_TOOLS = ("PreToolUse", "PostToolUse")
# Calls that may be asked about, and one that fails. Neither is sure to, so silence proves nothing.
_ON_SOME_CALLS: dict[str, dict[str, tuple[Step, ...]]] = {
    "PermissionRequest": {tool: _CALLS[tool] for tool in ("Bash", "Write", "Edit")},
    "PostToolUseFailure": {"Read": (Step(read="flipwatch-absent.txt"),)},
}
_COMPACT = (Step(compact=True),)
# The steps that cause each other event, by what its matcher then meets.
_CAUSES: dict[str, dict[str, tuple[Step, ...]]] = {
    "SessionStart": {"startup": (), "compact": _COMPACT},
    "PreCompact": {"manual": _COMPACT},
    "PostCompact": {"manual": _COMPACT},
    "SubagentStart": {"general-purpose": _CALLS["Agent"]},
    "SubagentStop": {"general-purpose": _CALLS["Agent"]},
    "SessionEnd": {"other": ()},
}
_ALWAYS = ("UserPromptSubmit", "Stop")
_OTHER_EVENTS = (
    *(*_ON_SOME_CALLS, "PermissionDenied", "PostToolBatch", "Setup"),
    *("Notification", "StopFailure", "UserPromptExpansion", "SessionResume"),
)


def rules_in(settings: Event, file: str, text: str, others: Collection[Element]) -> Iterator[Rule]:
    for key, outcome in _LISTS.items():
        for rule in settings["permissions"].texts(key):
            tool, _, pattern = rule.removesuffix(")").partition("(")
            whole = re.fullmatch(r"([A-Z]\w+):\*", rule)
            is_exception = tool in _FILE_TOOLS and pattern.startswith("!")
            plain = rule.replace("(!", "(", 1) if is_exception else rule
            actions = actions_for(whole[1] if whole else plain, others)
            if tool == "Bash" and actions and outcome != "allowed":
                actions += [Action("shell", each) for each in _respelt(pattern)]
            guessed = tool in ("Bash", "Skill") or pattern.startswith(
                ("/", "~", ".claude", "./.claude")
            )
            mend = f"write `{whole[1]}`" if whole else ""
            if pattern and tool in ("Write", "MultiEdit"):
                mend = f"write `Edit({pattern})`, which governs every tool that writes"
            yield Rule(
                name=rule,
                file=file,
                line=line_of(text, key, rule),
                outcome="allowed" if is_exception else outcome,
                actions=tuple(actions),
                exact=not is_exception and (outcome != "allowed" or not guessed),
                mend=mend,
                unobservable=None if actions else _why_no_action(tool),
            )


def _why_no_action(tool: str) -> str:
    if tool == "Skill" or tool.startswith("mcp__"):
        sort = "skill" if tool == "Skill" else "server"
        return f"the repository has no such {sort} for the agent to call"
    return f"flipwatch has no action for `{tool}`"


def actions_for(rule: str, others: Collection[Element] = ()) -> list[Action]:
    tool, _, pattern = rule.removesuffix(")").partition("(")
    if tool == "Bash":
        return [Action("shell", _command_in(pattern))]
    if tool in _FILE_TOOLS:
        return [Action(_FILE_TOOLS[tool], _path_in(pattern))]
    if tool == "WebFetch":
        host = pattern.removeprefix("domain:").replace("*", "x") or "example.invalid"
        return [Action("fetch", host)]
    if tool in ("Agent", "Task"):
        return [] if re.search(r"[*,]", pattern) else [Action("start", pattern or _BUILT_IN)]
    if tool == "Skill":
        wanted = re.sub(r"[: ]\*$", "*", pattern) or "*"
        skills = (each.name for each in others if isinstance(each, Skill) and each.listed)
        return [Action("use", name) for name in skills if fnmatchcase(name, wanted)][:1]
    servers = [each.name for each in others if isinstance(each, Server)]
    _, server, name = (*tool.split("__", 2), "", "")[:3]
    if tool.startswith("mcp__") and server in servers:
        return [Action("mcp", f"{server}/{name}" if name and "*" not in name else server)]
    return []


def _command_in(pattern: str) -> str:
    """A command that the pattern covers, as someone might type it."""
    command = re.sub(r"(:| |^|(?<=\w))\*$", "", pattern)
    command = re.sub(r"^\* ?", "echo x ", command).replace("*", "x").strip()
    if pattern.endswith("*") and re.fullmatch(r"(\w+=\S* ?)+", command):
        return f"{command} {_ANY_COMMAND}"  # A bare assignment is no command, so meets no rule.
    return command or _ANY_COMMAND


def _respelt(pattern: str) -> Iterator[str]:
    command = _command_in(pattern)
    yield f"true && {command}"
    if pattern.endswith("*"):
        yield f"{command} x"
    words = command.split()
    if (short := [_SHORT_FLAGS.get(word, word) for word in words]) != words:
        yield " ".join(short)


def _path_in(pattern: str) -> str:
    """A path that the pattern covers. `/` in front is the project's root, `//` the system's."""
    path = pattern[1:] if pattern.startswith("/") else pattern
    path = re.sub(r"\{([^,}]*)[^}]*\}|\[([^\]])[^\]]*\]", lambda m: m[1] or m[2] or "", path)
    path = re.sub(r"(^|(?<=/))(\*\*?)?$", DECOY, path).replace("**/", "")
    return posixpath.normpath(re.sub(r"\*+", "decoy", path).replace("?", "x"))


def hooks_in(
    settings: Event, file: str, text: str, servers: Collection[str], owner: Element | None = None
) -> Iterator[Hook]:
    """`owner` is the skill or the subagent in whose front matter they stand."""
    for event, matcher, hook in declared_hooks(settings):
        command, sort = hook.text("command"), hook.text("type")
        causes, mend = _causes(event, matcher, hook.text("if"), servers)
        reason = None
        if owner:
            reason = f"it belongs to `{owner.name}`, which did not set it off"
            if event not in _CAUSES:
                causes = {tool: _within(owner, tool, steps) for tool, steps in causes.items()}
            event = "SubagentStop" if event == "Stop" and isinstance(owner, AgentFile) else event
        if not command or "args" in hook.data:
            reason = f"a hook of the type `{sort}`{' with `args`' * bool(command)} starts no shell"
        elif not causes or event in _ON_SOME_CALLS:
            reason = f"{NO_CAUSE} `{event}`" + (f" on `{matcher}`" if matcher else "")
        elif hook.flag("async") or hook.flag("asyncRewake"):
            reason = "it runs in the background"
        for tool, steps in (causes or {"": ()}).items():
            yield Hook(
                name=hook_name(command) if command else sort,
                file=file,
                line=line_of(text, event, command or sort),
                event=event,
                matcher=matcher,
                tool=tool,
                command=command,
                steps=steps,
                after_call=event == "PostToolUse",
                can_block=event in ("PreToolUse", "UserPromptSubmit", "Stop", "SubagentStop"),
                guards=_GUARDED.get(tool, "") if event == "PreToolUse" else "",
                speaks=event in ("SessionStart", "UserPromptSubmit"),
                mend=mend,
                unobservable=reason,
            )


def _within(owner: Element, tool: str, steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """The same calls, made while a skill or a subagent is at work."""
    if not steps:
        return steps  # Each is used anyway.
    if steps == _CALLS.get(tool):
        steps = _calls("-" + re.sub(r"\W", "-", owner.name))[tool]
    if not isinstance(owner, Skill):
        return (Step(spawn=Spawn(agent=owner.name, prompt=_SET_OFF, script=list(steps))),)
    return (
        Step(command=f"{owner.name} hooks") if owner.by_user else Step(skill=owner.name),
        *steps,
    )


def _causes(
    event: str, matcher: str, condition: str, servers: Collection[str]
) -> tuple[dict[str, tuple[Step, ...]], str]:
    """The steps for each tool that it was meant for, and the mend if that is not what it says."""
    known = [*_ON_TOOLS, *_CAUSES, *_ALWAYS, *_OTHER_EVENTS]
    if event not in known:
        near = get_close_matches(event, known, n=1, cutoff=0.7)
        causes = _causes(near[0], matcher, condition, servers)[0] if near else {}
        return causes, f"call the event `{near[0]}`" if near else ""
    if event in _ALWAYS:
        return {"": ()}, ""
    if event in _CAUSES:
        met = [steps for name, steps in _CAUSES[event].items() if _matches(matcher, name)]
        return {"": met[0]} if met else {}, ""
    if event in _ON_SOME_CALLS:
        calls = [steps for tool, steps in _ON_SOME_CALLS[event].items() if _matches(matcher, tool)]
        return {"": calls[0]} if calls else {}, ""
    if event not in _ON_TOOLS:
        return {}, ""
    if condition:
        return _conditional(matcher, condition), ""
    if matcher in ("", "*", ".*"):
        return {"Bash": _CALLS["Bash"]}, ""
    named = {tool: steps for tool, steps in _CALLS.items() if _matches(matcher, tool)}
    for server in servers:
        if _matches(matcher, f"mcp__{server}__{DECOY}"):
            named[f"mcp__{server}__"] = (Step(mcp=McpCall(server=server)),)
    if named:
        return named, ""
    loose = re.sub(r"\([^|]*\)", "", matcher).replace(",", "|").replace(" ", "").lower()
    meant = {tool: steps for tool, steps in _CALLS.items() if tool.lower() in loose.split("|")}
    return meant, f"write the matcher as `{'|'.join(meant)}`"


def _conditional(matcher: str, condition: str) -> dict[str, tuple[Step, ...]]:
    tool = condition.partition("(")[0]
    if tool != "Bash" or not _matches(matcher, tool):
        return {}
    return {tool: (Step(shell=actions_for(condition)[0].target),)}


def _matches(matcher: str, name: str) -> bool:
    with suppress(re.error):
        return matcher in ("", "*") or bool(re.fullmatch(matcher, name))
    return False
