"""Findings that end because the suite changed: accepted, or left without a case or an agent."""

import pytest

from flipwatch.github.publish.apply import apply_run
from flipwatch.model.baseline import Baseline
from tests.github.choices.world import (
    AGENTS,
    FAILING,
    PASSING,
    SUITE,
    accepting,
    cases,
    cell,
    ending,
    report,
    suite,
)

RECORDED_ANEW = PASSING.model_copy(update={"run": "night-01"})
WITHOUT_ANN = suite(agents={"bob": AGENTS["bob"]})


def test_a_quiet_night_does_not_fetch_the_base_branch(memory):
    quiet = report("a same", "b skipped", "c suspect")
    apply_run(memory, quiet, SUITE, lambda: pytest.fail("it was fetched"), None)


@pytest.mark.parametrize(
    ("change", "end"),
    [
        ({"expected": "fail"}, "accepted"),
        ({"fingerprint": "second"}, "accepted"),
        ({"run": "night-01"}, "accepted"),
        ({"action": "Looking into it"}, None),
    ],
    ids=["verdict", "case-text", "recorded-anew", "only-a-note"],
)
def test_a_flip_is_accepted_by_another_baseline_on_the_base_branch(memory, change, end):
    memory.record("a flipped", "b flipped")
    memory.base = accepting("a", PASSING.model_copy(update=change))
    memory.record("c same")
    for records in (memory.state.flips, memory.state.proposals):
        assert (ending(records, "a"), ending(records, "b")) == (end, None)


def test_a_baseline_that_is_only_in_the_checkout_accepts_nothing(memory):
    memory.record("a flipped")
    memory.checkout = accepting("a")
    memory.record("c same")
    assert cases(memory.state.flips) == ["a"]


def test_another_baseline_does_not_end_an_error(memory):
    memory.record("a error")
    memory.base = accepting("a")
    memory.record("c same")
    assert cases(memory.state.errors) == ["a"]


@pytest.mark.parametrize("status", ["flipped", "new", "edited"])
def test_a_change_that_was_accepted_during_the_run_is_not_reported(memory, status):
    memory.base = accepting("a")
    memory.record(f"a {status}")
    assert cases(memory.state.flips) == cases(memory.state.proposals) == []


def test_a_flip_with_no_proposal_yet_can_be_accepted_during_the_run_too(memory):
    memory.base = accepting("a")
    memory.record(cell("a flipped", proposed=None))
    assert cases(memory.state.flips) == []


def test_what_must_have_been_accepted_is_the_proposal_and_not_the_verdict(memory):
    memory.base = accepting("a")
    memory.record(cell("a flipped", proposed=Baseline(expected="flaky")))
    assert cases(memory.state.flips) == ["a"]


def test_a_standing_flip_that_was_accepted_during_the_run_ends(memory):
    memory.record("a flipped")
    memory.base = accepting("a")
    memory.record("a flipped")
    assert (cases(memory.state.flips), ending(memory.state.flips, "a")) == ([], "accepted")


def test_a_flip_that_keeps_its_verdict_is_not_taken_for_accepted(memory):
    memory.checkout = memory.base = accepting("a")
    memory.record(cell("a flipped", baseline=FAILING, expected="fail"))
    assert cases(memory.state.flips) == ["a"]


def test_a_flip_against_baselines_that_were_never_pushed_is_one_flip_night_after_night(memory):
    memory.base = accepting("a", RECORDED_ANEW)
    memory.record("a flipped")
    memory.record("a flipped")
    assert (cases(memory.state.flips), ending(memory.state.flips, "a")) == (["a"], None)


def test_a_flip_against_a_baseline_that_was_recorded_anew_is_another_flip(memory):
    memory.record("a flipped")
    memory.checkout = memory.base = accepting("a", RECORDED_ANEW)
    memory.record(cell("a flipped", baseline=RECORDED_ANEW))
    assert (cases(memory.state.flips), ending(memory.state.flips, "a")) == (["a"], "accepted")


def test_a_cell_that_was_skipped_does_not_hold_up_its_acceptance(memory):
    memory.record("a flipped")
    memory.base = accepting("a", RECORDED_ANEW)
    memory.record("a skipped")
    assert ending(memory.state.flips, "a") == "accepted"


@pytest.mark.parametrize(
    ("keys", "end"),
    [
        ({"expected": "pass"}, None),
        ({"expected": "fail"}, "accepted"),
        ({"expected": "pass", "per_cli": {"claude": {"expected": "fail"}}}, "accepted"),
        ({"expected": "pass", "per_cli": {"codex": {"expected": "fail"}}}, None),
    ],
    ids=["unchanged", "changed", "changed-for-its-cli", "changed-for-another-cli"],
)
def test_with_no_baseline_a_flip_is_accepted_by_what_the_case_expects(memory, keys, end):
    memory.checkout = memory.base = suite(baseline=None, expected="pass")
    memory.record(cell("a flipped", baseline=None))
    memory.base = suite(baseline=None, **keys)
    memory.record("c same")
    assert ending(memory.state.flips, "a") == end


@pytest.mark.parametrize(
    "smaller",
    [suite(cases="c"), WITHOUT_ANN, suite(clis=["codex"])],
    ids=["case-deleted", "agent-deleted", "case-runs-elsewhere"],
)
def test_findings_end_with_their_case_or_their_agent(memory, smaller):
    memory.record("a flipped", "b error")
    memory.checkout = memory.base = smaller
    memory.record("c same bob")
    state = memory.state
    assert ending(state.flips, "a") == ending(state.proposals, "a") == "removed"
    assert ending(state.errors, "b") == "removed"


@pytest.mark.parametrize("side", ["checkout", "base"])
@pytest.mark.parametrize("smaller", [suite(cases="c"), WITHOUT_ANN], ids=["case", "agent"])
def test_a_flip_stands_while_the_checkout_or_the_base_branch_has_its_cell(memory, side, smaller):
    memory.record("a flipped")
    setattr(memory, side, smaller)
    memory.record("c same bob")
    assert cases(memory.state.flips) == ["a"]


def test_a_cell_that_the_run_reports_is_not_taken_for_removed(memory):
    memory.record("elsewhere flipped")
    memory.record("elsewhere flipped")
    assert ending(memory.state.flips, "elsewhere") is None


@pytest.mark.parametrize(
    ("case", "kind", "agent", "had_baseline", "has_baseline", "end"),
    [
        ("rubric/tests", "rubric", "work", True, True, None),
        ("rubric/tests", "rubric", "work", True, False, "removed"),
        ("rubric/tests", "rubric", "work", False, False, None),
        ("agent/ann", "agent", "ann", True, True, None),
        ("agent/ann", "agent", "ann", True, False, "removed"),
        ("agent/gone", "agent", "gone", True, True, "removed"),
    ],
)
def test_a_cell_with_no_case_file_is_dropped_with_its_baseline_or_its_agent(
    memory, case, kind, agent, had_baseline, has_baseline, end
):
    baseline = PASSING if had_baseline else None
    memory.record(cell(f"{case} flipped {agent}", kind=kind, baseline=baseline))
    if has_baseline:
        memory.checkout = memory.base = SUITE.with_baselines({(case, agent): PASSING})
    memory.record("c same")
    assert ending(memory.state.flips, case, agent) == end
