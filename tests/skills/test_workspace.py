import json

import pytest

ITERATION = "greet-workspace/iteration-1"


def graded(shop, folder, verdicts, *, iteration=1, **more):
    checks = [{"text": f"c{n}", "passed": bool(each)} for n, each in enumerate(verdicts)]
    summary = {"pass_rate": sum(verdicts) / len(verdicts)}
    path = f"greet-workspace/iteration-{iteration}/{folder}/grading.json"
    shop.write_json(path, {"expectations": checks, "summary": summary} | more)


def summary(shop, *args, code=0):
    return shop.flipwatch("skill", "greet-workspace", "--json", *args, code=code).json


@pytest.mark.parametrize("layout", ["eval-{}/{}/run-1", "topic-{}/{}", "{1}/eval-{0}"])
@pytest.mark.parametrize("control", ["without_skill", "old_skill"])
def test_means_and_delta_in_every_layout_with_the_candidate_first(shop, layout, control):
    for number, verdicts in enumerate([[0], [1, 0, 0, 0, 0], [1, 0], [1, 1, 0, 0]]):
        graded(shop, layout.format(number, "with_skill"), [1] * len(verdicts))
        graded(shop, layout.format(number, control), verdicts)
    result = summary(shop, "--min-delta", "0.7", "--min-pass-rate", "1")
    figures = result["run_summary"]
    assert list(figures) == ["with_skill", control, "delta"]
    assert figures["with_skill"]["pass_rate"]["mean"] == 1.0
    assert figures[control]["pass_rate"] == {"mean": 0.3, "stddev": 0.2449, "min": 0, "max": 0.5}
    assert figures["delta"]["pass_rate"] == "+0.70"
    assert result["metadata"]["runs_per_configuration"] == 1
    assert "0.71" in summary(shop, "--min-delta", "0.71", code=1)["gate_failures"][0]


def test_tokens_come_from_timing_and_never_from_characters(shop):
    extra = {"execution_metrics": {"output_chars": 900}, "timing": {"total_duration_seconds": 4}}
    graded(shop, "eval-1/with_skill", [1], **extra)
    graded(shop, "eval-1/without_skill", [0], **extra)
    shop.write_json(f"{ITERATION}/eval-1/with_skill/timing.json", {"total_tokens": 50})
    shop.write_json(f"{ITERATION}/eval-1/eval_metadata.json", {"eval_id": 1, "eval_name": "hello"})
    result = summary(shop)
    assert [run["result"]["tokens"] for run in result["runs"]] == [50, None]
    assert [run["eval_name"] for run in result["runs"]] == ["hello", "hello"]
    delta = {"pass_rate": "+1.00", "time_seconds": "+0.0", "tokens": None}
    assert result["run_summary"]["delta"] == delta


@pytest.mark.parametrize(
    "grading",
    [
        {"assertion_results": [{"text": "a", "passed": True}, {"text": "b", "passed": False}]},
        {"assertions": [{"expectation": "a", "passed": True}, {"passed": "false"}]},
        {"summary": {"passed": 1, "total": 2, "pass_rate": 50}},
    ],
)
def test_a_missing_summary_is_worked_out_and_a_lone_arm_has_no_delta(shop, grading):
    shop.write_json(f"{ITERATION}/eval-1/with_skill/grading.json", grading)
    figures = summary(shop, "--min-delta", "-1", code=1)["run_summary"]
    assert figures["with_skill"]["pass_rate"]["mean"] == 0.5
    assert figures["delta"]["pass_rate"] is None


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("grading.json", '{\n"expectations": [', "grading.json:2: not valid JSON"),
        ("grading.json", '{"expectations": [{"passed": null}]}', "has no `passed"),
        ("grading.json", '{"summary": {"total": 0, "pass_rate": 1}}', "no check was graded"),
        ("outputs/answer.md", "hi", "grading.json is missing"),
    ],
)
def test_a_run_that_was_not_graded_is_named_and_scores_nothing(shop, name, text, cause):
    graded(shop, "eval-1/with_skill/run-1", [1])
    shop.write(f"{ITERATION}/eval-1/with_skill/run-2/{name}", text)
    result = summary(shop, "--min-pass-rate", "0.9", code=4)
    assert result["run_summary"]["with_skill"]["pass_rate"]["mean"] == 1
    [unjudged] = result["not_judged"]
    assert unjudged["run_number"] == 2
    assert cause in unjudged["cause"]


def test_an_empty_iteration_is_no_success(shop):
    (shop.root / ITERATION).mkdir(parents=True)
    assert "NO_FIXTURES" in shop.flipwatch("skill", ITERATION, code=5).stdout


def test_checks_that_tell_nothing_and_unsteady_evals_are_flagged(shop):
    for run, unsteady in enumerate((1, 0), 1):
        graded(shop, f"eval-1/with_skill/run-{run}", [1, 0, 1])
        graded(shop, f"eval-1/without_skill/run-{run}", [1, 0, unsteady])
    flags = [(flag["kind"], flag["check"]) for flag in summary(shop)["flags"]]
    assert flags == [("passes_in_both", "c0"), ("fails_in_both", "c1"), ("high_variance", None)]


def test_iterations_are_compared_in_order_with_their_feedback(shop):
    for iteration, verdicts in {2: [0, 0], 9: [1, 0], 10: [0, 1]}.items():
        graded(shop, "eval-1/with_skill", verdicts, iteration=iteration)
    reviews = [{"run_id": "a", "feedback": "Too long"}, {"run_id": "b", "feedback": ""}]
    shop.write_json("greet-workspace/iteration-10/feedback.json", {"reviews": reviews})
    result = summary(shop)
    assert [each["pass_rates"]["with_skill"] for each in result["iterations"]] == [0, 0.5, 0.5]
    changes = [(each["check"], each["before"], each["now"]) for each in result["changes"]]
    assert changes == [("c0", 1, 0), ("c1", 0, 1)]
    assert result["feedback"] == {"a": "Too long"}
    assert "went from 1.00 to 0.00" in shop.flipwatch("skill", "greet-workspace").stdout


def test_a_benchmark_that_is_there_is_replaced_only_when_asked(shop):
    graded(shop, "eval-1/with_skill", [1])
    theirs = shop.write_json(f"{ITERATION}/benchmark.json", {"metadata": {"skill_name": "hi"}})
    assert summary(shop)["metadata"]["skill_name"] == "hi"
    assert "runs" not in json.loads(theirs.read_text())
    summary(shop, "--write")
    assert len(json.loads(theirs.read_text())["runs"]) == 1
