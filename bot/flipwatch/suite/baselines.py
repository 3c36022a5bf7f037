"""Read and write the files under baselines/."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote

from flipwatch.decide.kind import CellKey
from flipwatch.model.agent import covers
from flipwatch.model.baseline import (
    BASELINE_FORMAT,
    KINDS,
    Baseline,
    BaselineFile,
    Interim,
    InterimFile,
    Kind,
    kind_of_id,
)
from flipwatch.model.errors import Problem, UsageError, suggestion
from flipwatch.suite.cases import is_reserved, read_inside
from flipwatch.suite.facts import read_facts
from flipwatch.suite.suite import Suite, id_from, yaml_files
from flipwatch.suite.yaml_data import Document, parse_yaml
from flipwatch.suite.yaml_models import validate
from flipwatch.util.files import editing, escapes, replace_files
from flipwatch.util.git import git
from flipwatch.util.records import parse_record
from flipwatch.util.text import TextFile, read_file, read_text, with_newlines

FOLDER = "baselines"
# Not YAML, so that nothing takes it for the baselines of a case.
INTERIMS = f"{FOLDER}/interim.json"
Cells = Mapping[tuple[str, str], Baseline]


@dataclass
class StoredBaselines:
    id: str
    document: Document
    agents: dict[str, Baseline] = field(default_factory=dict)
    facts: dict[tuple[str, str], Baseline] | None = None
    """In place of `agents`, in a file that holds many cases of one agent."""


def by_case(files: list[StoredBaselines]) -> dict[str, dict[str, Baseline]]:
    baselines = {file.id: file.agents for file in files if file.facts is None}
    for file in files:
        for (case, agent), baseline in (file.facts or {}).items():
            baselines.setdefault(case, {})[agent] = baseline
    return baselines


def _id(path: str) -> str:
    return id_from(path.removeprefix(f"{FOLDER}/"))


def baseline_stamps(root: Path) -> dict[str, tuple[int, ...]]:
    """Differs once any baseline is written, and is quicker to get than they are."""
    stamps: dict[str, tuple[int, ...]] = dict.fromkeys(yaml_files(root, FOLDER), ())
    for path in stamps:
        with suppress(OSError):
            it = os.stat(f"{root}/{path}")  # noqa: PTH116
            stamps[path] = (it.st_ino, it.st_size, it.st_ctime_ns)
    return stamps


def read_baselines(root: Path) -> list[StoredBaselines]:
    """Each file, with its problems in its document."""
    files, first = [], dict[str, str]()
    for path in yaml_files(root, FOLDER):
        try:
            document = read_inside(root, path, BASELINE_FORMAT)
        except UsageError as error:
            files.append(StoredBaselines(_id(path), Document(path, problems=error.problems)))
            continue
        files.append(_stored(path, document))
        document.keep_lines(2)
        if (other := first.setdefault(files[-1].id, path)) != path:
            document.report((), f"{other} holds the same case's baselines; keep one of them")
    return files


def read_interims(root: Path) -> dict[CellKey, Interim]:
    if not os.path.lexists(root / INTERIMS):
        return {}
    if escapes(root, INTERIMS):
        raise UsageError(Problem("is a link that leads out of the suite's folder", INTERIMS))
    try:
        cases = parse_record(read_text(root / INTERIMS, INTERIMS), InterimFile, INTERIMS).cases
    except UsageError as error:
        fix = "it holds no verdict, so you may delete it"
        problems = (replace(each, message=f"{each.message}; {fix}") for each in error.problems)
        raise UsageError(*problems) from None
    return {(case, agent): it for case, agents in cases.items() for agent, it in agents.items()}


def interims_file(interims: Mapping[CellKey, Interim]) -> bytes | None:
    """None where there is nothing to keep."""
    cases: dict[str, dict[str, object]] = {}
    for (case, agent), interim in sorted(interims.items()):
        cases.setdefault(case, {})[agent] = interim.model_dump(mode="json", exclude_none=True)
    data = {"format": BASELINE_FORMAT, "cases": cases}
    return f"{json.dumps(data, indent=2, ensure_ascii=False)}\n".encode() if cases else None


def _stored(path: str, document: Document) -> StoredBaselines:
    name = _id(path)
    if kind := _kind_with_facts(name):
        return StoredBaselines(name, document, facts=read_facts(document, kind))
    is_bare = isinstance(document.data, dict) and document.data.get("agents") is None
    stored = validate(document, BaselineFile)
    if stored and is_bare:
        _check_stray_cells(document, stored)
        if not document.problems:
            document.report((), "it has no `agents`, as if cut short; restore it, or delete it")
    return StoredBaselines(name, document, stored.agents if stored else {})


def _kind_with_facts(name: str) -> Kind | None:
    """The kind that an id, or a file under baselines/, starts with."""
    kind = KINDS.get(name.partition("/")[0]) if "/" in name else None
    return kind if kind and kind.has_facts else None


def file_of(case_id: str, agent: str) -> str:
    """The file that holds a cell's baseline, without its folder and its ending."""
    kind = _kind_with_facts(case_id)
    return f"{kind.name}/{quote(agent, '@:')}" if kind else case_id


def _check_stray_cells(document: Document, stored: BaselineFile) -> None:
    """People's own keys are allowed, so a misspelled `agents` would hide every cell."""
    for key, value in (stored.model_extra or {}).items():
        inner = [value, *value.values()] if isinstance(value, dict) else []
        if key == "expected" or any(
            isinstance(each, dict) and "expected" in each for each in inner
        ):
            document.report((key,), f"unknown key `{key}`; cells go under `agents`")


def check_baselines(suite: Suite, files: list[StoredBaselines]) -> list[Problem]:
    """Report baselines under the wrong id. Returns warnings about those that no cell uses."""
    warnings = []
    _check_for_cuts(suite, files)
    for file in files:
        document, case = file.document, suite.cases.get(file.id)
        if file.facts is not None:
            if file.facts and not any(suite.has_cell(*cell) for cell in file.facts):
                message = "none of these facts is watched; turn that on again, or delete the file"
                warnings.append(document.problem((), message))
            continue
        if not case and not is_reserved(file.id):
            name = file.id.rpartition("/")[2]
            moved = f"; move it to {FOLDER}/{name}.yaml" if name in suite.cases else ""
            fix = moved or "; rename or delete the file"
            warnings.append(document.problem((), f"no case has the id `{file.id}`{fix}"))
            continue
        for agent, baseline in file.agents.items():
            at = ("agents", agent)
            if fault := _reserved_fault(file.id, baseline):
                document.report(at, fault)
            elif case and not covers(suite.config.agents, agent):
                nearest = suggestion(agent, suite.agents)
                warnings.append(document.problem(at, f"no agent is named `{agent}`{nearest}"))
            elif case and agent not in suite.agents_for(case):
                warnings.append(document.problem(at, f"the case does not run on `{agent}`"))
    return warnings


def _check_for_cuts(suite: Suite, files: list[StoredBaselines]) -> None:
    """A file that is cut between two cells is still valid. Only its committed self can tell."""
    bare = {
        file_of(case, agent)
        for case in suite.cases
        for agent in suite.agents_for(case)
        if not suite.baseline(case, agent)
    }
    doubted = {f.document.name: f for f in files if f.id in bare and not f.document.problems}
    if not doubted:
        return
    asked = ("-z", "--name-only", "--relative", "HEAD", "--", FOLDER)
    changed = git("diff-index", *asked, cwd=suite.root, check=False).split("\0")
    for path in sorted(doubted.keys() & set(changed)):
        then = git("cat-file", "blob", f"HEAD:./{path}", cwd=suite.root, check=False)
        then, now = with_newlines(then), read_text(suite.root / path, path)
        if not then.startswith(now) or then == now:
            continue
        with suppress(UsageError):
            committed = by_case([_stored(path, parse_yaml(then, path))])
            lost = [(case, agent) for case, agents in committed.items() for agent in agents]
            if lost := [key for key in lost if suite.has_cell(*key) and not suite.baseline(*key)]:
                message = f"it ends early, without `{lost[0][0]}` on `{lost[0][1]}`"
                fix = "restore it, or commit it if that is meant"
                line = now.rstrip().count("\n") + 1
                doubted[path].document.problems.append(Problem(f"{message}; {fix}", path, line))


def _reserved_fault(case_id: str, baseline: Baseline) -> str | None:
    owner, kind = kind_of_id(case_id), KINDS[baseline.kind]
    if owner and owner is not kind:
        return f"ids under `{owner.prefix}` are reserved for baselines with `kind: {owner.name}`"
    if kind.prefix and not owner:
        return f"a baseline with `kind: {kind.name}` belongs under {FOLDER}/{kind.prefix}"
    return None


def prepare_baselines(
    root: Path,
    cells: Cells,
    moves: Mapping[CellKey, CellKey] | None = None,
    loaded: Mapping[str, Mapping[str, Baseline]] | None = None,
) -> dict[Path, bytes | None]:
    """The new content of each file that changes, or None for one that goes. Nothing is written.

    `moves` gives the names under which a cell's baseline has been stored so far. `loaded` are a
    suite's baselines, which may save reading them again.
    """
    from flipwatch.suite.baseline_edit import edit_baselines, edit_facts

    drafts = _Drafts(root)
    drafts.move(moves or {})
    by_file: dict[str, dict[str, Baseline]] = {}
    for (case_id, agent), baseline in cells.items():
        key = case_id if _kind_with_facts(case_id) else agent
        by_file.setdefault(file_of(case_id, agent), {})[key] = baseline
    for case_id, entries in sorted(by_file.items()):
        file, name, kind = drafts[case_id], drafts.name(case_id), _kind_with_facts(case_id)
        if kind:
            drafts.put(case_id, edit_facts(file, kind, entries))
        else:
            drafts.put(case_id, edit_baselines(file, name, entries, (loaded or {}).get(case_id)))
    return drafts.contents()


class _Drafts:
    """The files under baselines/ as they are going to be, by id. An empty one is none."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._names = {_id(path): path for path in yaml_files(root, FOLDER)}
        self._before: dict[str, TextFile] = {}
        self._after: dict[str, TextFile] = {}

    def name(self, case_id: str) -> str:
        return self._names.get(case_id, f"{FOLDER}/{case_id}.yaml")

    def __getitem__(self, case_id: str) -> TextFile:
        if case_id not in self._after:
            name = self.name(case_id)
            hidden = any(part.startswith(".") or not part for part in case_id.split("/"))
            if hidden or escapes(self._root.resolve(), name):
                raise UsageError(f"the baseline of `{case_id}` would be outside {FOLDER}/")
            file = read_file(self._root / name, name) if case_id in self._names else TextFile()
            self._before[case_id] = self._after[case_id] = file
        return self._after[case_id]

    def put(self, case_id: str, text: str) -> None:
        self._after[case_id] = replace(self[case_id], text=text)

    def move(self, moves: Mapping[CellKey, CellKey]) -> None:
        from flipwatch.suite.baseline_move import move_cells

        by_files: dict[tuple[str, str], dict[str, str]] = {}
        for (case, agent), (old_case, old_agent) in moves.items():
            by_files.setdefault((old_case, case), {})[old_agent] = agent
        for (old, new), agents in sorted(by_files.items()):
            target = None if old == new else self[new]
            source, target = move_cells(self[old], self.name(old), agents, target)
            self._after[old] = source
            self._after[new] = target or source

    def contents(self) -> dict[Path, bytes | None]:
        return {
            self._root / self.name(case_id): file.encode(file.text) if file.text else None
            for case_id, file in sorted(self._after.items())
            if file.text != self._before[case_id].text
        }


def write_baselines(root: Path, cells: Cells) -> list[Path]:
    """Record these cells, and return the files that changed."""
    with editing(root):
        return replace_files(prepare_baselines(root, cells))
