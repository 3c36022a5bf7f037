import datetime
import random

import pytest

from flipwatch.evaluate.cells import RubricCell
from flipwatch.evaluate.kind import KIND
from flipwatch.evaluate.results import CaseScore
from flipwatch.evaluate.rubric import Rubric, sum_up

RUBRIC = Rubric(description="Work.", axes={"a": "Good."})
NOISE = 0.7


def night(rng, truth, baseline):
    keys = {"id": "rubric/r", "name": "r", "agent": "a", "today": datetime.date(2026, 1, 1)}
    cell = RubricCell(
        **keys, rubric=RUBRIC, fixtures=[], judge=None, comparable=True, baseline=baseline
    )
    rounds = []
    while True:
        scores = [min(10, max(0, rng.gauss(each, NOISE))) for each in truth]
        rounds.append(
            [CaseScore(id="c", verdict="OK", score=s, axes={"a": s}, rounds=[s]) for s in scores]
        )
        decision = KIND.decide(cell, sum_up("r", "a", RUBRIC, rounds))
        if not decision.needs:
            return decision


def share_flipped(before, after, nights):
    rng = random.Random(1)
    flips = 0
    for _ in range(nights):
        baseline = night(rng, before, None).proposed
        flips += night(rng, after, baseline).status == "flipped"
    return flips / nights


@pytest.mark.parametrize("truth", [[8] * 3, [8] * 6, [9.5] * 5 + [5]])
def test_a_score_on_a_threshold_stays_quiet(truth):
    assert share_flipped(truth, truth, 300) <= 0.005


@pytest.mark.parametrize("after", [[7] * 6, [9] * 5 + [2]])
def test_a_real_slide_is_caught_at_once(after):
    assert share_flipped([9] * 6, after, 100) >= 0.95
