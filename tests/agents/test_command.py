import json

import pytest

from flipwatch.agents.logs import read_log
from flipwatch.model.agent import AgentSettings
from flipwatch.model.errors import NotJudged
from flipwatch.model.transcript import Usage
from tests.support.agents import Bench


def shell(folder, script, *args, **keys):
    return Bench(folder, {"command": ["sh", "-c", script, "sh", *args], **keys}, isolation="none")


def test_stdout_is_the_final_text_and_placeholders_are_filled_once(tmp_path):
    script = 'printf "%s|" "$@" "$FLIPWATCH_PROMPT" "$FLIPWATCH_RULES" "$AT" "${model}"; pwd'
    keys = {"model": "m", "env": {"AT": "{root}"}, "args": ["{other}"]}
    with shell(tmp_path, script, "{prompt}", "{model}", "{work}", **keys) as bench:
        transcript = bench.ask("say {root}", rules="Be é.")
    work = bench.box.work
    expected = f"say {{root}}|m|{work}|{{other}}|say {{root}}|Be é.|{tmp_path}||{work}"
    assert (transcript.final_text, transcript.ending.kind) == (expected, "finished")
    assert (transcript.usage, transcript.dollars, transcript.has_events) == (None, None, False)


def test_a_contained_command_sees_the_script_that_it_names(tmp_path):
    (tmp_path / "agent.sh").write_text("echo here")
    with Bench(tmp_path, {"command": ["sh", "{root}/agent.sh"]}) as bench:
        assert bench.ask().final_text == "here"


def test_bad_endings(tmp_path):
    with shell(tmp_path, "echo half; echo why >&2; exit 3") as bench:
        ending = bench.ask().ending
    assert (ending.kind, ending.exit_code, ending.detail) == ("exit", 3, "why")
    with shell(tmp_path, "sleep 60") as bench:
        assert bench.ask(timeout=0.2).ending.kind == "timeout"
    with Bench(tmp_path, {"command": ["no-such-program"]}, isolation="none") as bench:
        assert bench.ask().ending.error.kind == "not_installed"


def test_a_prompt_too_long_for_an_argument_is_offered_as_a_file(tmp_path):
    with shell(tmp_path, 'wc -c < "$FLIPWATCH_PROMPT_FILE"') as bench:
        assert bench.ask("x" * 200_000).final_text.strip() == "200000"
    with shell(tmp_path, "true", "{prompt}") as bench:
        assert "FLIPWATCH_PROMPT_FILE" in bench.ask("x" * 200_000).ending.error.message


def test_the_version_command_runs_in_the_suite_without_the_runners_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "token")
    (tmp_path / "VERSION").write_text("v7")
    command = ["sh", "-c", 'cat VERSION; echo "$GITHUB_TOKEN"']
    with shell(tmp_path, "true", version_command=command) as bench:
        assert bench.agent.version == "v7"
    with pytest.raises(NotJudged, match="`false` failed: exit 1"):
        shell(tmp_path, "true", version_command=["false"])


def test_settings_are_laid_over_a_copy(tmp_path):
    keys = {"model": "old", "env": {"A": "1", "B": "1"}, "args": ["x"]}
    with shell(tmp_path, 'echo "$A$B $*"', "{model}", **keys) as bench:
        other = bench.agent.with_settings(AgentSettings(model="new", env={"B": "2"}, args=["y"]))
        assert other.ask(bench.box, bench.question()).final_text == "12 new x y"
        assert bench.ask().final_text == "11 old x"


TEAM = [
    {"type": "role", "name": "planner", "model": "claude-sonnet-4-6", "format": 1},
    {"type": "turn", "text": "A plan.", "usage": {"input": 1_000_000}},
    {"type": "role", "name": "developer", "model": "claude-sonnet-4-6", "prompt": "Build it."},
    {"type": "turn", "usage": {"output": 100_000}},
    {"type": "tool", "name": "run", "kind": "shell", "target": "make", "failed": True},
    {"type": "turn", "text": "Built."},
]


def orchestrate(folder, events, then=""):
    (folder / "events").write_text("".join(f"{json.dumps(event)}\n" for event in events))
    with shell(folder, f"cat {folder}/events; {then}", events="jsonl") as bench:
        return bench.agent.ask_all(bench.box, bench.question("The task."))


def test_an_orchestrator_reports_each_role(tmp_path):
    planner, developer = orchestrate(tmp_path, TEAM, "exit 5")
    assert (planner.role, planner.prompt, planner.final_text) == ("planner", "The task.", "A plan.")
    assert (planner.ending.kind, planner.dollars) == ("finished", 3)
    assert (developer.prompt, developer.dollars, developer.ending.exit_code) == (
        "Build it.",
        1.5,
        5,
    )
    [call] = developer.tool_calls
    assert (call.kind, call.summary) == ("shell", "run: make (failed)")
    whole = read_log(tmp_path / "events")
    assert (whole.final_text, whole.dollars) == ("Built.", 4.5)
    assert whole.usage == Usage(input=1_000_000, output=100_000)


@pytest.mark.parametrize(
    ("events", "kind"),
    [
        ([], "unreadable"),
        (["plain text"], "unreadable"),
        ([{"type": "role", "name": "a"}], "unreadable"),
        ([{"type": "turn", "text": "Hi.", "format": 2}], "unreadable"),
        ([{"type": "turn", "text": "Hi.", "usage": {"input_tokens": 5}}], "unreadable"),
        ([*TEAM, {"type": "error", "kind": "rate_limit"}], "rate_limit"),
        ([*TEAM, {"type": "error", "message": "it broke"}], "crashed"),
    ],
)
def test_events_that_cannot_be_judged(events, kind, tmp_path):
    assert orchestrate(tmp_path, events)[-1].ending.error.kind == kind
