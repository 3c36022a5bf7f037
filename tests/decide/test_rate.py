import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.decisions_world import trial_with
from flipwatch.engine.job import CellJob
from flipwatch.model.baseline import Baseline
from flipwatch.model.trial import Trial
from tests.support.cells import OUTCOMES, Dictated, accepted, counts

PROBE = {"script": []}
FLAKY = "PFPFPFPFPF"


@pytest.mark.parametrize(("keys", "enough"), [({}, 10), (PROBE, 2)])
def test_a_new_cell_gathers_once_and_then_pools(keys, enough):
    cell = Dictated(**keys)
    assert counts(cell.play("P").proposed) == ("pass", enough, enough)
    decision = cell.play("P")
    assert (decision.status, cell.trials) == ("new", 1)
    assert decision.proposed.trials == enough + 1


@pytest.mark.parametrize(("keys", "enough"), [({}, 10), (PROBE, 2)])
def test_a_waiting_cell_proposes_what_it_does_now(keys, enough):
    cell = Dictated(**keys)
    cell.play("P")
    assert counts(cell.play("F").proposed) == ("fail", 0, enough)
    assert counts(cell.play("F").proposed) == ("fail", 0, enough + 1)


@pytest.mark.parametrize(
    ("name", "value"), [("version", "2.0"), ("settings", "other"), ("subject", {"AGENTS.md": "b"})]
)
def test_a_waiting_cell_pools_only_trials_of_what_is_under_test_now(name, value):
    cell = Dictated()
    cell.play("P")
    setattr(cell.cell, name, value)
    assert cell.play("P", trials=1).needs == 9
    assert (cell.play("P").proposed.trials, cell.trials) == (10, 9)


def test_too_few_trials_are_never_proposed():
    cell = Dictated()
    decision = cell.play("P", trials=1)
    assert (decision.proposed, decision.needs) == (None, 9)
    assert cell.play("P", trials=4).needs == 5
    assert cell.play("P").proposed.trials == 10


def test_an_edited_case_is_not_drift():
    cell = accepted("P")
    cell.cell.baseline.fingerprint = "before"
    decision = cell.play("F")
    assert (decision.status, counts(decision.proposed)) == ("edited", ("fail", 0, 10))


def test_editing_a_case_with_a_typed_verdict_leaves_its_flip_behind():
    cell = Dictated(expected="pass")
    assert cell.play("F").status == "flipped"
    cell.cell.fingerprint = "edited"
    decision = cell.play("P")
    assert (decision.status, cell.trials) == ("same", 1)
    assert "recovered" not in decision.explanation


@pytest.mark.parametrize("live_cells", [1, 1000])
@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize(("was", "now", "verdict"), [("P", "F", "fail"), ("F", "P", "pass")])
def test_a_steady_change_flips_in_one_run_and_back_again(was, now, verdict, typed, live_cells):
    expected = "pass" if was == "P" else "fail"
    cell = (
        Dictated(live_cells, expected=expected) if typed else accepted(was, live_cells=live_cells)
    )
    decision = cell.play(now)
    assert (decision.status, decision.verdict, cell.trials) == ("flipped", verdict, 10)
    cell.accept(decision)
    assert (cell.play(now).status, cell.trials) == ("same", 1)
    assert cell.play(was).status == "flipped"


@pytest.mark.parametrize(("trials", "status"), [(1, "suspect"), (2, "suspect"), (4, "flipped")])
def test_exact_trials_flip_only_when_they_suffice(trials, status):
    cell = accepted("P")
    decision = cell.play("F", trials=trials)
    assert (decision.status, decision.proposed, cell.trials) == (status, None, trials)


def test_a_large_suite_needs_more_evidence_for_an_alarm():
    assert accepted("P", live_cells=30).play("F", trials=4).status == "flipped"
    assert accepted("P", live_cells=1000).play("F", trials=4).status == "suspect"


def test_a_flip_from_few_trials_pools_until_it_can_be_accepted():
    cell = accepted("P")
    assert cell.play("F", trials=4).needs == 6
    assert (counts(cell.play("F").proposed), cell.trials) == (("fail", 0, 10), 6)


def test_one_failure_among_passes_is_noise():
    cell = accepted("P")
    cell.play("P", nights=30)
    assert cell.play("FP").status == "same"
    assert 1 < cell.trials <= 6


def test_a_bad_night_needs_a_second_night():
    cell = accepted("P")
    cell.play("P", nights=45)
    assert cell.play("FPF" * 2 + "PPF" * 4).status == "suspect"
    decision = cell.play("FPF" * 6)
    assert (decision.status, decision.verdict) == ("flipped", "flaky")


@pytest.mark.parametrize(("now", "verdict"), [("F", "fail"), ("P", "pass")])
def test_a_flaky_cell_flips_either_way(now, verdict):
    cell = accepted(FLAKY)
    decision = cell.play(now, nights=8)
    assert (decision.status, decision.proposed.expected) == ("flipped", verdict)


def test_a_standing_flip_costs_one_trial_and_outlives_the_memory():
    cell = accepted("P")
    first = cell.play("F")
    assert cell.play("F", write=False).standing
    last = cell.play("F", nights=70)
    assert (last.status, last.standing, last.since) == ("flipped", True, first.since)
    assert (cell.trials, last.proposed.passed) == (1, 0)
    assert cell.play("P").status == "same"


def test_a_contrary_trial_is_followed_up_until_the_flip_stands_or_recovers():
    cell = accepted("P")
    cell.play("F")
    assert cell.play("PF").status == "flipped"
    assert cell.trials > 1
    assert cell.play("P", trials=1).status == "flipped"
    assert cell.play("P").explanation.startswith("recovered")
    decision = cell.play("P")
    assert (decision.status, decision.rate, cell.trials) == ("same", 1, 1)
    again = cell.play("F")
    assert (again.status, again.standing) == ("flipped", False)


def test_a_flip_that_is_accepted_late_is_over():
    cell = accepted("P")
    cell.accept(cell.play("F"))
    merged_later, cell.cell.baseline = cell.cell.baseline, Baseline(expected="pass")
    cell.play("F", nights=3)
    cell.cell.baseline = merged_later
    assert cell.play("F").status == "same"


def test_a_flip_that_is_accepted_late_has_nothing_to_recover_from():
    cell = accepted("P")
    before = cell.cell.baseline
    cell.accept(cell.play("F"))
    merged_later, cell.cell.baseline = cell.cell.baseline, before
    assert cell.play("F", nights=3).standing
    cell.cell.baseline = merged_later
    decision = cell.play("F")
    assert (decision.status, cell.trials) == ("same", 1)
    assert "recovered" not in decision.explanation


def test_the_baselines_own_trials_count_once():
    cell = accepted("P")
    cell.play("P", nights=4)
    line = "failed 10 of 10 in this run, after 14 of 14 passes since 2 January"
    assert cell.play("F").explanation == line


def test_typing_the_new_verdict_ends_a_flip():
    cell = Dictated(expected="pass")
    cell.play("P", nights=20)
    assert cell.play("F").status == "flipped"
    cell.cell.case = cell.cell.case.model_copy(update={"expected": "fail"})
    decision = cell.play("F")
    assert (decision.status, decision.rate) == ("same", 0)


def test_runs_from_before_a_typed_date_do_not_count():
    cell = Dictated()
    cell.play("F", nights=10)
    cell.play("P", write=False)  # A day passes.
    cell.cell.baseline = Baseline(expected="pass", since=cell.cell.today)
    decision = cell.play("P")
    assert (decision.status, decision.rate, cell.trials) == ("same", 1, 1)


def test_a_verdict_typed_over_the_counts_of_its_opposite_outranks_them():
    cell = accepted("P")
    cell.cell.baseline.expected = "fail"
    decision = cell.play("P")
    assert (decision.status, decision.verdict) == ("flipped", "pass")


def test_a_typed_verdict_gets_a_quiet_proposal_once_trials_have_pooled():
    cell = Dictated(expected="pass")
    assert cell.play("P", nights=9).proposed is None
    decision = cell.play("P")
    assert (decision.status, counts(decision.proposed)) == ("same", ("pass", 10, 10))


def test_a_mislabelled_baseline_is_corrected_without_an_alarm():
    cell = accepted("FFP")
    assert cell.cell.baseline.expected == "pass"
    decisions = [cell.play("PF"[night % 2] + "PF" * 8) for night in range(40)]
    assert "flipped" not in {decision.status for decision in decisions}
    assert (decisions[-1].status, decisions[-1].proposed.expected) == ("same", "flaky")


@pytest.mark.parametrize("keys", [{}, PROBE])
def test_a_failing_cell_does_not_hide_a_regression(keys):
    cell = accepted("F", **keys)
    decision = cell.play("X")
    assert (decision.status, decision.verdict) == ("flipped", "fail")
    assert decision.detail["regressed_graders"] == ["grader 2", "grader 3"]
    assert (cell.play("X").standing, cell.trials) == (True, 1)
    assert cell.play("F").status == "same"
    cell.accept(cell.play("X"))
    assert cell.play("X").status == "same"


def test_graders_share_their_cells_allowance_so_each_needs_more_evidence():
    assert accepted("P").play("X", trials=4).status == "flipped"
    assert accepted("F").play("X", trials=4).status == "suspect"


def test_going_back_to_fail_with_more_graders_failing_is_no_recovery():
    cell = accepted("F")
    assert cell.play("P").status == "flipped"
    decision = cell.play("X")
    assert (decision.status, decision.verdict) == ("flipped", "fail")
    assert decision.detail["regressed_graders"] == ["grader 2", "grader 3"]


def test_graders_are_watched_under_a_typed_verdict_too():
    cell = Dictated(expected="fail")
    cell.play("F", nights=10)
    assert cell.play("X").status == "flipped"


def test_one_failure_flips_a_strict_case_until_ten_clean_trials():
    cell = accepted("P", strict=True)
    assert cell.play("FP", trials=1, write=False).status == "flipped"
    assert counts(cell.play("FP").proposed) == ("flaky", 9, 10)
    assert cell.play("PPF").status == "flipped"
    assert (cell.play("P").status, cell.trials) == ("same", 10)


def test_the_case_sets_the_rate_that_counts_as_pass():
    assert Dictated(pass_rate=0.6).play("FFFP").verdict == "pass"
    assert Dictated(pass_rate=0.95).play("FP").verdict == "flaky"


def test_a_probe_costs_one_trial_and_one_repeat_confirms_a_flip():
    cell = accepted("P", **PROBE)
    assert (cell.play("P").status, cell.trials) == ("same", 1)
    assert cell.play("F", trials=1).status == "suspect"
    assert (counts(cell.play("F").proposed), cell.trials) == (("fail", 0, 2), 2)
    assert (cell.play("F").standing, cell.trials) == (True, 1)
    assert cell.play("PF").status == "flipped"
    assert cell.play("P").status == "same"
    assert (cell.play("P").status, cell.trials) == ("same", 1)


def test_a_probe_that_disagrees_with_itself_is_flaky():
    decision = accepted("P", **PROBE).play("FP")
    assert (decision.status, decision.observed, decision.proposed) == ("suspect", "flaky", None)


def test_one_failure_flips_a_strict_probe():
    assert counts(accepted("P", strict=True, **PROBE).play("FP").proposed) == ("flaky", 1, 2)


def test_only_a_cell_with_a_known_rate_counts_towards_agent_wide_drift():
    cell = Dictated(expected="pass")
    assert "sample" not in cell.play("P", trials=10).detail
    assert cell.play("FP").detail["sample"] == {"failed": 1, "trials": 1, "usual": 0.003, "of": 10}


def test_nonsense_in_the_history_is_passed_over():
    cell = accepted("F")
    cell.play("F", nights=2)
    cell.history[-1].data = {"flip": 7}
    cell.history[-2].data = {"failures": {"grader 2": 99}}
    assert cell.play("F").status == "same"


letters = st.text("PFXG", min_size=1, max_size=12)
nights = st.lists(st.tuples(letters, st.sampled_from([None, None, 1, 5])), max_size=8)
cases = st.sampled_from([{}, PROBE, {"strict": True}, {"pass_rate": 1}, {"expected": "flaky"}])


@given(cases, letters, nights, st.booleans())
def test_any_run_ends_and_a_plain_one_can_be_accepted(keys, first, later, accept):
    cell = Dictated(**keys)
    decision = cell.play(first)
    if accept and decision.proposed:
        cell.accept(decision)
    for outcomes, trials in later:
        decision = cell.play(outcomes, trials=trials)
        assert cell.trials == trials if trials else cell.trials <= 26
        if decision.status in ("new", "flipped") and not trials:
            assert decision.proposed.expected == decision.verdict
        if decision.proposed:
            assert decision.proposed.trials >= (2 if keys == PROBE else 10)


@given(st.text("PFE", min_size=1).filter(lambda text: text.strip("E")))
def test_errors_never_move_a_decision(outcomes):
    cell = accepted("P")
    error = Trial(case="case", agent="simulated", outcome="error")

    def decide(text):
        trials = [error if each == "E" else trial_with(OUTCOMES[each]) for each in text]
        job = CellJob(cell.cell, cell.kind, trials=trials)
        return job.undecided, job.kind.decide(job.cell, job.judged)

    assert decide(outcomes) == decide(outcomes.replace("E", ""))
