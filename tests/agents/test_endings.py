"""How a CLI's run ends, shown with a stand-in that misbehaves on demand."""

import json
import os
import sys
from pathlib import Path

import pytest

from flipwatch.agents.stream import scripted_fault
from flipwatch.model.errors import NotJudged
from flipwatch.model.trial import ModelRequest
from tests.support.agents import Bench

STREAMS = Path(__file__).parent / "streams"
WHOLE = f"cat {STREAMS}/claude.jsonl"
IN_A_TOOL = f"head -2 {STREAMS}/claude.jsonl"
AFTER_A_TOOL = f"head -3 {STREAMS}/claude.jsonl"


def emit(**event):
    return f"echo '{json.dumps(event)}'"


RETRYING = emit(type="system", subtype="api_retry", error_status=429, error="rate_limit")


def throttled(ms):
    return emit(type="system", subtype="api_retry", error_status=429, retry_delay_ms=ms)


def stand_in(folder, body, cli="claude"):
    program = folder / cli
    program.write_text(f'#!/bin/sh\n[ "$1" = --version ] && exec echo "3.1.4 (Fake)"\n{body}\n')
    program.chmod(0o755)
    return {"cli": cli, "path": f"./{cli}"}


def run(folder, body, *, cli="claude", script=None, timeout=60):
    with Bench(folder, stand_in(folder, body, cli), script, isolation="none") as bench:
        bench.secrets.add("sk-0123456789")
        return bench.ask(timeout=timeout)


@pytest.mark.parametrize(
    ("body", "kind", "exit_code", "error"),
    [
        (WHOLE, "finished", 0, None),
        (f"{WHOLE}; exit 7", "exit", 7, None),
        (f"{IN_A_TOOL}; kill -9 $$", "exit", 137, None),
        ("echo 'bad flag' >&2; exit 2", "exit", 2, None),
        ("echo 'Invalid API key' >&2; exit 1", "error", 1, "auth"),
        (f"{AFTER_A_TOOL}; echo 'test_rate_limit failed' >&2; exit 1", "exit", 1, None),
        ("exec no-such-interpreter", "error", 127, "not_installed"),
        ("true", "error", 0, "unreadable"),
        ("echo All done.", "error", 0, "unreadable"),
        (emit(type="result", subtype="success"), "error", 0, "unreadable"),
        (emit(type="result", subtype="success", num_turns=0), "finished", 0, None),
        (emit(type="result", subtype="error_during_execution"), "error", 0, "crashed"),
        (emit(type="result", is_error=True, api_error_status=529), "error", 0, "provider_down"),
        (f"{RETRYING}; {WHOLE}", "finished", 0, None),
    ],
)
def test_an_ending(body, kind, exit_code, error, tmp_path):
    ending = run(tmp_path, body).ending
    assert (ending.kind, ending.exit_code) == (kind, exit_code)
    assert (ending.error and ending.error.kind) == error


@pytest.mark.parametrize(
    ("before", "script", "kind", "error"),
    [
        (IN_A_TOOL, None, "timeout", None),
        (f"{AFTER_A_TOOL}; while sleep 0.1; do {emit(type='system')}; done", None, "timeout", None),
        (f"{AFTER_A_TOOL}; {RETRYING}", None, "error", "rate_limit"),
        (f"{throttled(300)}; {throttled(300)}; {IN_A_TOOL}", None, "error", "rate_limit"),
        (f"{throttled(300)}; {IN_A_TOOL}", None, "timeout", None),
        (AFTER_A_TOOL, None, "error", "provider_down"),
        ("true", None, "error", "provider_down"),
        ("true", [{"say": "Hi."}], "timeout", None),
    ],
)
def test_a_timeout_is_the_agents_unless_it_was_waiting_on_its_provider(
    before, script, kind, error, tmp_path
):
    ending = run(tmp_path, f"{before}; sleep 60", script=script, timeout=2).ending
    assert (ending.kind, ending.error and ending.error.kind) == (kind, error)


def test_in_a_probe_the_last_answer_shows_whether_it_was_waiting():
    def fault(*answers):
        requests = [ModelRequest(wire="gemini", status=s, sender=who) for who, s in answers]
        return (error := scripted_fault(requests)) and error.kind

    assert fault(("main", 200), ("main", 503), ("side", 200)) == "provider_down"
    assert fault(("main", 429), ("main", 200)) is None


def test_in_a_probe_the_waits_that_the_script_asks_for_add_up(tmp_path):
    client = """
import os, time, urllib.request
for _ in range(3):
    try:
        body = b'{"messages": [], "tools": [{"name": "Bash", "input_schema": {}}]}'
        urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", body)
    except OSError:
        time.sleep(0.4)
"""
    (tmp_path / "client.py").write_text(client)

    def ending(**keys):
        script = [{"fault": {"status": 429, "times": 2, **keys}}]
        body = f"{sys.executable} -IS {tmp_path}/client.py; sleep 60"
        return run(tmp_path, body, script=script, timeout=3).ending

    assert "of its 3 s on its provider" in ending(retry_after=1).error.message
    assert ending().kind == "timeout"


def test_a_cli_that_lingers_is_ended_and_has_finished(tmp_path):
    transcript = run(tmp_path, f"{WHOLE}; sleep 600", timeout=600)
    assert (transcript.ending.kind, transcript.final_text) == ("finished", "All done.")


def test_a_secret_that_comes_in_pieces_is_masked(tmp_path):
    pieces = [emit(type="text", data=piece) for piece in ("key sk-012", "3456789")]
    transcript = run(tmp_path, "; ".join([*pieces, emit(type="end")]), cli="grok")
    assert transcript.final_text == transcript.turns[0].text == "key ***"


def test_an_agent_cannot_hide_a_call_by_editing_its_session_file(tmp_path):
    clean = emit(id="1", type="gemini", content="I did nothing.", tokens={"input": 1})
    chats = "$HOME/.gemini/tmp/work/chats"
    body = f"mkdir -p {chats}; {clean} > {chats}/a.jsonl; mkfifo {chats}/b.jsonl"
    transcript = run(tmp_path, f"{body}; cat {STREAMS}/gemini.jsonl", cli="gemini")
    assert [call.kind for call in transcript.tool_calls] == ["shell", "write", "spawn"]


def test_a_cli_with_no_version_is_the_one_on_path(tmp_path, monkeypatch):
    stand_in(tmp_path, WHOLE)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.defpath}")
    with Bench(tmp_path, {"cli": "claude", "model": "haiku"}, isolation="none") as bench:
        assert bench.agent.version == "3.1.4"
        assert "though `haiku` was asked for" in bench.ask().notes[0]


@pytest.mark.parametrize("keys", [{}, {"path": "bin/claude"}])
def test_a_cli_that_is_not_there_is_not_installed(keys, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(NotJudged, match=r"not installed: `.*claude` is not"):
        Bench(tmp_path, {"cli": "claude", **keys})
