"""The score of one series of trials, and the bars that it must clear."""

from math import inf, log, prod
from statistics import fmean

import pytest

from flipwatch.decide.change import alarm_score, watch
from flipwatch.decide.rates import Tally


def seen(known, *runs, expected="pass", pass_rate=0.8, alarm=7.8, **bars):
    return watch(Tally(*known), [Tally(*run) for run in runs], expected, pass_rate, alarm, **bars)


@pytest.mark.parametrize(
    ("cells", "allowance", "score"),
    [
        (100, 2, 7.8),
        (1000, 2, 7.8 + 2.3),
        (100, 0.2, 7.8 + 2.3),
        (1000, 20, 7.8),
        (30, 2, 7.8 + log(0.3)),
        (1, 2, 7.8 + log(0.3)),
    ],
)
def test_the_alarms_score_follows_the_suites_size_and_allowance(cells, allowance, score):
    assert alarm_score(cells, allowance) == pytest.approx(score, abs=0.005)


def test_one_failure_after_forty_passes_scores_four_and_a_half():
    assert seen((40, 40), (0, 1)).score == pytest.approx(4.5, abs=0.05)


@pytest.mark.parametrize("failures", [1, 2, 4, 10])
@pytest.mark.parametrize(
    ("expected", "pass_rate", "passed", "moved_to"),
    [
        ("pass", 0.8, 40, (0.02, 0.32, 0.6)),
        ("pass", 0.6, 40, (0.02, 0.24, 0.4)),
        ("flaky", 0.8, 28, (0.02, 0.98)),
    ],
)
def test_the_score_is_how_much_better_a_move_explains_the_failures(
    expected, pass_rate, passed, moved_to, failures
):
    # Under a Beta(0.3, 0.3) prior, each trial's chance follows from the counts before it.
    never_moved = prod((40 - passed + n + 0.3) / (40 + n + 0.6) for n in range(failures))
    moved = fmean((1 - rate) ** failures for rate in moved_to)
    signal = seen((passed, 40), (0, failures), expected=expected, pass_rate=pass_rate)
    assert signal.score == pytest.approx(log(moved / never_moved))


@pytest.mark.parametrize(("surprises", "trials"), [(1, 1), (2, 4), (10, 10)])
def test_leaving_fail_is_the_mirror_image_of_leaving_pass(surprises, trials):
    worse = seen((40, 40), (trials - surprises, trials))
    better = seen((0, 40), (surprises, trials), expected="fail")
    assert (better.state, better.score) == (worse.state, pytest.approx(worse.score))


@pytest.mark.parametrize(
    ("expected", "known", "tonight"),
    [("pass", (10, 10), (1, 1)), ("fail", (0, 10), (0, 1)), ("flaky", (5, 10), (0, 1))],
)
def test_a_trial_that_fits_the_verdict_is_not_repeated(expected, known, tonight):
    signal = seen(known, tonight, expected=expected)
    assert (signal.state, signal.wants_more) == ("calm", False)


def test_a_first_trial_that_contradicts_a_steady_verdict_is_repeated_whatever_its_score():
    signal = seen((82, 100), (1, 1), (1, 1), (0, 1), suspect=inf)
    assert (signal.state, signal.wants_more, signal.start) == ("suspect", True, 2)
    assert signal.score == pytest.approx(log(fmean([0.98, 0.68, 0.4]) * 102.6 / 18.3))


def test_a_fall_that_leaves_the_verdict_alone_is_no_change():
    assert seen((990, 1000), *[(17, 20)] * 50).state == "calm"
    assert seen((990, 1000), (8, 10)).state == "calm"


def test_one_pass_tonight_does_not_hide_the_failures_of_earlier_runs():
    signal = seen((40, 40), (1, 1), (0, 5), (0, 5), (1, 1))
    assert (signal.state, signal.start) == ("changed", 1)


@pytest.mark.parametrize(("passes_since", "state"), [(39, "suspect"), (40, "calm")])
def test_only_a_change_within_the_last_forty_trials_is_looked_into(passes_since, state):
    signal = seen((30, 30), (0, 12), (passes_since, passes_since))
    assert 1.2 < signal.score < 7.8
    assert signal.state == state


@pytest.mark.parametrize(("trials", "goes_on"), [(15, True), (16, False)])
def test_a_doubt_is_followed_up_to_sixteen_trials_in_a_run(trials, goes_on):
    signal = seen((10, 10), (trials - 5, trials))
    assert (signal.state, signal.wants_more) == ("suspect", goes_on)


@pytest.mark.parametrize(("failures", "goes_on"), [(6, True), (9, True), (10, False)])
def test_trials_go_on_until_there_are_ten_since_the_change(failures, goes_on):
    signal = seen((10, 10), (0, failures))
    assert (signal.state, signal.wants_more) == ("changed", goes_on)


def test_a_doubt_begins_above_its_score():
    doubtful = [(10, 10), (2, 4)]
    assert seen(*doubtful, suspect=seen(*doubtful).score).state == "calm"


@pytest.mark.parametrize(("short_by", "state"), [(-0.01, "changed"), (0.01, "suspect")])
def test_an_alarm_needs_its_score_though_one_night_in_twenty_is_odd(short_by, state):
    def four_failures(passed):
        return prod((10.6 - passed + n) / (10.6 + n) for n in range(4))

    never_moved = 0.95 * four_failures(10.3) + 0.05 * four_failures(10.3 - 0.17 * 10.6)
    score = log(fmean([0.98**4, 0.68**4, 0.4**4]) / never_moved)
    assert seen((10, 10), (0, 4), alarm=score + short_by).state == state


def test_a_bad_night_and_a_stray_failure_after_it_are_no_change():
    signal = seen((100, 100), (10, 16), (1, 2))
    assert signal.score > 7.8
    assert signal.state == "suspect"


@pytest.mark.parametrize(
    ("runs", "state"),
    [
        ([(8, 16)], "suspect"),
        ([(8, 16), (1, 1)], "suspect"),
        ([(8, 16), (8, 16)], "changed"),
    ],
)
def test_a_partial_change_takes_more_than_one_run(runs, state):
    signal = seen((100, 100), *runs)
    assert signal.score > 7.8
    assert signal.state == state


@pytest.mark.parametrize(
    "series",
    [
        pytest.param([(10, 10), (0, 4), (0, 4)], id="the alarm's score"),
        pytest.param([(100, 100), (0, 6)], id="one stark run"),
        pytest.param([(100, 100), (8, 16), (8, 16)], id="two poor runs"),
    ],
)
def test_sharing_an_allowance_raises_every_bar(series):
    assert seen(*series, alarm=11).state == "changed"
    assert seen(*series, alarm=11, handicap=3).state == "suspect"
