import json

from tests.support.greeting import BAD, GOOD, counting, greeting_suite, trials_begun


def test_stored_evidence_is_graded_again_with_no_agent_run(project):
    setup = {"files": {"kept.txt": "old\n", "gone.txt": "x\n"}}
    script = counting(project, f"{GOOD}; rm gone.txt")
    greeting_suite(project, script, setup=setup, graders=[{"file_exists": "typo.txt"}])
    assert project.run().cell["observed"] == "fail"

    graders = [{"run": "grep -q hello out.txt && test -f kept.txt && test ! -e gone.txt"}]
    project.case("greet", setup=setup, graders=[*graders, {"output_contains": "Done"}])
    cell = project.flipwatch("regrade", "--json").cell
    assert (cell["observed"], cell["passed"], trials_begun(project)) == ("pass", 10, 10)
    assert '"outcome":"fail"' in (project.last_run / "trials.1.jsonl").read_text()

    project.flipwatch("accept")
    quiet = project.run().cell
    assert (quiet["status"], [point["passed"] for point in quiet["history"]]) == ("same", [10, 1])


def test_a_new_flip_is_still_new_when_its_run_is_graded_again(project):
    greeting_suite(project, BAD, expected="pass")
    first = project.run(code=3).cell
    again = project.flipwatch("regrade", "--json", code=3).cell
    assert (again["status"], again["standing"]) == ("flipped", False)
    assert again["explanation"] == first["explanation"]


def test_evidence_of_another_prompt_is_not_regraded(project):
    before = greeting_suite(project).run("--trials", 1).json
    greeting_suite(project, prompt="Something else.")
    assert "more than the graders" in project.flipwatch("regrade", code=2).stderr
    assert json.loads((project.last_run / "report.json").read_text()) == before
