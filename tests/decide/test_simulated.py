"""Small, seeded slices of the benchmarks, with bounds that only a broken decision would miss."""

from collections import Counter
from random import Random
from statistics import median

import pytest

from benchmarks.ab import AbCell
from benchmarks.decisions import Bench, Quiet, uneven
from benchmarks.decisions_plain import OneTrial
from benchmarks.decisions_world import Flipwatch
from flipwatch.decide import drift
from flipwatch.decide.rates import Tally


def test_noise_that_swamps_one_trial_raises_no_alarm():
    rates = [0.99] * 6 + [0.95, 0.9, 0.02, 0.5]
    bench = Bench(replicas=2, seed=1)
    ours = bench.quiet(Flipwatch, lambda _: rates)
    assert ours.per_month < 0.4
    assert ours.trials_per_cell < 1.3
    assert bench.quiet(OneTrial, lambda _: rates).per_month > 4


def test_uneven_nights_keep_the_agent_wide_alarm_within_half_the_allowance():
    # Their mean loss of 1.2 points is part of the usual rate.
    usual, alarm, months = 0.032, drift.alarm_score(1, 2), 300
    random, cusum, alarms = Random(1), drift.Cusum(), 0
    for _ in range(months * 30):
        rate = 0.98 - uneven(random)
        tonight = Tally(sum(random.random() < rate for _ in range(80)), 80)
        cusum = drift.advance(cusum, tonight, usual, drift.drifted_failure_rate(usual), alarm)
        if cusum.score >= alarm:
            cusum, alarms = drift.Cusum(), alarms + 1
    assert 0 < alarms < months / 12


def test_alarms_that_come_in_bunches_widen_the_interval():
    spread, bunched = (Quiet(Counter(cell=4), each, 1) for each in ([1] * 4, [4, 0, 0, 0]))
    assert spread.interval == pytest.approx((1.556 / 12, 10.286 / 12), abs=1e-3)
    assert bunched.interval[0] < spread.interval[0] < spread.interval[1] < bunched.interval[1]


def test_a_partial_regression_is_found_within_a_week():
    assert Bench(replicas=1, seed=1).caught(Flipwatch, [0.99], [0.6], within=7).rate > 0.7


def test_a_large_effect_is_found_in_few_pairs():
    cells = [AbCell((0.3, 0.9), Random(seed)) for seed in range(60)]
    assert {cell.run().verdict for cell in cells} == {"helps"}
    assert median(cell.pairs_tonight for cell in cells) <= 15
