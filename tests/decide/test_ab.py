import pytest
from hypothesis import given
from hypothesis import strategies as st

from flipwatch.decide.comparison import Experiment
from flipwatch.model.baseline import Baseline
from tests.support.cells import Dictated, accepted

TWO = {"variants": {"skill": {}, "control": {}}}
THREE = {"variants": {"control": {}, "skill": {}, "rules": {}}}
HELPS = {"control": "F", "skill": "P"}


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
