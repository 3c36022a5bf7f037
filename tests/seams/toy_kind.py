"""A whole kind of baseline: does a case pass every one of three trials?"""

from flipwatch.decide.kind import CaseKind, Decision
from flipwatch.model.baseline import Baseline


class Streak(CaseKind):
    name = "streak"
    verdicts = {"unbroken": "good", "broken": "bad"}

    def claims(self, case):
        return "streak" in case.tags

    def next_trials(self, cell, judged):
        return [""] * (3 - len(judged))

    def decide(self, cell, judged):
        passed = sum(trial.outcome == "pass" for trial in judged)
        verdict = "unbroken" if passed == len(judged) else "broken"
        status = {None: "new", verdict: "same"}.get(cell.expected, "flipped")
        decision = Decision(status, f"the streak is {verdict}", verdict, verdict)
        if status != "same":
            decision.proposed = Baseline(kind=self.name, expected=verdict, passed=passed, trials=3)
        return decision


KIND = Streak()
