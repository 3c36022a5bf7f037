"""Where Claude Code's setup is in a repository, and how to start it so that it uses all of it."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from flipwatch.agents.clis.claude.reader import KNOWN_TOOLS
from flipwatch.agents.clis.claude.rules import OTHER_ACTIONS, hooks_in, rules_in
from flipwatch.agents.events import Event
from flipwatch.agents.inventory import (
    DECOY,
    Page,
    Repository,
    distinct,
    instruction_file,
    line_of,
    read_settings,
    scoped_file,
    skill,
    skill_collection,
    skills_in,
    with_imports,
)
from flipwatch.agents.shell_tools import server_script
from flipwatch.model.case import Options, StubServer
from flipwatch.model.elements import AgentFile, Element, Instructions, Inventory, Server, Skill
from flipwatch.model.setup import Setup

SETTINGS = ".claude/settings.json"
_MANIFEST = ".claude-plugin/plugin.json"
_MARKETPLACE = ".claude-plugin/marketplace.json"
_STUBS = ".flipwatch-stubs"
_DOWNLOADERS = ("npx", "bunx", "pnpx", "uvx", "pipx", "docker", "podman", "dnx")


def inventory(repository: Repository) -> Inventory:
    return _Finder(repository).find()


class _Finder:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self.file, self.settings = read_settings(repository, SETTINGS)
        self.text = repository.text(SETTINGS) or ""
        self.overlay: dict[str, str] = {}
        self.found = Inventory(
            without_rules=["--setting-sources", "user"],
            personal_files=(".claude/settings.local.json", "CLAUDE.local.md"),
            built_in_agents=("general-purpose", "Explore", "Plan"),
            other_actions=dict(OTHER_ACTIONS),
        )

    def find(self) -> Inventory:
        repository, elements = self.repository, self.found.elements
        elements += distinct(repository, self._instructions())
        elements += self._servers(".mcp.json", "")
        if repository.has(SETTINGS):
            names = [each.name for each in elements if isinstance(each, Server)]
            elements += [self.file, *hooks_in(self.settings, SETTINGS, self.text, names)]
            elements += [each for each in self._misplaced_servers() if each.name not in names]
        elements += self._parts(".claude/", "")
        env = {"MCP_CONNECTION_NONBLOCKING": "0"}
        enabled, loose = self._plugins()
        if enabled:  # It would otherwise install them only after the first request.
            env["CLAUDE_CODE_SYNC_PLUGIN_INSTALL"] = "1"
        for folder in [*enabled, *loose]:
            elements += self._plugin(folder, among_others=len(loose) > 1)
        placed = Setup()
        if not any(isinstance(each, Skill) for each in elements) and not loose:
            skills, placed = skill_collection(repository, ".claude/skills")
            # A marketplace installs a few at a time, under a prefix that keeps their names apart.
            is_market = repository.has(_MARKETPLACE)
            elements += [replace(each, meant=bool(each.mend) or not is_market) for each in skills]
        elements += list(rules_in(self.settings, SETTINGS, self.text, elements))
        self.found.setup = Setup(files=self.overlay, subject=placed.subject)
        self.found.options = Options(permission_mode=self._mode(), plugins=loose, env=env)
        return self.found

    def _mode(self) -> str | None:
        own = self.settings["permissions"].text("defaultMode")
        if own == "auto":
            self.found.notes.append("in `auto` mode a model decides, so `default` was audited")
        return None if own and own != "auto" else "default"

    def _instructions(self) -> Iterator[Instructions]:
        repository = self.repository
        own = [name for name in ("CLAUDE.md", ".claude/CLAUDE.md") if repository.lists(name)]
        files = [instruction_file(repository, name) for name in own]
        for name in repository.matching(r"(\.claude/)?(?i:claude\.md)") if not own else ():
            files.append(replace(instruction_file(repository, name), mend="call it CLAUDE.md"))
        files += map(self._rule_file, repository.matching(r"\.claude/rules/.+\.md"))
        nested = repository.matching(r"[^.].*/CLAUDE\.md")
        files += [instruction_file(repository, name) for name in nested]
        # These are for every CLI, and this one reads them only in some releases and layouts.
        shared = repository.matching(r"([^.].*/)?AGENTS\.md")
        files += [instruction_file(repository, name, meant=False) for name in shared]
        for name in repository.matching(r"\.(?!claude/).+/(CLAUDE|AGENTS)\.md"):
            file = instruction_file(repository, name, meant=False)  # perhaps another CLI's
            files.append(
                replace(file, on_demand=True, trigger=f"{posixpath.dirname(name)}/{DECOY}")
            )
        for file in sorted(files, key=lambda each: (not each.meant, each.on_demand)):
            yield from with_imports(repository, file)

    def _rule_file(self, file: str) -> Instructions:
        page = Page.of(self.repository.text(file) or "")
        patterns = page.items("paths") or page.items("globs")
        patterns = [] if page.says("alwaysApply", "true") else patterns
        if "paths" in page.keys:
            return scoped_file(self.repository, file, "paths", patterns)
        return scoped_file(self.repository, file, "globs", patterns, mend="call the key `paths`")

    def _parts(self, folder: str, prefix: str) -> Iterator[Element]:
        """Skills, commands and subagents, with the hooks in their front matter."""
        repository, base = self.repository, re.escape(folder)
        parts: list[Element] = [*skills_in(repository, f"{folder}skills", prefix)]
        for file in repository.matching(rf"{base}commands{'?' * (not prefix)}/.+\.md"):
            place, _, path = file.removeprefix(folder).removesuffix(".md").partition("/")
            mend = "" if place == "commands" else f"call the folder {folder}commands"
            found = skill(repository, file, prefix + path.replace("/", ":"), mend=mend)
            # Its paths start at the top of the repository.
            top = Instructions(name="", file=file, text=found.body)
            attached = tuple(each for each in with_imports(repository, top) if each.file == "")
            found = replace(found, sort="command", by_user=True, listed=False)
            parts.append(replace(found, attached=attached))
        for file in repository.matching(rf"{base}agents{'?' * (not prefix)}/.+\.md"):
            parts += _agent(repository, file, folder, prefix)
        yield from parts
        for part in parts:
            text = repository.text(part.file) or ""
            yield from hooks_in(Event(Page.of(text).keys), part.file, text, (), part)

    def _servers(self, file: str, prefix: str) -> Iterator[Server]:
        """A plugin's have a `prefix`, as in the names of their tools."""
        if not self.repository.has(file):
            return
        checked, data = read_settings(self.repository, file)
        declared = data["mcpServers"] if "mcpServers" in data.data or not prefix else data
        text, stubs = self.repository.text(file) or "", {}
        for name, server in declared.members():
            words = [server.text("command"), *server.texts("args")]
            stubbed = None
            if not words[0]:
                stubbed = "it is remote"
            elif posixpath.basename(words[0]) in _DOWNLOADERS or "dlx" in words:
                stubbed = f"`{words[0]}` would download it"
            if stubbed and not checked.fault:
                stubs[name] = self._stub(prefix + name)
            yield Server(
                name=prefix + name,
                file=file,
                line=checked.line if checked.fault else line_of(text, name),
                command=" ".join(words),
                stubbed=stubbed,
                meant=name not in self.settings.texts("disabledMcpjsonServers"),
                mend=f"mend {file}, as {checked.fault}" if checked.fault else "",
            )
        if stubs:
            self.overlay[file] = json.dumps({"mcpServers": declared.data | stubs})

    def _misplaced_servers(self) -> Iterator[Server]:
        for name, server in self.settings["mcpServers"].members():
            yield Server(
                name=name,
                file=SETTINGS,
                line=line_of(self.text, "mcpServers", name),
                command=" ".join([server.text("command"), *server.texts("args")]),
                mend="declare it in .mcp.json",
            )

    def _stub(self, name: str) -> dict[str, object]:
        """It has each tool that the settings name."""
        tools = dict.fromkeys(
            re.findall(rf"mcp__{re.escape(name)}__([\w-]+)(?![\w*.-])", self.text)
        )
        script = f"{_STUBS}/{len(self.overlay)}"
        self.overlay[script] = server_script(StubServer(tools=["ping", *tools]))
        return {"command": "/bin/sh", "args": [script]}

    def _plugins(self) -> tuple[list[str], list[str]]:
        """The folders of those that the settings turn on, and of the others that it ships."""
        enabled = []
        for key, is_on in self.settings["enabledPlugins"].data.items():
            name, _, market = key.partition("@")
            source = self.settings["extraKnownMarketplaces"][market]["source"]
            local = source.text("source") == "directory"
            folder = self._listed(source.text("path")).get(name) if local else None
            if is_on and folder:
                enabled.append(folder)
            elif is_on:
                reason = "its marketplace is not in the repository"
                line = line_of(self.text, key)
                self.found.elements.append(
                    Element(name=f"plugin/{key}", file=SETTINGS, line=line, unobservable=reason)
                )
        shipped = ["."] if self.repository.has(_MANIFEST) else self._listed(".").values()
        return enabled, [each for each in dict.fromkeys(shipped) if each not in enabled]

    def _listed(self, market: str) -> dict[str, str]:
        """The folder of each of a marketplace's plugins that has a manifest of its own."""
        listing = posixpath.normpath(f"{market}/{_MARKETPLACE}")
        folders = {
            each.text("name"): posixpath.normpath(f"{market}/{each.text('source')}")
            for each in read_settings(self.repository, listing)[1].each("plugins")
            if each.text("source")
        }
        return {
            name: at for name, at in folders.items() if self.repository.has(f"{at}/{_MANIFEST}")
        }

    def _plugin(self, folder: str, *, among_others: bool) -> Iterator[Element]:
        base = "" if folder == "." else f"{folder}/"
        manifest = read_settings(self.repository, base + _MANIFEST)[1]
        name = manifest.text("name") or posixpath.basename(folder)
        for part in self._parts(base, f"{name}:"):
            # A manifest can choose other files, and nobody installs a whole marketplace.
            chosen = any(part.file.startswith(base + key) for key in manifest.data)
            part = replace(part, meant=False) if chosen else part
            yield replace(part, listed=False) if among_others and isinstance(part, Skill) else part
        yield from self._servers(f"{base}.mcp.json", f"plugin_{name}_")
        for file in (f"{base}hooks/hooks.json", base + _MANIFEST):
            text = self.repository.text(file) or ""
            yield from hooks_in(read_settings(self.repository, file)[1], file, text, ())


def _agent(repository: Repository, file: str, folder: str, prefix: str) -> list[Element]:
    text = repository.text(file) or ""
    page = Page.of(text)
    if not (page.text("name") or page.text("description")):
        return []  # notes, such as a README
    key = next((each for each in page.keys if re.fullmatch("(allowed.?)?tools", each, re.I)), "")
    mends = {
        f"call the folder {folder}agents": not file.startswith(f"{folder}agents/"),
        "close its front matter with a line of `---`": page.unclosed,
        "give it a `name` and a `description`": not (
            page.text("name") and page.text("description")
        ),
        f"call the key `tools`, not `{key}`": key not in ("", "tools"),
    }
    path = file.removeprefix(folder).removesuffix(".md").split("/")[1:]
    name = page.text("name") or path[-1]
    tools = tuple(each.strip("[]\"' ").partition("(")[0] for each in page.items(key))
    return [
        AgentFile(
            name=prefix + ":".join([*path[:-1], name]) if prefix else name,
            file=file,
            line=line_of(text, f"{key}:") if key else 1,
            body=page.body,
            model=None if page.says("model", "inherit") else page.text("model") or None,
            tools=tools if set(tools) - {"*"} else None,
            odd_tools=tuple(each for each in tools if not re.fullmatch(KNOWN_TOOLS, each)),
            mend=next((mend for mend, applies in mends.items() if applies), ""),
        )
    ]
