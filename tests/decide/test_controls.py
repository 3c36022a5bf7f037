"""A control is a script that must pass, or must fail, if the case's graders are any good."""

import datetime

import pytest

from flipwatch.decide.kind import CaseCell
from flipwatch.decide.kinds.control import ControlKind
from flipwatch.model.agent import AgentSpec, Role, Team
from flipwatch.model.case import Case
from flipwatch.model.trial import Grade, Trial

ALONE = AgentSpec(command=["true"])
TEAM = AgentSpec(team=Team(agent="claude", roles=[Role(name="coder")]))
VARIANTS = {"control": {}, "skill": {}}


def cell(spec=ALONE, trials=None, **keys):
    today = datetime.date(2026, 1, 1)
    case = Case(**keys)
    return CaseCell(id="case", agent="a", today=today, case=case, spec=spec, exact_trials=trials)


def trial(outcome, variant=""):
    grades = [Grade(grader=name, outcome=outcome, reason="missing") for name in ("tag", "notes")]
    return Trial(case="case", agent="a", variant=variant, outcome=outcome, grades=grades)


@pytest.mark.parametrize(
    ("script", "spec", "variants", "played"),
    [
        pytest.param([], ALONE, {}, [""], id="a plain case"),
        pytest.param([], ALONE, VARIANTS, ["control", "skill"], id="one script for all variants"),
        pytest.param({"skill": []}, ALONE, VARIANTS, ["skill"], id="a script for one variant"),
        pytest.param({"coder": []}, TEAM, {}, [""], id="a script for each role"),
        pytest.param({"coder": []}, TEAM, VARIANTS, ["control", "skill"], id="roles and variants"),
        pytest.param({"coder": []}, ALONE, {}, [""], id="roles without a team"),
    ],
)
def test_a_control_is_played_once_on_each_variant_it_is_for(script, spec, variants, played):
    kind, control = ControlKind(script), cell(spec, variants=variants)
    assert kind.next_trials(control, []) == played
    assert kind.next_trials(control, [trial("pass", name) for name in played]) == []


def test_exact_trials_play_each_variant_that_often():
    control = cell(trials=2, variants=VARIANTS)
    left = ControlKind([]).next_trials(control, [trial("pass", "control")])
    assert sorted(left) == ["control", "skill", "skill"]


@pytest.mark.parametrize(
    ("must", "explanation"),
    [("pass", "passed, as it must"), ("fail", "failed, as it must (tag: missing)")],
)
def test_a_control_that_does_as_it_must_is_the_same(must, explanation):
    decision = ControlKind([]).decide(cell(expected=must), [trial(must)])
    assert (decision.status, decision.observed, decision.verdict) == ("same", must, must)
    assert decision.explanation == explanation


@pytest.mark.parametrize(
    ("must", "did", "explanation"),
    [
        ("pass", "fail", "failed, though it must pass: the graders reject good work"),
        ("fail", "pass", "passed, though it must fail: the graders cannot tell it from good work"),
    ],
)
def test_one_trial_that_misbehaves_flips_a_control_and_is_shown(must, did, explanation):
    wrong = trial(did)
    decision = ControlKind([]).decide(cell(expected=must), [trial(must), wrong, trial(must)])
    assert (decision.status, decision.observed, decision.verdict) == ("flipped", did, did)
    assert (decision.explanation, decision.exhibit, decision.proposed) == (explanation, wrong, None)
