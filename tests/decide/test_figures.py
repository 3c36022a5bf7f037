from itertools import combinations
from math import comb

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flipwatch.decide.change import alarm_score
from flipwatch.decide.paired import Pairs, difference_interval, paired_verdict
from flipwatch.decide.rates import Sample, Tally, interval, pass_k, student_t

counts = st.integers(0, 80)
pairs = st.builds(Pairs, counts, counts, counts, counts).filter(lambda each: each.size)
values = st.lists(st.floats(-1e4, 1e4), min_size=1, max_size=8)


@pytest.mark.parametrize(
    ("tally", "ends"),
    [(Tally(10, 10), (0.7225, 1)), (Tally(0, 10), (0, 0.2775)), (Tally(81, 263), (0.2553, 0.3662))],
)
def test_wilson_interval(tally, ends):
    assert interval(tally) == pytest.approx(ends, abs=1e-4)


@given(st.integers(0, 8), st.integers(1, 8))
def test_pass_k_is_the_share_of_draws_that_all_pass(passed, k):
    draws = combinations([True] * passed + [False] * (8 - passed), k)
    assert pass_k(Tally(passed, 8))[k] == pytest.approx(sum(map(all, draws)) / comb(8, k))


@given(st.integers(1, 30), st.floats(0, 1))
def test_pass_k_has_every_k_and_on_average_is_the_rate_to_the_power_of_k(trials, rate):
    means = dict.fromkeys(range(1, trials + 1), 0.0)
    for passed in range(trials + 1):
        chances = pass_k(Tally(passed, trials))
        assert list(chances) == list(means)
        for k, chance in chances.items():
            means[k] += (
                chance * comb(trials, passed) * rate**passed * (1 - rate) ** (trials - passed)
            )
    assert means == pytest.approx({k: rate**k for k in means}, abs=1e-9)


@pytest.mark.parametrize(("freedom", "t"), [(1, 12.706), (5, 2.571), (9, 2.262), (120, 1.980)])
def test_student_t(freedom, t):
    assert student_t(freedom) == pytest.approx(t, abs=0.003)


@given(values, values)
def test_samples_pool_as_their_values_do(first, second):
    pooled = Sample.of(first).plus(Sample.of(second))
    assert pooled == pytest.approx(Sample.of(first + second), abs=1e-6)


@given(pairs)
def test_the_verdict_is_what_the_interval_says(seen):
    low, high = difference_interval(seen)
    assert -1 <= low <= seen.difference <= high <= 1
    assert difference_interval(seen.swapped) == (-high, -low)
    says = "helps" if low > 0 else "hurts" if high < 0 else None
    assert paired_verdict(seen, 0.2) == ("no-effect" if low > -0.2 and high < 0.2 else says)


def test_identical_arms_are_rarely_called_different_however_often_one_looks():
    """Exact: each pair that disagrees is a fair coin, and the first verdict is final."""
    undecided, wrong = {0: 1.0}, 0.0
    for size in range(1, 121):
        reached = {}
        for wins in range(size + 1):
            chance = (undecided.get(wins, 0) + undecided.get(wins - 1, 0)) / 2
            if chance and paired_verdict(Pairs(0, wins, size - wins, 0), margin=1e-9):
                wrong += chance
            else:
                reached[wins] = chance
        undecided = reached
    assert 0.01 < wrong <= 0.05


def test_more_cells_or_fewer_allowed_alarms_ask_for_more_evidence():
    assert alarm_score(1000, 2) > alarm_score(100, 2) > alarm_score(100, 20)
    assert alarm_score(1000, 20) == pytest.approx(alarm_score(100, 2))
