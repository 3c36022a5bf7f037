"""Where Codex's setup is in a repository."""

import ast
import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import tomli_w

from flipwatch.agents.clis.codex import ADAPTER
from flipwatch.agents.clis.codex.reader import TOOLS
from flipwatch.agents.events import Event
from flipwatch.agents.inventory import (
    Page,
    Repository,
    distinct,
    hooks_of,
    instruction_file,
    read_settings,
    read_toml,
    servers_of,
    skill,
    skill_collection,
    with_imports,
)
from flipwatch.model.case import Options
from flipwatch.model.elements import (
    Action,
    AgentFile,
    Hook,
    Instructions,
    Inventory,
    Rule,
    Skill,
)
from flipwatch.model.setup import Setup
from flipwatch.model.transcript import Permission

CONFIG = ".codex/config.toml"
HOOKS = ".codex/hooks.json"
_DECISIONS: dict[str, Permission] = {"allow": "allowed", "prompt": "asked", "forbidden": "blocked"}
# The copy is under /tmp, where a write beside the repository would not count as outside.
_NO_TMP = "[sandbox_workspace_write]\nexclude_slash_tmp = true\n"
_SANDBOX_NOTE = (
    "a command is `allowed` if Codex starts it unasked; what its sandbox then stops was not tried"
)


def inventory(repository: Repository) -> Inventory:
    found = Inventory(built_in_agents=("default",), notes=[_SANDBOX_NOTE])
    config = read_toml(repository, CONFIG)[0]  # With a broken one it does not start, and says why.
    overlay: dict[str, str] = {}
    text, elements = repository.text(CONFIG) or "", found.elements
    elements += distinct(repository, _instructions(repository, config))
    skills, placed = list(_skills(repository)), Setup()
    if not skills:
        skills, placed = skill_collection(repository, ADAPTER.layout.skill_folders[0])
    # The model has no tool for skills, so only the user's `$name` makes Codex load one.
    elements += [replace(each, by_user=True, may_be_name_only=True) for each in skills]
    elements += _agents(repository, config)
    elements += _hooks(config, CONFIG, text)
    if repository.has(HOOKS):
        file, hooks = read_settings(repository, HOOKS)
        elements += [file, *_hooks(hooks, HOOKS, repository.text(HOOKS) or "")]
    for name in repository.matching(r"\.codex/rules/[^/]+\.rules"):
        elements += _rules(name, repository.text(name) or "")
    servers, entries = servers_of(config["mcp_servers"], CONFIG, text, overlay)
    elements += [s for s in servers if entries[s.name].get("enabled") is not False]
    if overlay:
        overlay[CONFIG] = tomli_w.dumps(config.data | {"mcp_servers": entries})
    found.setup = Setup(files=overlay, home={CONFIG: _NO_TMP}, subject=placed.subject)
    pinned = [] if "approval_policy" in config.data else ["on-request"]
    pinned += (
        [] if {"sandbox_mode", "default_permissions"} & {*config.data} else ["workspace-write"]
    )
    found.options = Options(permission_mode=" ".join(pinned) or None)
    return found


def _instructions(repository: Repository, config: Event) -> Iterator[Instructions]:
    names = ["AGENTS.override.md", "AGENTS.md", *config.texts("project_doc_fallback_filenames")]
    for index, name in enumerate(filter(repository.lists, names)):
        top, *imports = with_imports(
            repository, instruction_file(repository, name, meant=not index)
        )
        yield top
        # AGENTS.md is for every CLI, and an import in it may be for those that follow imports.
        yield from (replace(each, meant=False) for each in imports)
    # Codex promises one in a folder only to a session that starts there.
    for name in repository.matching(r"[^.].*/AGENTS\.md"):
        yield instruction_file(repository, name, meant=False)


def _skills(repository: Repository) -> Iterator[Skill]:
    """At any depth, and by the name in the front matter."""
    seen = set()
    for file in repository.matching(r"\.(agents|codex)/skills/.+/SKILL\.md"):
        if repository.real(file) in seen:
            continue
        seen.add(repository.real(file))
        home, page = posixpath.dirname(file), Page.of(repository.text(file) or "")
        found = skill(repository, file, page.text("name") or posixpath.basename(home))
        policy = repository.text(f"{home}/agents/openai.yaml") or ""
        hidden = re.search(r"allow_implicit_invocation:\s*false", policy)
        mend = found.mend or ("" if found.description else "give it a `description`")
        yield replace(found, listed=not hidden, mend=mend, unobservable=None)


def _agents(repository: Repository, config: Event) -> Iterator[AgentFile]:
    roles = {
        posixpath.normpath(f".codex/{role.text('config_file')}"): name
        for name, role in config["agents"].members()
    }
    files = [*repository.matching(r"\.codex/agents/.+\.toml"), *filter(repository.has, roles)]
    for file in dict.fromkeys(files):
        agent, fault = read_toml(repository, file)
        stem = posixpath.basename(file).removesuffix(".toml")
        needed = ("name", "description", "developer_instructions")
        lacking = [key for key in needed if file not in roles and not agent.text(key)]
        mend = f"give it a `{lacking[0]}`" if lacking else ""
        yield AgentFile(
            name=agent.text("name") or roles.get(file, stem),
            file=file,
            body=agent.text("developer_instructions"),
            model=agent.text("model") or None,
            mend=f"mend it, as {fault}" if fault else mend,
        )


def _hooks(settings: Event, file: str, text: str) -> Iterator[Hook]:
    for hook in hooks_of(settings, file, text, ADAPTER.layout.hook_events):
        speaks = hook.event in ("SessionStart", "UserPromptSubmit")
        yield replace(hook, speaks=speaks, called_as=TOOLS["shell"] if hook.tool == "Bash" else ())


def _rules(file: str, text: str) -> Iterator[Rule]:
    """They are in Starlark, which Python's parser reads. Computed ones are passed over."""
    try:
        calls = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)]
    except (SyntaxError, ValueError):
        yield Rule(name=file, file=file, outcome="blocked", unobservable="it cannot be parsed")
        return
    for call in (each for each in calls if ast.unparse(each.func) == "prefix_rule"):
        with suppress(ValueError, LookupError, TypeError):
            keys = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
            command = shlex.join(w if isinstance(w, str) else w[0] for w in keys["pattern"])
            outcome = _DECISIONS[keys.get("decision", "allow")]
            spellings = [command] if outcome == "allowed" else [command, f"true && {command}"]
            yield Rule(
                name=command,
                file=file,
                line=call.lineno,
                outcome=outcome,
                actions=tuple(Action("shell", each) for each in spellings),
                exact=outcome != "allowed",
            )
