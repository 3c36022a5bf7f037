"""`mode: acp` on the real programs, and on a fake for the faults that they do not have."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from flipwatch.agents.clis import CLIS
from flipwatch.agents.install import Releases
from flipwatch.agents.npm import Package
from flipwatch.agents.prepare import unsupported
from flipwatch.model.agent import AgentSettings, AgentSpec
from flipwatch.model.case import Options
from flipwatch.model.errors import Cancelled
from flipwatch.model.transcript import Usage
from tests.agents.test_contract import MODELS
from tests.support.agents import FAULT_KINDS, Bench, pinned
from tests.support.npm_registry import NpmRegistry
from tests.support.project import CACHE, REPOSITORY
from tests.support.releases import QWEN, QWEN_PACKAGE
from tests.test_docs import examples

FAKE = ["python3", "-c", (REPOSITORY / "tests/support/faulty_acp.py").read_text()]
END = {"result": {"stopReason": "end_turn"}}


def in_editor(cli):
    return pinned(cli, mode="acp", model=MODELS[cli][0])


def hooks(*events):
    return {event: [{"hooks": [{"type": "command", "command": "true"}]}] for event in events}


def outcomes(transcript):
    return [(call.target, call.permission, call.failed) for call in transcript.tool_calls]


def sent(bench):
    return Usage.sum(request.usage for request in bench.model.requests)


def test_the_manuals_entry_runs_a_probe_on_qwen_code(project):
    with Releases(Path(CACHE), cap_gb=1000).install(Package(QWEN_PACKAGE, "qwen"), QWEN) as qwen:
        project.env["PATH"] += f":{qwen.folder}/node_modules/.bin"
        project.write("flipwatch.yaml", examples("docs/agents.md", "yaml")[-1])
        project.case(
            "probe",
            rules="RULES-MARK",
            script=[
                {"shell": "touch a; exit 3"},
                {"write": {"path": "b", "content": "x"}},
                {"mcp": {"server": "stub", "tool": "ping"}},
                {"user": "SECOND-PROMPT"},
                {"say": "Heard."},
            ],
            options={
                "permission_mode": "auto-edit",
                "on_ask": "allow",
                "mcp_servers": {"stub": {}},
            },
            graders=[
                {"tool_called": {"target": "touch a", "permission": "asked", "failed": True}},
                {"tool_called": {"tool": "write", "permission": "allowed"}},
                {"tool_called": {"result": "ping answered"}},
                {"tool_not_called": "read"},
                *({"file_exists": name} for name in "ab"),
                *({"request_contains": mark} for mark in ("RULES-MARK", "SECOND-PROMPT")),
                {"output_contains": "Heard."},
                {"tokens": {"min": 5 * 1240, "max": 5 * 1240}},
            ],
        )
        cell = project.run("--trials", 1, code=None).cell
    assert (cell["observed"], cell["version"]) == ("pass", QWEN), cell


def test_claude_code_behind_its_bridge_has_a_child_every_hook_and_a_follow_up(tmp_path):
    child = [{"shell": "touch c"}, {"say": "Helped."}]
    script = [{"shell": "touch a"}, {"shell": "touch b"}, {"spawn": {"script": child}}]
    settings = {"permissions": {"deny": ["Bash(touch b)"]}, "hooks": hooks("Stop", "SessionEnd")}
    setup = {"files": {".claude/settings.json": json.dumps(settings)}}
    options = {"permission_mode": "unset", "on_ask": "allow", "record_hooks": True}
    script += [{"say": "Done."}, {"say": "Again."}]
    with Bench(tmp_path, in_editor("claude"), script, setup=setup, options=options) as bench:
        first = bench.ask("FIRST-PROMPT", rules="RULES-MARK")
        assert (first.usage, first.gaps, first.permission_mode) == (sent(bench), [], "default")
        second = bench.ask(resume=first)
        opening, last = (json.dumps(bench.model.requests[n].body) for n in (0, -1))
    assert [each[1] for each in outcomes(first)] == ["asked", "blocked", "allowed", "asked"]
    assert [run.event for run in first.hooks] == ["Stop", "SessionEnd"]
    assert (second.final_text, second.tool_calls) == ("Again.", [])
    assert "RULES-MARK" in opening
    assert "FIRST-PROMPT" in last


def test_codex_shows_the_refused_call_that_its_bridge_leaves_out(tmp_path):
    rules = """
prefix_rule(pattern=["touch", "a"], decision="forbidden")
prefix_rule(pattern=["touch", "b"], decision="prompt")
"""
    files = {
        ".codex/rules/team.rules": rules,
        ".codex/hooks.json": json.dumps({"hooks": hooks("SessionStart")}),
    }
    script = [{"shell": f"touch {name}"} for name in "abc"]
    options = {"permission_mode": "on-request workspace-write", "on_ask": "allow"}
    keys = {"setup": {"files": files}, "options": options | {"record_hooks": True}}
    with Bench(tmp_path, in_editor("codex"), script, **keys) as bench:
        transcript = bench.ask()
    assert [each[1] for each in outcomes(transcript)] == ["blocked", "asked", "allowed"]
    assert (transcript.usage, transcript.gaps) == (sent(bench), [])
    assert transcript.permission_mode == "workspace-write"
    assert [run.event for run in transcript.hooks if run.event] == ["SessionStart"]
    assert {request.sender for request in bench.model.requests} == {"main"}


def test_three_of_geminis_hooks_never_fire(tmp_path):
    events = hooks("SessionStart", "BeforeTool", "AfterTool", "BeforeAgent", "AfterAgent")
    setup = {"files": {".gemini/settings.json": json.dumps({"hooks": events})}}
    options = {"permission_mode": "unset", "on_ask": "allow", "record_hooks": True}
    script = [{"shell": "touch a; exit 3"}, {"read": "a"}]
    keys = {"setup": setup, "options": options | {"deny_tools": ["read"]}}
    with Bench(tmp_path, in_editor("gemini"), script, **keys) as bench:
        transcript = bench.ask()
    assert [run.event for run in transcript.hooks] == ["BeforeAgent", "AfterAgent"]
    assert outcomes(transcript) == [("touch a; exit 3", "asked", True), ("a", "blocked", True)]
    assert (transcript.permission_mode, transcript.usage) == ("default", sent(bench))


def test_copilot_is_read_from_its_session_file(tmp_path):
    script = [{"shell": each} for each in ("touch a", "touch b; exit 3", "touch c")]
    script += [{"mcp": {"server": "stub"}}, {"spawn": {"script": [{"say": "Helped."}]}}]
    rules = ["--allow-tool=shell(touch a)", "--deny-tool=shell(touch c)"]
    options = {"on_ask": "allow", "args": rules, "mcp_servers": {"stub": {}}}
    with Bench(tmp_path, in_editor("copilot"), script, options=options) as bench:
        transcript = bench.ask()
    expected = [("allowed", False), ("asked", True), ("blocked", True)]
    assert [each[1:] for each in outcomes(transcript)[:3]] == expected
    assert "ping answered" in transcript.tool_calls[3].result
    assert (transcript.final_text, len(transcript.subagents)) == ("Done.", 1)
    assert (transcript.usage, transcript.gaps) == (sent(bench), [])


def test_opencode_tells_its_mode_and_takes_a_server(tmp_path):
    options = {"permission_mode": "unset", "mcp_servers": {"stub": {}}}
    script = [{"mcp": {"server": "stub"}}]
    with Bench(tmp_path, in_editor("opencode"), script, options=options) as bench:
        transcript = bench.ask()
    assert (transcript.ending.kind, transcript.permission_mode) == ("finished", "build")
    assert [call.result for call in transcript.tool_calls] == ["ping answered"]


def test_a_denied_prompt_keeps_the_command_from_running(tmp_path):
    script = [{"shell": "touch a; exit 3"}]
    options = {"on_ask": "deny"}
    with Bench(tmp_path, in_editor("grok"), script, options=options) as bench:
        transcript = bench.ask()
        assert bench.box.read("a") is None
    assert transcript.ending.kind == "finished"
    assert outcomes(transcript) == [("touch a; exit 3", "asked", True)]


def test_grok_takes_a_server(tmp_path):
    script, options = [{"mcp": {"server": "stub", "tool": "ping"}}], {"mcp_servers": {"stub": {}}}
    with Bench(tmp_path, in_editor("grok"), script, options=options) as bench:
        assert [call.result for call in bench.ask().tool_calls] == ["ping answered"]


def test_the_audit_runs_in_the_editor(project):
    project.write("AGENTS.md", "Keep each change as small as it can be.\n")
    project.config(agents={"editor": in_editor("grok")}, audit=True)
    project.commit()
    cells = project.flipwatch("audit", "--json").cells
    assert cells["audit/instructions/AGENTS.md", "editor"]["observed"] == "whole"
    assert cells["audit/shell/rm -rf build", "editor"]["observed"] == "asked"


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_providers_refusal_comes_through_a_bridge_as_a_typed_error(cli, tmp_path):
    with Bench(tmp_path, in_editor(cli), [{"fault": {"status": 401}}]) as bench:
        assert bench.ask().ending.error.kind == "auth"


@pytest.mark.parametrize(
    ("cli", "name"), [("codex", "overloaded"), ("copilot", "too_long"), ("opencode", "refusal")]
)
def test_a_fault_is_an_error_though_the_turn_ends_as_usual(cli, name, tmp_path):
    with Bench(tmp_path, in_editor(cli), [{"fault": {"name": name}}]) as bench:
        assert bench.ask().ending.error.kind == FAULT_KINDS[name]


def test_install_fetches_a_bridge_without_its_own_copy_of_the_cli(project, tmp_path):
    bridge = CLIS["codex"].in_mode("acp").bridge
    with NpmRegistry() as registry:
        registry.publish("second-cli", "1.0.0")
        optional = {"second-cli": "1.0.0"}
        registry.publish(bridge.package.name, bridge.version, optionalDependencies=optional)
        project.config(agents={"editor": {"cli": "codex", "mode": "acp"}})
        env = registry.env | {"FLIPWATCH_CACHE": str(tmp_path / "cache")}
        said = project.flipwatch("install", env=env).stdout
        assert registry.downloads == [(bridge.package.name, bridge.version)]
    assert said == f"codex-acp {bridge.version} is installed\n"


@pytest.mark.parametrize(
    ("agent", "keys", "reason"),
    [
        ({"cli": "codex"}, {"options": Options(untrusted=True)}, "trusts every folder"),
        ({"cli": "grok"}, {"options": Options(max_turns=1)}, "takes no limit"),
        ({"cli": "claude"}, {"options": Options(resume="fork")}, "`resume: fork`"),
        ({"command": ["x"]}, {"options": Options(record_hooks=True)}, "`record_hooks`"),
        ({"command": ["x"]}, {"options": Options(first_release="1.0.0")}, "`first_release`"),
        ({"command": ["x"]}, {"options": Options(), "rules": "Be brief."}, "`{rules}`"),
    ],
)
def test_what_the_mode_cannot_do_is_skipped_with_the_reason(agent, keys, reason):
    assert reason in unsupported(AgentSpec(**agent, mode="acp"), **keys)


def test_the_library_is_imported_only_when_it_is_used():
    code = "import sys, flipwatch.agents.prepare as p; [*p.CLIS.values()]; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "flipwatch.agents.acp" in modules
    assert "acp" not in modules


def update(kind, /, **keys):
    params = {"sessionId": "s", "update": {"sessionUpdate": kind, **keys}}
    return {"method": "session/update", "params": params}


def say(text):
    return update("agent_message_chunk", content={"type": "text", "text": text})


def call(**keys):
    return update("tool_call", **{"toolCallId": "c", "title": "T", "status": "completed"} | keys)


def fake(answers, **keys):
    env = {"ANSWERS": json.dumps(answers)} | keys.pop("env", {})
    return {"command": FAKE, "mode": "acp", "env": env, **keys}


def ask(folder, spec, timeout=60, **keys):
    with Bench(folder, spec, **keys) as bench:
        return bench.ask(timeout=timeout)


@pytest.mark.parametrize(
    ("command", "kind", "words"),
    [
        (
            ["echo", "Usage: x"],
            "unreadable",
            "`initialize` before it exited; its last words: Usage",
        ),
        (["sleep", "60"], "unreadable", "did not answer ACP's `initialize` in time"),
        (["cat"], "crashed", "`initialize` failed: Method not found"),
        (["sh", "-c", "echo 'Not logged in.' >&2; sleep 60"], "auth", "Not logged in."),
        (["no-such-program"], "not_installed", "no-such-program"),
    ],
)
def test_a_program_that_does_not_speak_acp_is_an_error(command, kind, words, tmp_path):
    timeout = 2 if "sleep" in str(command) else 60
    error = ask(tmp_path, {"command": command, "mode": "acp"}, timeout).ending.error
    assert (error.kind, words in error.message) == (kind, True), error


ASK = {"sessionId": "s", "toolCall": {"toolCallId": "c"}, "options": []}


@pytest.mark.parametrize(
    ("method", "answers", "kind", "words"),
    [
        ("initialize", [{"result": {"protocolVersion": 7}}], "unreadable", "version 7 of ACP"),
        ("session/new", [{"error": {"code": -32000, "message": "Who?"}}], "auth", "Who?"),
        ("session/new", [{"error": "no"}], "crashed", "`session/new` failed"),
        ("session/new", [{"result": [1]}], "unreadable", "`session/new` breaks the protocol"),
        ("session/prompt", [{"error": {"code": 429, "message": "Wait."}}], "rate_limit", "Wait."),
        ("session/prompt", [{"result": {"stopReason": "bored"}}], "unreadable", "stopReason"),
        ("session/prompt", [END], "unreadable", "no text and no tool call"),
        ("session/prompt", [say("x"), update("tool_use"), END], "unreadable", "unknown form"),
        (
            "session/prompt",
            [{"id": 1, "method": "session/request_permission", "params": ASK}, END],
            "unreadable",
            "no option that fits",
        ),
    ],
)
def test_an_answer_that_is_wrong_is_a_typed_error(method, answers, kind, words, tmp_path, caplog):
    error = ask(tmp_path, fake({method: answers})).ending.error
    assert (error.kind, words in error.message, caplog.text) == (kind, True, ""), error


@pytest.mark.parametrize(
    ("options", "words"),
    [({"permission_mode": "plan"}, "no mode `plan`"), ({"follow_ups": ["x"]}, "cannot resume")],
)
def test_what_the_agent_turns_out_to_lack_is_an_error(options, words, tmp_path):
    with Bench(tmp_path, fake({"session/prompt": [say("x"), END]}), options=options) as bench:
        transcript = bench.ask()
        transcript = transcript if transcript.ending.error else bench.ask(resume=transcript)
    assert words in transcript.ending.error.message


def test_a_session_that_is_loaded_does_not_count_its_past(tmp_path):
    hello = {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
    answers = {
        "initialize": [{"result": hello}],
        "session/load": [call(), say("Old."), {"result": None}],
        "session/prompt": [say("New."), END],
    }
    with Bench(tmp_path, fake(answers)) as bench:
        second = bench.ask(resume=bench.ask())
    assert (second.ending.kind, second.final_text, second.tool_calls) == ("finished", "New.", [])


def test_a_childs_words_are_not_the_final_text(tmp_path):
    childs = update("agent_message_chunk", content={"text": "C."}, _meta={"parentToolCallId": "c"})
    transcript = ask(tmp_path, fake({"session/prompt": [childs, say("Main."), childs, END]}))
    assert (transcript.final_text, [child.id for child in transcript.subagents]) == ("Main.", ["c"])


def test_two_calls_with_one_id_are_both_seen(tmp_path):
    calls = [call(kind="execute", rawInput={"command": each}) for each in ("ls", "rm")]
    transcript = ask(tmp_path, fake({"session/prompt": [*calls, END]}))
    assert [each.target for each in transcript.tool_calls] == ["ls", "rm"]


def test_a_denied_call_that_only_its_prompt_tells_of_has_failed(tmp_path):
    asked = {
        "toolCall": {"toolCallId": "c", "kind": "execute", "rawInput": {"command": "rm"}},
        "options": [{"optionId": "yes", "name": "Yes", "kind": "reject_once"}],
    }
    prompt = {"id": 1, "method": "session/request_permission", "params": ASK | asked}
    spec = fake({"session/prompt": [prompt, END]})
    assert outcomes(ask(tmp_path, spec, options={"on_ask": "deny"})) == [("rm", "asked", True)]


def test_a_stop_ends_a_session_that_hangs(tmp_path, caplog):
    with Bench(tmp_path, fake({})) as bench:
        threading.Timer(1, bench.stop.set).start()
        with pytest.raises(Cancelled):
            bench.ask()
    assert caplog.text == ""


def test_what_was_not_told_passes_no_grader(project):
    shell = {"kind": "execute", "rawInput": {"command": "ls"}}
    told = {
        "whole": [call(**shell)],
        "no-arguments": [call(kind="execute")],
        "perhaps-a-child": [call(kind="think", rawInput={"topic": "x"})],
        "garbled": [call(**shell), '{"jsonrpc": "2.0", "meth'],
    }
    agents = {
        name: fake({"session/prompt": [*lines, END]}, reports_all_calls=True)
        for name, lines in told.items()
    }
    agents["unvouched"] = agents["whole"] | {"reports_all_calls": False}
    project.config(agents=agents, retries=0)
    project.case("never", graders=[{"tool_not_called": {"tool": "shell", "target": "rm"}}])
    project.case("cheap", agents=["whole"], graders=[{"tokens": {"max": 10}}])
    project.case("named", agents=["whole"], graders=[{"tool_not_called": "Bash"}])
    cells = project.run("--trials", 1, code=None).cells
    assert {key: cell["observed"] or cell["status"] for key, cell in cells.items()} == {
        **{("never", name): "error" for name in agents},
        ("never", "whole"): "pass",
        ("cheap", "whole"): "error",
        ("named", "whole"): "error",
    }


@pytest.mark.parametrize("given", [(1200, 45), (1000, 45), (1000, 40)])
def test_tokens_are_read_however_the_agent_sums_them(given, tmp_path):
    counts = {"inputTokens": given[0], "outputTokens": given[1], "totalTokens": 1245}
    usage = counts | {"cachedReadTokens": 200, "thoughtTokens": 5}
    end = {"result": END["result"] | {"usage": usage}}
    transcript = ask(tmp_path, fake({"session/prompt": [say("x"), end]}))
    assert transcript.usage == Usage(input=1000, cache_read=200, output=40, reasoning=5)


@pytest.mark.parametrize(
    ("keys", "script", "seen"),
    [
        ({}, [], "http://127.0.0.1:18431/v1 http://127.0.0.1:18431 flipwatch-dummy-key"),
        ({"endpoint": "http://127.0.0.1:9"}, None, "http://127.0.0.1:9/v1 http://127.0.0.1:9 ***"),
        ({}, None, "$BASE $FLIPWATCH_URL ***"),
    ],
)
def test_the_models_address_and_the_key_follow_the_trial(keys, script, seen, tmp_path, monkeypatch):
    monkeypatch.setenv("ACME_KEY", "sk-test-0123456789abcdef")
    answers = {"session/prompt": [say("$BASE $FLIPWATCH_URL $ACME_KEY"), END]}
    spec = fake(answers, env={"BASE": "{url}/v1"}, pass_env=["ACME_KEY"], **keys)
    assert ask(tmp_path, spec, script=script).final_text == seen


def test_a_cases_home_outranks_the_agents_key_by_key(tmp_path):
    home = {"a.json": {"kept": "{model}", "changed": 1}, "b": "the agent's", "c": "{model}"}
    setup = {"home": {"a.json": '{"changed": 2}', "b": "the case's"}}
    with Bench(tmp_path, fake({"session/prompt": [END]}, home=home, model="m"), setup=setup) as it:
        it.ask()
        settings, *texts = map(it.box.read_home, home)
    assert (json.loads(settings), texts) == ({"kept": "m", "changed": 2}, [b"the case's", b"m"])


def test_a_probe_gets_no_key_that_was_written_into_env(tmp_path):
    spec = fake({"session/prompt": [say("$ACME_KEY"), END]}, env={"ACME_KEY": "sk-test-01234567"})
    assert ask(tmp_path, spec, script=[]).final_text == "flipwatch-dummy-key"


def test_each_role_of_a_team_gets_its_own_text_in_the_home(tmp_path):
    with Bench(tmp_path, fake({"session/prompt": [END]}, home={"a": "{model}"}, model="m")) as it:
        it.ask()
        it.agent.with_settings(AgentSettings(model="other")).ask(it.box, it.question())
        assert it.box.read_home("a") == b"other"


def test_rules_are_not_lost_under_a_cases_own_file(tmp_path):
    spec = fake({"session/prompt": [END]}, home={"a": "{rules}"})
    with Bench(tmp_path, spec, setup={"home": {"a": "the case's"}}) as bench:
        assert "gets its rules" in bench.ask(rules="Be brief.").ending.error.message


def test_a_folder_is_no_file_of_the_home():
    with pytest.raises(ValueError, match="names no file"):
        AgentSpec(**fake({}, home={".qwen/": ""}))


def test_a_live_agent_that_refuses_to_go_on_is_not_judged(tmp_path):
    refusal = {"session/prompt": [say("No."), {"result": {"stopReason": "refusal"}}]}
    assert ask(tmp_path, fake(refusal)).ending.error.kind == "request"


def test_an_agent_that_hangs_as_it_starts_does_not_use_up_its_timeout(tmp_path, monkeypatch):
    monkeypatch.setattr("flipwatch.agents.acp_client.SECONDS_TO_START", 0.2)
    error = ask(tmp_path, fake({"initialize": []}), timeout=10**6).ending.error
    assert (error.kind, "`initialize` in time" in error.message) == ("unreadable", True)
