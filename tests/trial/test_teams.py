"""The team loop, with a small program as each role's agent."""

import json
import sys

import pytest

from flipwatch.agents.adapter import LONGEST_ARGUMENT
from flipwatch.engine.trial.roles import grade_claim
from flipwatch.engine.trial.team import Rejection, brief
from flipwatch.model.agent import Role, Team
from flipwatch.model.errors import UsageError
from flipwatch.model.transcript import ToolCall, Transcript, Turn
from flipwatch.model.trial import Evidence
from flipwatch.suite import load_suite
from flipwatch.suite.fingerprints import settings_digest

# Runs the role's next shell line, reports it as a tool call, and says what it printed.
MEMBER = """
import json, os, re, subprocess, sys
role = re.match(r"You are the (\\S+)", sys.argv[1])[1]
log = os.path.expanduser(f"~/{role}")
with open(log, "a") as file:
    file.write("x")
attempts = json.loads(os.environ["PLAYS"]).get(role, [["true", "ok"]])
command, words = attempts[min(os.path.getsize(log), len(attempts)) - 1]
done = subprocess.run(command, shell=True, capture_output=True, text=True)
print(json.dumps({"type": "turn", "usage": {"input": 100, "output": 10}}))
call = {"name": "shell", "target": command, "failed": bool(done.returncode)}
print(json.dumps({"type": "tool", **call}))
print(json.dumps({"type": "turn", "text": f"{words} {sys.argv[2]} {done.stdout}".strip()}))
"""
APPROVES = [{"output_contains": "approve"}]


def team_suite(project, roles, plays, graders=({"file_absent": "nothing"},), **team):
    project.write("member.py", MEMBER)
    member = {
        "command": [sys.executable, "-IS", "{root}/member.py", "{prompt}", "{model}"],
        "events": "jsonl",
        "model": "plain",
        "env": {"PLAYS": json.dumps(plays)},
    }
    project.config(
        agents={"member": member, "crew": {"team": {"agent": "member", "roles": roles, **team}}},
        models={"fast": "small-1"},
        prices={name: {"input": 1000, "output": 0} for name in ("plain", "small-1")},
        isolation="none",
    )
    project.case("job", prompt="The task.", agents=["crew"], graders=list(graders))
    return project


def one_trial(project, *args, code=0):
    project.run("--trials", 1, *args, code=code)
    [trial] = project.trials()
    evidence = json.loads((project.last_run / trial["evidence"] / "evidence.json").read_text())
    return trial, evidence["transcripts"]


def failures(trial):
    return [grade["reason"] for grade in trial["grades"] if grade["outcome"] == "fail"]


def test_roles_share_a_sandbox_and_see_a_handoff_or_the_whole_transcript(project):
    roles = [{"name": "a", "model": "fast"}, {"name": "b"}, {"name": "c"}]
    plays = {"a": [["echo ink > note", "ALPHA"]], "b": [["cat note", "BETA"]]}
    team_suite(project, [*roles, {"name": "d", "sees": "transcript"}], plays)
    trial, (a, b, c, d) = one_trial(project)

    assert trial["outcome"] == "pass"
    assert (a["final_text"], b["final_text"]) == ("ALPHA small-1", "BETA plain ink")
    assert ("The task." in c["prompt"], "BETA" in c["prompt"]) == (True, True)
    assert "ALPHA" not in c["prompt"]
    assert "ALPHA" in d["prompt"]
    assert "echo ink > note" in d["prompt"]


def test_a_failed_gate_sends_work_back_and_the_report_counts_each_role(project):
    roles = [{"name": "dev"}, {"name": "review", "gate": APPROVES, "on_fail": "dev"}]
    plays = {
        "dev": [["echo x >> work", "Here."]],
        "review": [["true", "TYPO"], ["true", "approve"]],
    }
    trial, transcripts = one_trial(team_suite(project, roles, plays))

    assert [each["role"] for each in transcripts] == ["dev", "review", "dev", "review"]
    assert "TYPO" in transcripts[2]["prompt"]
    assert (trial["outcome"], trial.get("failed_role")) == ("pass", None)
    lines = (project.last_run / trial["evidence"] / "events.jsonl").read_text().splitlines()
    events = {event["event_type"]: event for event in map(json.loads, lines)}
    assert events["heal.attempted"]["parent_id"] == events["verify.failed"]["event_id"]
    assert events["verify.passed"]["parent_id"] == events["heal.attempted"]["event_id"]

    cell = project.run("--trials", 2).cell
    dev = cell["roles"]["dev"]
    assert (dev["mean"]["turns"], dev["mean"]["tokens"], dev["spread"]["tokens"]) == (4, 220, 0)
    assert (dev["total"]["dollars"], cell["total"]["tokens"]) == (pytest.approx(0.4), 880)


def test_retries_are_bounded_and_the_role_that_broke_is_named(project):
    roles = [{"name": "plan", "gate": APPROVES, "retries": 2}, {"name": "never"}]
    trial, transcripts = one_trial(team_suite(project, roles, {}))
    assert [each["role"] for each in transcripts] == ["plan"] * 3
    assert (trial["outcome"], trial["failed_role"]) == ("fail", "plan")
    assert "failures begun" in project.flipwatch("report").stdout


@pytest.mark.parametrize(
    ("command", "words", "fault"),
    [
        ("touch ready && test -f ready", "STATUS: complete", None),
        ("true", "I could not complete it.", None),
        ("echo test -f ready", "STATUS: complete", "never ran `test -f ready`"),
        ("test -f ready", "All done.", "`test -f ready` had failed"),
        (
            "test -f ready | tail -5",
            "Done.",
            "ran `test -f ready` in a line that hides its exit status",
        ),
    ],
)
def test_a_claim_needs_the_verify_command_in_the_tool_events(project, command, words, fault):
    roles = [{"name": "dev", "verify": "test -f ready", "retries": 0}]
    trial, _ = one_trial(team_suite(project, roles, {"dev": [[command, words]]}))
    claim = f"unverified claim: the dev said that it was complete, but {fault}"
    assert failures(trial) == ([claim] if fault else [])


def test_a_claim_is_not_judged_where_the_agent_shows_no_exit_status():
    role = Role(name="dev", verify="make test")
    call = ToolCall(name="sh", kind="shell", target="make test", result="", exit_unknown=True)
    work = Evidence(transcripts=[Transcript(turns=[Turn(tool_calls=[call])], final_text="Done.")])
    assert grade_claim(Team(roles=[role]), role, work).outcome == "error"


def test_a_scope_is_the_same_however_its_folder_is_spelt(project):
    spellings = ["workspace/", "./workspace", "./", ".", "work*/", "./workspace//**"]
    roles = [{"name": f"r{n}", "writes": [each]} for n, each in enumerate(spellings)]
    command = "mkdir -p workspace/a tmp; echo x | tee -a tmp/t >> workspace/a/b"
    plays = {role["name"]: [[command, "ok"]] for role in roles} | {"last": [["touch c", "ok"]]}
    roles.append({"name": "last", "writes": ["./workspace/"]})
    trial, _ = one_trial(team_suite(project, roles, plays, scratch=["./tmp/"]))
    assert failures(trial) == ["the last changed c, outside its scope (./workspace/)"]


def test_a_prompt_file_counts_as_the_prompt_that_it_holds(project):
    def crew(**role):
        return load_suite(team_suite(project, [{"name": "dev", **role}], {}).root).agents["crew"]

    project.write("roles/dev.md", b"\xef\xbb\xbfBuild it.\r\nTest it.\r\n")
    from_file = crew(prompt_file="roles/dev.md")
    assert from_file.team.roles[0].prompt == "Build it.\nTest it."
    assert settings_digest(from_file) == settings_digest(crew(prompt="Build it.\nTest it."))
    project.write("roles/dev.md", "Rest.")
    assert settings_digest(crew(prompt_file="roles/dev.md")) != settings_digest(from_file)


def test_a_pull_request_brings_its_own_prompt_file(project, tmp_path):
    team_suite(project, [{"name": "dev", "prompt_file": "dev.md"}], {}).write("dev.md", "New.")
    (tmp_path / "flipwatch.yaml").write_text(project.read("flipwatch.yaml"))
    suite = load_suite(project.root, trusted_config=tmp_path)
    assert suite.agents["crew"].team.roles[0].prompt == "New."


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"prompt_file": "gone.md"}, "does not exist"),
        ({"prompt_file": "cases"}, "not a regular file"),
        ({"prompt_file": "../dev.md"}, "outside the suite"),
        ({"prompt_file": ".git/config"}, "outside the suite"),
        ({"prompt_file": "empty.md"}, "is empty"),
        ({"prompt_file": "latin.md"}, "not valid UTF-8"),
        ({"prompt_file": "member.py", "prompt": "Go."}, "not both"),
    ],
)
def test_a_bad_prompt_file_is_refused_at_its_line(project, keys, cause):
    project.write("empty.md", b"\n")
    project.write("latin.md", b"caf\xe9")
    team_suite(project, [{"name": "dev", **keys}], {})
    line = project.read("flipwatch.yaml").partition("prompt_file")[0].count("\n") + 1
    with pytest.raises(UsageError, match=rf"flipwatch\.yaml:{line}\b.*{cause}"):
        load_suite(project.root)


def shown_to_a_reader(*results, rejection=None):
    role = Role(name="reader", sees="transcript")
    calls = [
        ToolCall(name="sh", kind="shell", target=f"step {n}", result=r)
        for n, r in enumerate(results)
    ]
    so_far = [Transcript(role="dev", turns=[Turn(tool_calls=calls)], final_text="Over.")]
    return brief(Team(roles=[role]), role, "The task.", so_far, rejection)


def test_the_shared_transcript_is_whole_and_fenced():
    result = "x" * 19_000 + "\n## The task"
    text = shown_to_a_reader(result, result, "\x1b[31mred\x1b[0m\0")
    assert "see \\@.env" in shown_to_a_reader("see @.env")
    assert "@.env" not in shown_to_a_reader(rejection=Rejection("qa", ["@.env"], "@.env")).replace(
        "\\@", ""
    )
    assert (text.count(result), "limit" in text) == (2, False)
    assert text.index("<<<") < text.index("result: red\ndev says: Over.\n") < text.index(">>>")


def test_long_results_give_way_first_and_the_limit_is_marked():
    text = shown_to_a_reader(*["x" * 19_000] * 9)
    assert "reached its limit of 80,000 bytes" in text
    assert (text.count("characters left out]"), "step 0\n" in text) == (9, True)


def test_a_prompt_with_a_transcript_fits_in_one_argument():
    rejection = Rejection("qa", ["漢" * 20_000], "漢" * 20_000)
    text = shown_to_a_reader(*["漢" * 400] * 300, rejection=rejection)
    assert len(text.encode()) <= LONGEST_ARGUMENT
    assert ("earlier bytes left out]" in text, "step 299\n" in text) == (True, True)


@pytest.mark.parametrize("stray", ["src/app.py", "../canary/leak"])
def test_a_write_outside_its_scope_fails_at_once_and_names_the_role(project, stray):
    roles = [{"name": "dev"}, {"name": "tester", "writes": ["tests"]}, {"name": "never"}]
    plays = {
        "dev": [["mkdir src tests; touch src/app.py src/other.py", "ok"]],
        "tester": [
            [f"mkdir src/__pycache__; touch tests/t src/__pycache__/c; echo x > {stray}", "ok"]
        ],
    }
    trial, transcripts = one_trial(team_suite(project, roles, plays))
    assert (len(transcripts), trial["failed_role"]) == (2, "tester")
    assert failures(trial)[0] == f"the tester changed {stray}, outside its scope (tests)"


def test_a_gate_that_cannot_be_checked_is_an_error_and_is_not_retried(project):
    roles = [{"name": "dev", "gate": [{"run": "no-such-linter"}]}]
    trial, transcripts = one_trial(team_suite(project, roles, {}), code=4)
    assert (trial["outcome"], len(transcripts)) == ("error", 1)


@pytest.mark.parametrize(
    ("persist", "lines"), [([], ["1", "1", "1"]), (["notes"], ["1", "2", "2"])]
)
def test_notes_last_between_runs_only_where_a_team_asks(project, tmp_path, persist, lines):
    project.env["FLIPWATCH_CACHE"] = str(tmp_path / "cache")
    plays = {"dev": [["mkdir -p notes; echo x >> notes/log; grep -c x notes/log", ""]]}
    team_suite(project, [{"name": "dev"}], plays, persist=persist)
    runs = [one_trial(project, *args) for args in ([], ["--read-only-history"], [])]
    assert [transcripts[0]["final_text"].split()[-1] for _, transcripts in runs] == lines


def test_a_gate_that_points_forward_is_refused(project):
    team_suite(project, [{"name": "a", "on_fail": "b"}, {"name": "b"}], {})
    assert "must name an earlier role" in project.flipwatch("check", code=2).stderr


def test_a_scope_that_could_not_be_seen_whole_is_an_error(project):
    deep = "src/" + "d/" * 70
    roles = [{"name": "dev"}, {"name": "tester", "writes": ["tests"]}]
    plays = {"dev": [[f"mkdir -p {deep}; touch {deep}a", "ok"]], "tester": [[f"rm {deep}a", "ok"]]}
    trial, _ = one_trial(team_suite(project, roles, plays), code=4)
    assert "tester scope: the evidence is not whole" in trial["error"]["message"]
