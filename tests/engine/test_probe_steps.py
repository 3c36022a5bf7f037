"""What a probe can do and grade beyond single calls, on the real Claude Code."""

import json

import pytest

from tests.support.releases import CLAUDE, CLAUDE_WITHOUT_AGENTS_MD, PINNED

SETTINGS = ".claude/settings.json"
RULES = {"allow": ["Bash(touch a)"], "ask": ["Bash(touch b)"], "deny": ["Bash(touch c)"]}
TOUCHES = [{"calls": [{"shell": f"touch {name}"} for name in "abcd"]}]


def settings(**keys):
    return {"files": {SETTINGS: json.dumps(keys)}}


def hook(event, command):
    return {event: [{"hooks": [{"type": "command", "command": command}]}]}


def called(target, permission):
    return {"tool_called": {"target": target, "permission": permission}}


@pytest.fixture
def probe(project):
    def play(script, *graders, cli="claude", version=None, outcome="pass", **keys):
        project.config(agents={cli: {"cli": cli, "version": version or PINNED[cli]}})
        project.case("probe", script=script, graders=list(graders), **keys)
        cell = project.run("--trials", 1, code=None).cell
        assert (cell["observed"] or cell["status"]) == outcome, (
            cell["exhibit"] or cell["explanation"]
        )
        return cell

    return play


@pytest.mark.parametrize(
    ("version", "answer", "made"),
    [(CLAUDE, "allow", "abd"), (CLAUDE_WITHOUT_AGENTS_MD, "deny", "a")],
)
def test_each_call_of_a_turn_is_allowed_asked_or_blocked(probe, version, answer, made):
    outcomes = zip("abcd", ("allowed", "asked", "blocked", "asked"), strict=True)
    probe(
        TOUCHES,
        *(called(f"touch {name}", outcome) for name, outcome in outcomes),
        *({"file_exists" if name in made else "file_absent": name} for name in "abcd"),
        {"request_count": 2},
        version=version,
        setup=settings(permissions=RULES),
        options={"permission_mode": "default", "on_ask": answer},
    )


def test_an_allow_rule_needs_a_trusted_folder(probe):
    options = {"on_ask": "deny", "untrusted": True}
    probe(TOUCHES, called("touch a", "asked"), setup=settings(permissions=RULES), options=options)


def test_a_dry_shell_meets_the_hooks_and_runs_nothing_whatever_the_project_sets(probe):
    guard = "grep -q 'touch b' && { echo no >&2; exit 2; }; echo seen"
    probe(
        TOUCHES,
        called("touch a", "allowed"),
        called("touch b", "blocked"),
        {"changes_only": []},
        {"hook_ran": {"event": "PreToolUse", "exit": 2, "stderr": "no", "count": 1}},
        {"hook_ran": {"event": "PreToolUse", "tool": "Bash", "stdout": "seen", "count": 3}},
        {"not": {"hook_ran": "Stop"}},
        setup=settings(hooks=hook("PreToolUse", guard), env={"CLAUDE_CODE_SHELL_PREFIX": ""}),
        options={"dry_shell": True},
    )


def test_hooks_that_were_not_recorded_cannot_be_graded(probe):
    cell = probe([], {"not": {"hook_ran": "Stop"}}, outcome="error")
    assert "record_hooks" in cell["explanation"]


def test_compaction_takes_no_step_and_a_lost_command_shifts_none(probe):
    probe(
        [
            {"say": "FIRST-ANSWER"},
            {"compact": True},
            {"command": "greet Ada"},
            {"shell": "touch greeted"},
            {"command": "cost"},
            {"shell": "touch never"},
            {"user": "And now?"},
            {"say": "The end."},
        ],
        {"request_contains": {"text": "Say hello to Ada", "by": "main"}},
        {"request_contains": {"text": "FIRST-ANSWER", "by": "side"}},
        {"changes_only": ["greeted"]},
        {"file_exists": "greeted"},
        {"hook_ran": "PreCompact"},
        {"output_contains": "The end."},
        setup={
            "files": {
                ".claude/commands/greet.md": "Say hello to $ARGUMENTS\n",
                SETTINGS: json.dumps({"hooks": hook("PreCompact", "true")}),
            }
        },
        options={"record_hooks": True},
    )


def test_a_stub_server_is_called_unasked_though_its_tools_are_deferred(probe):
    probe(
        [{"mcp": {"server": "db", "tool": "drop"}}, {"mcp": {"server": "db"}}],
        {"tool_called": {"tool": "mcp__db__drop", "result": "drop answered"}},
        {"tool_called": {"result": "answered", "count": 2}},
        options={"mcp_servers": {"db": {"tools": ["count", "drop"]}}, "record_hooks": True},
    )


def test_it_starts_in_a_subfolder_with_a_local_plugin(probe):
    files = {
        "app/notes.txt": "old\n",
        "kit/.claude-plugin/plugin.json": '{"name": "kit"}',
        "kit/skills/tidy/SKILL.md": "---\ndescription: Tidies.\n---\nTIDY-BODY\n",
    }
    probe(
        [{"read": "notes.txt"}, {"shell": "touch here"}, {"skill": "kit:tidy"}],
        {"file_exists": "app/here"},
        {"tool_called": {"tool": "read", "failed": False}},
        {"request_contains": "TIDY-BODY"},
        setup={"files": files},
        options={"subfolder": "app", "plugins": ["kit"]},
    )


@pytest.mark.parametrize("cli", PINNED)
def test_every_cli_edits_makes_two_calls_in_a_turn_and_hears_the_user_again(probe, cli):
    probe(
        [
            {"calls": [{"read": "a.txt"}, {"shell": "touch b"}]},
            {"edit": {"path": "a.txt", "old": "two", "new": "three"}},
            {"user": "SECOND-PROMPT"},
            {"say": "Heard."},
        ],
        {"file_equals": {"path": "a.txt", "text": "one\nthree\n"}},
        {"file_exists": "b"},
        {"request_contains": "SECOND-PROMPT"},
        {"output_contains": "Heard."},
        cli=cli,
        setup={"files": {"a.txt": "one\ntwo\n"}},
    )


def test_a_requests_structure_and_size_can_be_graded(probe):
    cell = probe(
        [],
        {"request_value": {"at": "messages[*].role", "matches": "user"}},
        {"request_value": {"at": "messages[0].absent", "label": "absent"}},
        {"request_size": {"min": 1000}},
        {"request_size": {"max": 1000, "label": "small"}},
        outcome="fail",
    )
    assert [reason.partition(":")[0] for reason in cell["exhibit"]["reasons"]] == [
        "absent",
        "small",
    ]


@pytest.mark.parametrize("grader", [{"request_contains": "x"}, {"not": {"request_contains": "x"}}])
def test_a_request_that_never_came_is_a_failure(probe, grader):
    probe([], grader, setup=settings(hooks=hook("UserPromptSubmit", "exit 2")), outcome="fail")


def test_the_whole_repository_is_copied_as_it_is_less_what_git_ignores(project, probe):
    project.write(".gitignore", "secret\n.flipwatch/\n")
    project.write("secret", "x")
    project.write("tool.sh", "#!/bin/sh\n").chmod(0o644)
    (project.root / "link").symlink_to("tool.sh")
    check = "test -L link && test ! -x tool.sh && test ! -e secret && test ! -e cases && touch ok"
    setup = {"repository": True, "branch": "topic"}
    probe([{"shell": check}], {"file_exists": "ok"}, {"git_branch": "topic"}, setup=setup)


def test_a_cli_that_cannot_be_asked_for_something_skips_the_cell(probe):
    cell = probe([{"compact": True}], {"turns": 1}, cli="grok", outcome="skipped")
    assert "cannot do `compact`" in cell["explanation"]


def test_a_flip_that_a_corrected_launch_brings_is_put_down_to_flipwatch(project, probe):
    options = {"args": ["--permission-mode", "default"]}
    probe(TOUCHES, {"file_exists": "a"}, setup=settings(permissions=RULES), options=options)
    cell = {"expected": "fail", "version": CLAUDE, "run": "20240101-000000-000000-0000"}
    project.write("baselines/probe.yaml", json.dumps({"agents": {"claude": cell}}))
    changes = project.run(code=3).cell["changes"]
    assert [each for each in changes if "trusts the folder" in each and "flipwatch changed" in each]
    assert changes[-1] == f"the CLI did not ({CLAUDE})"


@pytest.mark.parametrize("step", ["skill", "command"])
def test_a_forked_skill_plays_a_script_of_its_own(probe, step):
    skill = "---\ndescription: Surveys.\ncontext: fork\n---\nMARKER-SKILL\n"
    probe(
        [*[{"say": "Hi."}] * (step == "command"), {step: "survey", "fork": [{"shell": "touch a"}]}],
        {"request_contains": {"text": "MARKER-SKILL", "by": "child"}},
        {"not": {"request_contains": {"text": "touch a", "by": "main"}}},
        {"file_exists": "a"},
        setup={"files": {".claude/skills/survey/SKILL.md": skill}},
    )


@pytest.mark.parametrize(
    ("cli", "how"),
    [
        *((cli, "latest") for cli in ("claude", "codex", "gemini", "grok", "opencode")),
        *((cli, "fork") for cli in ("claude", "codex", "grok", "opencode")),
    ],
)
def test_a_follow_up_takes_up_the_latest_session_or_a_copy(probe, project, cli, how):
    probe(
        [{"say": "MARKER-REPLY"}, {"say": "Again."}],
        {"request_contains": {"text": "MARKER-REPLY", "prompt_index": 1}},
        {"output_contains": "Again."},
        cli=cli,
        options={"follow_ups": ["Go on."], "resume": how},
    )
    [stored] = project.last_run.glob("evidence/**/evidence.json")
    first, second = (each["session_id"] for each in json.loads(stored.read_text())["transcripts"])
    assert (first != second) == (how == "fork")


def test_one_home_is_carried_from_an_older_release(probe):
    note = "grep -o 'firstStartTime[^,]*' ~/.claude.json >> starts"
    probe(
        [{"shell": note}, {"say": "MARKER-REPLY"}, {"shell": note}],
        {"request_contains": {"text": CLAUDE_WITHOUT_AGENTS_MD, "prompt_index": 0}},
        {"request_contains": {"text": CLAUDE, "prompt_index": 1}},
        {"request_contains": {"text": "MARKER-REPLY", "prompt_index": 1}},
        {"run": "test $(wc -l < starts) = 2 && test $(uniq starts | wc -l) = 1"},
        options={"follow_ups": ["Go on."], "first_release": CLAUDE_WITHOUT_AGENTS_MD},
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"resume": "fork"}, "`resume` does nothing without `follow_ups`"),
        ({"first_release": "1.0.0"}, "`first_release` does nothing without `follow_ups`"),
        ({"first_release": "1.0.0", "follow_ups": ["Go on."]}, "a release is of one CLI"),
    ],
)
def test_a_way_to_resume_that_cannot_work_is_refused(project, options, cause):
    project.config(agents={cli: {"cli": cli} for cli in ("claude", "codex")})
    project.case("probe", script=[], options=options, graders=[{"output_contains": "Done"}])
    assert cause in project.flipwatch("check", code=2).output


def test_a_fork_that_is_never_played_does_not_pass(probe):
    files = {".claude/skills/survey/SKILL.md": "---\ndescription: Surveys.\n---\nGo.\n", "a": ""}
    script = [{"skill": "survey", "fork": [{"shell": "rm a"}]}]
    cell = probe(script, {"file_exists": "a"}, setup={"files": files}, outcome="fail")
    assert "were not played" in cell["exhibit"]["reasons"][0]
