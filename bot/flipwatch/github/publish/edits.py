"""What a pull request changes in the watch itself, by which it could turn its own check green."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from flipwatch.agents.clis import CLIS
from flipwatch.github.api.client import GitHubError
from flipwatch.github.publish.publication import Publication
from flipwatch.model.report import CellResult, RunReport
from flipwatch.suite import Suite, fingerprint
from flipwatch.suite.baselines import INTERIMS, file_of
from flipwatch.suite.select import matches

BASELINES = "baselines/"
SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".ps1", "")

Change = tuple[str, str | None, str | None]
"""The agent or the fact, and what is expected on the base branch and in the pull request."""


@dataclass(frozen=True)
class EditedBaseline:
    path: str
    changes: list[Change]


@dataclass
class Edits:
    baselines: list[EditedBaseline] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    """Cases that the base watches on some agent, and the pull request does not."""
    regraded: list[str] = field(default_factory=list)
    """Cases whose graders differ."""
    lowered: list[str] = field(default_factory=list)
    """Cases that passed on the base, and are now expected not to."""
    unrun: list[str] = field(default_factory=list)
    """Changed scripts of the agent's setup that nothing ran."""


def find_edits(
    publication: Publication, number: int, report: RunReport, base: Suite | None, head: Suite | None
) -> Edits:
    listed = _changed_files(publication, number)
    prefix = publication.prefix
    changed = {name.removeprefix(prefix) for name in listed or () if name.startswith(prefix)}
    changed.discard(INTERIMS)  # nothing is compared with it
    if listed is None:
        changed = _differing_baselines(report, base)
    edits = Edits(_edited_baselines(prefix, changed, report, base))
    if head:
        edits.unrun = [prefix + it for it in sorted(changed) if _is_unrun(it, report, head)]
    if base and any(name.startswith(BASELINES) for name in changed):
        edits.lowered += [cell.case for cell in report.cells if _is_lowered_fact(cell, base)]
    if base and head:
        # The base may have moved on, so only files that the pull request touches count.
        settings = listed is None or bool(changed & {"flipwatch.yaml", "flipwatch.yml"})
        for case in (each for each in base.cases.values() if not each.batches):
            own = any(name.startswith(f"{BASELINES}{case.id}.") for name in changed)
            if settings or own or str(case.path) in changed:
                for found in _compare(case.id, base, head, edits):
                    found += [] if case.id in found else [case.id]
    return edits


def _is_lowered_fact(cell: CellResult, base: Suite) -> bool:
    """It is not what the base expects, and the baseline was changed or dropped to fit."""
    old = base.baseline(cell.case, cell.agent) if cell.is_fact and cell.trials else None
    if old is None or old.expected in (cell.expected, cell.verdict):
        return False
    then = cell.model_copy(update={"expected": old.expected})
    return then.trend != "gain" and cell.verdict != "blocked"


def is_edit_of_base(cell: CellResult, base: Suite | None) -> bool:
    """The base has this very case, and has yet to record a baseline for it."""
    if base is None or cell.is_fact or cell.status not in ("edited", "new"):
        return False
    if not base.has_cell(cell.case, cell.agent):
        return False
    case = base.cases[cell.case].for_cli(base.agents[cell.agent].cli)
    same_baseline = base.baseline(cell.case, cell.agent) == cell.baseline
    return same_baseline and fingerprint(base, case) == cell.fingerprint


def _compare(name: str, base: Suite, head: Suite, edits: Edits) -> Iterator[list[str]]:
    """The lists that a case belongs in."""
    for agent in base.agents_for(name):
        old, cli = _expected(base, name, agent), base.agents[agent].cli
        before = base.cases[name].overridden(cli)
        if old is None or before.skip or _was_renamed(name, agent, base, head):
            continue
        if not head.has_cell(name, agent) or (now := head.cases[name].overridden(cli)).skip:
            yield edits.removed
            continue
        if now.graders != before.graders:
            yield edits.regraded
        if (new := _expected(head, name, agent)) is None:
            yield edits.removed
        elif old == "pass" != new:
            yield edits.lowered


def _expected(suite: Suite, case: str, agent: str) -> str | None:
    baseline = suite.baseline(case, agent)
    typed = suite.cases[case].overridden(suite.agents[agent].cli).expected
    return baseline.expected if baseline else typed


def _was_renamed(case: str, agent: str, base: Suite, head: Suite) -> bool:
    """With its baseline left under the old name, or moved too."""
    if (old := base.baseline(case, agent)) is None or head.has_cell(case, agent):
        return False
    return (case, agent) in head.renamed.values() or any(
        old.fingerprint and baseline == old and head.has_cell(name, column)
        for name, agents in head.baselines.items()
        for column, baseline in agents.items()
        if not base.has_cell(name, column)
    )


def _is_unrun(name: str, report: RunReport, head: Suite) -> bool:
    path = PurePosixPath(name)
    layouts = [CLIS[spec.cli].layout for spec in head.agents.values() if spec.cli]
    places = (it for each in layouts for it in (*each.skill_folders, *each.hook_files))
    # Most of .github is not the agent's.
    folders = ("/".join(it.split("/")[: 1 + it.startswith(".github/")]) for it in places)
    in_setup = any(map(path.is_relative_to, folders))
    in_setup |= any((head.root / folder / "SKILL.md").is_file() for folder in path.parents[:-1])
    if not (in_setup and path.suffix in SCRIPTS and (head.root / name).is_file()):
        return False
    return path.name[0] != "." and not any(_ran(c, path, head) for c in report.cells if c.trials)


def _ran(cell: CellResult, path: PurePosixPath, head: Suite) -> bool:
    """As far as can be told: a live agent may run what it is given, a probe only what it names."""
    if cell.is_fact:
        return path.name in f"{cell.case} {cell.detail.get('what')} {cell.explanation}"
    if cell.case not in head.cases:
        return False
    case = head.cases[cell.case].case
    sources = [each.source.rstrip("/") for each in (*case.setup.subject, *case.setup.copies)]
    given = case.setup.repository or matches(str(path), [*sources, *(f"{s}/*" for s in sources)])
    played = case.model_dump_json(include={"script", "graders", "per_cli"})
    return given and (not cell.probe or path.name in played or "hook" in str(path))


def _edited_baselines(
    prefix: str, changed: set[str], report: RunReport, base: Suite | None
) -> list[EditedBaseline]:
    by_file: dict[str, list[CellResult]] = {}
    for cell in report.cells:
        by_file.setdefault(file_of(cell.case, cell.agent), []).append(cell)
    edited = []
    for path in sorted(name for name in changed if name.startswith(BASELINES)):
        file = path.removeprefix(BASELINES).rpartition(".")[0]
        changes = _changes(file, by_file.get(file, []), base) if base else []
        edited.append(EditedBaseline(prefix + path, changes))
    return edited


def _changes(file: str, cells: list[CellResult], base: Suite) -> list[Change]:
    """In a file of facts, those that the base had come first, and those that are dropped count."""
    now = {(cell.case, cell.agent): cell.baseline for cell in cells}
    for case, agents in base.baselines.items() if cells and cells[0].is_fact else ():
        now |= {
            (case, a): None for a in agents if file_of(case, a) == file and (case, a) not in now
        }
    changes = []
    for (case, agent), baseline in now.items():
        old, new = (it.expected if it else None for it in (base.baseline(case, agent), baseline))
        if old != new:
            changes.append((agent if case == file else case, old, new))
    return sorted(changes, key=lambda change: cells[0].is_fact and change[1] is None)


def _changed_files(publication: Publication, number: int) -> list[str] | None:
    """None in a merge queue, and for a token that may not list them."""
    try:
        return publication.client.changed_files(number) if number else None
    except GitHubError as error:
        if not error.forbidden:
            raise
    return None


def _differing_baselines(report: RunReport, base: Suite | None) -> set[str]:
    return {
        f"{BASELINES}{file_of(cell.case, cell.agent)}.yaml"
        for cell in report.cells
        if base and cell.baseline != base.baseline(cell.case, cell.agent)
    }
