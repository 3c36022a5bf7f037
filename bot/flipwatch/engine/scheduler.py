"""Runs jobs' trials in parallel, within a budget, until each job has what it wants."""

import heapq
import os
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from flipwatch.engine.budget import BudgetTracker
from flipwatch.engine.job import CellJob, Observer
from flipwatch.model.agent import family
from flipwatch.model.errors import Cancelled, ErrorKind, TrialError
from flipwatch.model.trial import Trial, TrialKey
from flipwatch.sandbox import Stop

TRIALS_BEFORE_GIVING_UP = 3
GOOD_TRIALS_BEFORE_SPEEDING_UP = 5

RunTrial = Callable[[CellJob, TrialKey, Callable[[], None]], Trial]
STOPPED = "the run was stopped"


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
    _out_of_quota: TrialError | None = None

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
        if trial.error and trial.error.kind is ErrorKind.QUOTA:
            self._out_of_quota = trial.error
        if trial.error and trial.error.kind.hopeless:
            self._hopeless.append(trial.error)
        if trial.judged:
            self._has_worked = True
            self._good_in_a_row += 1
            if self._good_in_a_row % GOOD_TRIALS_BEFORE_SPEEDING_UP == 0:
                self.limit = min(self.cap, self.limit + 1)

    def hopeless(self, job: CellJob) -> TrialError | None:
        """The error that the job's trials would meet, once the agent's first few all have."""
        if (spent := self._out_of_quota) and not job.scripted:
            return TrialError(kind=spent.kind, message=f"{spent.message} (the agent was stopped)")
        if job.scripted or self._has_worked or len(self._hopeless) < TRIALS_BEFORE_GIVING_UP:
            return None
        last = self._hopeless[-1]
        tail = f"not tried, after the agent's first {TRIALS_BEFORE_GIVING_UP} trials all ended so"
        return TrialError(kind=last.kind, message=f"{last.message} ({tail})")


def default_jobs() -> int:
    return os.cpu_count() or 2


class Scheduler:
    def __init__(
        self,
        run_trial: RunTrial,
        stop: Stop,
        *,
        workers: int | None = None,
        budget: BudgetTracker | None = None,
        observer: Observer | None = None,
    ) -> None:
        self._run_trial = run_trial
        self._stop = stop
        self._workers = workers or default_jobs()
        self._budget = budget or BudgetTracker(None)
        self._observer = observer or Observer()
        self._changed = threading.Condition()
        self._queues: dict[str, AgentQueue] = {}
        self._running: Counter[str] = Counter()
        self._outstanding: Counter[CellJob] = Counter()
        self._numbers: dict[CellJob, int] = {}
        self._serials = count()
        self._failure: BaseException | None = None

    def run(self, jobs: list[CellJob]) -> None:
        """Fill each job's `trials`. After a stop, those left wanting are marked `cut_short`."""
        for number, job in enumerate(jobs):
            self._numbers[job] = number
            cap = min(job.cell.spec.jobs or self._workers, self._workers)
            self._queues.setdefault(job.cell.agent, AgentQueue(cap=cap, limit=cap))
            self._budget.admit(job)
            self._enqueue(job)
        threads = [threading.Thread(target=self._work) for _ in range(self._workers)]
        for thread in threads:
            thread.start()
        try:
            _join(threads)
        except BaseException:  # Ctrl-C, in a program that set no handler of its own
            self._stop.set()
            _join(threads)
            raise
        if self._failure:
            raise self._failure
        for job in +self._outstanding:
            job.cut_short = STOPPED

    def _enqueue(self, job: CellJob) -> None:
        keys = job.next_keys()
        for key in keys:
            queued = QueuedTrial(key.number > 0, self._numbers[job], next(self._serials), job, key)
            self._queues[job.cell.agent].push(queued)
        self._outstanding[job] = len(keys)
        if keys:
            self._observer.trials_planned(len(keys))

    def _work(self) -> None:
        try:
            while queued := self._take():
                self._execute(queued)
        except Cancelled:
            pass
        except BaseException as failure:
            self._failure = self._failure or failure
            self._stop.set()
        finally:
            with self._changed:
                self._changed.notify_all()

    def _take(self) -> QueuedTrial | None:
        with self._changed:
            while not self._stop.is_set():
                heads = [
                    queue.waiting[0] for queue in self._queues.values() if self._may_start(queue)
                ]
                if not heads:
                    if not self._running.total():
                        return None
                    self._changed.wait()
                    continue
                queue = self._queues[min(heads).key.agent]
                queued = queue.pop()
                if self._still_wanted(queued.job, queue):
                    self._count_running(queued, +1)
                    self._budget.start(queued.job, queued.key)
                    self._observer.trial_started(queued.key)
                    return queued
                self._observer.trials_planned(-1)
                self._settle(queued.job)
            return None

    def _may_start(self, queue: AgentQueue) -> bool:
        if not queue.ready:
            return False
        head = queue.waiting[0]
        # An agent's columns share its key, and so its cap.
        shared = self._running[family(head.key.agent)]
        return shared < queue.cap and not self._budget.must_wait(head.job)

    def _still_wanted(self, job: CellJob, queue: AgentQueue) -> bool:
        if job.gave_up:
            return False
        job.blocked = job.blocked or queue.hopeless(job)
        if not (job.blocked or job.cut_short):
            self._budget.stop_if_spent(job)
        return not (job.blocked or job.cut_short)

    def _execute(self, queued: QueuedTrial) -> None:
        job, queue = queued.job, self._queues[queued.key.agent]

        def back_off() -> None:
            with self._changed:
                queue.back_off()

        trial = self._run_trial(job, queued.key, back_off)
        with self._changed:
            self._count_running(queued, -1)
            self._budget.pay(job, trial)
            queue.note(job, trial)
            job.trials.append(trial)
            self._observer.trial_finished(trial)
            self._settle(job)
            self._changed.notify_all()

    def _count_running(self, queued: QueuedTrial, step: int) -> None:
        self._queues[queued.key.agent].running += step
        self._running[family(queued.key.agent)] += step

    def _settle(self, job: CellJob) -> None:
        self._outstanding[job] -= 1
        if not self._outstanding[job]:
            self._enqueue(job)


def _join(threads: list[threading.Thread]) -> None:
    for thread in threads:
        # In short waits: a signal that lands on another thread is handled only when this one wakes.
        while thread.is_alive():
            thread.join(0.2)
