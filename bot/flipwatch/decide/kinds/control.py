"""A control: a script that must pass, or must fail, if the case's graders are any good."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from flipwatch.decide.kind import CaseCell, Decision
from flipwatch.decide.kinds.rate import RateKind
from flipwatch.model.case import Control
from flipwatch.model.trial import Trial


@dataclass(frozen=True)
class ControlKind(RateKind):
    """Its cells read as pass rates do, and have no baseline."""

    script: Control

    def next_trials(self, cell: CaseCell, judged: Sequence[Trial]) -> list[str]:
        variants = list(cell.case.variants) or [""]
        if cell.case.variants and isinstance(self.script, dict) and not cell.spec.team:
            variants = list(self.script)
        done = Counter(trial.variant for trial in judged)
        wanted = cell.exact_trials or 1
        return [name for number in range(wanted) for name in variants if done[name] <= number]

    def decide(self, cell: CaseCell, judged: Sequence[Trial]) -> Decision:
        expected = cell.case.expected
        wrong = next((trial for trial in judged if trial.outcome != expected), None)
        if wrong is None:
            cause = f" ({judged[0].reasons[0]})" if judged[0].reasons else ""
            return Decision("same", f"{expected}ed, as it must{cause}", expected, expected)
        explanation = (
            "passed, though it must fail: the graders cannot tell it from good work"
            if expected == "fail"
            else "failed, though it must pass: the graders reject good work"
        )
        return Decision("flipped", explanation, wrong.outcome, wrong.outcome, exhibit=wrong)
