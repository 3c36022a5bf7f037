"""`flipwatch compare` and A/B cases, through the real command line."""

import pytest

DONE = [{"output_contains": "done"}]


@pytest.fixture
def rivals(project):
    programs = {"idle": ["echo", "no"], "busy": ["echo", "done"], "broken": ["false"]}
    project.config(agents={n: {"command": argv} for n, argv in programs.items()}, isolation="none")
    for name in "abc":
        project.case(name, graders=DONE, tags=[name])
    project.case("lone", graders=DONE, agents=["busy"])
    return project


def test_compare_pairs_by_case_and_stops_early(rivals):
    result = rivals.flipwatch("compare", "idle", "busy", "--json").json
    [comparison] = result["comparisons"]
    assert (result["verdict"], comparison["pairs"]) == ("helps", 12)
    assert comparison["pass_rate"]["interval"][0] > 0
    assert (comparison["tokens"], len(comparison["seconds"]["interval"])) == (None, 2)
    assert [case["pairs"] for case in result["cases"]] == [4, 4, 4, 0]
    assert "only on `busy`" in result["cases"][-1]["skipped"]
    assert not (rivals.root / ".flipwatch/history.jsonl").exists()


def test_compare_takes_selectors_and_says_when_it_does_not_know(rivals):
    said = rivals.flipwatch("compare", "busy", "idle", "--tag", "a,b", "--trials", 1).stdout
    assert "idle against busy: not yet known" in said
    assert "from 2 pairs" in said


def test_compare_never_counts_an_error_as_a_failure(rivals):
    result = rivals.flipwatch("compare", "busy", "broken", "--case", "a", "--json", code=4).json
    assert (result["verdict"], result["comparisons"]) == ("not-yet-known", [])
    assert result["cases"][0]["error"].startswith("broken: crashed")


def test_compare_refuses_what_it_cannot_compare(rivals):
    assert "did you mean `busy`" in rivals.flipwatch("compare", "idle", "bussy", code=2).stderr
    rivals.flipwatch("compare", "idle", "busy", "--case", "lone", code=5)


def test_compare_warns_as_run_does_that_agents_run_uncontained(project):
    agents = {name: {"command": ["sh", "-c", "echo done"]} for name in "ab"}
    project.without_bubblewrap().config(agents=agents, isolation="auto")
    project.case("any", graders=DONE)
    for command in (["run"], ["compare", "a", "b"]):
        said = project.flipwatch(*command, "--trials", 1).output
        assert said.count("agents run uncontained") == 1, command


def test_an_ab_verdict_is_accepted_watched_and_flips(project):
    project.shell_agent("cat hint.txt 2>/dev/null; true")
    variants = {"control": {}, "hinted": {"setup": {"files": {"hint.txt": "done"}}}}
    project.case("hint", graders=DONE, variants=variants, margin=0.5)
    assert project.run().cell["observed"] == "helps"
    project.flipwatch("accept")
    assert project.baseline("hint")["mine"]["summary"].startswith("pass rate +1.00 (")
    cell = project.run().cell
    assert (cell["status"], cell["trials"]) == ("same", 2)
    project.write("agent.sh", "true")
    assert project.run(code=3).cell["proposed"]["expected"] == "no-effect"
