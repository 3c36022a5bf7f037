"""Where an evaluation is kept: judged rubrics as a run, anything else as plain files."""

from collections.abc import Sequence
from pathlib import Path

from flipwatch.engine.evaluate.request import EvaluateRequest
from flipwatch.engine.evaluate.results import Evaluation
from flipwatch.engine.evaluate.rubric_cells import RubricCell, date_flip
from flipwatch.engine.finish import history_before
from flipwatch.engine.history import append_history
from flipwatch.engine.store import Run, history_path, state_folder
from flipwatch.model.errors import UsageError
from flipwatch.model.history import HistoryEntry
from flipwatch.model.options import RunOptions
from flipwatch.model.report import CellResult, RunReport
from flipwatch.sandbox.atomic import write_atomically
from flipwatch.sandbox.git import git
from flipwatch.suite import Suite
from flipwatch.version import VERSION

RESULT_FILE = "evaluation.json"


def check_out(out: Path | None) -> None:
    """Before any token is spent. An earlier evaluation is replaced; other things are not."""
    if out and out.is_file():
        raise UsageError(f"`--out` needs a folder, and {out} is a file")
    if out and not (out / RESULT_FILE).exists():
        for name in ("run.json", "report.json", "report.md"):
            if (out / name).exists():
                raise UsageError(f"{out} holds `{name}` but no evaluation; give another `--out`")


def save_files(root: Path, request: EvaluateRequest, result: Evaluation) -> Evaluation:
    """Nothing here can become a baseline, so it is written only where `--out` asks."""
    if request.out is None:
        return result
    if (request.out / "run.json").exists():
        # Starting a run there moves the earlier one aside.
        (Run.create(root, RunOptions(), request.out, last=False).folder / "run.json").unlink()
    return _write(request.out.resolve(), result)


def save_run(
    suite: Suite, request: EvaluateRequest, cells: Sequence[RubricCell], result: Evaluation
) -> Evaluation:
    partial = not all(cell.comparable for cell in cells)
    options = RunOptions(
        cases=[cell.id for cell in cells],
        read_only_history=request.read_only_history or partial,
        require_isolation=request.require_isolation,
    )
    if request.out and not (request.out / "run.json").exists():
        (request.out / "report.md").unlink(missing_ok=True)
    run = Run.create(suite.root, options, request.out)
    manifest, today = run.manifest, run.manifest.started.date()
    history, warnings = history_before(suite, manifest.id)
    result.notices += warnings
    for cell, score in zip(cells, result.rubrics, strict=True):
        result.cells.append(concluded := cell.conclude(score, manifest.id, today))
        if concluded.status == "flipped":
            date_flip(concluded, history.get((cell.id, cell.agent), []), today)
    entries = [
        _entry(cell, run) for cell in result.cells if cell.verdict and options.writes_history
    ]
    run.save_history_entries(entries)
    run.save_report(
        RunReport(
            id=manifest.id,
            flipwatch=VERSION,
            started=manifest.started,
            commit=git("rev-parse", "-q", "--verify", "HEAD", cwd=suite.root, check=False) or None,
            options=options,
            gate_failures=result.gate_failures,
            notices=result.notices,
            cells=result.cells,
        )
    )
    if entries:
        state_folder(suite.root)
        append_history(history_path(suite.root), entries)
    return _write(run.folder, result)


def _entry(cell: CellResult, run: Run) -> HistoryEntry:
    facts = cell.model_dump(include={"case", "agent", "fingerprint", "status", "passed", "trials"})
    return HistoryEntry(run=run.manifest.id, at=run.manifest.started, data=cell.detail, **facts)


def _write(folder: Path, result: Evaluation) -> Evaluation:
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / RESULT_FILE, result.model_dump_json(indent=1).encode())
    result.folder = str(folder)
    return result
