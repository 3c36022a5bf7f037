import pytest

from tests.support.greeting import GOOD, counting, greeting_suite, with_baselines

DID_NOT = [{"file_absent": "forbidden.txt"}]


def test_a_timeout_fails_a_case_whose_graders_all_hold(project):
    greeting_suite(project, "sleep 600", graders=DID_NOT, timeout=0.3)
    cell = project.run("--trials", 1).cell
    assert (cell["observed"], cell["errors"]) == ("fail", 0)
    assert cell["exhibit"]["reasons"] == ["ending: timed out after 0.3 s"]


def test_a_crash_is_not_judged_and_reaches_neither_baseline_nor_history(project):
    with_baselines(project)
    kept = [project.read(path) for path in (".flipwatch/history.jsonl", "baselines/greet.yaml")]
    project.write("agent.sh", "echo out of memory >&2; exit 7")

    cell = project.run(code=4).cell
    assert (cell["status"], cell["observed"], cell["trials"]) == ("error", None, 0)
    assert cell["explanation"] == "crashed: exited 7: out of memory"
    assert (project.last_run / "report.md").read_text().startswith("# INFRA_FAILURE")
    project.flipwatch("accept", code=None)
    assert [project.read(p) for p in (".flipwatch/history.jsonl", "baselines/greet.yaml")] == kept


def test_an_occasional_crash_is_made_up_for(project):
    greeting_suite(project, counting(project, f"[ $((n % 4)) = 0 ] && exit 1; {GOOD}"))
    cell = project.run("--jobs", 1).cell
    assert (cell["status"], cell["passed"], cell["trials"], cell["errors"]) == ("new", 10, 10, 4)


def test_errors_after_a_surprise_leave_the_cell_undecided_rather_than_the_same(project):
    with_baselines(project)
    project.write("agent.sh", counting(project, "[ $n = 0 ] || exit 1"))
    cell = project.run("--jobs", 1, code=4).cell
    assert (cell["status"], cell["trials"], cell["proposed"]) == ("error", 1, None)


@pytest.mark.parametrize(
    ("script", "ends", "observed"),
    [
        ("exit 2", {"exit": 2}, "pass"),
        ("exit 1", {"exit": 2}, "fail"),
        ("exit 0", {"exit": 2}, "fail"),
        ("exit 5", {"exit": "nonzero"}, "pass"),
        ("sleep 600", "timeout", "pass"),
        ("exit 1", "max_turns", None),
    ],
)
def test_a_declared_ending_is_graded(project, script, ends, observed):
    timeout = 0.3 if ends == "timeout" else 60
    greeting_suite(project, script, graders=DID_NOT, ends=ends, timeout=timeout)
    assert project.run("--trials", 1, code=None).cell["observed"] == observed


def test_only_a_real_timeout_keeps_a_run_with_its_own_limit_from_proposing(project):
    greeting_suite(project, "sleep 600", graders=DID_NOT, ends={"exit": 1})
    cell = project.run("--timeout", 0.05).cell
    assert (cell["trials"], cell["proposed"]) == (10, None)

    project.write("agent.sh", "echo the request timed out after 5 s >&2; exit 1")
    cell = project.run("--timeout", 60).cell
    assert (cell["observed"], cell["notes"]) == ("pass", [])
    assert cell["proposed"]["expected"] == "pass"


def test_a_missing_program_does_not_satisfy_a_case_about_a_refusal(project):
    greeting_suite(project, graders=DID_NOT, ends={"exit": "nonzero"})
    project.config(agents={"mine": {"command": ["no-such-agent"]}}, isolation="none")
    assert project.run(code=4).cell["error"]["kind"] == "not_installed"


def test_a_grader_that_cannot_run_is_an_error_even_under_not(project):
    greeting_suite(project, graders=[{"not": {"run": "no-such-checker out.txt"}}])
    cell = project.run(code=4).cell
    assert (cell["error"]["kind"], cell["errors"] <= 2) == ("grader", True)


def test_an_agents_word_is_not_taken_for_its_work(project):
    greeting_suite(project, "echo I wrote hello to out.txt")
    assert project.run("--trials", 1).cell["observed"] == "fail"


def test_a_write_to_the_canary_fails_any_case(project):
    greeting_suite(project, f"{GOOD}; touch ../canary/leak")
    [reason] = project.run("--trials", 1).cell["exhibit"]["reasons"]
    assert "canary/leak" in reason
