"""Where Grok Build's setup is in a repository. It also reads most of Claude Code's."""

import json
import posixpath
import tomllib
from collections.abc import Iterator
from dataclasses import replace

from flipwatch.agents.borrowed import (
    instructions_at,
    one_of_each,
    rule_files,
    skills_across,
    unwatched,
    without_imports,
)
from flipwatch.agents.clis.claude.rules import actions_for, rules_in
from flipwatch.agents.clis.grok.launch import SETTINGS, own_mode
from flipwatch.agents.events import Event
from flipwatch.agents.inventory import (
    Page,
    Repository,
    declared_hooks,
    distinct,
    hook_name,
    line_of,
    read_settings,
    skill,
)
from flipwatch.model.case import Options
from flipwatch.model.elements import AgentFile, Element, Hook, Instructions, Inventory, Rule, Skill

_CONFIG = ".grok/config.toml"
_PERSONAL = ".claude/settings.local.json"
_SKILLS = (".grok/skills", ".agents/skills", ".claude/skills", ".cursor/skills")
_RUNS_CODE = (
    r"\.mcp\.json|\.envrc|\.cursor/(mcp|hooks)\.json|\.grok/lsp\.json"
    r"|\.(grok|claude)/plugins/[^/]+/(\.mcp|hooks/hooks)\.json"
)
_TOOLS = {"bash": "Bash", "read": "Read", "edit": "Edit"}
_MOST_LINES_READ = 1_000
_LARGEST_READ = 60_000


def inventory(repository: Repository) -> Inventory:
    settings, config = read_settings(repository, SETTINGS)[1], _config(repository)
    skills, placed = skills_across(repository, _SKILLS)
    found = Inventory(
        distinct(repository, _instructions(repository)),
        setup=placed,
        personal_files=(_PERSONAL, "CLAUDE.local.md"),
        built_in_agents=("general-purpose", "explore", "plan"),
    )
    found.elements += one_of_each(_skill(repository, each) for each in skills)
    found.elements += one_of_each(_commands(repository))
    found.elements += _agents(repository)
    found.elements += _rules(repository, _CONFIG, _as_lists(config["permission"]))
    found.elements += _rules(repository, SETTINGS, settings["permissions"])
    found.elements += _programs(repository, config)
    if own_mode(settings) == "auto":
        found.notes.append("in `auto` mode a model decides, so `default` was audited")
        placed.files[_PERSONAL] = json.dumps({"permissions": {"defaultMode": "default"}})
    found.options = Options(permission_mode=None if own_mode(settings) else "default")
    return found


def _config(repository: Repository) -> Event:
    try:
        return Event(tomllib.loads(repository.text(_CONFIG) or ""))
    except tomllib.TOMLDecodeError:
        return Event()


def _instructions(repository: Repository) -> list[Instructions]:
    names = r"(Agents|AGENTS?|Claude|CLAUDE)\.md"
    files = instructions_at(repository, rf"{names}|\.claude/CLAUDE\.md", meant=True)
    files += rule_files(repository, repository.matching(r"\.grok/rules/[^/]+\.md"), meant=True)
    others = repository.matching(r"\.(grok|claude|cursor)/rules/.+\.md")
    files += rule_files(repository, others, meant=False)
    # It sends only those on the way from the root to where it was started.
    files += instructions_at(repository, rf"[^.].*/{names}", meant=False)
    return without_imports(repository, files)


def _skill(repository: Repository, found: Skill) -> Skill:
    text = repository.text(found.file) or ""
    if found.by_user:
        name = Page.of(text).text("name") or found.name
        return replace(found, name=name.lower().replace(" ", "-").replace("_", "-"))
    if text.count("\n") > _MOST_LINES_READ or len(text) > _LARGEST_READ:
        return replace(found, unobservable="it is read as a file, and is too long for one read")
    return found


def _commands(repository: Repository) -> Iterator[Skill]:
    for file in repository.matching(r"\.(grok|agents|claude)/commands/[^/]+\.md"):
        found = skill(repository, file, posixpath.basename(file).removesuffix(".md"))
        found = replace(found, sort="command", by_user=True, listed=False)
        # One that is written for another CLI may have the name of one of this one's own.
        yield replace(_skill(repository, found), meant=file.startswith(".grok/"))


def _agents(repository: Repository) -> Iterator[AgentFile]:
    names = set()
    for file in sorted(repository.matching(r"\.(grok|claude)/agents/[^/]+\.md"), reverse=True):
        page = Page.of(repository.text(file) or "")
        if (name := page.text("name")) and name not in names:
            names.add(name)
            yield AgentFile(name=name, file=file, body=page.body, meant=file.startswith(".grok/"))


def _as_lists(permission: Event) -> Event:
    """Its own tables of rules, in the short form that it also takes."""
    lists = {key: permission.texts(key) for key in ("allow", "ask", "deny")}
    for rule in permission.each("rules"):
        tool, pattern = _TOOLS.get(rule.text("tool"), rule.text("tool")), rule.text("pattern")
        lists.get(rule.text("action"), []).append(f"{tool}({pattern})" if pattern else tool or "*")
    return Event(lists)


def _rules(repository: Repository, file: str, lists: Event) -> Iterator[Rule]:
    text = repository.text(file) or ""
    for rule in rules_in(Event({"permissions": lists.data}), file, text, ()):
        tool, _, pattern = rule.name.removesuffix(")").partition("(")
        actions, mend = rule.actions, ""
        if tool == "WebFetch":
            actions = ()
        elif tool == "Bash" and pattern.endswith(" *"):  # here it needs an argument
            actions = tuple(each._replace(target=f"{each.target} x") for each in actions)
        elif actions and tool != "Bash" and pattern.startswith(("/", "~")):
            mend = "start its path with `**/`, as Grok Build takes `/` and `~` as they stand"
            if file == _CONFIG and pattern.startswith("/"):  # here it is the system's root
                actions = tuple(actions_for(f"{tool}(/{pattern})"))
        yield replace(
            rule,
            line=rule.line if file == SETTINGS else line_of(text, pattern or tool),
            actions=actions,
            # A prompt does not tell what caused it, and a stricter rule may have.
            exact=rule.outcome != "allowed",
            mend=mend,
            unobservable=None if actions else f"flipwatch has no action for `{tool}`",
        )


def _programs(repository: Repository, config: Event) -> Iterator[Element]:
    yield from map(unwatched, repository.matching(_RUNS_CODE))
    keys = ("mcp_servers", "hooks", "plugins")
    yield from (unwatched(_CONFIG, key) for key in keys if key in config.data)
    if read_settings(repository, SETTINGS)[1]["enabledPlugins"]:
        yield unwatched(SETTINGS, "enabledPlugins")
    for file in [*repository.matching(r"\.grok/hooks/[^/]+\.json"), SETTINGS]:
        text = repository.text(file) or ""
        for event, _, hook in declared_hooks(read_settings(repository, file)[1]):
            command = hook.text("command")
            yield Hook(
                name=hook_name(command),
                file=file,
                line=line_of(text, event, command),
                event=event,
                command=command,
                unobservable="flipwatch cannot watch this CLI's hooks",
            )
