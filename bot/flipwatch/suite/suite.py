"""A loaded suite: its columns, its cases as each CLI gets them, and the files that they name."""

import os
import posixpath
import shlex
import stat
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel

from flipwatch.decide.kind import Batch, CellKey
from flipwatch.graders import parse_grader
from flipwatch.model.agent import AgentSpec, covers, expand, unaliased
from flipwatch.model.baseline import Baseline
from flipwatch.model.case import Case, Overlay, Variant
from flipwatch.model.config import Config
from flipwatch.model.errors import Problem, UsageError, suggestion
from flipwatch.model.setup import Setup, Source
from flipwatch.suite.yaml_models import SUFFIXES
from flipwatch.util.files import escapes
from flipwatch.util.git import git
from flipwatch.util.text import read_text

Model = TypeVar("Model", bound=BaseModel)


def overlay(case: Model, over: Overlay | Model) -> Model:
    """Only keys that were written count. Mappings are merged; anything else is replaced."""
    names = over.model_fields_set & type(case).model_fields.keys()
    merged = {name: _merge(getattr(case, name), getattr(over, name)) for name in names}
    return case.model_copy(update=merged)


def _merge(below: Any, above: Any) -> Any:
    if isinstance(below, BaseModel) and type(below) is type(above):
        return overlay(below, above)
    if isinstance(below, dict) and isinstance(above, dict):
        return below | {key: _merge(below.get(key), value) for key, value in above.items()}
    return above


def locate(root: Path, folder: str, written: str) -> str:
    """The path from the root to a source, which is written from there or from `folder`."""
    candidates = [posixpath.normpath(posixpath.join(base, written)) for base in (".", folder)]
    inside = [path for path in candidates if not path.startswith(("../", "/"))] or candidates
    for path in inside:
        for form in (path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path)):
            if os.path.exists(root / form):  # noqa: PTH110 - Path.exists raises on a long name
                return form
    return inside[0]


def source_fault(root: Path, folder: str, written: str) -> str | None:
    if not written.strip():
        return "a path must not be empty"
    path = locate(root, folder, written)
    if posixpath.isabs(path) or escapes(root, path):
        return f"`{written}` is outside the suite's folder; use a relative path inside it"
    if os.path.exists(root / path):  # noqa: PTH110
        return None
    if "\\" in written:
        return f"`{written}` does not exist; write paths with / between folders"
    parent = posixpath.dirname(written)
    beside = root / locate(root, folder, parent)
    names = [posixpath.join(parent, each.name) for each in beside.glob("*")]
    return f"`{written}` does not exist{suggestion(written, names, or_list=False)}"


def rooted(root: Path, folder: str, setup: Setup) -> Setup:
    """The same setup, with its sources named from the root and going where they did."""

    def move(source: Source, subject: bool) -> Source:
        path = locate(root, folder, source.source)
        if path == source.source:
            return source
        return source.model_copy(update={"source": path, "to": source.destination(subject=subject)})

    moved = {
        name: [move(source, name == "subject") for source in sources]
        for name in ("copies", "subject")
        if (sources := getattr(setup, name))
    }
    return setup.model_copy(update=moved) if moved else setup


def grader_files(root: Path, case: Case) -> list[str]:
    """The files that a resolved case's graders read, relative to the root."""
    written = [path for entry in case.graders for path in parse_grader(entry).source_files()]
    return [locate(root, case.folder, path) for path in written]


def yaml_files(root: Path, folder: str) -> Iterator[str]:
    """The YAML files under a folder of the root, in a fixed order. Hidden ones are editors'.

    What may hide some is listed too, so that reading it fails: see `unreadable`.
    """
    try:
        with os.scandir(root / folder) as found:
            entries = sorted((e for e in found if e.name[0] != "."), key=lambda e: e.name)
    except OSError:
        if os.path.lexists(root / folder):
            yield folder
        return
    folders = []
    for entry in entries:
        path = f"{folder}/{entry.name}"
        if entry.is_dir(follow_symlinks=False):
            folders.append(path)
        elif _is_yaml(entry.name) or (entry.is_symlink() and _may_hide_yaml(entry.path)):
            yield path
    for path in folders:
        yield from yaml_files(root, path)


def _is_yaml(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def _may_hide_yaml(link: str) -> bool:
    if os.path.isfile(link):  # noqa: PTH113 - Path.is_file raises where it may not look
        return False
    errors: list[OSError] = []
    walk = os.walk(link, onerror=errors.append)
    return any(_is_yaml(name) for _, _, files in walk for name in files) or bool(errors)


def unreadable(root: Path, path: str) -> str | None:
    """Why something that `yaml_files` listed is no file to read."""
    file = f"{root}/{path}"
    try:
        is_folder = stat.S_ISDIR(os.stat(file).st_mode)  # noqa: PTH116 - this is for every file
        if is_folder:
            os.scandir(file).close()
    except FileNotFoundError:
        return "is a link that leads nowhere"
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    if is_folder:
        return "is a link to a folder, which is not followed; move its files here"
    return None if _is_yaml(path) else "must be a folder"


def id_from(path: str) -> str:
    """macOS may spell an accent in a file's name as two characters."""
    return unicodedata.normalize("NFC", posixpath.splitext(path)[0])


@dataclass(frozen=True)
class SuiteCase:
    id: str
    case: Case
    path: str | None = None
    """Its file, relative to the root."""
    root: Path = Path()
    """The suite sets this and `aliases` when it takes the case in."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    batches: Mapping[str, Batch] = field(default_factory=dict)
    """By column, for a case that is played with others and not by itself."""

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path or "") or "."

    def overridden(self, cli: str | None) -> Case:
        """The case with this CLI's overrides applied, and no file read."""
        over = self.case.per_cli.get(cli or "")
        return overlay(self.case, over) if over else self.case

    @cached_property
    def _resolved(self) -> dict[str | None, Case]:
        return {}

    def for_cli(self, cli: str | None) -> Case:
        """The experiment on this CLI, whole: its prompt read, its sources named from the root."""
        cli = cli if cli in self.case.per_cli else None
        if cli not in self._resolved:
            self._resolved[cli] = self._resolve(cli)
        return self._resolved[cli]

    def _resolve(self, cli: str | None) -> Case:
        case = self.overridden(cli)
        setup = rooted(self.root, self.folder, case.setup)
        if setup is case.setup and not (case.per_cli or case.prompt_file or case.variants):
            return case.in_folder(self.folder)
        update: dict[str, Any] = {"per_cli": {}, "prompt_file": None, "setup": setup}
        if case.prompt_file and not case.prompt:
            path = locate(self.root, self.folder, case.prompt_file)
            update["prompt"] = read_text(self.root / path, path)
        update["variants"] = {name: self._variant(each) for name, each in case.variants.items()}
        return case.model_copy(update=update).in_folder(self.folder)

    def _variant(self, variant: Variant) -> Variant:
        setup = rooted(self.root, self.folder, variant.setup)
        return variant.model_copy(
            update={"setup": setup, "agent": unaliased(variant.agent, self.aliases)}
        )


def runs_on(case: SuiteCase, column: str, spec: AgentSpec) -> bool:
    if spec.only_tags and not set(spec.only_tags) & set(case.case.tags):
        return False
    if case.batches:
        return column in case.batches
    named, clis = case.case.agents, case.case.clis
    if (named is not None or spec.team) and not covers(named or (), column):
        return False
    if clis is not None and spec.cli not in clis:
        return False
    return spec.takes_scripts or not case.case.is_probe


@dataclass
class Digests:
    """Those already worked out, so that what cells share is read once."""

    cases: dict[tuple[int, bool], tuple[Case, str]] = field(default_factory=dict)
    """By a case's `id`. It is kept with its digest, so that no other can get that."""
    sources: dict[tuple[str, bool], dict[str, str | None]] = field(default_factory=dict)
    subjects: dict[str, str] = field(default_factory=dict)
    repository: str | None = None


@dataclass(frozen=True)
class Suite:
    root: Path
    config: Config
    agents: dict[str, AgentSpec]
    """The columns: `models` expanded and aliases resolved."""
    cases: dict[str, SuiteCase] = field(default_factory=dict)
    baselines: dict[str, dict[str, Baseline]] = field(default_factory=dict)
    renamed: dict[CellKey, CellKey] = field(default_factory=dict)
    """For a cell that has taken over a baseline, the names under which that is still stored."""
    orphans: tuple[CellKey, ...] = ()
    """The baselines that no cell uses."""
    warnings: list[Problem] = field(default_factory=list)
    hidden: tuple[Path, ...] = ()
    """More paths that no agent may read."""
    changed_settings: tuple[str, ...] = ()
    """The keys that decide what is watched, and that differ from the trusted flipwatch.yaml."""
    baselines_as_read: tuple[object, object] | None = field(default=None, compare=False, repr=False)
    """The `baseline_stamps` from before they were read, and the `baselines` that came of it."""

    @classmethod
    def in_memory(cls, root: Path, config: Config, cases: Iterable[SuiteCase] = ()) -> Self:
        """A suite from models, with no file read and nothing checked."""
        if config.judge:
            config = config.model_copy(update={"judge": unaliased(config.judge, config.models)})
        return cls(root.resolve(), config, expand(config.agents, config.models)).with_cases(cases)

    def with_cases(self, cases: Iterable[SuiteCase]) -> Self:
        """This suite with more cases."""
        added = {
            case.id: replace(case, root=self.root, aliases=self.config.models) for case in cases
        }
        return replace(self, cases=self.cases | added)

    def with_agents(self, agents: Mapping[str, AgentSpec]) -> Self:
        """This suite with these columns in place of its own."""
        return replace(self, agents=dict(agents))

    def with_baselines(self, cells: Mapping[tuple[str, str], Baseline]) -> Self:
        """This suite as it would be with these cells' baselines written."""
        baselines = {case: dict(agents) for case, agents in self.baselines.items()}
        for (case, agent), baseline in cells.items():
            baselines.setdefault(case, {})[agent] = baseline
        return replace(self, baselines=baselines)

    def agents_for(self, case: SuiteCase | str) -> list[str]:
        """The columns that a case runs on."""
        found = self.cases[case] if isinstance(case, str) else case
        return [name for name, spec in self.agents.items() if runs_on(found, name, spec)]

    @cached_property
    def checkout(self) -> tuple[str, str | None]:
        """The suite's folder from the top of its repository, and the commit."""
        asked = ("--show-prefix", "--verify", "--quiet", "HEAD")
        folder, _, commit = git("rev-parse", *asked, cwd=self.root, check=False).rpartition("\n")
        return folder.rstrip("/"), commit or None

    @cached_property
    def digests(self) -> Digests:
        return Digests()

    @cached_property
    def ignored(self) -> frozenset[Path]:
        """The files, and the whole folders, that git ignores here."""
        asked = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
        listed = git("ls-files", *asked, cwd=self.root, check=False)
        return frozenset(self.root / name for name in listed.split("\0") if name)

    def command(self, *words: str) -> str:
        """A command to paste. Whoever reads an issue starts at the top of the repository."""
        folder, _ = self.checkout
        return shlex.join(["flipwatch", *words, *(["--suite", folder] if folder else [])])

    def has_cell(self, case: str, agent: str) -> bool:
        return case in self.cases and agent in self.agents_for(case)

    def baseline(self, case: str, agent: str) -> Baseline | None:
        return self.baselines.get(case, {}).get(agent)

    def agent(self, name: str) -> AgentSpec:
        """The agent that a judge or a team's role names. With `models`, its first column."""
        for columns in (self.agents, expand(self.config.agents, self.config.models)):
            for column in (name, *columns):
                if column in columns and covers([name], column):
                    return columns[column]
        raise UsageError(f"unknown agent `{name}`{suggestion(name, self.agents)}")
