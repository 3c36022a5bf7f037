"""Cells whose outcomes a test dictates, run night by night through the real kinds."""

from itertools import chain, repeat

from benchmarks.decisions_world import Simulated, moment, trial_with
from flipwatch.decide.kind import kind_for
from flipwatch.model.case import Case

# Which of three graders fail: a pass, a failure of the first, of all, of the second, of those two.
OUTCOMES = {
    "P": (False, False, False),
    "F": (True, False, False),
    "X": (True, True, True),
    "G": (False, True, False),
    "H": (True, True, False),
}


class Dictated(Simulated):
    def __init__(self, live_cells=1, **keys):
        case = Case(**keys)
        super().__init__("case", kind_for(case), case, live_cells)

    def draw(self, variant):
        self.order.append(variant)
        return trial_with(OUTCOMES[next(self.outcomes[variant])], variant)

    def play(self, outcomes="", *, trials=None, nights=1, write=True, **arms):
        """Run some nights. Each letter is a trial, and the last letter repeats."""
        for _ in range(nights):
            self.order = []
            letters = arms or {"": outcomes}
            self.outcomes = {arm: chain(text, repeat(text[-1])) for arm, text in letters.items()}
            self.cell.exact_trials = trials
            decision = self.run()
            if not write:
                self.history.pop()
        return decision


def accepted(outcomes="", *, arms=None, **keys):
    cell = Dictated(**keys)
    cell.accept(cell.play(outcomes, **(arms or {})))
    return cell


def counts(baseline):
    return baseline.expected, baseline.passed, baseline.trials


def day(night):
    return moment(night)[1].date()
