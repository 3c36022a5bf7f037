"""Runs given as counts, for tests that put one question to the decision."""

from flipwatch.decide.flip import FlipInput, RunTally
from flipwatch.decide.rates import Tally


def run(passed, trials, **failures):
    """`failures` says how many of the trials each grader failed."""
    return RunTally(Tally(passed, trials), failures)


def since(expected, recorded, *runs, **keys):
    """A baseline, typed if nothing is `recorded`, and the runs after it. The last is tonight's."""
    keys.setdefault("knows_graders", recorded is not None)
    return FlipInput(expected, list(runs), recorded, **keys)
