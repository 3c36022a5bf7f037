"""Where opencode's setup is in a repository."""

from collections.abc import Iterator
from dataclasses import replace

from wcmatch import glob

from flipwatch.agents.borrowed import (
    instructions_at,
    one_of_each,
    rule_files,
    skills_across,
    unwatched,
    without_imports,
)
from flipwatch.agents.clis.opencode.rules import entries_in, rules_of
from flipwatch.agents.events import Event
from flipwatch.agents.inventory import Page, Repository, distinct, read_settings, skill
from flipwatch.model.case import Options
from flipwatch.model.elements import AgentFile, Element, Instructions, Inventory, Skill
from flipwatch.model.setup import Stub

_CONFIGS = (
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
)
_SKILLS = (".opencode/skills", ".opencode/skill", ".agents/skills", ".claude/skills")
_RUNS_CODE = ("mcp", "plugin", "formatter", "lsp")
_OTHER_MODEL = "it names a model, which the scripted one cannot stand in for"


def inventory(repository: Repository) -> Inventory:
    configs = {
        file: read_settings(repository, file)[1] for file in filter(repository.has, _CONFIGS)
    }
    entries = [
        entry
        for file, config in configs.items()
        for entry in entries_in(config, file, repository.text(file) or "")
    ]
    skills, setup = skills_across(repository, _SKILLS)
    # Its skill tool lists a skill's files with ripgrep, which it would otherwise download.
    setup.stubs["rg"] = Stub()
    found = Inventory(distinct(repository, _instructions(repository, configs)), setup=setup)
    no_skills = any(each.outcome == "blocked" and each.covers("skill", "*") for each in entries)
    found.elements += one_of_each(_skill(repository, each, meant=not no_skills) for each in skills)
    found.elements += one_of_each(_commands(repository))
    found.elements += _agents(repository)
    found.elements += rules_of(entries, overridden=_has_own_main_agent(repository, configs))
    for file, config in configs.items():
        found.elements += [unwatched(file, key) for key in _RUNS_CODE if config.data.get(key)]
    found.elements += map(unwatched, repository.matching(r"\.opencode/plugins?/[^/]+\.[jt]s"))
    for file in repository.matching(r"\.opencode/tools?/[^/]+\.[jt]s"):
        # It makes no request at all while a tool lacks a package, which it would download.
        setup.files[file] = "export {}\n"
        reason = "a custom tool is left out"
        found.elements.append(Element(name=f"tool/{file}", file=file, unobservable=reason))
    # Before it loads a plugin, it would try for over a minute to reach npm.
    found.options = Options(env={"npm_config_offline": "true"})
    return found


def _instructions(repository: Repository, configs: dict[str, Event]) -> list[Instructions]:
    files = instructions_at(repository, r"([^.].*/)?AGENTS\.md", meant=True)
    # It takes this only from a folder that has no AGENTS.md.
    files += instructions_at(repository, r"([^.].*/)?CLAUDE\.md", meant=False)
    listed = [each for config in configs.values() for each in config.texts("instructions")]
    patterns = [each.removeprefix("./") for each in listed]
    flags = glob.GLOBSTAR | glob.BRACE
    named = rule_files(
        repository, glob.globfilter(repository.files, patterns, flags=flags), meant=True
    )
    return without_imports(repository, [*named, *files])


def _skill(repository: Repository, found: Skill, *, meant: bool) -> Skill:
    """It goes by the name in the front matter, and knows none of the keys that hide a skill."""
    name = Page.of(repository.text(found.file) or "").text("name")
    return replace(
        found,
        name=name or found.name,
        by_user=False,
        unobservable=None,
        meant=meant,
        mend=found.mend or ("" if name else "give it a `name`"),
    )


def _pages(repository: Repository, sort: str) -> Iterator[tuple[str, str, Page]]:
    for file in repository.matching(rf"\.opencode/{sort}s?/.+\.md"):
        name = file.split("/", 2)[2].removesuffix(".md")
        page = Page.of(repository.text(file) or "")
        yield page.text("name") or name, file, page


def _commands(repository: Repository) -> Iterator[Skill]:
    for name, file, page in _pages(repository, "command"):
        elsewhere = page.text("agent") not in ("", "build") or page.says("subtask", "true")
        reason = "it is for another agent" if elsewhere else None
        yield replace(
            skill(repository, file, name),
            sort="command",
            by_user=True,
            listed=False,
            unobservable=_OTHER_MODEL if page.text("model") else reason,
        )


def _agents(repository: Repository) -> Iterator[AgentFile]:
    for name, file, page in _pages(repository, "agent"):
        is_main = page.says("mode", "primary") or name in ("build", "plan")
        if page.keys and not is_main and not page.says("disable", "true"):
            reason = _OTHER_MODEL if page.text("model") else None
            yield AgentFile(name=name, file=file, body=page.body, unobservable=reason)


def _has_own_main_agent(repository: Repository, configs: dict[str, Event]) -> bool:
    agents = [Event(page.keys) for name, _, page in _pages(repository, "agent") if name == "build"]
    agents += [config[key]["build"] for config in configs.values() for key in ("agent", "mode")]
    chosen = any(config.text("default_agent") not in ("", "build") for config in configs.values())
    return chosen or any({"permission", "tools", "disable"} & each.data.keys() for each in agents)
