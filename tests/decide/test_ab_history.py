"""What an A/B cell carries from night to night, and proposes. `accepted` uses up night 1."""

import json

import pytest

from benchmarks.decisions_world import trial_with
from flipwatch.decide.comparison import Experiment
from flipwatch.model.baseline import Baseline
from tests.support.cells import OUTCOMES, Dictated, accepted, counts, day

TWO = {"variants": {"control": {}, "skill": {}}}
THREE = {"variants": {"control": {}, "skill": {}, "rules": {}}}
PROBE = {"script": []}
HELPS = {"control": "F", "skill": "P"}
HURTS = {"control": "P", "skill": "F"}
BOTH_FAIL = {"control": "F", "skill": "F"}


def pairs(decision):
    return [each.pairs for each in Experiment.model_validate(decision.detail).comparisons]


def typed(expected, **keys):
    cell = Dictated(**keys)
    cell.cell.baseline = Baseline(kind="ab", expected=expected)
    return cell


def test_a_waiting_cell_pools_its_runs():
    cell = Dictated(**TWO)
    cell.play(**HELPS, trials=4, nights=2)
    decision = cell.play(**HELPS)
    assert (counts(decision.proposed), cell.trials) == (("helps", 10, 10), 4)


def test_a_flip_is_dated_from_the_change_and_pools_the_pairs_since():
    cell = accepted(arms=HELPS, **TWO)
    cell.play(**HELPS, nights=2)
    assert cell.play(**HURTS, trials=1).status == "suspect"
    decision = cell.play(**HURTS)
    assert (decision.status, decision.standing, decision.since) == ("flipped", False, day(4))
    assert counts(decision.proposed) == ("hurts", 0, 10)
    decision = cell.play(**HURTS, nights=2)
    assert (decision.standing, decision.since, pairs(decision)) == (True, day(4), [12])


def test_a_change_in_the_first_run_after_the_baseline_is_dated_from_that_run():
    cell = accepted(arms=HELPS, **TWO)
    cell.play(**HURTS, trials=1)
    assert cell.play(**HURTS).since == day(2)


def test_a_change_that_is_shown_at_once_leaves_the_earlier_pairs_behind():
    cell = accepted(arms=HELPS, **TWO)
    cell.play(**HELPS, nights=3)
    assert cell.play(**HURTS).since == day(5)
    decision = cell.play(**HURTS, nights=2)
    assert (decision.since, pairs(decision)) == (day(5), [12])


@pytest.mark.parametrize("keys", [{}, PROBE])
def test_a_flips_date_outlives_the_memory_of_its_first_run(keys):
    cell = accepted(arms=HELPS, **TWO, **keys)
    decision = cell.play(**HURTS, nights=53)
    assert (decision.standing, decision.since) == (True, day(2))


def test_a_change_that_gives_the_same_verdict_proposes_new_figures():
    cell = accepted(arms=HELPS, **TWO)
    cell.play(**HURTS)
    decision = cell.play(**HELPS)
    assert (decision.status, decision.since, decision.standing) == ("same", None, False)
    assert decision.explanation.startswith("recovered")
    assert counts(decision.proposed) == ("helps", 10, 10)
    decision = cell.play(**HELPS)
    assert counts(decision.proposed) == ("helps", 11, 11)
    assert "recovered" not in decision.explanation


def test_a_change_is_suspect_until_its_verdict_is_known_or_max_trials_pairs_have_run():
    cell = accepted(arms={"control": "P", "skill": "P"}, **TWO, max_trials=30)
    mixed = {"control": "PFFFF" * 6, "skill": "FPPFF" * 6}
    assert cell.play(**mixed, trials=29).status == "suspect"
    assert cell.play(control="F", skill="P", trials=1).status == "flipped"


def test_a_flip_stands_while_its_new_verdict_is_in_doubt():
    cell = accepted(arms=HELPS, **TWO)
    cell.play(**HURTS)
    decision = cell.play(**HELPS, trials=4)
    assert (decision.status, decision.verdict) == ("flipped", "not-yet-known")


def test_a_flip_stands_through_a_night_on_which_its_arm_could_not_be_judged():
    cell = accepted(arms={**HELPS, "rules": "P"}, **THREE)
    cell.play(**HELPS, rules="F")
    cell.play(**HELPS, rules="F")
    judged = [trial_with(OUTCOMES[letter], arm) for arm, letter in HELPS.items()]
    cell.history[-1].data = cell.kind.decide(cell.cell, judged).remember
    decision = cell.play(**HELPS, rules="F")
    assert (decision.standing, decision.since) == (True, day(2))


def test_a_second_treatments_flip_is_news_and_the_cell_keeps_the_first_date():
    cell = accepted(arms={**HELPS, "rules": "P"}, **THREE)
    cell.play(**HELPS, rules="F")
    assert cell.play(**HELPS, rules="F").standing
    decision = cell.play(**BOTH_FAIL, rules="F")
    assert (decision.standing, decision.since) == (False, day(2))
    assert cell.play(**BOTH_FAIL, rules="F").standing


def test_lines_that_hold_no_pairs_are_passed_over():
    cell = accepted(arms=HELPS, **TWO)
    cell.play(**HELPS, nights=3)
    cell.history[-1].data["pairs"] = {"skill": {}}
    cell.history[-2].data = {"pairs": 7}
    assert pairs(cell.play(**HELPS)) == [10 + 1 + 1]


def test_an_edited_case_is_measured_afresh():
    cell = accepted(arms=HELPS, **TWO)
    cell.cell.baseline.fingerprint = "before"
    decision = cell.play(**HURTS, trials=4)
    assert (decision.status, decision.needs, pairs(decision)) == ("edited", 12, [4])
    decision = cell.play(**HURTS)
    assert (decision.status, counts(decision.proposed)) == ("edited", ("hurts", 0, 10))
    assert "baseline" not in decision.explanation


def test_a_pass_rates_verdict_says_nothing_of_an_experiment():
    assert Dictated(**TWO, expected="pass").play(**HELPS).status == "new"
    cell = Dictated(**TWO)
    cell.cell.baseline = Baseline(expected="pass")
    assert cell.play(**HELPS).status == "new"


def test_a_typed_verdict_flips_and_stands():
    cell = typed("helps", **TWO)
    decision = cell.play(**HURTS)
    assert (decision.status, decision.since, decision.standing) == ("flipped", day(1), False)
    assert cell.play(**HURTS).standing


def test_a_typed_verdict_is_about_the_case_and_not_each_treatment():
    cell = typed("helps", **THREE)
    decision = cell.play(**HELPS, rules="F")
    assert (decision.status, decision.proposed.expected) == ("same", "helps")
    assert "flipped" not in decision.remember


def test_a_verdict_typed_over_the_recorded_one_outranks_its_figures():
    cell = accepted(arms=HELPS, **TWO)
    cell.cell.baseline.expected = "hurts"
    decision = cell.play(**HURTS)
    assert (decision.status, counts(decision.proposed)) == ("same", ("hurts", 0, 10))


@pytest.mark.parametrize(
    "stored",
    [
        7,
        {},
        {"skill": 7},
        {"skill": {"verdict": "helps"}},
        {"skill": {"wins": 10}},
        {"other": {"verdict": "helps", "wins": 10}},
    ],
)
def test_a_baseline_whose_figures_are_damaged_counts_as_typed(stored):
    cell = typed("helps", **TWO)
    cell.cell.baseline.figures = {"treatments": stored}
    decision = cell.play(**HELPS)
    assert (decision.status, counts(decision.proposed)) == ("same", ("helps", 10, 10))


def test_pooled_pairs_that_give_another_verdict_are_a_quiet_correction():
    cell = typed("helps", **TWO)
    recorded = {"verdict": "helps", "both": 185, "wins": 15}
    cell.cell.baseline.figures = {"treatments": {"skill": recorded}}
    decision = cell.play(control="P", skill="P", trials=1)
    assert (decision.status, counts(decision.proposed)) == ("same", ("no-effect", 201, 201))


def test_a_subject_that_the_baseline_measured_costs_one_pair():
    cell = accepted(arms=HELPS, **TWO)
    cell.cell.subject = cell.cell.baseline.subject = {"SKILL.md": "first"}
    assert (cell.play(**HELPS).status, cell.trials) == ("same", 2)


def test_each_change_of_the_subject_costs_ten_pairs():
    cell, spent = accepted(arms=HELPS, **TWO), []
    for digest in (None, "second", "second", "third"):
        cell.cell.subject = {"SKILL.md": digest} if digest else {}
        cell.play(**HELPS)
        spent.append(cell.order.count("skill"))
    assert spent == [1, 10, 1, 10]


def test_a_probe_reports_its_baselines_pairs_and_tonights_without_a_past_flips():
    cell = accepted(arms=HELPS, **TWO, **PROBE)
    cell.play(**HURTS)
    decision = cell.play(**HELPS, nights=2)
    [comparison] = Experiment.model_validate(decision.detail).comparisons
    assert (comparison.pairs, comparison.pass_rate.interval) == (3, (1, 1))


def test_a_probes_flip_pools_the_nights_that_agree():
    cell = accepted(arms=HELPS, **TWO, **PROBE)
    cell.play(**HELPS)
    cell.play(**HURTS)
    decision = cell.play(**HURTS, nights=2)
    assert (decision.since, counts(decision.proposed)) == (day(3), ("hurts", 0, 4))


def test_a_waiting_probe_proposes_what_it_does_now():
    cell = Dictated(**TWO, **PROBE)
    cell.play(**HELPS)
    assert counts(cell.play(**HURTS).proposed) == ("hurts", 0, 2)


def test_a_probes_typed_verdict_is_confirmed_by_the_nights_that_agree_with_it():
    cell = typed("helps", **TWO, **PROBE)
    cell.play(**HURTS)
    assert counts(cell.play(**HELPS, nights=2).proposed) == ("helps", 2, 2)


def test_the_history_holds_only_the_pairs_on_a_quiet_night():
    remembered = accepted(arms=HELPS, **TWO).play(**HELPS).remember
    assert (set(remembered), remembered["pairs"]) == ({"against", "pairs"}, {"skill": {"wins": 1}})


def test_what_is_remembered_of_a_flip_is_plain_json():
    remembered = accepted(arms=HELPS, **TWO).play(**HURTS).remember
    assert json.loads(json.dumps(remembered)) == remembered
