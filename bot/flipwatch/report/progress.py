"""Progress while a run goes on: a live bar on a terminal, and plain lines anywhere else."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from flipwatch.engine.job import CellJob
from flipwatch.engine.observer import Observer
from flipwatch.model.trial import Trial, TrialKey
from flipwatch.report import figures
from flipwatch.report.inert import clip, one_line

if TYPE_CHECKING:
    from rich.progress import Progress


def _name(key: TrialKey) -> str:
    return f"{key.case}{f' [{key.variant}]' if key.variant else ''} on {key.agent}"


class PlainProgress(Observer):
    def notice(self, text: str) -> None:
        print(one_line(text), file=sys.stderr, flush=True)

    def trial_finished(self, trial: Trial) -> None:
        took = f" ({figures.seconds(trial.figures.seconds)})" if trial.figures.seconds else ""
        cause = f": {clip(trial.reasons[0], 160)}" if trial.reasons else ""
        self.notice(f"{trial.outcome} {_name(trial.key)}, trial {trial.index}{took}{cause}")


class LiveProgress(Observer):
    def __init__(self, bar: "Progress") -> None:
        self._bar = bar
        self._task = bar.add_task("Starting", total=None)
        self._planned = 0
        self._running: list[TrialKey] = []

    def notice(self, text: str) -> None:
        self._bar.console.print(one_line(text), markup=False, highlight=False)

    def run_started(self, jobs: list[CellJob]) -> None:
        self._bar.update(self._task, description="")

    def trials_planned(self, count: int) -> None:
        self._planned += count
        self._bar.update(self._task, total=self._planned)

    def trial_started(self, key: TrialKey) -> None:
        self._running.append(key)
        self._show_running()

    def trial_finished(self, trial: Trial) -> None:
        self._running.remove(trial.key)
        self._bar.advance(self._task)
        self._show_running()

    def _show_running(self) -> None:
        names = ", ".join(dict.fromkeys(map(_name, self._running)))
        room = max(self._bar.console.width - 45, 10)
        self._bar.update(self._task, description=clip(one_line(names), room))


@contextmanager
def progress() -> Iterator[Observer]:
    """An observer that shows progress on stderr."""
    if not sys.stderr.isatty() or os.environ.get("CI") or os.environ.get("TERM") == "dumb":
        yield PlainProgress()
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.SpinnerColumn(finished_text=" "),
        bars.BarColumn(20),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        yield LiveProgress(bar)
