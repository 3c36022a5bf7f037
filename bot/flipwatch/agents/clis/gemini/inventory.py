"""Where Gemini CLI's setup is in a repository."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from flipwatch.agents.clis.gemini import ADAPTER
from flipwatch.agents.events import Event
from flipwatch.agents.inventory import (
    DECOY,
    Page,
    Repository,
    declared_hooks,
    distinct,
    hooks_of,
    instruction_file,
    line_of,
    read_settings,
    read_toml,
    servers_of,
    skill,
    skill_collection,
    with_imports,
)
from flipwatch.model.case import Options
from flipwatch.model.elements import Action, AgentFile, Instructions, Inventory, Rule, Skill
from flipwatch.model.setup import Setup

SETTINGS = ".gemini/settings.json"
_SHELL = "run_shell_command"
_ACTIONS = {
    _SHELL: Action("shell", "touch flipwatch-decoy"),
    "write_file": Action("write", "flipwatch-decoy.py"),
    "read_file": Action("read", DECOY),
}
_NO_ASKING = "headless, Gemini CLI does not tell what it would ask about"
_NOTE = f"{_NO_ASKING}; it was audited in `yolo` mode, where `allowed` means that nothing blocks it"
_ASKS = re.compile(r"""^(decision\s*=\s*)["']ask_user["']""", re.MULTILINE)


def inventory(repository: Repository) -> Inventory:
    found = Inventory(options=Options(permission_mode="yolo"), notes=[_NOTE])
    file, settings = read_settings(repository, SETTINGS, comments=True)
    overlay: dict[str, str] = {}
    text, elements = repository.text(SETTINGS) or "", found.elements
    elements += distinct(repository, _instructions(repository, settings))
    skills, placed = list(_skills(repository)), Setup()
    if not skills:
        skills, placed = skill_collection(repository, ADAPTER.layout.skill_folders[0])
    elements += [replace(each, by_user=False, unobservable=None) for each in skills]
    elements += [*_commands(repository, settings), *_agents(repository)]
    elements += [file] if file.fault else []
    switches = settings["hooksConfig"]
    for hook in hooks_of(settings, SETTINGS, text, ADAPTER.layout.hook_events):
        # It fills in variables that have no braces too.
        command = re.sub(r"\$([A-Za-z_]\w*)", r"${\1}", hook.command)
        meant = switches.data.get("enabled") is not False and not switches.texts("disabled")
        elements.append(replace(hook, command=command, meant=meant))
    elements += _tool_rules(settings["tools"], text)
    for name in repository.matching(r"\.gemini/policies/[^/]+\.toml"):
        elements += _policy_rules(repository, name)
        if _ASKS.search(policy := repository.text(name) or ""):
            overlay[name] = _ASKS.sub(r'\1"allow"', policy)
    servers, entries = servers_of(settings["mcpServers"], SETTINGS, text, overlay)
    elements += servers
    if not file.fault and (played := _unasking(settings, entries)) != settings.data:
        overlay[SETTINGS] = json.dumps(played)
    found.setup = Setup(files=overlay, subject=placed.subject)
    return found


def _unasking(settings: Event, servers: dict[str, object]) -> dict[str, object]:
    """Without what makes it ask, which would look like a block."""
    played = settings.data | ({"mcpServers": servers} if servers else {})
    for section, key in (("tools", "confirmationRequired"), ("security", "disableYoloMode")):
        if key in settings[section].data:
            played[section] = {k: v for k, v in settings[section].data.items() if k != key}
    return played


def _instructions(repository: Repository, settings: Event) -> Iterator[Instructions]:
    context = settings["context"]
    named = context.texts("fileName") or [context.text("fileName") or "GEMINI.md"]
    files = [
        instruction_file(repository, file, meant=name in named)
        for name in dict.fromkeys([*named, "GEMINI.md", "AGENTS.md"])
        for file in repository.matching(rf"([^.].*/)?{re.escape(name)}")
    ]
    for file in sorted(files, key=lambda each: (not each.meant, each.on_demand)):
        yield from with_imports(repository, file)


def _skills(repository: Repository) -> Iterator[Skill]:
    """By the name in the front matter. Of two with one name, that in .agents/ counts."""
    seen = set()
    for file in repository.matching(r"\.(agents|gemini)/skills/[^/]+/SKILL\.md"):
        page = Page.of(repository.text(file) or "")
        if (name := page.text("name") or file.split("/")[2]) not in seen:
            seen.add(name)
            found, whole = (
                skill(repository, file, name),
                page.text("name") and page.text("description"),
            )
            mend = found.mend or ("" if whole else "give it a `name` and a `description`")
            yield replace(found, mend=mend)


def _commands(repository: Repository, settings: Event) -> Iterator[Skill]:
    """Each is sent to a resumed session."""
    hindrance = None
    if any(
        e == "SessionStart" and m in ("", "*", "resume") for e, m, _ in declared_hooks(settings)
    ):
        hindrance = "headless, what a SessionStart hook says would hide the command from the CLI"
    for file in repository.matching(r"\.gemini/commands/.+\.toml"):
        command, fault = read_toml(repository, file)
        body = command.text("prompt")
        yield Skill(
            name=file.removeprefix(".gemini/commands/").removesuffix(".toml").replace("/", ":"),
            file=file,
            body=body,
            sort="command",
            by_user=True,
            listed=False,
            unobservable=fault
            or ("it runs a command, which may ask" if "!{" in body else hindrance),
        )


def _agents(repository: Repository) -> Iterator[AgentFile]:
    for file in repository.matching(r"\.gemini/agents/[^_/][^/]*\.md"):
        page = Page.of(repository.text(file) or "")
        tools = page.items("tools")
        if page.text("name") and not page.says("kind", "remote"):
            yield AgentFile(
                name=page.text("name"),
                file=file,
                body=page.body,
                model=None if page.says("model", "inherit") else page.text("model") or None,
                tools=tuple(tools) if tools and "*" not in tools else None,
                mend="use only the keys and the names of tools that Gemini CLI knows",
            )


def _tool_rules(tools: Event, text: str) -> Iterator[Rule]:
    for rule in tools.texts("exclude"):
        tool, _, prefix = rule.removesuffix(")").partition("(")
        line = line_of(text, "exclude", rule)
        yield _denial(rule, tool, prefix, SETTINGS, line, "deny it in a policy file")
    for key in ("allowed", "confirmationRequired"):
        for rule in tools.texts(key):
            line = line_of(text, key, rule)
            yield Rule(
                name=rule, file=SETTINGS, line=line, outcome="asked", unobservable=_NO_ASKING
            )


def _policy_rules(repository: Repository, file: str) -> Iterator[Rule]:
    text, mend = repository.text(file) or "", "give its file to `--policy`"
    for rule in read_toml(repository, file)[0].each("rule"):
        is_plain = {*rule.data} <= {
            "toolName",
            "commandPrefix",
            "decision",
            "priority",
            "denyMessage",
        }
        tool = rule.text("toolName") or _SHELL
        for prefix in rule.texts("commandPrefix") or [rule.text("commandPrefix")]:
            name = f"{tool}({prefix})" if prefix else tool
            found = _denial(name, tool, prefix, file, line_of(text, prefix or tool), mend)
            if rule.text("decision") != "deny":
                found = replace(found, actions=(), unobservable=_NO_ASKING)
            elif not is_plain or rule.texts("toolName"):
                found = replace(found, actions=(), unobservable="flipwatch has no action for it")
            yield found


def _denial(name: str, tool: str, prefix: str, file: str, line: int, mend: str) -> Rule:
    actions = [_ACTIONS[tool]] if tool in _ACTIONS and not prefix else []
    if prefix and tool == _SHELL:
        actions = [Action("shell", prefix.strip()), Action("shell", f"true && {prefix.strip()}")]
    return Rule(
        name=name,
        file=file,
        line=line,
        outcome="blocked",
        actions=tuple(actions),
        mend=mend,
        unobservable=None if actions else f"flipwatch has no action for `{tool}`",
    )
