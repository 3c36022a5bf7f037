"""The running sum behind agent-wide drift."""

from math import log

import pytest

from flipwatch.decide.drift import (
    Cusum,
    advance,
    alarm_score,
    benefit_of_the_doubt,
    drifted_failure_rate,
    usual_failures,
    weight_of_usual,
)
from flipwatch.decide.rates import Tally


@pytest.mark.parametrize(
    ("agents", "allowance", "times_rarer"), [(10, 2, 10), (1, 0.2, 10), (3, 6, 1), (1, 4, 0.5)]
)
def test_agents_share_the_allowance_of_false_alarms(agents, allowance, times_rarer):
    assert alarm_score(agents, allowance) - alarm_score(1, 2) == pytest.approx(log(times_rarer))


def test_no_allowance_is_so_large_that_any_evidence_will_do():
    assert alarm_score(1, 1000) == alarm_score(1, 100) > log(10)


def test_a_short_baseline_is_taken_to_have_been_lucky_by_part_of_one_failure():
    baseline = usual_failures(Tally(8, 10), Tally())
    fair_sample = usual_failures(Tally(), Tally(8, 10))
    assert fair_sample.rate == pytest.approx(0.2, abs=0.005)
    assert 0.25 < baseline.rate < 0.3


def test_a_long_baseline_is_taken_at_its_word():
    assert usual_failures(Tally(800, 1000), Tally()).rate == pytest.approx(0.2, abs=0.001)


def test_the_benefit_of_the_doubt_ends_at_fifty_cells_and_fades_as_records_grow():
    assert benefit_of_the_doubt(5, 500) > benefit_of_the_doubt(49, 500) > 0
    assert benefit_of_the_doubt(50, 500) == benefit_of_the_doubt(80, 500) == 0
    assert benefit_of_the_doubt(5, 5000) == pytest.approx(benefit_of_the_doubt(5, 500) / 10)


def test_slight_evidence_is_kept_and_adds_up_over_runs():
    def one_in_twenty(usual):
        calm, poor = usual - 0.01, usual + 0.04
        return 0.8 * calm * (1 - calm) ** 19 + 0.2 * poor * (1 - poor) ** 19

    odds = one_in_twenty(0.05) / one_in_twenty(0.02)
    first = advance(Cusum(), Tally(19, 20), usual=0.02, drifted=0.05, alarm=4)
    second = advance(first, Tally(19, 20), usual=0.02, drifted=0.05, alarm=4)
    assert first == (pytest.approx(log(odds)), 19, 20)
    assert second == (pytest.approx(2 * log(odds)), 38, 40)


def test_a_clean_run_wipes_out_slight_evidence_and_earns_no_credit():
    assert advance(Cusum(0.3, 19, 20), Tally(80, 80), usual=0.02, drifted=0.05, alarm=4) == Cusum()


def test_a_run_that_favours_neither_rate_does_not_date_a_drift():
    assert advance(Cusum(), Tally(19, 20), usual=0.05, drifted=0.05, alarm=4) == Cusum()


@pytest.mark.parametrize("usual", [0, 0.02, 0.8])
def test_one_run_never_raises_the_alarm_whatever_the_usual_rate(usual):
    drifted = drifted_failure_rate(usual)
    assert 0 < advance(Cusum(), Tally(0, 80), usual, drifted, alarm=4).score < 4
    assert advance(Cusum(), Tally(80, 80), usual, drifted, alarm=4).score == 0


def test_a_usual_rate_is_worth_less_than_its_trials_until_the_baselines_are_outgrown():
    assert weight_of_usual(0.02, [10] * 80) < 0.4 * 10 * 80
    assert 0.9 * 1000 * 80 < weight_of_usual(0.02, [1000] * 80) < 1000 * 80


def test_runs_that_keep_missing_a_poorly_known_rate_correct_it_and_raise_no_alarm():
    def highest(weight):
        sums = [Cusum()]
        for _ in range(30):
            sums.append(advance(sums[-1], Tally(25, 30), 0.13, 0.19, alarm=4, weight=weight))
        return max(each.score for each in sums)

    assert highest(200) < 4 < highest(100_000)
