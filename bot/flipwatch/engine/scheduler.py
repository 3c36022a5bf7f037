"""Runs jobs' trials in parallel until each job has what it wants."""

import os
import threading
from collections import Counter
from collections.abc import Callable
from itertools import count

from flipwatch.engine.budget import BudgetTracker
from flipwatch.engine.job import CellJob
from flipwatch.engine.lane import AgentQueue, QueuedTrial
from flipwatch.engine.observer import Observer
from flipwatch.engine.select import family
from flipwatch.model.errors import Cancelled
from flipwatch.model.options import Budget
from flipwatch.model.trial import Trial, TrialKey
from flipwatch.sandbox import Stop

RunTrial = Callable[[CellJob, TrialKey, Callable[[], None]], Trial]
STOPPED = "the run was stopped"


def default_jobs() -> int:
    return os.cpu_count() or 2


class Scheduler:
    def __init__(
        self,
        run_trial: RunTrial,
        stop: Stop,
        *,
        workers: int | None = None,
        budget: Budget | None = None,
        observer: Observer | None = None,
    ) -> None:
        self._run_trial = run_trial
        self._stop = stop
        self._workers = workers or default_jobs()
        self._budget = BudgetTracker(budget)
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
            for earlier in job.trials:
                self._budget.pay(job, earlier)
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
        else:
            self._observer.job_done(job)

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
                    self._budget.start(queued.job)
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
        if not job.blocked:
            job.cut_short = job.cut_short or self._budget.refusal(job)
        return not (job.blocked or job.cut_short)

    def _execute(self, queued: QueuedTrial) -> None:
        job, queue = queued.job, self._queues[queued.key.agent]

        def back_off() -> None:
            with self._changed:
                queue.back_off()

        trial = self._run_trial(job, queued.key, back_off)
        with self._changed:
            self._count_running(queued, -1)
            self._budget.finish(job)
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
