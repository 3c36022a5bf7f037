"""When a rubric's verdict flips, from scores that the test dictates."""

import pytest

from benchmarks.decisions_world import moment
from flipwatch.evaluate.cells import RubricCell
from flipwatch.evaluate.kind import KIND
from flipwatch.evaluate.results import CaseScore
from flipwatch.evaluate.rubric import Rubric, sum_up
from flipwatch.model.baseline import Baseline, HistoryEntry
from tests.support.cells import counts, day

RUBRIC = Rubric(description="Work.", axes={"a": "Good."})
SKIPPED = None


def steady(score, rounds=3):
    return [score] * rounds


def noisy(score):
    """Three rounds with a standard deviation of 1."""
    return [score - 1, score, score + 1]


def judged(score):
    if score is SKIPPED:
        return CaseScore(id="c", verdict="SKIPPED")
    return CaseScore(id="c", verdict="OK", score=score, axes={"a": score}, rounds=[score])


class Judged:
    def __init__(self, expected=None, **figures):
        self.night = 0
        self.cell = RubricCell(
            id="rubric/r",
            name="r",
            agent="a",
            today=day(0),
            rubric=RUBRIC,
            fixtures=[],
            judge=None,
            comparable=True,
            history=[],
            baseline=expected and Baseline(kind="rubric", expected=expected, figures=figures),
        )

    def play(self, *cases, nights=1):
        """Each case is its score in each round."""
        rounds = [[judged(score) for score in each] for each in zip(*cases, strict=True)]
        cell = self.cell
        for _ in range(nights):
            self.night += 1
            run, at = moment(self.night)
            cell.today = at.date()
            decision = KIND.decide(cell, sum_up("r", "a", RUBRIC, rounds))
            keys = {"case": cell.id, "agent": cell.agent, "fingerprint": cell.fingerprint}
            cell.history.append(
                HistoryEntry(run=run, at=at, status=decision.status, data=decision.remember, **keys)
            )
        return decision


def test_a_verdict_that_matches_its_baseline_costs_one_round():
    decision = Judged("ok", score=10).play([8], [9])
    assert (decision.status, decision.needs, decision.proposed) == ("same", 0, None)
    assert (decision.observed, decision.verdict, decision.since) == ("ok", "ok", None)
    assert decision.detail == decision.remember == {"score": 8.5}
    assert decision.explanation == "OK at 8.5 of 10"


@pytest.mark.parametrize(("rounds", "needs"), [(1, 2), (2, 1), (3, 0), (4, 0)])
@pytest.mark.parametrize(
    ("expected", "early", "status"), [(None, "new", "new"), ("ok", "suspect", "flipped")]
)
def test_a_new_or_different_verdict_is_judged_three_times(expected, early, status, rounds, needs):
    decision = Judged(expected, score=9).play(steady(2, rounds))
    assert (decision.status, decision.needs) == (early if needs else status, needs)
    assert (decision.proposed is None) == bool(needs)


def test_a_proposal_records_the_mean_the_lowest_case_and_the_judges_noise():
    unanswered = [steady(SKIPPED)] * 2
    proposed = Judged().play(*unanswered, steady(9), [8, 9, 10], [4, 6, 9]).proposed
    assert (proposed.kind, proposed.since) == ("rubric", day(1))
    assert (counts(proposed), proposed.summary) == (("ok", 2, 3), "8.11 of 10")
    # The variances are 0, 1 and 19/3, and the root of their mean is 1.563.
    assert proposed.figures == {"score": 8.11, "lowest": 6.33, "noise": 1.56}


@pytest.mark.parametrize(("score", "verdict"), [(9, "ok"), (2, "rot")])
def test_an_edited_rubric_is_measured_afresh_whatever_its_verdict(score, verdict):
    rubric = Judged("ok", score=9)
    rubric.cell.baseline.fingerprint = "before"
    decision = rubric.play(steady(score))
    assert (decision.status, decision.proposed.expected) == ("edited", verdict)
    assert decision.explanation.startswith(f"{verdict.upper()} at {score} of 10; the rubric")


def test_one_round_with_the_baselines_verdict_calls_off_a_flip():
    assert Judged("ok").play([6, 6, 7.9]).status == "flipped"
    decision = Judged("ok").play([6, 6, 8])
    assert (decision.status, decision.verdict) == ("suspect", "drift_warning")
    assert (decision.proposed, decision.since, decision.needs) == (None, None, 0)


@pytest.mark.parametrize(
    ("expected", "then", "now", "status"),
    [
        ("ok", 8.25, 7.75, "flipped"),
        ("ok", 8.25, 7.76, "suspect"),
        ("drift_warning", 7.75, 8.25, "flipped"),
        ("drift_warning", 7.75, 8.24, "suspect"),
    ],
)
def test_even_under_a_steady_judge_the_mean_must_move_by_half_a_point(expected, then, now, status):
    assert Judged(expected, score=then, lowest=then, noise=0).play(steady(now)).status == status


@pytest.mark.parametrize(("now", "status"), [(4.5, "flipped"), (4.51, "suspect")])
def test_or_else_the_lowest_case_must_move_by_two(now, status):
    rubric = Judged("ok", score=8.75, lowest=6.5, noise=0)
    assert rubric.play(steady(now), *[steady(9)] * 9).status == status


# Noise of 0.75 then and 1 now is 1.25 together. Four standard errors over three rounds are 2.887
# for one case, and 1.443 for the mean of four. With a noise of 1 both times, the latter is 1.633.
@pytest.mark.parametrize(
    ("figures", "status"),
    [
        ({"score": 6.9 + 1.45, "noise": 0.75}, "flipped"),
        ({"score": 6.9 + 1.44, "noise": 0.75}, "suspect"),
        ({"score": 6.9 + 1.64}, "flipped"),
        ({"score": 6.9 + 1.63}, "suspect"),
        ({"score": 6.9 + 1.63, "noise": "little", "lowest": None}, "suspect"),
    ],
)
def test_the_mean_must_move_by_four_standard_errors(figures, status):
    assert Judged("ok", **figures).play(*[noisy(6.9)] * 4).status == status


@pytest.mark.parametrize(("shift", "status"), [(2.89, "flipped"), (2.88, "suspect")])
def test_the_lowest_case_must_move_by_four_standard_errors_of_one_case(shift, status):
    rubric = Judged("ok", score=8.4, lowest=3.9 + shift, noise=0.75)
    assert rubric.play(noisy(3.9), *[noisy(9)] * 3).status == status


def test_a_typed_verdict_flips_once_three_rounds_contradict_it():
    decision = Judged("ok").play(steady(7.9))
    assert (decision.status, decision.proposed.expected) == ("flipped", "drift_warning")
    assert decision.explanation == "DRIFT_WARNING at 7.9 of 10, against OK"


def test_a_different_verdict_is_explained_against_the_baselines_score():
    flipped, suspect = (Judged("ok", score=8.1).play(steady(each)) for each in (7, 7.9))
    assert flipped.explanation == "DRIFT_WARNING at 7 of 10, against OK at 8.1"
    assert suspect.explanation.endswith("against OK at 8.1; within the judge's noise")


def test_a_flip_keeps_its_date_through_a_suspect_night_until_the_baseline_holds_again():
    rubric = Judged("ok", score=9)
    nights = [[6, 6, 8], steady(6), steady(6), [6, 6, 8], steady(6), [9], steady(6)]
    decisions = [rubric.play(scores) for scores in nights]
    assert [(each.status, each.since, each.standing) for each in decisions] == [
        ("suspect", None, False),
        ("flipped", day(2), False),
        ("flipped", day(2), True),
        ("suspect", None, False),
        ("flipped", day(2), True),
        ("same", None, False),
        ("flipped", day(7), False),
    ]


def test_a_flips_date_outlives_the_memory_of_its_first_run():
    decision = Judged("ok", score=9).play(steady(6), nights=55)
    assert decision.remember == {"score": 6, "since": day(1).isoformat()}
    assert decision.since == day(1)


def test_a_flip_whose_lines_hold_no_date_is_dated_by_the_first_of_them():
    rubric = Judged("ok", score=9)
    rubric.play(steady(6), nights=3)
    for entry in rubric.cell.history:
        entry.data = {}
    assert rubric.play(steady(6)).since == day(1)
