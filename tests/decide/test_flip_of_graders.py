"""In a cell that fails anyway, the graders that used to pass are watched one by one."""

from functools import partial
from math import log

import pytest

from flipwatch.decide.change import watch
from flipwatch.decide.flip import Flip, decide_flip
from flipwatch.decide.rates import Tally
from tests.support.cells import Dictated, accepted
from tests.support.tallies import run, since


def failing(trials, *graders):
    """A run in which `tests` fails throughout, as it always has, and so do these."""
    return run(0, trials, **dict.fromkeys(["tests", *graders], trials))


BASELINE = failing(10)


def decide(*runs, baseline=BASELINE, **keys):
    return decide_flip(since("fail", baseline, *runs, **keys))


def test_a_baseline_records_each_graders_passes_over_all_the_pooled_runs():
    cell = Dictated()
    cell.play("FFGPP", trials=5)
    graders = cell.play("FXPPP", trials=5).proposed.graders
    assert graders == {"grader 1": 6, "grader 2": 8, "grader 3": 9}


def test_a_grader_in_doubt_is_named_and_followed_up():
    result = decide(failing(1), failing(1), failing(2, "lint"))
    assert (result.status, result.graders) == ("suspect", ("lint",))
    assert (result.wants_more, result.start) == (True, 2)


def test_the_graders_of_a_passing_cell_are_not_watched():
    baseline = run(400, 500, tests=100)
    assert decide_flip(since("pass", baseline, run(2, 3, lint=1))).status == "same"


@pytest.mark.parametrize(("passed", "status"), [(80, "flipped"), (79, "same")])
def test_a_grader_used_to_pass_if_it_reached_the_pass_rate(passed, status):
    baseline = run(0, 100, tests=100, lint=100 - passed)
    assert decide(failing(16, "lint"), baseline=baseline).status == status


def test_a_baseline_that_names_no_graders_does_not_say_that_they_passed():
    assert decide(failing(10), baseline=run(0, 10), knows_graders=False).status == "same"


def test_under_a_typed_verdict_a_graders_flip_is_dated_by_its_own_run():
    result = decide(failing(5), failing(5), failing(1), failing(10, "lint"), baseline=None)
    assert result.flip == Flip(3, "fail", ("lint",))


@pytest.mark.parametrize(("short_by", "status"), [(-0.01, "flipped"), (0.01, "suspect")])
def test_a_cell_and_its_one_watched_grader_halve_the_allowance(short_by, status):
    alone = partial(watch, Tally(10, 10), [Tally(0, 10)], "pass", 0.8)
    score = max(n / 1000 for n in range(10_000, 12_000) if alone(n / 1000).state == "changed")
    assert decide(failing(10, "lint"), alarm=score - log(2) + short_by).status == status


def test_a_flip_of_several_graders_is_dated_by_the_clearest():
    result = decide(failing(1), failing(10, "lint"), failing(8, "lint", "docs"))
    assert result.flip == Flip(1, "fail", ("docs", "lint"))


@pytest.mark.parametrize("baseline", [BASELINE, None], ids=["recorded", "typed"])
def test_a_graders_flip_is_news_only_once(baseline):
    flip = Flip(1, "fail", ("lint",))
    runs = [failing(10), failing(10, "lint"), failing(10, "lint")]
    result = decide(*runs, baseline=baseline, standing=flip)
    assert (result.flip, result.standing) == (flip, True)


def test_a_change_of_verdict_is_news_though_a_graders_flip_stands():
    result = decide(failing(10, "lint"), run(10, 10), standing=Flip(0, "fail", ("lint",)))
    assert (result.flip, result.standing) == (Flip(1, "pass"), False)


def test_a_grader_that_recovers_leaves_the_flip_to_the_others():
    runs = [failing(10, "docs", "lint"), failing(10, "lint")]
    result = decide(*runs, standing=Flip(0, "fail", ("docs", "lint")))
    assert (result.flip, result.standing) == (Flip(1, "fail", ("lint",)), True)


def test_going_back_to_fail_with_another_grader_failing_sets_the_old_flip_aside():
    result = decide(failing(1), run(10, 10), failing(10, "lint"), standing=Flip(1, "pass"))
    assert (result.flip, result.standing) == (Flip(2, "fail", ("lint",)), False)
    assert result.forget == range(1, 2)


@pytest.mark.parametrize("keys", [{}, {"script": []}], ids=["live", "probe"])
def test_a_second_grader_that_breaks_is_news_though_the_firsts_flip_stands(keys):
    cell = accepted("F", **keys)
    assert cell.play("H", nights=2).detail["regressed_graders"] == ["grader 2"]
    news = cell.play("X")
    assert (news.status, news.standing, news.since) == ("flipped", False, cell.cell.today)
    assert news.detail["regressed_graders"] == ["grader 3", "grader 2"]
    assert news.proposed.graders == {"grader 1": 0, "grader 2": 0, "grader 3": 0}
    assert cell.play("X").standing
    assert cell.play("F").detail == {"recovered": True}
    assert cell.play("F").status == "same"
