"""Small, seeded slices of the benchmarks, with bounds that only a broken decision would miss."""

from random import Random
from statistics import median

from benchmarks.ab import AbCell
from benchmarks.decisions import Bench
from benchmarks.decisions_plain import OneTrial
from benchmarks.decisions_world import Flipwatch


def test_noise_that_swamps_one_trial_raises_no_alarm():
    rates = [0.99] * 6 + [0.95, 0.9, 0.02, 0.5]
    bench = Bench(replicas=2, seed=1)
    ours = bench.quiet(Flipwatch, lambda _: rates)
    assert ours.per_month < 0.4
    assert ours.trials_per_cell < 1.3
    assert bench.quiet(OneTrial, lambda _: rates).per_month > 4


def test_a_partial_regression_is_found_within_a_week():
    assert Bench(replicas=1, seed=1).caught(Flipwatch, [0.99], [0.6], within=7) > 0.7


def test_a_large_effect_is_found_in_few_pairs():
    cells = [AbCell((0.3, 0.9), Random(seed)) for seed in range(60)]
    assert {cell.run().verdict for cell in cells} == {"helps"}
    assert median(cell.pairs_tonight for cell in cells) <= 15
