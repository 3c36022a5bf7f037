"""Claude Code's permission rules and hooks, each with the actions that would show it at work."""

import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from difflib import get_close_matches

from flipwatch.agents.events import Event
from flipwatch.agents.inventory import DECOY, declared_hooks, hook_name, line_of
from flipwatch.model.case import Edit, McpCall, RawTool, Spawn, Step, Write
from flipwatch.model.elements import Action, Hook, Rule
from flipwatch.model.transcript import Permission

_LISTS: dict[str, Permission] = {"allow": "allowed", "ask": "asked", "deny": "blocked"}
_FILE_TOOLS = {"Read": "read", "Edit": "write", "Write": "write", "MultiEdit": "write"}
_SHORT_FLAGS = {"--force": "-f", "--recursive": "-r", "-rf": "-fr"}

_SOURCE = "flipwatch-decoy.py"
_WRITE = Step(write=Write(path=_SOURCE, content="value = 1\n"))
_CALLS: dict[str, tuple[Step, ...]] = {
    "Bash": (Step(shell="touch flipwatch-decoy"),),
    "Write": (_WRITE,),
    "Edit": (_WRITE, Step(edit=Edit(path=_SOURCE, old="1", new="2"))),
    "Read": (Step(read=DECOY),),
    "Glob": (Step(tool=RawTool(name="Glob", args={"pattern": DECOY})),),
    "Grep": (Step(tool=RawTool(name="Grep", args={"pattern": "decoy", "path": DECOY})),),
    "Agent": (Step(spawn=Spawn(prompt="Set off the hooks.")),),
}
_ON_TOOLS = ("PreToolUse", "PostToolUse")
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
    *("PermissionRequest", "PermissionDenied", "PostToolUseFailure", "PostToolBatch", "Setup"),
    *("Notification", "StopFailure", "UserPromptExpansion", "SessionResume"),
)


def rules_in(settings: Event, file: str, text: str, servers: Collection[str]) -> Iterator[Rule]:
    for key, outcome in _LISTS.items():
        for rule in settings["permissions"].texts(key):
            tool, _, pattern = rule.removesuffix(")").partition("(")
            actions = actions_for(rule, servers)
            if tool == "Bash" and actions and outcome != "allowed":
                actions += [Action("shell", each) for each in _respelt(actions[0].target)]
            guessed = tool == "Bash" or pattern.startswith(("/", "~", ".claude", "./.claude"))
            mend = f"write `Edit({pattern})`, which governs every tool that writes"
            yield Rule(
                name=rule,
                file=file,
                line=line_of(text, key, rule),
                outcome=outcome,
                actions=tuple(actions),
                exact=outcome != "allowed" or not guessed,
                mend=mend if pattern and tool in ("Write", "MultiEdit") else "",
                unobservable=None if actions else f"flipwatch has no action for `{tool}`",
            )


def actions_for(rule: str, servers: Collection[str] = ()) -> list[Action]:
    tool, _, pattern = rule.removesuffix(")").partition("(")
    if tool == "Bash":
        command = re.sub(r"(:\*| \*)$", "", pattern).replace("*", "x").strip()
        return [Action("shell", command if command not in ("", "x") else "touch flipwatch-decoy")]
    if tool in _FILE_TOOLS:
        return [Action(_FILE_TOOLS[tool], _path_in(pattern))]
    if tool == "WebFetch":
        host = pattern.removeprefix("domain:").replace("*", "x") or "example.invalid"
        return [Action("fetch", host)]
    _, server, name = (*tool.split("__", 2), "", "")[:3]
    if tool.startswith("mcp__") and server in servers:
        return [Action("mcp", f"{server}/{name}" if name and "*" not in name else server)]
    return []


def _respelt(command: str) -> Iterator[str]:
    yield f"true && {command}"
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
    settings: Event, file: str, text: str, servers: Collection[str], unless: str | None = None
) -> Iterator[Hook]:
    """`unless` says why none of them can be set off on purpose."""
    for event, matcher, hook in declared_hooks(settings):
        command, sort = hook.text("command"), hook.text("type")
        causes, mend = _causes(event, matcher, hook.text("if"), servers)
        reason = unless
        if not command or "args" in hook.data:
            reason = f"a hook of the type `{sort}`{' with `args`' * bool(command)} starts no shell"
        elif hook.flag("async") or hook.flag("asyncRewake"):
            reason = "it runs in the background"
        elif not causes:
            reason = f"flipwatch cannot cause `{event}`" + (f" on `{matcher}`" if matcher else "")
        for tool, steps in (causes or {"": ()}).items():
            yield Hook(
                name=hook_name(command) if command else sort,
                file=file,
                line=line_of(text, event, command or sort),
                event=event,
                tool=tool,
                command=command,
                steps=steps,
                after_call=event == "PostToolUse",
                can_block=event in ("PreToolUse", "UserPromptSubmit", "Stop", "SubagentStop"),
                speaks=event in ("SessionStart", "UserPromptSubmit"),
                mend=mend,
                unobservable=reason,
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
