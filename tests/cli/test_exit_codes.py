"""What each command exits with, as the tables in docs/ promise. Scripts rely on the numbers."""

from pathlib import Path

import pytest

from flipwatch.compare import AgentComparison, CaseComparison
from flipwatch.decide.comparison import Comparison, Estimate
from flipwatch.evaluate.results import (
    Behaviour,
    CaseScore,
    Component,
    Dimension,
    Effectiveness,
    Evaluation,
    RubricScore,
    WorkScore,
)
from flipwatch.github.action.publish import _job_result
from flipwatch.github.action.steps import Plan, Result
from flipwatch.model.report import CellResult, RunReport
from flipwatch.releases.bisect import Bisection, CaseBisection
from flipwatch.releases.measurement import Measurement
from flipwatch.releases.sweep import Timeline, TimelineRow
from flipwatch.releases.watch import NewRelease, WatchResult
from flipwatch.skills.results import (
    Benchmark,
    GradedRun,
    QueryResult,
    RunResult,
    Triggers,
    UnjudgedRun,
)

GATE = {"gate_failures": ["below the gate"]}
UNSCORED = "INSUFFICIENT_EVIDENCE"


def cells(statuses):
    return [CellResult(case="case", agent="claude", status=each) for each in statuses.split()]


def report(statuses, **fields):
    return RunReport(cells=cells(statuses), **fields)


@pytest.mark.parametrize(
    ("statuses", "fields", "code"),
    [
        ("same", {}, 0),
        ("suspect", {}, 0),
        ("new edited skipped", {}, 0),
        ("same", GATE, 1),
        ("same flipped", {}, 3),
        ("same error", {}, 4),
        ("same", {"cancelled": True}, 4),
        ("skipped", {}, 5),
        ("", {}, 5),
    ],
)
def test_a_run_exits_with_what_it_found(statuses, fields, code):
    assert report(statuses, **fields).exit_code == code


@pytest.mark.parametrize(("statuses", "code"), [("flipped error", 3), ("error", 4), ("skipped", 1)])
def test_a_flip_outranks_an_error_then_a_gate_then_an_empty_run(statuses, code):
    assert report(statuses, **GATE).exit_code == code


@pytest.mark.parametrize(
    ("statuses", "banner"),
    [
        ("error error error error same", "INFRA_FAILURE"),
        ("error error error same", None),
        ("error skipped skipped", "INFRA_FAILURE"),
        ("skipped", "NO_FIXTURES"),
    ],
)
def test_a_run_is_an_infra_failure_from_four_errors_in_five_cells_that_ran(statuses, banner):
    assert report(statuses).banner == banner


def test_an_agent_wide_row_is_not_a_cell_that_ran():
    row = CellResult(case="agent/claude", agent="claude", status="same", kind="agent")
    assert RunReport(cells=[row]).exit_code == 5
    assert RunReport(cells=[row, *cells("error")]).banner == "INFRA_FAILURE"


def comparison(verdict):
    counts = {"pairs": 10, "control_passed": 5, "treatment_passed": 5}
    estimate = Estimate(difference=0, interval=(-1, 1))
    return Comparison(treatment="b", verdict=verdict, pass_rate=estimate, **counts)


@pytest.mark.parametrize(
    ("verdicts", "error", "code"),
    [
        (["helps"], None, 0),
        (["hurts"], None, 0),
        (["not-yet-known"], None, 0),
        (["helps"], "rate limit", 4),
        ([], "rate limit", 4),
        ([], None, 5),
    ],
)
def test_compare_exits_0_whatever_the_verdict_unless_a_case_was_kept_out(verdicts, error, code):
    cases = [
        CaseComparison(case="one", skipped="variants"),
        CaseComparison(case="two", error=error),
    ]
    comparisons = [comparison(each) for each in verdicts]
    result = AgentComparison(control="a", margin=0.2, cases=cases, comparisons=comparisons)
    assert result.exit_code == code


SCORED = CaseScore(id="scored", verdict="OK", score=9)
FAULT = CaseScore(id="fault", verdict="ROT", error="the judge timed out")
SKIPPED = CaseScore(id="skipped", verdict="SKIPPED")


def rubric(verdict, *cases):
    score = 9 if SCORED in cases else None
    return RubricScore(name="review", agent="judge", verdict=verdict, score=score, cases=cases)


@pytest.mark.parametrize(
    ("rubrics", "fields", "code", "banner"),
    [
        ([rubric("OK", SCORED)], {"cells": cells("same")}, 0, None),
        ([rubric("ROT", SCORED)], {}, 0, None),
        ([rubric("ROT", SCORED)], GATE, 1, None),
        ([rubric("NO_FIXTURES")], GATE, 1, "NO_FIXTURES"),
        ([rubric("ROT", SCORED, FAULT)], {"cells": cells("same flipped"), **GATE}, 3, None),
        ([rubric("ERROR", SCORED, *[FAULT] * 3)], GATE, 4, None),
        ([rubric("ERROR", SCORED, *[FAULT] * 4)], {}, 4, "INFRA_FAILURE"),
        ([rubric("ERROR", FAULT, SKIPPED)], {}, 4, "INFRA_FAILURE"),
        ([], {}, 5, "NO_FIXTURES"),
        ([rubric("NO_FIXTURES")], {}, 5, "NO_FIXTURES"),
        ([rubric(UNSCORED, SKIPPED)], {}, 5, UNSCORED),
        ([rubric("OK", SCORED), rubric("NO_FIXTURES")], {}, 5, None),
    ],
)
def test_evaluating_rubrics_ranks_its_codes_as_a_run_does(rubrics, fields, code, banner):
    result = Evaluation(rubrics=rubrics, **fields)
    assert (result.exit_code, result.banner) == (code, banner)


def recorded_work(mean=None, component=None, judge=()):
    """`judge` has the score or error of each piece's D5, the one dimension that a judge gives."""
    counted = Dimension(id="D1", name="counted", weight=1, score=mean)
    asked = [Dimension(id="D5", name="judged", weight=1, **answer) for answer in judge]
    score = {"weighted_mean": mean, "verdict": UNSCORED if mean is None else "ROT"}
    works = [WorkScore(id="work", dimensions=[counted, each], **score) for each in asked]
    parts = [Component(name="prevention", weight=1, score=component)]
    return Evaluation(
        behaviour=Behaviour(id="all", dimensions=[], works=works, **score),
        effectiveness=Effectiveness(components=parts, overall=None, status=UNSCORED, events=0),
    )


@pytest.mark.parametrize(
    ("work", "code", "banner"),
    [
        ({"mean": 0}, 0, None),
        ({"component": 0}, 0, None),
        ({"mean": 1, "judge": [{"error": "timed out"}, {"score": 0}]}, 4, None),
        ({"mean": 1, "judge": [{"error": "timed out"}, {}]}, 4, "INFRA_FAILURE"),
        ({}, 5, UNSCORED),
    ],
)
def test_evaluating_recorded_work_needs_one_score_even_if_it_is_zero(work, code, banner):
    result = recorded_work(**work)
    assert (result.exit_code, result.banner) == (code, banner)


GRADED = [GradedRun(eval_id=1, configuration="with_skill", result=RunResult(pass_rate=0))]
UNJUDGED = [UnjudgedRun(eval_id=2, configuration="with_skill", cause="rate limit")]


def triggers(*errors, **fields):
    results = [QueryResult(query="q", should_trigger=True, errors=each) for each in errors]
    return Triggers(skill_name="pdf", results=results, **fields)


@pytest.mark.parametrize(
    ("result", "code"),
    [
        (Benchmark(runs=GRADED), 0),
        (Benchmark(triggers=triggers([])), 0),
        (Benchmark(runs=GRADED, **GATE), 1),
        (Benchmark(runs=GRADED, not_judged=UNJUDGED, **GATE), 4),
        (Benchmark(not_judged=UNJUDGED), 4),
        (Benchmark(runs=GRADED, triggers=triggers([], ["rate limit"])), 4),
        (Benchmark(), 5),
        (triggers([]), 0),
        (triggers([], **GATE), 1),
        (triggers([], ["rate limit"], **GATE), 4),
        (triggers(), 5),
    ],
)
def test_a_skill_fails_only_on_a_gate_an_unjudged_run_or_nothing_to_grade(result, code):
    assert result.exit_code == code


@pytest.mark.parametrize(
    ("statuses", "code"),
    [
        ("found", 0),
        ("same", 1),
        ("range", 4),
        ("error", 4),
        ("skipped", 5),
        ("found same skipped", 0),
        ("same skipped", 1),
        ("found range", 4),
        ("found error", 4),
    ],
)
def test_bisect_exits_0_when_it_names_a_release_and_leaves_no_search_open(statuses, code):
    ends = {"old": "1.0.0", "new": "2.0.0", "summary": ""}
    cases = [CaseBisection(case="case", status=each, **ends) for each in statuses.split()]
    assert Bisection(agent="claude", cases=cases).exit_code == code


@pytest.mark.parametrize(
    ("verdicts", "stopped", "code"),
    [
        (["pass", "fail"], None, 0),
        (["pass", None], None, 4),
        (["pass"], "the budget is spent", 4),
        ([], "the budget is spent", 4),
        ([], None, 5),
    ],
)
def test_a_sweep_exits_0_on_a_change_and_4_on_a_release_left_unjudged(verdicts, stopped, code):
    points = [Measurement(version=f"1.0.{n}", verdict=each) for n, each in enumerate(verdicts)]
    rows = [TimelineRow(case="case", points=points)]
    assert Timeline(agent="claude", title="Claude", rows=rows, stopped=stopped).exit_code == code


@pytest.mark.parametrize(
    ("runs", "registry_answers", "code"),
    [
        ([], True, 0),
        ([0, 0], True, 0),
        ([0, 3, 4, 5], True, 3),
        ([0, 4, 5], True, 4),
        ([5, 5], True, 5),
        ([], False, 4),
        ([0], False, 4),
        ([3], False, 3),
    ],
)
def test_watch_exits_with_the_worst_of_its_runs(runs, registry_answers, code):
    release = {"agent": "claude", "version": "2.0.0", "run": "run", "verdict": "not judged"}
    releases = [NewRelease(exit_code=each, **release) for each in runs]
    errors = {} if registry_answers else {"codex": "no answer"}
    assert WatchResult(releases=releases, errors=errors).exit_code == code


def job(*reports, code=None, accepted=False, **inputs):
    plan = Plan(task="run", folder=Path(), checkout=Path(), suite=Path(), **inputs)
    result = Result(code=reports[0].exit_code if code is None else code)
    return _job_result(plan, result, list(reports), accepted)


@pytest.mark.parametrize(
    ("run", "code"),
    [
        (report("same"), 0),
        (report("same", **GATE), 1),
        (report("flipped"), 3),
        (report("error"), 4),
        (report("skipped"), 5),
    ],
)
def test_the_actions_job_ends_as_its_run_did_but_a_shard_leaves_that_to_merge(run, code):
    assert job(run) == code
    assert job(run, is_shard=True) == 0


@pytest.mark.parametrize("excuse", [{"fail_on_flip": False}, {"accepted": True}])
@pytest.mark.parametrize(
    ("runs", "code"),
    [
        ([report("flipped")], 0),
        ([report("flipped", **GATE)], 1),
        ([report("flipped error", **GATE)], 4),
        ([report("flipped"), report("error")], 4),
        ([report("skipped")], 5),
    ],
)
def test_a_flip_that_may_not_fail_the_job_hides_nothing_else(runs, code, excuse):
    assert job(*runs, **excuse) == code


@pytest.mark.parametrize("is_shard", [False, True])
@pytest.mark.parametrize(
    ("reports", "code"), [([], 2), ([], 4), ([report("same")], 70), ([report("flipped")], 143)]
)
def test_a_job_with_no_report_or_a_broken_off_run_always_fails(reports, code, is_shard):
    assert job(*reports, code=code, is_shard=is_shard, fail_on_flip=False) == code
