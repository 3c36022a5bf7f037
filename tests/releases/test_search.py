import random
from math import ceil, log2

from hypothesis import given, settings
from hypothesis import strategies as st

from flipwatch.model.case import Case
from flipwatch.model.trial import Trial
from flipwatch.releases.measurement import (
    MOST_STEPPED_ROUND,
    Bracket,
    Ends,
    Measurement,
    tally_of,
    verdict_for,
)

LIVE, PROBE = Case(prompt="x"), Case(prompt="x", script=[])


def search(count, side_of):
    bracket, tried = Bracket(0, count - 1), []
    while (index := bracket.next_index()) is not None:
        tried.append(index)
        bracket.learn(index, side_of(index))
    return bracket, tried


@st.composite
def histories(draw):
    count = draw(st.integers(3, 400))
    broken = draw(st.sets(st.integers(1, count - 2), max_size=MOST_STEPPED_ROUND - 1))
    return count, draw(st.integers(1, count - 1)), broken


@settings(max_examples=300)
@given(histories())
def test_the_search_is_exact_and_within_its_bound(history):
    count, change, broken = history
    bracket, tried = search(
        count, lambda n: None if n in broken else "old" if n < change else "new"
    )
    working = set(range(count)) - broken
    assert bracket.low == max(n for n in working if n < change)
    assert bracket.high == min(n for n in working if n >= change)
    assert len(tried) == len(set(tried))
    assert len(set(tried) - broken) + 2 <= ceil(log2(count)) + 2


@given(st.lists(st.sampled_from(["old", "new"]), max_size=60))
def test_behaviour_that_comes_and_goes_still_gives_a_real_change(middle):
    sides = ["old", *middle, "new"]
    bracket, _ = search(len(sides), sides.__getitem__)
    assert sides[bracket.low : bracket.high + 1] == ["old", "new"]


def test_a_run_of_broken_releases_is_not_walked_through():
    bracket, tried = search(82, lambda n: None if 30 <= n < 48 else "old" if n < 70 else "new")
    assert bracket.high == 70
    assert sum(30 <= n < 48 for n in tried) <= 2


def test_the_search_gives_up_when_nothing_runs():
    bracket, tried = search(400, lambda n: None)
    assert (bracket.low, bracket.high, len(tried)) == (0, 399, MOST_STEPPED_ROUND)


def probe(*failing, verdict=None):
    verdict = verdict or ("fail" if failing else "pass")
    return Measurement(version="1", verdict=verdict, failing=list(failing))


def test_a_release_that_hangs_or_is_flaky_takes_no_side():
    ends = Ends(PROBE, probe(), probe("a"))
    assert [ends.side(each) for each in (probe(), probe("a"))] == ["old", "new"]
    assert ends.side(probe("a", "ending")) is None
    assert ends.side(probe(verdict="flaky")) is None
    assert ends.side(Measurement(version="1")) is None
    assert Ends(PROBE, probe(), probe(verdict="flaky")).compare() == "unclear"


def test_a_failing_probe_is_followed_by_its_graders():
    ends = Ends(PROBE, probe("a"), probe("a", "b"))
    assert ends.compare() == "differ"
    assert [ends.side(each) for each in (probe("a"), probe("a", "b"))] == ["old", "new"]


def live(passed, trials):
    verdict = verdict_for(LIVE, trials_of([n < passed for n in range(trials)]))
    return Measurement(version="1", verdict=verdict, passed=passed, trials=trials)


def trials_of(passes):
    return [Trial(case="c", agent="a", outcome="pass" if each else "fail") for each in passes]


def test_live_ends_must_be_shown_to_differ():
    assert Ends(LIVE, live(10, 10), live(1, 10)).compare() == "differ"
    assert Ends(LIVE, live(8, 10), live(7, 10)).compare() == "unclear"
    assert Ends(LIVE, live(10, 10), live(8, 10)).compare() == "same"


def test_noise_seldom_sends_a_live_search_the_wrong_way():
    ends, dice, wrong, spent = Ends(LIVE, live(9, 10), live(1, 10)), random.Random(1), 0, 0
    for rate, side in [(0.85, "old"), (0.15, "new")] * 300:
        judged = []
        while ends.more_trials(judged):
            judged += trials_of([dice.random() < rate])
        wrong += ends.side(live(*tally_of(judged))) != side
        spent += len(judged)
    assert wrong <= 3
    assert spent / 600 < 10
