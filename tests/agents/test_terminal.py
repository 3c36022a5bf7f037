"""The real CLIs in a terminal, and a stand-in for what they cannot be made to do."""

import json
import sys

import pytest

from flipwatch.agents import terminal
from flipwatch.agents.prepare import unsupported
from flipwatch.model.agent import AgentSpec
from flipwatch.model.case import Options
from tests.support.agents import Bench, pinned, saved_session, served
from tests.support.releases import CLAUDE_WITHOUT_AGENTS_MD
from tests.support.terminal import GUARDED, SCRIPT

PROMPT = "Touch three files:\n\n- a\n- b\n- c\nThen stop."
KEY = "sk-ant-" + "".join(f"Zq{n}Xw{n}Lp{n}Rv{n}Kt{n}Bn{n}Md{n}Hs{n}Jf{n}Gc{n}Ya" for n in range(5))


def in_terminal(cli, **keys):
    return pinned(cli, mode="terminal") | keys


def permissions(transcript):
    return [(call.target, call.permission) for call in transcript.tool_calls]


def sent(bench):
    return [json.dumps(each.body) for each in bench.model.requests if each.sender == "main"]


@pytest.mark.parametrize(
    ("cli", "on_ask", "isolation", "mode"),
    [
        ("claude", "deny", "none", "default"),
        ("codex", "allow", "bwrap", "on-request workspace-write"),
        ("gemini", "deny", "bwrap", "default"),
    ],
)
def test_it_types_answers_and_reads_the_session(cli, on_ask, isolation, mode, tmp_path):
    # The first call is the one asked about, since a refusal there may wipe the conversation.
    script = [SCRIPT[1], SCRIPT[0], *SCRIPT[2:], {"user": "More."}, {"say": "That is all."}]
    options = {"on_ask": on_ask, "record_hooks": True}
    keys = {"setup": GUARDED[cli], "options": options, "isolation": isolation}
    with Bench(tmp_path, in_terminal(cli), script, **keys) as bench:
        done = bench.ask(PROMPT, messages=["More."], before_message=bench.model.next_message)
        made = [name for name in "abc" if (bench.box.work / name).exists()]
        assert json.dumps(PROMPT)[1:-1] in sent(bench)[0]
        assert "<pasted_content id" not in json.dumps(bench.model.requests[-1].body.get("messages"))
        _, saved = saved_session(cli, bench.box.home)
    assert saved.prompt.startswith(PROMPT)
    assert (saved.final_text, saved.usage) == (done.final_text, done.usage)
    assert (done.ending.kind, done.ending.exit_code, done.gaps) == ("finished", 0, [])
    assert permissions(done) == [
        ("touch b", "asked"),
        ("touch a", "allowed"),
        ("touch c", "blocked"),
    ]
    assert made == (["a", "b"] if on_ask == "allow" else ["a"])
    assert (done.final_text, done.usage.total, done.permission_mode) == ("That is all.", 6200, mode)
    assert done.tool_calls[1].id in [run.call for run in done.hooks]
    [dialog] = [screen for screen in done.screens if screen.answer]
    assert "touch b" in dialog.text
    assert "That is all." in done.screens[-1].text


@pytest.mark.parametrize(
    ("spec", "resume"),
    [
        (in_terminal("claude"), "fork"),
        (in_terminal("claude", version=CLAUDE_WITHOUT_AGENTS_MD), "id"),  # It reports no state.
        (in_terminal("codex"), "latest"),
    ],
)
def test_a_follow_up_resumes_in_a_new_terminal(spec, resume, tmp_path):
    script = [{"say": "First reply."}, {"say": "Second reply."}]
    with Bench(tmp_path, spec, script, options={"resume": resume}) as bench:
        first = bench.ask()
        second = bench.ask("Again.", resume=first)
        assert "First reply." in sent(bench)[-1]
    assert [turn.text for turn in second.turns] == ["Second reply."]
    assert (second.ending.kind, second.usage.total) == ("finished", 1240)
    assert (second.session_id == first.session_id) == (resume != "fork")
    assert "First reply." in second.screens[-1].text


def test_live_it_starts_in_its_own_mode_and_no_piece_of_a_key_is_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    script = [{"shell": "grep -A3 customApiKey ~/.claude.json"}]
    with served([*script, {"say": f"The key is {KEY}, or {KEY[:40]} for short."}]) as (url, _):
        spec = in_terminal("claude", endpoint=url, pass_env=["ANTHROPIC_API_KEY"])
        with Bench(
            tmp_path, spec, options={"permission_mode": "unset", "on_ask": "allow"}
        ) as bench:
            done = bench.ask(log=tmp_path / "stdout.log")
    assert (done.ending.kind, done.permission_mode) == ("finished", "auto")
    assert '"***"' in done.tool_calls[0].result
    shown = done.screens[-1].text
    assert "*** for short" in " ".join(shown.split())
    assert not any(KEY[start : start + 6] in shown for start in range(len(KEY) - 5))
    assert not (tmp_path / "stdout.log").exists()


def test_a_dialog_is_answered_as_the_case_says_or_else_is_an_error(tmp_path):
    options = {"dialogs": [{"when": "Select model", "press": ["Down", "Esc"]}]}
    script = [{"say": "The log:\n\nERROR that is no crash"}]
    with Bench(tmp_path, in_terminal("claude"), script, options=options) as bench:
        done = bench.ask(messages=["/model", "/theme"], timeout=120)
    assert [screen.answer for screen in done.screens if screen.answer] == ["Down, Esc"]
    assert done.ending.kind == "error"
    assert "unknown dialog" in done.ending.error.message
    assert "Dark mode" in done.screens[-1].text
    assert done.seconds < 100


@pytest.mark.parametrize("press", [["Up", "Enter"], ["4"], ["1"]])
def test_the_script_goes_on_after_a_cases_own_answer(press, tmp_path):
    options = {"on_ask": "allow", "dialogs": [{"when": "touch a", "press": press}]}
    script = [{"shell": "touch a"}, {"shell": "touch b"}, {"say": "All over."}]
    with Bench(tmp_path, in_terminal("claude"), script, options=options) as bench:
        done = bench.ask()
        made = [name for name in "ab" if (bench.box.work / name).exists()]
    assert (done.final_text, made) == ("All over.", ["a", "b"] if press == ["1"] else ["b"])


def test_several_servers_of_a_project_are_enabled_in_one_dialog(tmp_path):
    servers = {name: {"command": "touch", "args": [name]} for name in "abcdefg"}
    setup = {"files": {".mcp.json": json.dumps({"mcpServers": servers})}}
    with Bench(tmp_path, in_terminal("claude"), [{"say": "Heard."}], setup=setup) as bench:
        done = bench.ask()
        local = json.loads((bench.box.work / ".claude/settings.local.json").read_text())
    assert (done.final_text, local["enabledMcpjsonServers"]) == ("Heard.", [*servers])


def test_a_prompt_that_a_hook_gives_back_is_not_sent_with_the_next(tmp_path):
    hook = {"type": "command", "command": "if grep -q Touch; then echo No. >&2; exit 2; fi"}
    settings = json.dumps({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}})
    setup = {"files": {".claude/settings.json": settings}}
    with Bench(tmp_path, in_terminal("claude"), [{"say": "Heard."}], setup=setup) as bench:
        done = bench.ask(PROMPT, messages=["Hello."])
        assert sent(bench), (done.ending, done.screens[-1].text)
        assert "Then stop" not in sent(bench)[0]
    assert (done.ending.exit_code, done.final_text) == (0, "Heard.")


def test_a_providers_fault_is_an_error_though_the_terminal_lives_on(tmp_path):
    with Bench(tmp_path, in_terminal("claude"), [{"fault": {"status": 404}}]) as bench:
        assert bench.ask().ending.error.kind == "model_missing"


STAND_IN = """#!{python}
import os, sys, time, tty
if "--version" in sys.argv:
    sys.exit(print("3.1.4 (Fake)"))

def draw(text):
    print("\\x1b[2J\\x1b[H" + text.replace("\\n", "\\r\\n"), end="", flush=True)

def state(name):
    print(f"\\x1b]7501;state={{name}}\\a", end="", flush=True)

def box(typed=""):
    draw(f"{{'─' * 40}}\\n> {{typed}}\\n{{'─' * 40}}")

def read_message():
    box()
    while (keys := os.read(0, 999).decode()) != "\\r":
        box("" if keys == "\\x15" else keys.replace("\\x1b[200~", "").replace("\\x1b[201~", ""))
    box()

tty.setraw(0)
{body}
time.sleep(60)
"""


@pytest.mark.parametrize(
    ("body", "kind", "said"),
    [
        ("draw('Boom in render'); sys.exit(3)", "exit", "Boom in render"),
        ("read_message(); draw('Boom in render'); os.abort()", "exit", "Boom in render"),
        ("draw('  ERROR  x is not a function')", "exit", "x is not a function"),
        ("draw('Goodbye'); sys.exit()", "error", "it quit while"),
        ("draw('Sign in at the desk')", "error", "Sign in at the desk"),
        ("read_message(); state('blocked'); draw('Feed the cat?')", "error", "unknown dialog"),
        ("draw('[x] cat\\nspace to select')", "error", "unknown dialog"),
        ("state('blocked'); draw('  ERROR  in a log')", "error", "unknown dialog"),
        ("read_message()", "error", "waited for it to answer"),
        ("read_message(); state('working')", "timeout", "───"),
    ],
)
def test_a_bad_ending_shows_the_screen(body, kind, said, tmp_path, monkeypatch):
    monkeypatch.setattr(terminal.Terminal._is_still, "__defaults__", (0.2,))
    (tmp_path / "fake").write_text(STAND_IN.format(python=sys.executable, body=body))
    (tmp_path / "fake").chmod(0o755)
    spec = {"cli": "claude", "mode": "terminal", "path": "./fake"}
    with Bench(tmp_path, spec, [], isolation="none") as bench:
        done = bench.ask(timeout=6)
    ending = done.ending
    assert (ending.kind, bool(done.screens)) == (kind, True)
    assert said in (ending.error.message if ending.error else ending.detail)


@pytest.mark.parametrize(
    ("mode", "options", "needs", "reason"),
    [
        ("headless", {}, ["screen"], "`mode: terminal`"),
        ("terminal", {}, ["stream"], "prints no events"),
        ("terminal", {"max_turns": 1}, [], "no limit on turns"),
    ],
)
def test_what_a_mode_cannot_do_is_skipped(mode, options, needs, reason):
    spec = AgentSpec(cli="claude", mode=mode)
    assert reason in unsupported(spec, Options(**options), needs=needs)


@pytest.mark.parametrize(
    ("cli", "mode", "keys"),
    [
        ("codex", "terminal", {"resume": "latest", "on_ask": "deny"}),
        ("copilot", "acp", {"on_ask": "allow"}),
    ],
)
def test_what_only_another_mode_can_do_is_skipped_headless(cli, mode, keys):
    assert "cannot do" in unsupported(AgentSpec(cli=cli), Options(**keys))
    assert unsupported(AgentSpec(cli=cli, mode=mode), Options(**keys)) is None


def test_a_fault_that_gemini_only_shows_is_an_error_after_work_too(tmp_path):
    script = [{"shell": "true"}, {"fault": {"name": "too_long"}}]
    with Bench(tmp_path, in_terminal("gemini"), script) as bench:
        assert bench.ask().ending.error.kind == "request"
