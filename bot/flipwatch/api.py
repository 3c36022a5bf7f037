"""Running a suite from Python."""

from collections.abc import Iterable
from pathlib import Path

from flipwatch.engine.run import run_suite
from flipwatch.model.errors import UsageError
from flipwatch.model.report import CellResult, RunOptions, RunReport
from flipwatch.report.accept import accept as accept_cells
from flipwatch.report.formats import write_markdown
from flipwatch.suite import load_suite


def run(
    suite: str | Path = ".",
    *,
    cases: Iterable[str] = (),
    agents: Iterable[str] = (),
    tags: Iterable[str] = (),
    trials: int | None = None,
    jobs: int | None = None,
    out: str | Path | None = None,
) -> RunReport:
    """Do what `flipwatch run` does, silently. Raises UsageError where that would exit 2."""
    if any(number is not None and number < 1 for number in (trials, jobs)):
        raise UsageError("`trials` and `jobs` must be at least 1")
    loaded = load_suite(Path(suite))
    options = RunOptions(
        cases=_names(cases), agents=_names(agents), tags=_names(tags), trials=trials, jobs=jobs
    )
    finished = run_suite(loaded, options, out=None if out is None else Path(out))
    write_markdown(finished, loaded)
    return finished.report


def accept(cells: Iterable[CellResult], suite: str | Path = ".") -> list[CellResult]:
    """Do what `flipwatch accept` does for these cells of a report. Returns those written."""
    return list(accept_cells(load_suite(Path(suite)), list(cells)).cells)


def _names(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
