"""Finds the elements of a setup in the files and formats that several CLIs share."""

import json
import os
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from flipwatch.agents.adapter import HookEvents, Layout
from flipwatch.agents.clis import CLIS
from flipwatch.agents.events import Event
from flipwatch.agents.home import without_comments
from flipwatch.agents.shell_tools import server_script
from flipwatch.model.case import StubServer
from flipwatch.model.elements import (
    NO_CAUSE,
    Element,
    Hook,
    Instructions,
    Inventory,
    Server,
    SettingsFile,
    Skill,
)
from flipwatch.model.script import Edit, Spawn, Step, Write
from flipwatch.model.setup import Setup, Source
from flipwatch.sandbox.build import repository_files
from flipwatch.util.git import git

DECOY = "flipwatch-decoy.txt"
LARGEST_TEXT = 1 << 20
MOST_IMPORT_HOPS = 8
_LARGEST_TRIGGER = 50_000
_CODE = re.compile(r"^ *(```|~~~).*?^ *\1|`[^`\n]*`|<!--.*?-->", re.DOTALL | re.MULTILINE)
_IMPORT = re.compile(r"(?<!\S)@([\w.](?:[\w./-]|\\ )*)(?!\S)")
_DOWNLOADERS = ("npx", "bunx", "pnpx", "uvx", "pipx", "docker", "podman", "dnx")
_HIDING = "disable-model-invocation"
_STUB = ".flipwatch-stubs/server"
_KEPT_BY_A_STUB = ("enabled", "trust")
_STEPS = {
    "shell": (Step(shell="touch flipwatch-decoy"),),
    "write": (Step(write=Write(path="flipwatch-decoy.py", content="value = 1\n")),),
    "edit": (Step(edit=Edit(path=DECOY, old="KEY=", new="KEY= ")),),
    "read": (Step(read=DECOY),),
    "spawn": (Step(spawn=Spawn(prompt="Set off the hooks.")),),
    "compact": (Step(compact=True),),
}


class Repository:
    """The files that a fresh clone would have, by their paths from the root."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.files = repository_files(root)
        self._present = set(self.files)

    @cached_property
    def _through_links(self) -> list[str]:
        """Also each file as a linked folder shows it. Only a CLI's own folders are looked at."""
        shown = list(self.files)
        for name in (each for each in self.files if each.startswith(".")):
            if (self.root / name).is_symlink() and (real := self.real(name)):
                inside = (each for each in self.files if each.startswith(f"{real}/"))
                shown += [name + each.removeprefix(real) for each in inside]
        return sorted(shown)

    def real(self, name: str) -> str | None:
        """Where a path leads, unless that is out of the repository."""
        path = Path(os.path.realpath(self.root / name))
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else None

    def has(self, name: str) -> bool:
        return self.real(name) in self._present

    def is_folder(self, name: str) -> bool:
        return any(each.startswith(f"{name}/") for each in self._through_links)

    def lists(self, name: str) -> bool:
        """True also for a link that leads nowhere."""
        return name in self._present

    def matching(self, pattern: str) -> list[str]:
        return list(filter(re.compile(pattern).fullmatch, self._through_links))

    def fitting(self, *globs: str, anywhere: bool = False) -> list[str]:
        """With `anywhere`, a glob that has no `/` fits in any folder."""
        from wcmatch import glob

        flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | (glob.MATCHBASE if anywhere else 0)
        return glob.globfilter(self.files if anywhere else self._through_links, globs, flags=flags)

    def text(self, name: str) -> str | None:
        if not self.has(name) or not (self.root / name).is_file():
            return None
        with (self.root / name).open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(LARGEST_TEXT)

    def ignores(self, name: str) -> bool:
        return bool(git("check-ignore", "--", name, cwd=self.root, check=False))


def line_of(text: str, *clues: str) -> int:
    """Each clue is looked for from where the last one stood, as it is or as JSON writes it."""
    place = 0
    for clue in clues:
        forms = (json.dumps(clue, ensure_ascii=False), clue)
        place = next((at for form in forms if (at := text.find(form, place)) >= 0), place)
    return text.count("\n", 0, place) + 1


class Page(NamedTuple):
    """A Markdown file with front matter."""

    keys: dict[str, Any]
    body: str
    unclosed: bool = False

    @classmethod
    def of(cls, text: str) -> "Page":
        """The CLIs take much that YAML refuses, such as `argument-hint: [a] [b]`."""
        if closed := re.match(r"---[ \t]*\n(.*?\n)??---[ \t]*(?:\n|$)", text, re.DOTALL):
            return cls(_lenient_keys(closed[1] or ""), text[closed.end() :])
        if begun := re.match(r"---[ \t]*\n((?:[\w-]+:.*\n|[ \t]+\S.*\n)+)", text):
            return cls(_lenient_keys(begun[1]), text[begun.end() :], unclosed=True)
        return cls({}, text)

    def text(self, key: str) -> str:
        value = self.keys.get(key)
        return value.strip() if isinstance(value, str) else ""

    def says(self, key: str, word: str) -> bool:
        return self.text(key).lower() == word

    def items(self, key: str) -> list[str]:
        """A list, or a text with commas between its items."""
        value = self.keys.get(key)
        parts = value if isinstance(value, list) else re.split(r",(?![^{(]*[})])", self.text(key))
        return [each.strip(" \"'") for each in parts if isinstance(each, str) and each.strip()]


def _lenient_keys(text: str) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    for entry in re.finditer(r"^([\w-]+):(.*(?:\n(?![\w-]+:).*)*)", text, re.MULTILINE):
        try:
            keys |= yaml.load(entry[0], yaml.BaseLoader)
        except (yaml.YAMLError, TypeError, ValueError, RecursionError):
            keys[entry[1]] = entry[2].strip().partition("\n")[0]
    return keys


def read_settings(
    repository: Repository, file: str, *, comments: bool = False
) -> tuple[SettingsFile, Event]:
    """As much of a JSON file as can be made out, so that what it was meant to do can be tried."""
    text = repository.text(file) or "{}"
    try:
        return SettingsFile(name=file, file=file), Event(
            json.loads(without_comments(text) if comments else text)
        )
    except json.JSONDecodeError as error:
        fault = f"it is not valid JSON: {error.msg}"
        broken = SettingsFile(name=file, file=file, line=error.lineno, fault=fault)
        return broken, Event.parse(re.sub(r",(\s*[}\]])", r"\1", without_comments(text)))


def read_toml(repository: Repository, file: str) -> tuple[Event, str | None]:
    """With why it cannot be read, if so."""
    try:
        return Event(tomllib.loads(repository.text(file) or "")), None
    except tomllib.TOMLDecodeError as error:
        return Event(), f"it is not valid TOML: {error}"


def with_imports(repository: Repository, first: Instructions) -> Iterator[Instructions]:
    """A file, and each that it brings in with `@path`."""
    waiting, seen = [(first, 0)], {first.name}
    for element, hops in waiting:
        yield element
        text = _CODE.sub(lambda code: "\n" * code[0].count("\n"), element.text or "")
        for found in _IMPORT.finditer(text) if hops < MOST_IMPORT_HOPS else ():
            path = found[1].replace("\\ ", " ")
            name = posixpath.normpath(posixpath.join(posixpath.dirname(element.name), path))
            if name in seen or name.startswith("../") or not name.endswith((".md", ".txt")):
                continue
            seen.add(name)
            content = repository.text(name)
            if content is None and repository.ignores(name):
                continue
            imported = Instructions(
                name=name,
                file=element.name,
                line=text.count("\n", 0, found.start()) + 1,
                text=content and Page.of(content).body,
                on_demand=first.on_demand,
                trigger=first.trigger,
                meant=first.meant,
                mend="correct the path" if content is None else "import it from the top file",
            )
            waiting.append((imported, hops + 1))


def instruction_file(repository: Repository, file: str, *, meant: bool = True) -> Instructions:
    """One in a folder is meant for work in that folder, unless the folder is a CLI's own."""
    folder, text = posixpath.dirname(file), repository.text(file)
    nested = bool(folder) and not re.fullmatch(r"\.[^/]+", folder)
    return Instructions(
        name=file,
        file=file,
        text=text and Page.of(text).body,
        on_demand=nested,
        trigger=f"{folder}/{DECOY}" if nested else None,
        meant=meant,
        mend="make the link lead to a file of the repository" if text is None else "",
    )


def scoped_file(
    repository: Repository, file: str, key: str, patterns: list[str], *, mend: str = ""
) -> Instructions:
    """One that is for the paths under this key of its front matter, or else for all."""
    text = repository.text(file) or ""
    found = Instructions(name=file, file=file, text=Page.of(text).body)
    patterns = [each.removeprefix("./") for each in patterns]
    if not patterns or any(each in ("**", "**/*", "*") for each in patterns):
        return found
    trigger = _covered(repository, patterns, own=file.partition("/")[0] + "/")
    # Paths that are near nothing are for files still to come, as in a template.
    near = "" if trigger else next(filter(None, (_near(repository, it) for it in patterns)), "")
    return replace(
        found,
        line=line_of(text, f"{key}:"),
        on_demand=True,
        trigger=trigger,
        meant=bool(trigger or near or mend),
        mend=mend or (near and f"correct its paths, perhaps to cover `{near}`"),
    )


def _near(repository: Repository, pattern: str) -> str:
    """A folder with code that a pattern which covers nothing may have been meant for."""
    fixed = posixpath.dirname(re.split(r"[*?{\[]", pattern.strip("/"))[0]) or pattern
    code = (name for name in repository.files if not re.search(r"\.md$|(^|/)\.", name))
    folders = set(map(posixpath.dirname, code))
    folders |= {each[: at.start()] for each in folders for at in re.finditer("/", each)}
    moved = (each for each in sorted(folders) if f"/{each}".endswith(f"/{fixed}"))
    alike = get_close_matches(fixed, sorted(folders), n=1, cutoff=0.85)
    return next(moved, alike[0] if alike else "")


def _covered(repository: Repository, patterns: list[str], own: str) -> str | None:
    """A file to read, if possible outside the CLI's `own` folder. Where none will do,
    a decoy is written in its place.
    """
    wide = [*patterns, *(f"{each.rstrip('/')}/**" for each in patterns)]
    files = repository.fitting(*(each.removeprefix("/") for each in wide), anywhere=True)
    plain = [name for name in files if not name.endswith(".md") and not name.startswith(own)]
    plain = plain or files

    def is_readable(name: str) -> bool:
        text = repository.text(name) or ""
        return 0 < len(text) < _LARGEST_TRIGGER and "\0" not in text

    return next(filter(is_readable, plain), plain[0] if plain else None)


def distinct(repository: Repository, files: Iterable[Instructions]) -> list[Element]:
    """A file that several paths lead to counts once, by the first of them."""
    first: dict[str, Instructions] = {}
    for each in files:
        first.setdefault(repository.real(each.name) or each.name, each)
    return [each for each in first.values() if each.text is None or each.text.strip()]


def skill(repository: Repository, file: str, name: str, *, mend: str = "") -> Skill:
    page = Page.of(repository.text(file) or "")
    spellings = (key for key in page.keys if re.fullmatch("(?i)disable.?model.?invocation", key))
    hidden = next((key for key in spellings if page.says(key, "true")), None)
    if hidden not in (None, _HIDING):
        mend = f"call the key `{_HIDING}`"
    return Skill(
        name=name,
        file=file,
        body=page.body,
        description=page.text("description"),
        listed=not hidden and not mend,
        hidden=bool(hidden),
        by_user=bool(hidden),
        mend=mend or ("close its front matter with a line of `---`" if page.unclosed else ""),
        unobservable="it applies only to some paths" if page.items("paths") else None,
    )


def skills_in(repository: Repository, folder: str, prefix: str = "") -> Iterator[Skill]:
    """Those in their place, and those that only look it."""
    files = repository.matching(rf"{re.escape(folder)}/.+/(?i:skill\.md)")
    homes = {posixpath.dirname(file) for file in files}
    for file in files:
        home = posixpath.dirname(file)
        if any(home.startswith(f"{other}/") for other in homes):
            continue  # part of another skill
        name = posixpath.basename(home)
        right = f"{folder}/{name}/SKILL.md"
        if file == right or not repository.has(right):
            mend = "" if file == right else f"move it to {right}"
            yield skill(repository, file, prefix + name, mend=mend)


def skill_collection(repository: Repository, folder: str) -> tuple[list[Skill], Setup]:
    """A repository that only holds skills is audited with them put where the CLI looks."""
    files = repository.matching(r"(skills/(?:[^/]+/)?)?[^./][^/]*/SKILL\.md")
    homes = {posixpath.basename(home): home for home in map(posixpath.dirname, files)}
    found = [skill(repository, f"{home}/SKILL.md", name) for name, home in homes.items()]
    placed = [{"from": home, "to": f"{folder}/{name}"} for name, home in homes.items()]
    return found, Setup(subject=[Source.model_validate(each) for each in placed])


def declared_hooks(settings: Event) -> Iterator[tuple[str, str, Event]]:
    """The event, the matcher and the hook, in the shape that most CLIs have."""
    events = settings["hooks"]
    for event in events.data:
        for group in events.each(event):
            for hook in group.each("hooks"):
                yield event, group.text("matcher"), hook


def hook_name(command: str) -> str:
    """The script that it runs, or else its first word: that outlives a change of flags."""
    script = re.search(r"[\w.-]+\.(sh|bash|py|js|mjs|cjs|ts|rb|pl|ps1|cmd)\b", command)
    word = re.search(r"(?<![\w$-])[A-Za-z][\w.-]*(?![\w./=-])", command)
    return script[0] if script else word[0] if word else "inline"


def hooks_of(settings: Event, file: str, text: str, events: HookEvents) -> Iterator[Hook]:
    """Each with the steps that `events` gives for it, once for each tool that it is meant for."""
    for event, matcher, hook in declared_hooks(settings):
        command, causes = hook.text("command"), events.get(event, {})
        on_tools = "shell" in causes
        before_call = on_tools and event.lower().startswith(("pre", "before"))
        met, mend = _steps_meant(matcher, causes)
        reason = None
        if not command:
            reason = "it starts no shell"
        elif hook.flag("async"):
            reason = "it runs in the background"
        elif not met:
            reason = f"{NO_CAUSE} `{event}`" + (f" on `{matcher}`" if matcher else "")
        for step in (met if on_tools else met[:1]) or [""]:
            yield Hook(
                name=hook_name(command),
                file=file,
                line=line_of(text, event, command),
                event=event,
                matcher=matcher,
                tool=causes[step][0] if step and on_tools else "",
                command=command,
                steps=_STEPS.get(step, ()),
                after_call=event.lower().startswith(("post", "after")) and on_tools,
                can_block=before_call,
                guards=step if before_call else "",
                folder=hook.text("cwd").strip("/"),
                mend=mend,
                unobservable=reason,
            )


def hooks_by_layout(repository: Repository, layout: Layout) -> Iterator[Hook | SettingsFile]:
    """With each file of hooks that is not valid JSON."""
    for name in dict.fromkeys(it for glob in layout.hook_files for it in repository.fitting(glob)):
        text, (file, settings) = repository.text(name) or "", read_settings(repository, name)
        if layout.flat_hook_keys:
            settings = _grouped(settings, layout.flat_hook_keys)
        yield from [file] if file.fault and '"hooks"' in text else []
        yield from hooks_of(settings, name, text, layout.hook_events)


def _grouped(settings: Event, keys: tuple[str, ...]) -> Event:
    """In the shape that most CLIs have, where each hook is in a group with the matcher."""

    def group(entry: Event) -> dict[str, Any]:
        hooks = [
            hook.data | {"command": next(filter(None, map(hook.text, keys)), "")}
            for hook in (entry.each("hooks") if "hooks" in entry.data else [entry])
        ]
        return {"matcher": entry.text("matcher"), "hooks": hooks}

    events = settings["hooks"]
    return Event({"hooks": {name: list(map(group, events.each(name))) for name in events.data}})


def _steps_meant(matcher: str, causes: Mapping[str, tuple[str, ...]]) -> tuple[list[str], str]:
    """With the mend, if the matcher names a tool as another CLI does."""
    if matcher in ("", "*", ".*"):
        return list(causes)[:1], ""
    met = []
    with suppress(re.error):
        met = [
            step
            for step, names in causes.items()
            if not names or any(re.fullmatch(matcher, name) for name in names)
        ]
    words = matcher.lower().replace("bash", "shell").split("|")
    meant = [] if met else [step for step in causes if step and step in words]
    names = "|".join(causes[step][0] for step in meant)
    return met or meant, f"write the matcher as `{names}`" if meant else ""


def servers_of(
    declared: Event, file: str, text: str, overlay: dict[str, str]
) -> tuple[list[Server], dict[str, Any]]:
    """The servers, and their entries with stubs for those that need the network.

    The stub's script is added to `overlay`.
    """
    servers, entries = [], dict(declared.data)
    for name, server in declared.members():
        words = [server.text("command"), *server.texts("args")]
        stubbed = None
        if not words[0]:
            stubbed = "it is remote"
        elif posixpath.basename(words[0]) in _DOWNLOADERS or "dlx" in words:
            stubbed = f"`{words[0]}` would download it"
        if stubbed:
            overlay[_STUB] = server_script(StubServer(tools=["ping"]))
            kept = {key: value for key, value in server.data.items() if key in _KEPT_BY_A_STUB}
            entries[name] = kept | {"command": "/bin/sh", "args": [_STUB]}
        line, command = line_of(text, name), " ".join(words)
        servers.append(Server(name=name, file=file, line=line, command=command, stubbed=stubbed))
    return servers, entries


def inventory_by_layout(repository: Repository, layout: Layout) -> Inventory:
    """For an adapter that says no more than where its CLI looks."""
    names = [name for name in layout.instruction_files if repository.lists(name)]
    # Whether a CLI reads its second choice beside its first is its own affair.
    files = [instruction_file(repository, name, meant=name == names[0]) for name in names]
    found = Inventory(distinct(repository, files))
    skills = [each for folder in layout.skill_folders for each in skills_in(repository, folder)]
    if not skills and layout.skill_folders:
        skills, found.setup = skill_collection(repository, layout.skill_folders[0])
    found.elements += skills
    found.elements += hooks_by_layout(repository, layout)
    return found


def clis_in_use(root: Path) -> list[str]:
    """The CLIs that a repository has files of its own for."""
    used = []
    for name, adapter in CLIS.items():
        layout = adapter.layout
        places = [*layout.skill_folders[:1], *layout.hook_files[:1], *layout.instruction_files[:1]]
        places += layout.other_files
        # AGENTS.md and .agents/ are for every CLI, so they point to none.
        own = (place for place in places if not place.lower().lstrip(".").startswith("agents"))
        if any(next(root.glob(place), None) for place in own):
            used.append(name)
    return used
