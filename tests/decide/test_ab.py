import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.decisions_world import trial_with
from flipwatch.decide.comparison import Experiment
from flipwatch.model.baseline import Baseline
from tests.support.cells import OUTCOMES, Dictated, accepted, counts

TWO = {"variants": {"skill": {}, "control": {}}}
THREE = {"variants": {"control": {}, "skill": {}, "rules": {}}}
HELPS = {"control": "F", "skill": "P"}
HURTS = {"control": "P", "skill": "F"}


def trials_of(**arms):
    return [trial_with(OUTCOMES[each], arm) for arm, letters in arms.items() for each in letters]


def comparisons(decision):
    return Experiment.model_validate(decision.detail).comparisons


@pytest.mark.parametrize(
    ("control", "skill", "verdict", "most"),
    [("F", "P", "helps", 10), ("P", "F", "hurts", 10), ("P", "P", "no-effect", 25)],
)
def test_it_stops_once_it_knows_and_does_not_pay_again(control, skill, verdict, most):
    cell = Dictated(**TWO)
    decision = cell.play(control=control, skill=skill)
    assert (decision.status, decision.observed, decision.proposed.expected) == (
        "new",
        *[verdict] * 2,
    )
    assert 20 <= cell.trials <= 2 * most
    assert cell.order[:4] == ["control", "skill", "skill", "control"]
    assert (cell.play(control=control, skill=skill).verdict, cell.trials) == (verdict, 2)


def test_not_yet_known_is_never_proposed_and_later_runs_add_to_it():
    cell = Dictated(**TWO, max_trials=12)
    decision = cell.play(control="P", skill="P")
    assert (decision.verdict, decision.proposed, cell.trials) == ("not-yet-known", None, 24)
    assert decision.needs
    assert cell.play(control="P", skill="P").proposed.expected == "no-effect"


def test_a_typed_verdict_that_is_not_yet_known_is_not_the_same():
    cell = Dictated(**TWO)
    cell.cell.baseline = Baseline(kind="ab", expected="helps")
    assert cell.play(**HELPS, trials=2).status == "suspect"
    decision = cell.play(**HELPS)
    assert (decision.status, decision.proposed.trials) == ("same", 10)


def test_a_known_verdict_is_cheap_to_watch_and_flips_and_recovers():
    cell = accepted(arms=HELPS, **TWO)
    decision = cell.play(**HELPS, nights=5)
    assert (decision.status, decision.proposed, cell.trials) == ("same", None, 2)
    assert Experiment.model_validate(decision.detail).comparisons[0].pairs == 15
    decision = cell.play(control="F", skill="F")
    assert (decision.status, decision.proposed.expected) == ("flipped", "no-effect")
    assert decision.exhibit.variant == "skill"
    standing = cell.play(control="F", skill="F")
    assert (standing.standing, standing.since, cell.trials) == (True, decision.since, 2)
    assert cell.play(**HELPS).status == "same"
    cell.accept(cell.play(control="F", skill="F"))
    assert cell.play(control="F", skill="F").status == "same"
    assert cell.play(**HELPS).status == "flipped"


def test_a_flip_that_is_accepted_late_is_not_measured_again():
    cell = accepted(arms=HELPS, **TWO)
    before = cell.cell.baseline
    cell.accept(cell.play(control="F", skill="F"))
    merged_later, cell.cell.baseline = cell.cell.baseline, before
    assert cell.play(control="F", skill="F").standing
    cell.cell.baseline = merged_later
    assert (cell.play(control="F", skill="F").status, cell.trials) == ("same", 2)


def test_a_lost_effect_is_a_flip_before_its_new_verdict_is_known():
    cell = accepted(arms=HELPS, **TWO)
    decision = cell.play(control="PF" * 30, skill="FP" * 30)
    assert (decision.status, decision.verdict, decision.proposed) == (
        "flipped",
        "not-yet-known",
        None,
    )


def test_a_changed_skill_is_measured_afresh_once():
    cell = accepted(arms=HELPS, **TWO)
    cell.cell.subject = {"SKILL.md": "changed"}
    assert (cell.play(**HELPS).status, cell.trials) == ("same", 20)
    assert (cell.play(**HELPS).status, cell.trials) == ("same", 2)


def test_each_treatment_stops_and_flips_by_itself():
    cell = Dictated(**THREE)
    cell.accept(cell.play(**HELPS, rules="F"))
    assert cell.order.count("skill") < cell.order.count("rules") == cell.order.count("control")
    assert "skill helps" in cell.cell.baseline.summary
    decision = cell.play(**HELPS, rules="P")
    assert (decision.status, decision.verdict) == ("flipped", "helps")


def test_a_probe_with_variants_is_deterministic():
    cell = accepted(arms=HELPS, script=[], **TWO)
    assert cell.trials == 4
    assert (cell.play(**HELPS).status, cell.trials) == ("same", 2)
    assert cell.play(control="F", skill="FP").status == "suspect"
    decision = cell.play(control="F", skill="F")
    assert (decision.status, decision.proposed.expected, cell.trials) == ("flipped", "no-effect", 4)
    assert (cell.play(control="F", skill="F").standing, cell.trials) == (True, 2)
    decision = cell.play(**HELPS)
    assert (decision.status, decision.proposed) == ("same", None)


def test_an_arm_with_no_judged_trial_leaves_the_cell_undecided():
    cell = accepted(arms=HELPS, **TWO)
    cell.outcomes = {"control": iter("F")}
    judged = [cell.draw("control")]
    assert cell.kind.next_trials(cell.cell, judged) == ["skill"]
    assert cell.kind.decide(cell.cell, judged).status == "suspect"


@pytest.mark.parametrize(("verdict", "status"), [(None, "new"), ("helps", "suspect")])
@pytest.mark.parametrize("missing", ["control", "skill", "rules"])
def test_the_cases_verdict_is_not_known_until_every_arm_has_a_trial(missing, verdict, status):
    cell = Dictated(**THREE)
    cell.cell.baseline = verdict and Baseline(kind="ab", expected=verdict)
    arms = {"control": "F" * 12, "skill": "P" * 12, "rules": "P" * 12, missing: ""}
    decision = cell.kind.decide(cell.cell, trials_of(**arms))
    assert (decision.status, decision.proposed) == (status, None)
    assert (decision.observed, decision.verdict) == ("not-yet-known", "not-yet-known")
    assert len(comparisons(decision)) == (0 if missing == "control" else 1)
    assert "has no trial to pair" in decision.explanation


@pytest.mark.parametrize(
    ("skill", "rules", "verdict"),
    [
        ("P", "F", "hurts"),
        ("F", "P", "hurts"),
        ("PF" * 20, "P", "helps"),
        ("PF" * 20, "PF" * 20, "no-effect"),
        ("FP" * 20, "P", "not-yet-known"),
    ],
)
def test_harm_outranks_help_and_every_treatment_must_be_known(skill, rules, verdict):
    decision = Dictated(**THREE).play(control="PF" * 20, skill=skill, rules=rules, trials=40)
    assert (decision.observed, decision.verdict) == (verdict, verdict)


def test_treatments_share_the_chance_of_a_wrong_verdict():
    # Straight wins multiply the stakes by 23 in 6 pairs, 41 in 7 and 138 in 9. One treatment
    # needs 40, and each of two needs 80.
    alone = Dictated(**TWO).play(**HELPS, trials=7)
    shared = Dictated(**THREE).play(**HELPS, rules="P", trials=7)
    assert Dictated(**TWO).play(**HELPS, trials=6).verdict == "not-yet-known"
    assert (alone.observed, alone.verdict) == ("helps", "helps")
    assert (shared.observed, shared.verdict) == ("not-yet-known", "not-yet-known")
    assert (
        comparisons(shared)[0].pass_rate.interval[0]
        < 0
        < comparisons(alone)[0].pass_rate.interval[0]
    )
    assert Dictated(**THREE).play(**HELPS, rules="P", trials=9).verdict == "helps"


def test_a_wider_margin_shows_no_effect_in_fewer_pairs():
    usual, wide = (
        Dictated(**TWO, **keys).play(control="P", skill="P", trials=10)
        for keys in ({}, {"margin": 0.7})
    )
    assert (usual.verdict, wide.verdict, wide.observed) == ("not-yet-known", *["no-effect"] * 2)


def pairs_to_flip(keys=TWO, live_cells=100, allowance=2):
    cell = Dictated(live_cells, **keys)
    cell.cell.false_alarms_per_year = allowance
    cell.accept(cell.play(**HELPS, rules="P", trials=10))
    for pairs in range(1, 30):
        decision = cell.play(control="F", skill="F", rules="P", trials=pairs, write=False)
        if comparisons(decision)[0].pairs == pairs:  # The baseline's are no longer pooled.
            return pairs
    return None


def test_a_change_needs_more_evidence_the_more_there_are_to_share_the_allowance():
    assert pairs_to_flip(allowance=20) < pairs_to_flip() < pairs_to_flip(live_cells=1000)
    assert pairs_to_flip() < pairs_to_flip(THREE) == pairs_to_flip(live_cells=200)


def test_each_round_starts_with_another_arm():
    cell = Dictated(**THREE)
    cell.play(**HELPS, rules="P", trials=4)
    assert "".join(arm[0] for arm in cell.order) == "csr" + "src" + "rcs" + "csr"


def test_the_case_may_name_its_control():
    decision = Dictated(**TWO, control="skill").play(**HELPS)
    assert (decision.verdict, decision.detail["control"]) == ("hurts", "skill")


def test_pairs_that_are_sure_to_be_needed_are_asked_for_together():
    cell = Dictated(**TWO)
    assert cell.kind.next_trials(cell.cell, []) == ["control", "skill"]
    wanted = cell.kind.next_trials(cell.cell, trials_of(**HELPS))
    assert sorted(wanted) == ["control"] * 9 + ["skill"] * 9


def test_a_surprise_is_followed_up_one_pair_at_a_time():
    cell = accepted(arms=HELPS, **TWO)
    assert cell.kind.next_trials(cell.cell, trials_of(**HURTS)) == ["skill", "control"]


@pytest.mark.parametrize(
    ("keys", "skill", "trials", "needs"),
    [
        pytest.param(TWO, "P", 4, 2 * 6, id="six pairs short"),
        pytest.param(THREE, "P", 9, 3 * 1, id="one round short, though known"),
        pytest.param(TWO, "F", 12, 2 * 1, id="not yet known"),
        pytest.param(TWO, "P", 12, 0, id="enough"),
    ],
)
def test_a_new_cell_says_how_many_trials_its_baseline_lacks(keys, skill, trials, needs):
    decision = Dictated(**keys).play(control="F", skill=skill, rules="P", trials=trials)
    assert (decision.needs, decision.proposed is None) == (needs, bool(needs))


def test_a_flip_from_few_pairs_cannot_be_accepted_yet():
    decision = accepted(arms=HELPS, **TWO).play(**HURTS, trials=8)
    assert (decision.status, decision.needs, decision.proposed) == ("flipped", 4, None)


def test_observed_repeats_the_verdict_only_while_the_cell_is_the_same():
    cell = accepted(arms=HELPS, **TWO)
    assert cell.play(**HELPS).observed == "helps"
    assert cell.play(**HURTS).observed == "hurts"
    standing = cell.play(**HURTS)
    assert (standing.observed, standing.verdict) == ("not-yet-known", "hurts")


def test_a_probes_arm_that_disagrees_with_itself_leaves_the_verdict_unknown():
    assert Dictated(**TWO, script=[]).play(**HELPS).observed == "helps"
    decision = Dictated(**TWO, script=[]).play(control="F", skill="PF")
    assert (decision.observed, decision.verdict) == ("not-yet-known", "not-yet-known")
    low, high = comparisons(decision)[0].pass_rate.interval
    assert low < 0.5 < high


def test_a_flip_outranks_a_suspect_treatment_and_that_outranks_a_quiet_one():
    cell = accepted(arms={**HELPS, "rules": "P"}, **THREE)
    assert cell.play(**HELPS, rules="F", trials=2, write=False).status == "suspect"
    cell.play(**HELPS, rules="F")
    decision = cell.play(control="F", skill="F", rules="F", trials=2)
    assert "do not bear out" in decision.explanation
    assert decision.status == "flipped"


def test_nothing_is_proposed_while_any_treatment_is_suspect():
    cell = accepted(arms={**HELPS, "rules": "P"}, **THREE)
    cell.play(**HELPS, rules="F")
    assert cell.play(**HELPS, rules="P").proposed
    decision = cell.play(control="F", skill="F", rules="P", trials=2)
    assert (decision.status, decision.verdict, decision.proposed) == ("suspect", "helps", None)


def test_a_proposal_records_each_treatments_pairs_and_sums_them_up():
    decision = Dictated(**THREE).play(control="PF", skill="P", rules="PFP", trials=12)
    proposed = decision.proposed
    assert (proposed.kind, counts(proposed)) == ("ab", ("helps", 23, 24))
    assert proposed.figures["treatments"] == {
        "skill": {"verdict": "helps", "both": 1, "wins": 11},
        "rules": {"verdict": "helps", "both": 1, "wins": 10, "neither": 1},
    }
    assert proposed.figures["control"] == "control"
    skill, rules = proposed.summary.split("; ")
    assert skill.startswith("skill helps: pass rate +0.92")
    assert rules.startswith("rules helps: pass rate +0.83")
    assert Dictated(**TWO).play(**HELPS).proposed.summary.startswith("pass rate +1.00")


def test_the_report_gives_each_arms_trials_of_this_run_alone():
    cell = accepted(arms=HELPS, **TWO, margin=0.3)
    decision = cell.kind.decide(cell.cell, trials_of(control="FFP", skill="PP"))
    experiment = Experiment.model_validate(decision.detail)
    arms = {arm.name: (arm.passed, arm.trials) for arm in experiment.arms}
    assert (experiment.margin, arms) == (0.3, {"control": (1, 3), "skill": (2, 2)})
    assert [arm.pass_k for arm in experiment.arms] == [{1: 1, 2: 1}, {1: 1 / 3, 2: 0, 3: 0}]
    assert experiment.comparisons[0].treatment_pass_k == dict.fromkeys(range(1, 13), 1)
    assert experiment.comparisons[0].control_pass_k == dict.fromkeys(range(1, 13), 0)
    assert (experiment.comparisons[0].pairs, experiment.comparisons[0].verdict) == (12, "helps")
    assert decision.detail["comparisons"][0]["pass_rate"]["interval"][1:] == [1]


letters = st.text("PF", min_size=1, max_size=6)
nights = st.lists(
    st.tuples(letters, letters, st.sampled_from([None, 1]), st.booleans()), max_size=5
)


@given(st.sampled_from([{}, {"script": []}]), nights)
def test_only_a_known_verdict_is_proposed_or_the_same(keys, played):
    cell = Dictated(**TWO, **keys, max_trials=25)
    for control, skill, trials, accept in played:
        decision = cell.play(control=control, skill=skill, trials=trials)
        assert cell.order.count("control") == cell.order.count("skill") <= 25
        if decision.verdict == "not-yet-known":
            assert decision.status != "same"
            assert decision.proposed is None
        if accept and decision.proposed:
            cell.accept(decision)
