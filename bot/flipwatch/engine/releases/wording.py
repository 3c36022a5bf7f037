"""What a search found, in a sentence or two."""

from flipwatch.engine.cell import Cell
from flipwatch.engine.releases.line import VersionSource
from flipwatch.engine.releases.sides import Ends
from flipwatch.model.bisection import CaseBisection

_VERBS = {"pass": "passes", "fail": "fails", "flaky": "is flaky"}


def changed(found: CaseBisection, ends: Ends, source: VersionSource, stopped: str | None) -> str:
    before, after = _VERBS[str(ends.old.verdict)], _VERBS[str(ends.new.verdict)]
    if before == after:
        before, after = (_fails(end.failing) for end in (ends.old, ends.new))
    story = f"It {before} on {found.last_unchanged} and {after} on {found.changed_by}"
    if found.first_changed:
        return f"{source.title} {found.first_changed} is the first changed {source.noun}. {story}."
    cause = (
        f"The search stopped because {stopped}"
        if stopped
        else "Those that were tried between them would not run, or behaved like neither"
    )
    return (
        f"One of {len(found.candidates)} {source.noun}s of {source.title} changed it, from "
        f"{found.candidates[0]} to {found.changed_by}. {story}. {cause}."
    )


def unchanged(ends: Ends, cell: Cell) -> str:
    old, new = ends.old, ends.new
    story = f"It {_VERBS[str(old.verdict)]} on both {old.version} and {new.version}"
    baseline = cell.baseline
    if cell.edited:
        return f"{story}. The case was edited after its baseline was recorded."
    if cell.expected in (None, old.verdict):
        return f"{story}, so there is no change to find. `sweep` shows one that came and went."
    story += f", where the baseline says {cell.expected}"
    if baseline and baseline.version and not _is_same(baseline.version, old.version):
        return f"{story} for {baseline.version}. Try `--old {baseline.version}`."
    recorded = baseline if baseline and baseline.fingerprint else None
    if recorded and recorded.subject != cell.subject:
        return f"{story}: a file in `setup.subject` changed, not the CLI."
    if recorded and recorded.settings != cell.settings:
        return f"{story}: the agent's settings changed, not the CLI."
    if cell.case.is_probe:
        return f"{story}: no release between these two is the cause."
    return f"{story}: the model or the service changed, not the CLI."


def unclear(ends: Ends, stopped: str | None) -> str:
    seen = " and ".join(f"{end.outcome} on {end.version}" for end in (ends.old, ends.new))
    if ends.case.is_probe:
        return f"It gave {seen}. A probe whose trials disagree cannot be bisected."
    cause = f" The search stopped because {stopped}." if stopped else ""
    return f"It gave {seen}, which does not show that the two differ.{cause}"


def _fails(graders: list[str]) -> str:
    return "fails " + ", ".join(f"`{label}`" for label in graders)


def _is_same(recorded: str, version: str) -> bool:
    """A commit may be recorded by a shorter name, or as `git describe` prints it."""
    short = recorded.removesuffix("-dirty").rpartition("-g")[2]
    return recorded == version or ("." not in version and version[:7] == short[:7])
