"""The engine on the real Claude Code, against the scripted model."""

import json

from tests.support.greeting import GRADERS
from tests.support.releases import CLAUDE, CLAUDE_WITH_AGENTS_MD, CLAUDE_WITHOUT_AGENTS_MD


def test_a_release_flips_a_probe_and_reproduce_goes_back_to_the_recorded_one(project):
    old, new = CLAUDE_WITHOUT_AGENTS_MD, CLAUDE_WITH_AGENTS_MD
    project.config(agents={"claude": {"cli": "claude", "version": new}})
    project.case(
        "agents-md",
        setup={"files": {"AGENTS.md": "MARKER-7\n"}},
        script=[{"say": "Hi."}],
        graders=[{"request_contains": "MARKER-7"}],
    )
    project.run("--agent", f"claude@{old}")
    project.flipwatch("accept")

    cell = project.run(code=3).cell
    assert (cell["expected"], cell["observed"], cell["trials"]) == ("fail", "pass", 2)
    assert cell["changes"][0] == f"claude went from {old} to {new}"
    assert "The model got 1 request" in project.flipwatch("show").stdout
    cell = project.run("--reproduce").cell
    assert (cell["status"], cell["version"]) == ("same", old)


def test_controls_expose_graders_that_cannot_fail(project):
    project.config(agents={"claude": {"cli": "claude", "version": CLAUDE}})
    controls = {"pass": [{"shell": "echo hello > out.txt"}], "fail": [{"say": "Done."}]}
    project.case("sound", graders=GRADERS, controls=controls)
    project.case("lax", graders=[{"output_contains": "Done"}], controls=controls)

    cells = project.run("--controls", code=3).cells
    assert {case: cell["status"] for (case, _), cell in cells.items()} == {
        "lax#pass": "same",
        "lax#fail": "flipped",
        "sound#pass": "same",
        "sound#fail": "same",
    }
    assert not any(cell["proposed"] for cell in cells.values())
    assert not (project.root / ".flipwatch/history.jsonl").exists()


def test_a_follow_up_resumes_the_session_and_a_scripted_fault_can_be_the_subject(project):
    project.config(agents={"claude": {"cli": "claude", "version": CLAUDE}})
    project.case(
        "recall",
        prompt="Remember PLUM-3.",
        options={"follow_ups": ["What was it?"]},
        script=[{"say": "Noted."}, {"say": "It was a plum."}],
        graders=[
            {"request_contains": {"text": "PLUM-3", "prompt_index": 1}},
            {"output_contains": "plum"},
        ],
    )
    refused = {"script": [{"fault": {"status": 404}}], "graders": [{"file_absent": "x"}]}
    project.case("declared", ends={"exit": 1}, **refused)
    project.case("undeclared", **refused)

    cells = project.run("--trials", 1, code=4).cells
    assert {case: cell["observed"] for (case, _), cell in cells.items()} == {
        "recall": "pass",
        "declared": "pass",
        "undeclared": None,
    }


def test_a_script_that_was_never_asked_for_passes_only_where_that_is_the_point(project):
    project.config(agents={"claude": {"cli": "claude", "version": CLAUDE}})
    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "exit 2"}]}]}
    probe = {
        "setup": {"files": {".claude/settings.json": json.dumps({"hooks": hooks})}},
        "script": [{"shell": "touch made"}],
    }
    project.case("idle", graders=[{"file_absent": "made"}], **probe)
    project.case("counted", graders=[{"request_count": 0}], **probe)

    project.run("--trials", 1, code=4)
    trials = {trial["case"]: trial for trial in project.trials()}
    assert trials["counted"]["outcome"] == "pass"
    assert "never asked" in trials["idle"]["error"]["message"]
