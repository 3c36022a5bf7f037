"""What the flip decision is given, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from flipwatch.stats.rates import Tally, total


class RunTally(NamedTuple):
    """One run's judged trials of one cell."""

    tally: Tally
    failures: Mapping[str, int]
    """How many of the trials each grader failed."""

    def of(self, grader: str | None) -> Tally:
        """One grader's passes, or the whole cell's."""
        if grader is None:
            return self.tally
        trials = self.tally.trials
        return Tally(trials - self.failures.get(grader, 0), trials)


def pool(nights: Sequence[RunTally]) -> RunTally:
    failures: dict[str, int] = {}
    for night in nights:
        for label, count in night.failures.items():
            failures[label] = failures.get(label, 0) + count
    return RunTally(total(night.tally for night in nights), failures)


class Flip(NamedTuple):
    start: int
    """The index of the first night since the change."""
    verdict: str
    graders: tuple[str, ...] = ()
    """Where the cell's verdict held, the graders that stopped passing."""


@dataclass
class FlipInput:
    expected: str | None
    """None for a cell that is new or edited."""
    nights: list[RunTally]
    """The runs since the baseline, oldest first. The last is tonight's, so far."""
    recorded: RunTally | None = None
    """The baseline's own trials. None where someone typed the verdict."""
    knows_graders: bool = False
    """Whether `recorded` says which graders failed."""
    standing: Flip | None = None
    pass_rate: float = 0.8
    strict: bool = False
    alarm: float = 7


@dataclass
class FlipResult:
    status: Literal["same", "suspect", "flipped", "new"]
    wants_more: bool = False
    start: int = 0
    """The index of the first night that shows what the cell does now."""
    flip: Flip | None = None
    standing: bool = False
    graders: tuple[str, ...] = ()
    """The graders under suspicion."""
    forget: range = field(default=range(0))
    """Nights that no longer describe the cell, such as those of a flip that is over."""
    recovered: bool = False
    mislabelled: bool = False
    """Nothing changed, yet the trials so far plainly give another verdict."""
