"""One agent's share of a run: its queue, its concurrency, and whether it is worth going on."""

import heapq
from dataclasses import dataclass, field
from typing import NamedTuple

from flipwatch.engine.job import CellJob
from flipwatch.model.errors import ErrorKind, TrialError
from flipwatch.model.trial import Trial, TrialKey

# With one of these, every live trial of the agent would end the same way.
_HOPELESS = (ErrorKind.AUTH, ErrorKind.MODEL_MISSING)
TRIALS_BEFORE_GIVING_UP = 3
GOOD_TRIALS_BEFORE_SPEEDING_UP = 5


class QueuedTrial(NamedTuple):
    """A trial that waits its turn. Each cell's first comes before any cell's follow-up."""

    follow_up: bool
    job_number: int
    serial: int
    job: CellJob
    key: TrialKey


@dataclass
class AgentQueue:
    cap: int
    limit: int
    running: int = 0
    waiting: list[QueuedTrial] = field(default_factory=list)
    _good_in_a_row: int = 0
    _hopeless: list[TrialError] = field(default_factory=list)
    _has_worked: bool = False

    @property
    def ready(self) -> bool:
        return bool(self.waiting) and self.running < self.limit

    def push(self, queued: QueuedTrial) -> None:
        heapq.heappush(self.waiting, queued)

    def pop(self) -> QueuedTrial:
        return heapq.heappop(self.waiting)

    def back_off(self) -> None:
        self.limit = max(1, self.limit // 2)
        self._good_in_a_row = 0

    def note(self, job: CellJob, trial: Trial) -> None:
        if job.scripted:
            return
        if trial.error and trial.error.kind in _HOPELESS:
            self._hopeless.append(trial.error)
        if trial.judged:
            self._has_worked = True
            self._good_in_a_row += 1
            if self._good_in_a_row % GOOD_TRIALS_BEFORE_SPEEDING_UP == 0:
                self.limit = min(self.cap, self.limit + 1)

    def hopeless(self, job: CellJob) -> TrialError | None:
        """The error that the job's trials would meet, once the agent's first few all have."""
        if job.scripted or self._has_worked or len(self._hopeless) < TRIALS_BEFORE_GIVING_UP:
            return None
        last = self._hopeless[-1]
        tail = f"not tried, after the agent's first {TRIALS_BEFORE_GIVING_UP} trials all ended so"
        return TrialError(kind=last.kind, message=f"{last.message} ({tail})")
