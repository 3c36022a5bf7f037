"""What a pass-rate cell asks for, reports and proposes."""

import pytest

from benchmarks.decisions_world import trial_with
from flipwatch.model.baseline import Baseline
from tests.support.cells import OUTCOMES, Dictated, accepted, counts

PROBE = {"script": []}


def asks_for(cell, so_far):
    return cell.kind.next_trials(cell.cell, [trial_with(OUTCOMES[each]) for each in so_far])


def test_trials_that_a_baseline_is_sure_to_need_are_asked_for_together():
    cell = Dictated()
    assert [asks_for(cell, "P" * done) for done in (0, 1, 9, 10)] == [[""], [""] * 9, [""], []]
    cell.play("P", trials=4)
    cell.cell.exact_trials = None
    assert asks_for(cell, "P") == [""] * 5


def test_a_surprise_is_followed_up_one_trial_at_a_time():
    assert asks_for(accepted("P"), "F") == [""]
    waiting = Dictated()
    waiting.play("P")
    assert asks_for(waiting, "F") == [""]


def test_the_rate_its_interval_and_pass_k_use_every_trial_that_describes_the_cell():
    cell = Dictated()
    cell.play("FP", trials=5)
    decision = cell.play("P", trials=5)
    assert (decision.rate, decision.interval) == (0.9, pytest.approx((0.5958, 0.9821), abs=1e-4))
    # k of the ten all pass unless they include the one failure.
    assert decision.pass_k == pytest.approx({k: 1 - k / 10 for k in range(1, 11)})


def test_pass_k_needs_k_trials():
    assert Dictated().play("P", trials=4).pass_k == {1: 1, 2: 1, 3: 1, 4: 1}


def test_a_cell_that_is_the_same_keeps_its_verdict_though_its_rate_dips_below_it():
    cell = accepted("FFP")
    decision = cell.play("FPPP", trials=4)
    assert (decision.status, decision.observed, decision.rate) == ("same", "flaky", 11 / 14)
    assert (decision.verdict, decision.proposed, decision.needs) == ("pass", None, 0)


def test_a_quiet_correction_reports_the_verdict_that_it_proposes():
    cell = Dictated()
    cell.cell.baseline = Baseline(expected="pass", passed=20, trials=40)
    decision = cell.play("P", trials=1)
    assert (decision.status, decision.verdict) == ("same", "flaky")
    assert counts(decision.proposed) == ("flaky", 21, 41)


def test_a_baseline_that_fits_is_not_proposed_again():
    assert accepted("P").play("P", nights=12).proposed is None


def test_a_typed_verdict_is_not_proposed_from_trials_that_just_miss_it():
    decision = Dictated(expected="flaky").play("FFP", trials=10)
    assert (decision.status, decision.verdict, decision.proposed) == ("same", "flaky", None)


def test_a_suspect_cell_reports_the_surprise_and_proposes_nothing():
    cell = accepted("P")
    cell.play("P", nights=5)
    decision = cell.play("F", trials=2)
    assert (decision.status, decision.verdict, decision.needs) == ("suspect", "fail", 0)
    decision = accepted("P").play("PF" * 5, trials=10)
    assert (decision.status, decision.proposed) == ("suspect", None)


def test_a_cell_says_how_many_trials_its_baseline_lacks():
    cell = Dictated()
    assert cell.play("P", trials=9).explanation.endswith("a baseline needs 1 more trial")
    assert [cell.play("P").needs for _ in range(2)] == [0, 0]


def test_a_proposal_counts_each_graders_passes_over_all_its_runs():
    cell = Dictated()
    cell.play("GXF", trials=5)
    proposed = cell.play("F").proposed
    assert counts(proposed) == ("fail", 0, 10)
    assert proposed.graders == {"grader 1": 1, "grader 2": 8, "grader 3": 9}


def test_a_grader_that_could_not_judge_a_failed_trial_did_not_fail_it():
    cell = Dictated()
    trial = trial_with(OUTCOMES["F"]).model_copy(deep=True)
    trial.grades[1].outcome = "error"
    assert cell.kind.decide(cell.cell, [trial]).remember["failures"] == {"grader 1": 1}


def test_a_graders_flip_is_shown_by_a_trial_in_which_it_failed():
    decision = accepted("F").play("FX", trials=12)
    assert decision.exhibit == trial_with(OUTCOMES["X"])


def test_a_larger_allowance_of_false_alarms_needs_less_evidence():
    cell = accepted("P", live_cells=1000)
    cell.cell.false_alarms_per_year = 100
    assert cell.play("F", trials=4).status == "flipped"


@pytest.mark.parametrize(("outcomes", "verdict"), [("P", "pass"), ("FP", "flaky")])
def test_only_a_clean_record_is_a_pass_for_a_strict_case(outcomes, verdict):
    assert Dictated(strict=True).play(outcomes).proposed.expected == verdict


@pytest.mark.parametrize(
    ("outcomes", "verdict"), [("P", "pass"), ("FP", "flaky"), ("PF", "flaky"), ("F", "fail")]
)
def test_one_odd_trial_in_ten_makes_a_probe_flaky(outcomes, verdict):
    decision = Dictated(**PROBE).play(outcomes, trials=10)
    assert (decision.observed, decision.verdict) == (verdict, verdict)


def test_a_probe_that_was_accepted_as_flaky_is_judged_like_a_live_cell():
    cell = accepted("FP", **PROBE)
    assert cell.play("P", trials=2).status == "same"
    assert cell.play("FP", trials=10).observed == "pass"


def test_a_flip_is_not_proposed_while_its_trials_give_another_verdict():
    cell = accepted("P")
    cell.play("F")
    decision = cell.play("PPPF", trials=4)
    assert (decision.status, decision.rate) == ("flipped", 3 / 14)
    assert (decision.verdict, decision.proposed) == ("fail", None)
