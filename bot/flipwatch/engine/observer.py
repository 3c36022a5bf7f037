"""What a run tells whoever is watching it."""

from flipwatch.engine.job import CellJob
from flipwatch.model.trial import Trial, TrialKey


class Observer:
    """Override what you want to hear. Calls come one at a time, from any thread."""

    def notice(self, text: str) -> None:
        pass

    def run_started(self, jobs: list[CellJob]) -> None:
        pass

    def trials_planned(self, count: int) -> None:
        """More trials were queued, or with a negative count, dropped."""

    def trial_started(self, key: TrialKey) -> None:
        pass

    def trial_finished(self, trial: Trial) -> None:
        pass

    def job_done(self, job: CellJob) -> None:
        pass
