"""Runs jobs' trials in parallel until each job has what it wants."""

import os
import threading
from collections import Counter
from collections.abc import Callable
from itertools import count

from flipwatch.engine.budget import Purse
from flipwatch.engine.job import Job
from flipwatch.engine.lane import Lane, Ticket
from flipwatch.engine.observer import Observer
from flipwatch.engine.select import family
from flipwatch.model.errors import Cancelled
from flipwatch.model.options import Budget
from flipwatch.model.trial import Trial, TrialKey
from flipwatch.sandbox import Stop

RunTrial = Callable[[Job, TrialKey, Callable[[], None]], Trial]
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
        self._purse = Purse(budget)
        self._observer = observer or Observer()
        self._changed = threading.Condition()
        self._lanes: dict[str, Lane] = {}
        self._running: Counter[str] = Counter()
        self._outstanding: Counter[Job] = Counter()
        self._numbers: dict[Job, int] = {}
        self._serials = count()
        self._failure: BaseException | None = None

    def run(self, jobs: list[Job]) -> None:
        """Fill each job's `trials`. After a stop, those left wanting are marked `cut_short`."""
        for number, job in enumerate(jobs):
            self._numbers[job] = number
            cap = min(job.cell.spec.jobs or self._workers, self._workers)
            self._lanes.setdefault(job.cell.agent, Lane(cap=cap, limit=cap))
            for earlier in job.trials:
                self._purse.pay(job, earlier)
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

    def _enqueue(self, job: Job) -> None:
        keys = job.next_keys()
        for key in keys:
            ticket = Ticket(key.number > 0, self._numbers[job], next(self._serials), job, key)
            self._lanes[job.cell.agent].push(ticket)
        self._outstanding[job] = len(keys)
        if keys:
            self._observer.trials_planned(len(keys))
        else:
            self._observer.job_done(job)

    def _work(self) -> None:
        try:
            while ticket := self._take():
                self._execute(ticket)
        except Cancelled:
            pass
        except BaseException as failure:
            self._failure = self._failure or failure
            self._stop.set()
        finally:
            with self._changed:
                self._changed.notify_all()

    def _take(self) -> Ticket | None:
        with self._changed:
            while not self._stop.is_set():
                heads = [lane.queue[0] for lane in self._lanes.values() if self._may_start(lane)]
                if not heads:
                    if not self._running.total():
                        return None
                    self._changed.wait()
                    continue
                lane = self._lanes[min(heads).key.agent]
                ticket = lane.pop()
                if self._still_wanted(ticket.job, lane):
                    self._count_running(ticket, +1)
                    self._purse.start(ticket.job)
                    self._observer.trial_started(ticket.key)
                    return ticket
                self._observer.trials_planned(-1)
                self._settle(ticket.job)
            return None

    def _may_start(self, lane: Lane) -> bool:
        if not lane.ready:
            return False
        head = lane.queue[0]
        # An agent's columns share its key, and so its cap.
        shared = self._running[family(head.key.agent)]
        return shared < lane.cap and not self._purse.must_wait(head.job)

    def _still_wanted(self, job: Job, lane: Lane) -> bool:
        if job.gave_up:
            return False
        job.blocked = job.blocked or lane.hopeless(job)
        if not job.blocked:
            job.cut_short = job.cut_short or self._purse.refusal(job)
        return not (job.blocked or job.cut_short)

    def _execute(self, ticket: Ticket) -> None:
        job, lane = ticket.job, self._lanes[ticket.key.agent]

        def back_off() -> None:
            with self._changed:
                lane.back_off()

        trial = self._run_trial(job, ticket.key, back_off)
        with self._changed:
            self._count_running(ticket, -1)
            self._purse.finish(job)
            self._purse.pay(job, trial)
            lane.note(job, trial)
            job.trials.append(trial)
            self._observer.trial_finished(trial)
            self._settle(job)
            self._changed.notify_all()

    def _count_running(self, ticket: Ticket, step: int) -> None:
        self._lanes[ticket.key.agent].running += step
        self._running[family(ticket.key.agent)] += step

    def _settle(self, job: Job) -> None:
        self._outstanding[job] -= 1
        if not self._outstanding[job]:
            self._enqueue(job)


def _join(threads: list[threading.Thread]) -> None:
    for thread in threads:
        # In short waits: a signal that lands on another thread is handled only when this one wakes.
        while thread.is_alive():
            thread.join(0.2)
