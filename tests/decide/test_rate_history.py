"""What a pass-rate cell carries from night to night. `accepted` uses up night 1."""

import json

import pytest

from benchmarks.decisions_world import moment
from flipwatch.model.agent import AgentSpec
from flipwatch.model.baseline import Baseline
from tests.support.cells import Dictated, accepted, counts, day

PROBE = {"script": []}


def with_baseline(**keys):
    cell = Dictated()
    cell.cell.baseline = Baseline(**keys)
    return cell


def retype(cell, expected):
    cell.cell.case = cell.cell.case.model_copy(update={"expected": expected})


def test_a_flip_is_dated_from_the_change_and_not_from_the_alarm():
    cell = accepted("P")
    cell.play("P", nights=2)
    assert cell.play("F", trials=2).status == "suspect"
    decision = cell.play("F")
    assert (decision.status, decision.since, cell.trials) == ("flipped", day(4), 8)
    decision = cell.play("F")
    assert (decision.since, counts(decision.proposed)) == (day(4), ("fail", 0, 11))


def test_a_standing_flip_pools_its_trials_apart_from_the_earlier_ones():
    cell = accepted("P")
    cell.play("P", nights=3)
    assert cell.play("F").since == day(5)
    decision = cell.play("F", nights=2)
    assert (decision.since, counts(decision.proposed)) == (day(5), ("fail", 0, 12))


def test_a_flip_that_moves_on_keeps_its_date_and_proposes_what_the_cell_does_now():
    cell = accepted("P")
    cell.play("P", nights=2)
    assert cell.play("F", trials=15, nights=2).verdict == "fail"
    assert cell.play("PF" * 20, trials=40).verdict == "flaky"
    decision = cell.play("PF", trials=2)
    assert (decision.standing, decision.since) == (True, day(4))
    assert counts(decision.proposed) == ("flaky", 21, 42)


def test_after_a_recovery_only_the_flips_trials_are_set_aside():
    cell = accepted("FP")
    cell.play("P", nights=3)
    cell.play("F", nights=2)
    recovery = cell.play("P", trials=10)
    assert (recovery.status, recovery.detail["recovered"]) == ("same", True)
    assert recovery.rate == (9 + 3 + 10) / (10 + 3 + 10)
    assert cell.play("P").rate == 23 / 24


def test_a_recovery_that_took_two_runs_keeps_the_trials_of_both():
    cell = accepted("FP")
    cell.play("F")
    assert cell.play("P", trials=1).status == "flipped"
    assert cell.play("P", trials=9).rate == 19 / 20
    assert cell.play("P").rate == 20 / 21


def test_a_second_flip_has_its_own_date():
    cell = accepted("P")
    cell.play("F")
    cell.play("P")
    decision = cell.play("F")
    assert (decision.standing, decision.since) == (False, day(4))


def test_a_flip_back_to_fail_with_more_graders_failing_is_a_new_flip():
    cell = accepted("F")
    cell.play("P")
    decision = cell.play("X")
    assert (decision.standing, decision.since) == (False, day(3))


@pytest.mark.parametrize(
    ("stamp", "standing"),
    [
        ({"action": "Asked the vendor."}, True),
        ({"since": day(1)}, False),
        ({"run": moment(1)[0]}, False),
        ({"expected": "flaky"}, False),
    ],
)
def test_a_flip_stands_only_against_the_baseline_that_it_contradicted(stamp, standing):
    cell = with_baseline(expected="pass", passed=19, trials=20)
    assert cell.play("F").status == "flipped"
    cell.cell.baseline = cell.cell.baseline.model_copy(update=stamp)
    assert cell.play("F").standing is standing


def test_a_flip_against_a_verdict_typed_in_the_case_stands():
    cell = Dictated(expected="pass")
    cell.play("F")
    assert (cell.play("F").standing, cell.trials) == (True, 1)


def test_typing_another_verdict_leaves_the_earlier_runs_and_their_flip_behind():
    cell = Dictated(expected="pass")
    cell.play("F")
    retype(cell, "fail")
    cell.play("F", nights=3)
    assert counts(cell.play("F", trials=7).proposed) == ("fail", 0, 10)
    retype(cell, "pass")
    decision = cell.play("P")
    assert (decision.status, decision.rate, cell.trials) == ("same", 1, 1)
    assert "recovered" not in decision.detail


def test_runs_held_to_the_old_typed_verdict_count_once_their_flip_is_accepted():
    cell = Dictated(expected="pass")
    cell.accept(cell.play("FPF"))
    merged_later, cell.cell.baseline = cell.cell.baseline, None
    cell.play("F", nights=3)
    cell.cell.baseline = merged_later
    assert cell.play("F").rate == 1 / 14


def test_trials_gathered_before_a_verdict_was_typed_count_towards_it():
    cell = Dictated()
    cell.play("P")
    retype(cell, "pass")
    assert counts(cell.play("P").proposed) == ("pass", 11, 11)


def test_a_cell_with_a_baseline_pools_across_releases():
    cell = accepted("FP")
    cell.play("P", nights=2)
    cell.cell.version = "2.0"
    assert cell.play("P").rate == 12 / 13


def test_a_waiting_cell_starts_again_on_another_model_and_again_on_going_back():
    cell = Dictated()
    usual = cell.cell.spec
    cell.play("P")
    cell.cell.spec = AgentSpec(command=["true"], model="big")
    assert cell.play("P", trials=3).needs == 7
    cell.cell.spec = usual
    assert cell.play("P", trials=1).needs == 9


def test_listing_the_subject_in_another_order_is_no_change():
    cell = Dictated()
    cell.cell.subject = {"AGENTS.md": "a", "SKILL.md": "b"}
    cell.play("P")
    cell.cell.subject = {"SKILL.md": "b", "AGENTS.md": "a"}
    assert cell.play("P").proposed.trials == 11


def test_a_line_without_trials_is_passed_over():
    cell = accepted("P", **PROBE)
    cell.play("F")
    run, at = moment(2.5)
    empty = {"run": run, "at": at, "trials": 0, "data": {}}
    cell.history.append(cell.history[-1].model_copy(update=empty))
    assert counts(cell.play("F").proposed) == ("fail", 0, 3)


def test_more_failures_of_a_grader_than_trials_are_not_believed():
    cell = Dictated()
    cell.play("P")
    cell.history[-1].data["failures"] = {"grader 2": 11}
    assert cell.play("P").proposed.graders["grader 2"] == 11


def test_a_baseline_of_another_kind_says_nothing_of_a_pass_rate():
    cell = with_baseline(kind="ab", expected="helps", passed=5, trials=10)
    decision = cell.play("P")
    assert (decision.status, counts(decision.proposed)) == ("new", ("pass", 10, 10))


@pytest.mark.parametrize(
    ("expected", "passed", "tonight", "rate"),
    [
        pytest.param("pass", 0, "P", 1, id="typed over its opposite"),
        pytest.param("fail", 10, "F", 0, id="typed over its opposite"),
        pytest.param("flaky", 10, "F", 0, id="typed over a clean record"),
        pytest.param("pass", 7, "P", 8 / 11, id="a near miss that was relabelled"),
        pytest.param("pass", 10, "P", 1, id="as measured"),
    ],
)
def test_a_baselines_counts_are_pooled_unless_they_flatly_contradict_it(
    expected, passed, tonight, rate
):
    cell = with_baseline(expected=expected, passed=passed, trials=10)
    assert cell.play(tonight, trials=1).rate == rate


@pytest.mark.parametrize("keys", [{}, PROBE])
def test_a_baseline_that_names_no_graders_does_not_say_that_they_passed(keys):
    cell = accepted("X", **keys)
    cell.cell.baseline.graders = {}
    assert (cell.play("X").status, cell.trials) == ("same", 1)


def test_a_grader_that_failed_once_in_a_probes_baseline_is_not_watched():
    cell = accepted("XF", **PROBE)
    assert cell.cell.baseline.graders == {"grader 1": 0, "grader 2": 1, "grader 3": 1}
    assert cell.play("X").status == "same"


def test_a_correction_adds_each_graders_passes_to_the_baselines():
    graders = {"grader 1": 9, "grader 2": 10, "grader 3": 99, "gone": -5}
    cell = with_baseline(expected="flaky", passed=9, trials=10, graders=graders)
    proposed = cell.play("P", trials=30).proposed
    assert counts(proposed) == ("pass", 39, 40)
    # A count outside 0 to 10 is taken as the nearer of the two.
    assert proposed.graders == {"grader 1": 39, "grader 2": 40, "grader 3": 40, "gone": 30}


def test_only_first_trials_count_towards_a_cells_usual_failures():
    cell = accepted("P")
    cell.play("P", nights=7)
    for outcomes in ("FP", "PFP", "PPFP"):
        cell.play(outcomes, trials=4)
    sample = cell.play("P").detail["sample"]
    assert (sample["of"], sample["usual"]) == (20, pytest.approx(1 / 20, abs=0.005))


@pytest.mark.parametrize(("nights", "trials"), [(9, 18), (10, 10)])
def test_under_a_typed_verdict_all_trials_stand_in_until_there_are_ten_first_ones(nights, trials):
    cell = Dictated(expected="pass")
    cell.play("P", trials=2, nights=nights)
    assert cell.play("P").detail["sample"]["of"] == trials


def test_a_young_baseline_gives_the_usual_failures_by_itself():
    assert accepted("P").play("P").detail["sample"]["of"] == 10


def test_the_history_holds_what_the_next_decision_needs_and_nothing_on_a_quiet_night():
    cell = accepted("P")
    assert cell.play("P").remember == {}
    assert cell.play("FP", trials=4).remember == {"failures": {"grader 1": 1}, "first": False}
    assert cell.play("G", trials=1).remember == {"failures": {"grader 2": 1}}


def test_what_is_remembered_of_a_flip_is_plain_json():
    remembered = accepted("P").play("F").remember
    assert json.loads(json.dumps(remembered)) == remembered
