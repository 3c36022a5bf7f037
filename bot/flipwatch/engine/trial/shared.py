"""The trials of a batch's cases, which all look at the same few launches."""

import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from flipwatch.decide.kind import Batch
from flipwatch.engine.store import read_evidence
from flipwatch.engine.trial.runner import ENDING
from flipwatch.model.case import Case
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.trial import Evidence, Grade, Trial, TrialKey

Play = Callable[[TrialKey, Case], Trial]


@dataclass
class SharedLaunches:
    folder: Path
    contained: bool
    _played: dict[TrialKey, tuple[Trial, Evidence | None]] = field(default_factory=dict)
    _locks: dict[object, threading.Lock] = field(
        default_factory=lambda: defaultdict(threading.Lock)
    )
    """For each agent, and for each launch."""
    _begun: dict[str, int] = field(default_factory=dict)
    """The worker that began on each agent."""

    def trial(self, key: TrialKey, batch: Batch, play: Play) -> Trial:
        launcher = _Launcher(self, key._replace(case=batch.name), play, self.contained)
        worker = threading.get_ident()
        if self._begun.setdefault(key.agent, worker) != worker and not key.number:
            # This worker would only wait for the first launch.
            with suppress(NotJudged):
                batch.play_ahead(replace(launcher))
        try:
            with self._locks[key.agent]:
                seen = batch.observe(key.case, launcher)
        except NotJudged as reason:
            return Trial.of(key, outcome="error", error=reason.error, evidence=launcher.evidence)
        reason_shown = "; ".join(filter(None, [seen.finding, seen.evidence]))
        grade = Grade(
            grader=seen.outcome, outcome="fail" if seen.finding else "pass", reason=reason_shown
        )
        return Trial.of(
            key, outcome=grade.outcome, grades=[grade], observation=seen, evidence=launcher.evidence
        )

    def played(self, key: TrialKey, case: Case, play: Play) -> tuple[Trial, Evidence | None]:
        with self._locks[key]:
            if key not in self._played:
                trial = play(key, case)
                self._played[key] = trial, read_evidence(self.folder / (trial.evidence or ""))
        return self._played[key]


@dataclass
class _Launcher:
    launches: SharedLaunches
    key: TrialKey
    play: Play
    contained: bool
    evidence: str | None = None
    """The folder of the first launch that was asked for."""

    def __call__(self, name: str, case: Case, *, once: bool = False) -> Evidence:
        key = self.key._replace(variant=name, number=0 if once else self.key.number)
        trial, evidence = self.launches.played(key, case, self.play)
        self.evidence = self.evidence or trial.evidence
        if trial.error:
            raise NotJudged(trial.error.kind, trial.error.message)
        ending = next(grade for grade in trial.grades if grade.grader == ENDING)
        if ending.outcome == "fail" or evidence is None:
            raise NotJudged(ErrorKind.NOT_RUN, f"the CLI {ending.reason}")
        return evidence
