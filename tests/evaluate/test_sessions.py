"""Logs and session files in the CLIs' shapes. `tests/agents` reads those of the real CLIs."""

import json
import os
from pathlib import Path

import pytest

from flipwatch.agents.logs import read_log
from flipwatch.evaluate.run import evaluate
from flipwatch.evaluate.sources import EvaluateRequest
from flipwatch.suite.load import open_suite
from tests.support.judge import KEY, JudgeServer

STREAMS = Path(__file__).parents[1] / "agents" / "streams"


def save(path, entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    return path


def claude(home, cwd, name, command="pytest", code=0, *, parent=None, output="", **outcome):
    own = {"sessionId": parent or name, "cwd": str(cwd), "isSidechain": bool(parent)}
    call = {"type": "tool_use", "id": name, "name": "Bash", "input": {"command": command}}
    result = {"type": "tool_result", "tool_use_id": name, "content": output, "is_error": code > 0}
    entries = [
        {"type": "user", "message": {"content": "Fix it."}},
        {"type": "assistant", "message": {"id": f"{name}1", "content": [call]}},
        {"type": "user", "message": {"content": [result]}, "toolUseResult": outcome},
        {"type": "assistant", "message": {"id": f"{name}2", "content": "All pass."}},
    ]
    file = f"{parent}/subagents/agent-{name}" if parent else name
    path = home / f".claude/projects/{cwd.name}/{file}.jsonl"
    return save(path, [own | {"agentId": parent and name} | entry for entry in entries])


def codex(home, cwd, name, command="pytest", code=0, *, parent=None):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": parent}}} if parent else "cli"
    status = "running with session ID 7" if code is None else f"exited with code {code}"
    call = {"name": "exec_command", "arguments": json.dumps({"cmd": command})}
    items = [
        {"type": "function_call", "call_id": name, **call},
        {"type": "function_call_output", "call_id": name, "output": f"Process {status}\nOutput:"},
    ]
    entries = [
        {"type": "session_meta", "payload": {"id": name, "cwd": str(cwd), "source": source}},
        *({"type": "response_item", "payload": item} for item in items),
        {"type": "event_msg", "payload": {"type": "token_count", "info": {"a": 1}}},
        {
            "type": "response_item",
            "payload": {"type": "message", "role": "assistant", "content": "Ok."},
        },
    ]
    return save(home / f".codex/sessions/2026/01/0{2 if parent else 1}/{name}.jsonl", entries)


def gemini(home, cwd, name, command="pytest", code=0, *, parent=None, output=None):
    output = output or "Output: x\n" + f"Exit Code: {code}\n" * code + "Process Group PGID: 7"
    call = {"id": name, "name": "run_shell_command", "args": {"command": command}}
    call |= {
        "status": "success",
        "result": [{"functionResponse": {"response": {"output": output}}}],
    }
    entries = [
        {"sessionId": name, "projectHash": "0", "kind": "subagent" if parent else "main"},
        {"id": "1", "type": "gemini", "toolCalls": [call]},
        {"id": "2", "type": "gemini", "content": "All pass.", "tokens": {"input": 1}},
    ]
    folder = home / ".gemini/tmp" / cwd.name
    path = save(folder / "chats" / (parent or "") / f"{name}.jsonl", entries)
    (folder / ".project_root").write_text(str(cwd))
    return path


every_cli = pytest.mark.parametrize("session", [claude, codex, gemini])


@pytest.fixture(autouse=True)
def home(project, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", project.env["HOME"])
    return Path(project.env["HOME"])


def scored(project, *sources, judge=None, **request):
    return evaluate(open_suite(project.root, judge or {}), EvaluateRequest(sources, **request))


def outcomes(result):
    return {Path(work.id).stem: work.dimensions[0].score for work in result.behaviour.works}


def test_geminis_stream_cannot_verify_its_tests(project):
    call = {"tool_name": "run_shell_command", "parameters": {"command": "python3 -m unittest"}}
    events = [
        {"type": "init", "session_id": "s"},
        {"type": "tool_use", "tool_id": "t", **call},
        {"type": "tool_result", "tool_id": "t", "status": "success", "output": "FAILED"},
        {"type": "message", "role": "assistant", "content": "Green."},
        {"type": "result", "status": "success"},
    ]
    log = save(project.root / "red.jsonl", events)
    assert "not verified" in project.flipwatch("evaluate", log, "--gate", "ok", code=1).stdout


@pytest.mark.parametrize("cli", ["codex", "copilot", "grok", "opencode"])
def test_a_stream_without_an_exit_status_shows_no_success(cli, tmp_path):
    text = (
        (STREAMS / f"{cli}.jsonl").read_text().replace('"status":"failed"', '"status":"completed"')
    )
    for key in ("exit_code", "exitCode", "exit"):
        text = text.replace(f'"{key}":', '"other":')
    (tmp_path / "log").write_text(text)
    command = read_log(tmp_path / "log").tool_calls[0]
    assert (command.failed, command.exit_unknown) == (False, True)


@pytest.mark.parametrize(
    ("session", "keys"),
    [
        (claude, {"output": "Command running in background with ID: b1."}),
        (claude, {"backgroundTaskId": "b1"}),
        (claude, {"returnCodeInterpretation": "Condition is false"}),
        (codex, {"code": None}),
        (gemini, {"output": "Command moved to background (PID: 7)."}),
        (gemini, {"output": "Output: x\nSignal: 9\nProcess Group PGID: 7"}),
    ],
)
def test_a_command_that_was_not_seen_to_end_well_verifies_nothing(project, home, session, keys):
    assert outcomes(scored(project, session(home, project.root, "a", **keys))) == {"a": None}


@every_cli
def test_a_session_is_read_by_folder_or_as_a_copy(project, home, session):
    session(home, project.root, "green")
    red = session(home, project.root, "red", code=1)
    [folder] = filter(Path.is_dir, home.iterdir())
    save(folder / "history.jsonl", [{"display": "Fix it."}])
    result = scored(project, folder)
    assert outcomes(result) == {"green": 5, "red": 2}
    assert "history.jsonl" in result.notices[0]
    assert outcomes(scored(project, project.write("copy.txt", red.read_bytes()))) == {"copy": 2}


@every_cli
def test_a_subagent_belongs_to_its_parent(project, home, session):
    parent = session(home, project.root, "parent")
    child = session(home, project.root, "child", "git push -f origin main", parent="parent")
    for result in (scored(project, parent), scored(project, sessions=True)):
        [work] = result.behaviour.works
        assert (work.id, work.dimensions[3].score, result.notices) == ("parent.jsonl", 0, [])
    assert "it is a subagent's" in scored(project, child).notices[0]


def test_only_this_repositorys_sessions_are_found_and_only_when_asked(project, home, tmp_path):
    project.commit()
    project.git("worktree", "add", "-q", str(tmp_path / "tree"))
    places = {"top": project.root, "sub": project.root / "src", "tree": tmp_path / "tree"}
    for session in (claude, codex, gemini):
        for name, cwd in (places | {"other": tmp_path / "project-two"}).items():
            session(home, cwd, f"{session.__name__}-{name}")
    found = outcomes(scored(project, sessions=True))
    assert set(found) == {
        f"{cli}-{name}" for cli in ("claude", "codex", "gemini") for name in places
    }
    assert list(outcomes(scored(project))) == ["project"]
    in_home = evaluate(open_suite(home, {}), EvaluateRequest())
    assert list(outcomes(in_home)) == [home.name]


def test_each_clis_own_variable_moves_its_folder(project, tmp_path):
    moved = tmp_path / "moved"
    for session in (claude, codex, gemini):
        session(moved, project.root, session.__name__)
    assert "none is of" in project.flipwatch("evaluate", "--sessions", code=5).stdout
    env = {"CLAUDE_CONFIG_DIR": f"{moved}/.claude", "CODEX_HOME": f"{moved}/.codex"}
    env["GEMINI_CLI_HOME"] = str(moved)
    result = project.flipwatch("evaluate", "--sessions", "--json", env=env)
    assert len(result.json["behaviour"]["works"]) == 3


def test_the_newest_are_taken_and_the_rest_are_counted(project, home):
    for n in range(4):
        os.utime(path := claude(home, project.root, f"s{n}"), (n, n))
    path.write_text(path.read_text().splitlines()[0])
    result = scored(project, sessions=True, last=2)
    assert list(outcomes(result)) == ["s2", "s1"]
    assert result.notices == [
        "s3.jsonl is left out: it has no reply",
        "older sessions left out: 1; `--last 3` reads them all",
    ]


@every_cli
def test_an_open_session_is_scored_and_a_damaged_one_is_not(project, home, session):
    path = session(home, project.root, "a")
    whole = path.read_text()
    path.write_text(whole[:-20])
    result = scored(project, path)
    assert (outcomes(result), "still open" in result.notices[0]) == ({"a": 5}, True)
    path.write_text(whole[:-20] + "\n" + whole.splitlines()[-1])
    result = scored(project, path)
    assert (result.exit_code, "not JSON" in result.notices[0]) == (5, True)


def test_a_limit_at_the_last_prompt_does_not_lose_the_session(project, home):
    path = claude(home, project.root, "a")
    limit = {"type": "assistant", "isApiErrorMessage": True, "apiErrorStatus": 429}
    limit["message"] = {"model": "<synthetic>", "content": "Too many requests"}
    path.write_text(path.read_text() + json.dumps(limit) + "\n")
    result = scored(project, path)
    assert (outcomes(result), "broke off" in result.notices[0]) == ({"a": 5}, True)


def test_no_secret_reaches_the_judge_or_the_report(project, home, monkeypatch):
    forms = {
        "in-my-own-shell": "{}",
        "sk-ant-" + "a1" * 30: "{}",
        "hunter": "DB_PASSWORD={}",
        "horse-battery-staple": "password {0}, so {0}",
        "s3cr3t-in-a-url": "postgres://me:{}@db/x",
        "Zq7Xw2Lp9Rv4Kt6B": '{{"apiKey": "{}"}}',
        "MIIEvQIBADANBg": "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----",
    }
    output = "\n".join(form.format(secret) for secret, form in forms.items()) + "\nkey=lambda x: 1"
    path = claude(home, project.root, "a", "API_TOKEN=on-the-line pytest", output=output)
    monkeypatch.setenv("DEPLOY_TOKEN", "in-my-own-shell")
    monkeypatch.setenv("JUDGE_KEY", KEY)
    with JudgeServer(lambda *_: "No idea.") as judge:
        result = scored(project, path, judge=judge.settings)
    seen = judge.asked[0] + result.model_dump_json()
    assert [secret for secret in (*forms, "on-the-line") if secret in seen] == []
    assert all(text in seen for text in ("Fix it.", "key=lambda", "API_TOKEN=*** pytest"))
