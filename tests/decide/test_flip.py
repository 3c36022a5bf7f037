"""A live cell: new, held to its baseline, flipped, and recovered."""

import pytest

from flipwatch.decide.change import watch
from flipwatch.decide.flip import Flip, decide_flip
from flipwatch.decide.rates import Tally
from tests.support.cells import Dictated, accepted
from tests.support.tallies import run, since

PASS, FAIL = run(1, 1), run(0, 1)
RECORDED_OR_TYPED = pytest.mark.parametrize(
    "baseline", [run(10, 10), None], ids=["recorded", "typed"]
)


def decide(*cell, **keys):
    return decide_flip(since(*cell, **keys))


def test_a_new_cell_follows_up_a_surprise_from_where_it_began():
    result = decide(None, None, run(10, 10), PASS, run(0, 2))
    assert (result.status, result.wants_more, result.start) == ("new", True, 2)
    assert not result.forget


def test_a_new_cell_still_in_doubt_after_sixteen_trials_proposes_tonights_alone():
    cell = Dictated()
    cell.play("P", nights=2)
    proposed = cell.play("FFF" + "PPF" * 4 + "P").proposed
    assert cell.trials == 16
    assert (proposed.expected, proposed.passed, proposed.trials) == ("flaky", 9, 16)


def test_a_new_cell_is_held_to_the_verdict_of_all_its_runs_and_not_of_the_first():
    assert not decide(None, None, run(7, 10), FAIL).wants_more
    assert decide(None, None, run(7, 10), run(4, 4), run(4, 4), FAIL).wants_more


def test_a_long_record_shows_a_change_sooner_than_a_typed_verdict():
    runs = [run(0, 2), FAIL]
    assert decide("pass", run(200, 200), *runs).status == "flipped"
    assert decide("pass", None, *runs).status == "suspect"


def test_a_doubt_is_dated_from_the_run_that_raised_it():
    result = decide("pass", run(10, 10), PASS, PASS, FAIL, FAIL)
    assert (result.status, result.wants_more, result.start) == ("suspect", True, 2)


# Of 41 trials, the one-sided 95% Wilson bound is 0.81 for 29 passes and 0.79 for 28.
@pytest.mark.parametrize(("passed", "corrected"), [(29, False), (28, True)])
def test_a_correction_needs_trials_that_plainly_give_another_verdict(passed, corrected):
    result = decide("pass", run(passed - 1, 40), PASS)
    assert (result.status, result.mislabelled) == ("same", corrected)


def test_trials_that_could_mean_anything_from_fail_to_pass_correct_nothing():
    result = decide("flaky", run(3, 10), FAIL, pass_rate=0.51)
    assert (result.status, result.mislabelled) == ("same", False)


@pytest.mark.parametrize(("trials_since", "corrected"), [(39, False), (40, True)])
def test_a_correction_waits_until_a_possible_change_is_forty_trials_old(trials_since, corrected):
    result = decide("pass", run(10, 10), run(2, 16), run(32, trials_since))
    assert (result.status, result.mislabelled) == ("same" if corrected else "suspect", corrected)


def test_a_strict_case_that_passes_is_the_same():
    cell = accepted("P", strict=True)
    assert (cell.play("P").status, cell.trials) == ("same", 1)


@RECORDED_OR_TYPED
@pytest.mark.parametrize("began_with", [[FAIL], []], ids=["a failure", "a failure since regraded"])
@pytest.mark.parametrize(("passes", "status"), [(9, "flipped"), (10, "same")])
def test_a_strict_flip_recovers_after_ten_passes_in_a_row(passes, status, began_with, baseline):
    runs = [run(5, 5), *began_with, run(5, 5), run(passes - 5, passes - 5)]
    result = decide("pass", baseline, *runs, standing=Flip(1, "fail"), strict=True, pass_rate=1)
    assert (result.status, result.recovered) == (status, status == "same")


@RECORDED_OR_TYPED
def test_an_ordinary_flip_recovers_without_a_clean_record(baseline):
    runs = [PASS, PASS, run(0, 10), FAIL, run(11, 12)]
    result = decide("pass", baseline, *runs, standing=Flip(2, "fail"))
    assert (result.status, result.recovered, result.wants_more) == ("same", True, False)
    assert result.forget == range(2, 4)


@RECORDED_OR_TYPED
def test_a_flip_whose_trials_drift_back_to_the_verdict_needs_ten_in_a_run_to_recover(baseline):
    def after(passes):
        runs = [PASS, run(7, 10), run(4, 4), run(passes, passes)]
        return decide("pass", baseline, *runs, standing=Flip(1, "flaky"))

    assert (after(9).status, after(9).wants_more) == ("flipped", True)
    assert after(9).flip == Flip(1, "flaky")
    assert (after(10).status, after(10).recovered, after(10).forget) == ("same", True, range(1, 3))


def test_a_standing_flip_wants_ten_trials_of_its_own():
    result = decide("pass", run(10, 10), run(20, 20), run(0, 4), FAIL, standing=Flip(1, "fail"))
    assert (result.status, result.standing, result.wants_more) == ("flipped", True, True)
    assert not result.forget


def test_a_standing_flip_takes_the_verdict_of_all_its_trials():
    result = decide("pass", run(10, 10), run(2, 10), PASS, standing=Flip(0, "fail"))
    assert (result.flip, result.standing, result.wants_more) == (Flip(0, "flaky"), True, False)


def test_a_standing_flip_keeps_its_verdict_while_a_further_change_is_in_doubt():
    result = decide("pass", run(10, 10), run(0, 10), run(2, 2), standing=Flip(0, "fail"))
    assert (result.flip, result.wants_more) == (Flip(0, "fail"), True)


def test_a_flip_that_moves_on_to_a_third_verdict_sets_its_earlier_trials_aside():
    runs = [PASS, run(0, 80), FAIL, run(11, 16)]
    result = decide("pass", run(10, 10), *runs, standing=Flip(1, "fail"))
    assert (result.status, result.standing, result.flip) == ("flipped", True, Flip(3, "flaky"))
    assert result.forget == range(1, 3)


@pytest.mark.parametrize(("failures", "status"), [(2, "suspect"), (3, "flipped")])
def test_a_flaky_cell_needs_a_longer_streak_than_its_score_alone_asks(failures, status):
    result = decide("flaky", run(50, 100), *[run(0, 6)] * failures, alarm=6)
    assert watch(Tally(50, 100), [Tally(0, 6)] * failures, "flaky", 0.8, 6).state == "changed"
    assert result.status == status
