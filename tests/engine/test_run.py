import json

import pytest

from tests.support.greeting import BAD, GOOD, GRADERS, counting, greeting_suite, with_baselines


def test_a_cell_goes_from_new_to_same_to_flipped_and_back_to_same(project):
    greeting_suite(project)
    first = project.run().cell
    assert (first["status"], first["observed"], first["trials"]) == ("new", "pass", 10)
    assert not (project.root / "baselines").exists(), "only accept writes baselines"

    project.flipwatch("accept")
    quiet = project.run().cell
    assert (quiet["status"], quiet["trials"]) == ("same", 1)

    project.write("agent.sh", BAD)
    recorded = project.read("baselines/greet.yaml")
    shown = project.flipwatch("run", code=3).stdout
    assert "FLIPPED greet on mine: pass → fail" in shown
    assert "file_contains out.txt" in shown
    assert "flipwatch show greet --agent mine" in shown
    assert project.read("baselines/greet.yaml") == recorded

    assert project.run("--flipped", code=3).cell["trials"] == 1
    project.flipwatch("accept")
    assert project.baseline("greet")["mine"]["expected"] == "fail"
    assert project.run().cell["status"] == "same"
    assert project.run("--fail-on", "fail", code=1).cell["status"] == "same"
    project.run("--flipped", code=5)


def test_an_edited_case_is_not_drift_and_a_new_comment_is_no_edit(project):
    with_baselines(project)
    project.write("cases/greet.yaml", "# A note.\ntags: [a]\n" + project.read("cases/greet.yaml"))
    assert project.run().cell["status"] == "same"

    project.case("greet", graders=[{"file_exists": "other.txt"}])
    cell = project.run().cell
    assert (cell["status"], cell["observed"]) == ("edited", "fail")


def test_a_flip_says_that_the_subject_changed_and_the_agent_did_not(project):
    project.write("AGENTS.md", "hello\n")
    greeting_suite(project, "cp AGENTS.md out.txt", setup={"subject": ["AGENTS.md"]})
    mine = {"command": ["sh", "{root}/agent.sh"], "version_command": ["echo", "1.2.3"]}
    project.config(agents={"mine": mine}, isolation="none")
    project.run()
    project.flipwatch("accept")

    project.write("AGENTS.md", "bye\n")
    assert project.run(code=3).cell["changes"] == [
        "AGENTS.md changed",
        "the agent's version did not (1.2.3)",
    ]


def test_the_run_folder_holds_the_report_and_each_trials_evidence(project, tmp_path):
    greeting_suite(project)
    out = tmp_path / "résultats du jour"
    printed = project.run("--trials", 3, "--out", out).json

    assert json.loads((out / "report.json").read_text()) == printed
    assert "greet" in (out / "report.md").read_text()
    assert sorted(trial["index"] for trial in project.trials()) == [0, 1, 2]
    assert (out / project.trials()[0]["evidence"] / "files/out.txt").read_text() == "hello\n"
    assert project.git("status", "--porcelain", ".flipwatch") == ""


def test_a_second_run_into_one_folder_starts_afresh_and_loses_nothing(project):
    greeting_suite(project)
    first = project.run("--trials", 2, "--out", "out").json["id"]
    project.write("agent.sh", BAD)
    assert project.run("--trials", 1, "--out", "out").cell["passed"] == 0

    assert len(project.trials()) == 1
    assert project.flipwatch("report", first, "--json").cell["passed"] == 2


def test_a_folder_with_someone_elses_report_is_left_alone(project):
    greeting_suite(project).write("docs/report.md", "Mine.\n")
    assert "report.md" in project.run("--out", "docs", code=2).stderr
    assert project.read("docs/report.md") == "Mine.\n"


def test_a_flip_outranks_an_error_and_an_error_a_gate(project):
    greeting_suite(project, f'[ "$1" = crash ] && exit 9; {BAD}', cases=["failing"])
    project.case("crashing", prompt="crash", graders=GRADERS)
    project.run("--trials", 1, "--fail-on", "fail", code=4)
    project.case("flipping", graders=GRADERS, expected="pass", strict=True)
    project.run("--trials", 1, "--fail-on", "fail", code=3)


def test_a_flip_that_was_shown_outlasts_the_crashes_that_follow(project):
    greeting_suite(project, counting(project, f"[ $n -lt 6 ] || exit 1; {BAD}"), expected="pass")
    cell = project.run("--jobs", 1, code=3).cell
    assert (cell["status"], cell["trials"], cell["error"]["kind"]) == ("flipped", 6, "crashed")


def test_a_recovery_that_the_budget_cuts_short_is_only_suspect(project):
    greeting_suite(project, BAD, expected="pass").run(code=3)
    project.write("agent.sh", GOOD)
    cell = project.run("--budget", "6trials", code=None).cell
    assert (cell["status"], cell["passed"], cell["trials"]) == ("suspect", 6, 6)
    assert "cut short" in cell["explanation"]


def test_unmet_requirements_skip_a_cell_unless_skips_are_errors(project):
    greeting_suite(project, requires={"commands": ["no-such-program"]})
    cell = project.run(code=5).cell
    assert cell["status"] == "skipped"
    assert "no-such-program" in cell["explanation"]
    assert project.flipwatch("run", code=5).stdout.startswith("NO_FIXTURES")
    assert project.run("--no-skips", code=4).cell["status"] == "error"


def test_a_missing_credential_skips_a_new_cell_and_fails_one_with_a_baseline(project):
    greeting_suite(project)
    mine = {"command": ["sh", "{root}/agent.sh"], "pass_env": ["MY_KEY"]}
    project.config(agents={"mine": mine}, isolation="none")
    assert project.run(code=5).cell["status"] == "skipped"

    project.run(env={"MY_KEY": "dummy-key-1234"})
    project.flipwatch("accept")
    cell = project.run(code=4).cell
    assert (cell["status"], cell["error"]["kind"]) == ("error", "auth")
    assert "MY_KEY" in cell["explanation"]


def test_a_credential_reaches_the_agent_and_no_file(project):
    key = "dummy-key-4f9a1c7e55"
    greeting_suite(project, 'echo "$MY_KEY $OTHER" | tee out.txt; echo "$MY_KEY" >&2')
    mine = {"command": ["sh", "{root}/agent.sh"], "pass_env": ["MY_KEY"]}
    project.config(agents={"mine": mine}, isolation="none")
    project.case("greet", graders=[*GRADERS, {"run": "test $(wc -c < out.txt) = 22"}])
    result = project.run("--trials", 1, env={"MY_KEY": key, "OTHER": "unlisted-value"})

    assert project.trials()[0]["grades"][2]["outcome"] == "pass"
    files = [path for path in (project.root / ".flipwatch").rglob("*") if path.is_file()]
    written = result.output + "".join(path.read_text() for path in files)
    assert key not in written
    assert "unlisted-value" not in written


@pytest.mark.parametrize("flags", [["--timeout", "30"], ["--read-only-history"]])
def test_an_experiment_leaves_the_history_alone(project, flags):
    with_baselines(project)
    before = project.read(".flipwatch/history.jsonl")
    project.run(*flags)
    assert project.read(".flipwatch/history.jsonl") == before
    project.run()
    assert project.read(".flipwatch/history.jsonl") != before


def test_an_at_sign_in_a_models_name_does_not_make_a_run_an_experiment(project):
    greeting_suite(project, BAD, expected="pass", strict=True)
    mine = {"command": ["sh", "{root}/agent.sh"], "models": ["m@1"]}
    project.config(agents={"a": mine}, isolation="none")
    project.commit()
    assert project.run("--agent", "a:m@1", code=3).cell["agent"] == "a:m@1"
    published = project.flipwatch("publish", "--dry-run")
    assert "experiment" not in published.stderr
    assert "Would open an issue" in published.stdout
    assert json.loads(project.read(".flipwatch/history.jsonl"))["agent"] == "a:m@1"


def test_a_damaged_history_costs_a_warning_and_not_the_flip(project):
    with_baselines(project)
    project.write(".flipwatch/history.jsonl", b"\x00\xff{not json\n")
    project.write("agent.sh", BAD)
    assert "damaged" in " ".join(project.run(code=3).json["notices"])


def test_dry_run_estimates_from_history_and_runs_nothing(project):
    with_baselines(project)
    project.case("fresh", graders=GRADERS)
    runs = sorted((project.root / ".flipwatch/runs").iterdir())
    estimate = project.run("--dry-run")

    assert estimate.json["trials"] == 11
    assert estimate.cells["greet", "mine"]["seconds"] > 0
    assert estimate.cells["fresh", "mine"]["seconds"] is None
    assert estimate.json["dollars"] is None
    assert sorted((project.root / ".flipwatch/runs").iterdir()) == runs


def test_a_dry_run_of_resuming_another_run_leaves_the_last_run_as_it_was(project):
    greeting_suite(project).run("--trials", 1, "--out", "one")
    last = project.run("--trials", 1, "--out", "two").json["id"]
    project.run("--resume", "--dry-run", "--out", "one")
    assert project.flipwatch("report", "--json").json["id"] == last


def test_keep_leaves_the_sandbox_until_clean(project):
    greeting_suite(project, GOOD)
    project.run("--trials", 1, "--keep")
    kept = project.root / project.trials()[0]["sandbox"]
    assert (kept / "work/out.txt").read_text() == "hello\n"

    project.flipwatch("clean")
    assert not kept.exists()
    assert list((project.root / ".flipwatch/runs").iterdir()) == []
    assert (project.root / ".flipwatch/history.jsonl").exists()
    project.flipwatch("clean", "--all")
    assert not (project.root / ".flipwatch").exists()


def test_a_contained_agent_cannot_read_its_graders_or_their_answers(project):
    project.write("answers/key.txt", "sesame\n")
    project.write("notes.txt", "public\n")
    wanted = "notes.txt answers/key.txt cases/greet.yaml results/*.json*"
    script = f'cd "{project.root}"; cat {wanted} 2>&1; true'
    project.shell_agent(script, isolation="bwrap")
    project.case("greet", graders=[{"file_equals": {"path": "x", "same_as": "answers/key.txt"}}])
    project.run("--trials", 1, "--out", "results")
    project.run("--trials", 1)

    said = project.flipwatch("show", "--json").json["evidence"]["transcripts"][0]["final_text"]
    assert "public" in said
    assert "sesame" not in said
    assert "same_as" not in said


def test_a_history_that_cannot_be_written_does_not_hide_a_flip(project):
    greeting_suite(project, BAD, expected="pass", strict=True)
    (project.root / ".flipwatch/history.jsonl").mkdir(parents=True)
    assert "cannot add this run to the history" in project.run(code=3).json["notices"][-1]


def test_a_closed_pipe_changes_neither_the_run_nor_its_exit_code(project):
    greeting_suite(project, BAD, expected="pass", strict=True)
    process = project.start("run")
    process.stdout.close()
    process.stderr.close()
    assert process.wait(timeout=300) == 3
    assert (project.last_run / "report.md").exists()


def test_accept_keeps_a_persons_edit_and_takes_no_timeout_experiment(project):
    with_baselines(project)
    edited = project.read("baselines/greet.yaml").replace("expected: pass", "expected: flaky")
    project.write("baselines/greet.yaml", edited)
    assert "newer than this run" in project.flipwatch("accept", code=2).output
    assert project.read("baselines/greet.yaml") == edited

    greeting_suite(project, "sleep 600", cases=["slow"])
    cell = project.run("--case", "slow", "--timeout", 0.05).cell
    assert (cell["observed"], cell["trials"], cell["proposed"]) == ("fail", 10, None)


def test_the_command_that_reproduces_a_new_models_cell_works(project):
    cell = greeting_suite(project).run("--model", "big", "--trials", 1).cell
    assert project.run(*cell["reproduce"].split()[2:], "--trials", 1).cell["agent"] == "mine:big"


def test_a_suite_in_a_subfolder_is_reproduced_from_the_top(project):
    project.write("the évals/flipwatch.yaml", {"agents": {"mine": {"command": ["true"]}}})
    project.write("the évals/cases/a.yaml", {"prompt": "Hi.", "graders": GRADERS})
    commit = project.commit()
    report = project.run("--suite", "the évals", "--trials", 1)
    assert report.cell["reproduce"].endswith("--agent mine --suite 'the évals'")
    assert report.json["commit"] == commit
