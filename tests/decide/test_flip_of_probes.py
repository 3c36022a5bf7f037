"""A probe is deterministic, so it is judged by repeats and not by rates."""

import pytest

from flipwatch.decide.flip import Flip, FlipResult, decide_probe
from tests.support.cells import Dictated, accepted
from tests.support.tallies import run, since

PASSES, FAILS = run(2, 2), run(0, 2, tests=2)


def decide(*cell, **keys):
    return decide_probe(since(*cell, **keys))


def test_a_repeated_failure_flips_the_whole_probe_and_needs_no_more_trials():
    result = decide("pass", PASSES, run(1, 1), FAILS)
    assert result == FlipResult("flipped", wants_more=False, start=1, flip=Flip(1, "fail"))


def test_a_strict_probe_flips_before_the_repeat():
    assert accepted("P", script=[], strict=True).play("F", trials=1).status == "flipped"


def test_one_pass_in_five_is_a_flaky_probe_and_not_a_failing_one():
    decision = accepted("F", script=[]).play("PF", trials=5)
    assert (decision.status, decision.observed) == ("suspect", "flaky")


def test_a_grader_that_newly_fails_is_named_and_repeated():
    result = decide("fail", FAILS, run(0, 1, tests=1), run(0, 1, tests=1, lint=1))
    assert result == FlipResult("suspect", wants_more=True, start=1, graders=("lint",))


def test_a_baseline_that_names_no_graders_does_not_say_that_they_passed():
    assert decide("fail", run(0, 2), FAILS, knows_graders=False).status == "same"


def test_a_new_probe_that_fails_in_another_way_starts_its_baseline_again():
    cell = Dictated(script=[])
    cell.play("F")
    proposed = cell.play("G").proposed
    assert (cell.trials, proposed.trials) == (2, 2)
    assert proposed.graders == {"grader 1": 2, "grader 2": 0, "grader 3": 2}


def test_a_standing_flip_keeps_the_run_at_which_it_began():
    result = decide("pass", PASSES, run(1, 1), FAILS, run(0, 1, tests=1), standing=Flip(1, "fail"))
    assert (result.flip, result.standing, result.wants_more) == (Flip(1, "fail"), True, False)


@pytest.mark.parametrize(
    ("tonight", "repeated"),
    [
        pytest.param(run(0, 1, lint=1), True, id="fails in another way, once"),
        pytest.param(run(1, 2, tests=1), False, id="disagrees with itself"),
    ],
)
def test_a_standing_flip_is_unmoved_by_what_no_repeat_has_confirmed(tonight, repeated):
    flip = Flip(1, "fail")
    result = decide("pass", PASSES, run(1, 1), FAILS, tonight, standing=flip)
    assert result == FlipResult("flipped", repeated, start=1, flip=flip, standing=True)


def test_a_recovery_sets_aside_the_flips_runs_and_no_others():
    result = decide("pass", PASSES, run(1, 1), FAILS, FAILS, PASSES, standing=Flip(1, "fail"))
    assert (result.status, result.recovered, result.forget) == ("same", True, range(1, 3))


def test_one_pass_does_not_end_a_flip_until_a_later_one_confirms_it():
    cell = accepted("P", script=[])
    cell.play("F")
    lone = cell.play("P", trials=1)
    assert (lone.status, lone.standing, lone.proposed) == ("flipped", True, None)
    confirmed = cell.play("P", trials=1)
    assert (confirmed.status, confirmed.detail, confirmed.rate) == ("same", {"recovered": True}, 1)
