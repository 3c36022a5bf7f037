"""Plain text for a terminal: colour where there is one, aligned tables, and progress."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from flipwatch.engine.job import CellJob, Observer
from flipwatch.model.errors import ErrorKind
from flipwatch.model.trial import Trial, TrialKey
from flipwatch.report import figures
from flipwatch.report.inert import for_log, one_line
from flipwatch.util.text import clip

if TYPE_CHECKING:
    from rich.progress import Progress


_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "magenta": 35, "cyan": 36}
STYLES = {
    "same": "green",
    "pass": "green",
    "flipped": "red",
    "fail": "red",
    "error": "magenta",
    "suspect": "yellow",
    "new": "cyan",
    "edited": "cyan",
    "skipped": "dim",
}


@dataclass(frozen=True)
class Styled:
    text: str
    style: str


def show(*parts: str | Styled, indent: int = 0) -> None:
    """Print a line, or several. Everything is made inert first, since an agent may have said it."""
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    if coloured:
        text = "".join(_paint(part) for part in parts)
    else:
        text = for_log("".join(_plain(part) for part in parts))
    print("\n".join((" " * indent + line).rstrip() for line in text.split("\n")))


def show_table(rows: Sequence[Sequence[str | Styled]], *, indent: int = 0) -> None:
    """The first row is the header."""
    texts = [[one_line(_plain(part)) for part in row] for row in rows]
    widths = [max(map(len, column)) + 2 for column in zip(*texts, strict=True)]
    for number, (row, plain) in enumerate(zip(rows, texts, strict=True)):
        parts: list[str | Styled] = []
        for part, text, width in zip(row, plain, widths, strict=True):
            style = part.style if isinstance(part, Styled) else None if number else "bold"
            parts += [Styled(text, style) if style else text, " " * (width - len(text))]
        show(*parts, indent=indent)


def _plain(part: str | Styled) -> str:
    return part.text if isinstance(part, Styled) else part


def _paint(part: str | Styled) -> str:
    text = for_log(_plain(part))
    return f"\x1b[{_CODES[part.style]}m{text}\x1b[0m" if isinstance(part, Styled) else text


def _name(key: TrialKey) -> str:
    return f"{key.case}{f' [{key.variant}]' if key.variant else ''} on {key.agent}"


class PlainProgress(Observer):
    def __init__(self) -> None:
        super().__init__()
        self._failed_launches: set[str] = set()

    def notice(self, text: str) -> None:
        print(one_line(text), file=sys.stderr, flush=True)

    def trial_finished(self, trial: Trial) -> None:
        if trial.observation or (trial.error and trial.error.kind is ErrorKind.NOT_OBSERVED):
            return  # one launch gives hundreds at once
        if trial.error and trial.evidence in self._failed_launches:
            return
        if trial.error and trial.evidence:
            self._failed_launches.add(trial.evidence)
        took = f" ({figures.seconds(trial.figures.seconds)})" if trial.figures.seconds else ""
        cause = f": {clip(trial.reasons[0], 160)}" if trial.reasons else ""
        self.notice(f"{trial.outcome} {_name(trial.key)}, trial {trial.index}{took}{cause}")


class LiveProgress(Observer):
    def __init__(self, bar: "Progress") -> None:
        super().__init__()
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
