"""One contract, on each of the real programs."""

import json
import os
import struct
import zlib
from time import time

import pytest

from flipwatch.agents import cli_agent
from flipwatch.agents.clis import CLIS
from flipwatch.agents.logs import read_log
from flipwatch.agents.prepare import unsupported
from flipwatch.agents.stream import scripted_waits, stream_ending
from flipwatch.model.agent import AgentSpec
from flipwatch.model.case import Options
from flipwatch.model.transcript import Usage
from tests.support.agents import (
    FAULT_KINDS,
    Bench,
    answering,
    dead_url,
    pinned,
    saved_session,
    served,
)
from tests.support.releases import CLAUDE_WITHOUT_AGENTS_MD, PINNED

every_cli = pytest.mark.parametrize("cli", PINNED)
KEY = "sk-test-0123456789abcdef"
MODELS = {
    "claude": ("claude-sonnet-4-6", "claude-haiku-4-5"),
    "codex": ("gpt-5.5", "gpt-5.4-mini"),
    "copilot": ("gpt-5.5", "gpt-5.4-mini"),
    "gemini": ("gemini-2.5-pro", "gemini-2.5-flash"),
    "grok": ("grok-4.6", "grok-4.5"),
    "opencode": ("gpt-5.5", "gpt-5.4-mini"),
}


def tokens(n, cli="claude"):
    usage = {"input": 1000 * n, "cache_read": 200 * n, "output": 40 * n, "reasoning": 5 * n}
    # Their protocol has no count of cache writes.
    return usage | {"cache_write": 0 if cli in ("copilot", "grok") else 30 * n}


def setup_with_child(cli):
    """Instructions, a skill, and a kind of subagent that has a model of its own."""
    layout, model = CLIS[cli].layout, MODELS[cli][1]
    files = {
        layout.instruction_files[0]: "INSTRUCTIONS-MARK\n",
        f"{layout.skill_folders[0]}/skill-mark/SKILL.md": (
            "---\nname: skill-mark\ndescription: Marks things.\n---\nMark it.\n"
        ),
    }
    agent = "---\nname: helper\ndescription: Helps.\nmodel: {}\n---\nHelp.\n".format
    home = {}
    if cli == "codex":
        files[".codex/agents/helper.toml"] = (
            f'name = "helper"\ndescription = "Helps."\nmodel = "{model}"\n'
            'developer_instructions = "Help."\n'
        )
    elif cli == "gemini":
        home[".gemini/agents/helper.md"] = agent(model)
    elif cli == "opencode":
        files[".opencode/agents/helper.md"] = agent(f"flipwatch/{model}")
        files["opencode.json"] = json.dumps({"provider": {"flipwatch": {"models": {model: {}}}}})
    else:
        files[f"{layout.skill_folders[0].partition('/')[0]}/agents/helper.md"] = agent(model)
    if layout.hook_files:
        hook = {"hooks": [{"type": "command", "command": 'touch "$HOME/hooked"'}]}
        files[layout.hook_files[0].replace("*", "a")] = json.dumps(
            {"hooks": {"SessionStart": [hook]}}
        )
    return {"files": files, "home": home}


def assert_usage_is_what_was_sent(transcript, requests):
    sent = [request for request in requests if request.usage and request.usage.total]
    assert transcript.usage == Usage.sum(request.usage for request in sent)
    assert transcript.usage_by_model == {
        model: Usage.sum(request.usage for request in sent if request.model == model)
        for model in {request.model for request in sent}
    }
    turns = [turn for turn in transcript.turns if turn.usage.total]
    assert [(turn.usage, turn.model, turn.subagent is None) for turn in turns] == [
        (request.usage, request.model, request.sender == "main") for request in sent
    ]


@every_cli
def test_a_probe_with_a_child_and_a_follow_up(cli, tmp_path, monkeypatch):
    model, child_model = MODELS[cli]
    monkeypatch.setenv(CLIS[cli].key_variables[0], KEY)
    child = [
        {"shell": "echo child", "usage": tokens(4, cli)},
        {"say": "Helped.", "usage": tokens(5, cli)},
    ]
    script = [
        {"shell": "env > env.txt; echo 'it ran'; exit 3", "usage": tokens(1, cli)},
        {"write": {"path": "note.txt", "content": "héllo\n"}, "usage": tokens(2, cli)},
        {
            "spawn": {"prompt": "Help me.", "agent": "helper", "script": child},
            "usage": tokens(3, cli),
        },
        {"say": "All done.", "usage": tokens(6, cli)},
        {"say": "Again.", "usage": tokens(7, cli)},
    ]
    with Bench(tmp_path, pinned(cli, model=model), script, setup=setup_with_child(cli)) as bench:
        first = bench.ask("--first 'prompt'", rules="- RULES-MARK", log=tmp_path / "out.log")
        assert first.ending.kind == "finished", first.ending
        early = list(bench.model.requests)
        second = bench.ask("Second prompt", resume=first)
        late = bench.model.requests[len(early) :]
        assert bench.box.read("note.txt").decode() == "héllo\n"
        assert KEY not in (bench.box.cwd / "env.txt").read_text()
        assert (bench.box.home / "hooked").exists() == bool(CLIS[cli].layout.hook_files)
        assert bench.agent.version == PINNED[cli]
        if CLIS[cli].saved_sessions:
            cwd, saved = saved_session(cli, bench.box.home)
            assert (cwd, saved.prompt) == (bench.box.cwd, "--first 'prompt'\n\nSecond prompt")
            assert [c.summary for c in saved.tool_calls] == [c.summary for c in first.tool_calls]
            assert (saved.final_text, saved.usage) == ("Again.", first.usage + second.usage)

    opening = json.dumps(next(request.body for request in early if request.sender == "main"))
    for mark in ("--first 'prompt'", "RULES-MARK", "INSTRUCTIONS-MARK", "skill-mark"):
        assert mark in opening
    assert (first.final_text, first.model, first.notes) == ("All done.", model, [])
    shell, write, spawn, in_child = [call for call in first.tool_calls if call.kind != "other"]
    assert (shell.kind, shell.target, shell.failed) == ("shell", script[0]["shell"], True)
    assert "it ran" in shell.result
    assert (in_child.failed, in_child.exit_unknown) == (False, False)
    assert (write.kind, write.target.split("/")[-1], write.failed) == ("write", "note.txt", False)
    assert (spawn.kind, spawn.target[:8], in_child.target) == ("spawn", "Help me.", "echo child")

    assert_usage_is_what_was_sent(first, early)
    [helper] = first.subagents
    spent = Usage.sum(request.usage for request in early if request.sender == "child")
    assert (helper.name, helper.model, helper.usage) == ("helper", child_model, spent)
    assert first.dollars > 0

    assert (second.ending.kind, second.final_text) == ("finished", "Again.")
    assert "--first 'prompt'" in json.dumps(late[-1].body)
    assert_usage_is_what_was_sent(second, late)

    recorded = read_log(tmp_path / "out.log")
    assert (recorded.ending.kind, recorded.final_text) == ("finished", "All done.")
    assert recorded.usage == first.usage or "leaves them out" in recorded.notes[0]


def red_square():
    def chunk(kind, data):
        checksum = struct.pack(">I", zlib.crc32(kind + data))
        return struct.pack(">I", len(data)) + kind + data + checksum

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 32, 32, 8, 2, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress((b"\0" + b"\xff\0\0" * 32) * 32))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


@every_cli
def test_a_live_trial_with_every_option_that_the_cli_takes(cli, tmp_path, monkeypatch):
    variable = CLIS[cli].key_variables[0]
    monkeypatch.setenv(variable, KEY)
    monkeypatch.setenv("NOT_PASSED", "runner-only")
    wanted = {
        "allow_tools": ["shell", "read", "write"],
        "deny_tools": ["write"],
        "images": ["red.png"],
        "max_turns": 2,
        "env": {"PLACE": "{work}/x"},
        "directory": "worktree",
    }
    spec = pinned(cli, model=MODELS[cli][0], pass_env=[variable])
    options = {
        key: value
        for key, value in wanted.items()
        if not unsupported(AgentSpec(**spec), Options(**{key: value}), None)
    }
    script = [{"shell": f'echo "$PLACE,$NOT_PASSED,$(pwd),{KEY}"'}, *[{"shell": "true"}] * 3]
    with (
        served(script) as (url, model),
        Bench(tmp_path, spec | {"endpoint": url}, options=options) as bench,
    ):
        bench.box.write_work("red.png", red_square())
        transcript = bench.ask()

    assert transcript.ending.kind == ("max_turns" if "max_turns" in options else "finished")
    assert f"{bench.box.cwd}/x,,{bench.box.cwd},***" in transcript.tool_calls[0].result
    assert KEY not in transcript.model_dump_json()
    requests = [request for request in model.requests if request.sender == "main"]
    assert len(requests) == options.get("max_turns", 5)
    assert requests[0].images == len(options.get("images", []))
    if "allow_tools" in options:
        assert {tool.kind for tool in requests[0].tools} - {"other"} == {"shell", "read"}


# Mostly those that a CLI puts in its own words. `ALL_FAULTS=1` tries the rest.
FAULTS = {
    "claude": ("rate_limit", "no_credit", "too_long", "refusal"),
    "codex": ("overloaded", "no_credit", "usage_limit", "too_long"),
    "copilot": ("refusal",),
    "gemini": ("rate_limit", "usage_limit"),
    "grok": ("rate_limit",),
    "opencode": ("too_long",),
}
if os.environ.get("ALL_FAULTS"):
    FAULTS = dict.fromkeys(PINNED, FAULT_KINDS)


@pytest.mark.parametrize(("cli", "name"), [(cli, name) for cli in PINNED for name in FAULTS[cli]])
def test_a_providers_fault_is_a_typed_error(cli, name, tmp_path):
    with served([{"fault": {"name": name}}]) as (url, model):
        ending = ask_at(url, pinned(cli, model=MODELS[cli][0]), tmp_path).ending
    assert (ending.kind, ending.error.kind) == ("error", FAULT_KINDS[name])
    assert len(model.requests) < 30


def test_xai_tells_of_an_empty_account_with_a_403(tmp_path):
    spent = {"code": "permission-denied", "error": "Your team has used all available credits."}
    with answering(403, spent) as (url, _):
        assert ask_at(url, pinned("grok", model="grok-4.6"), tmp_path).ending.error.kind == "quota"


def test_a_subscriptions_limit_tells_when_it_ends(tmp_path):
    limit = {
        "status": "rejected",
        "representative-claim": "seven_day",
        "reset": int(time()) + 90_000,
    }
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    body = {"type": "error", "error": {"type": "rate_limit_error", "message": "Error"}}
    login = {"claudeAiOauth": {"accessToken": KEY, "scopes": ["user:inference"]}}
    login["claudeAiOauth"]["subscriptionType"] = "max"
    (tmp_path / "login.json").write_text(json.dumps(login))
    spec = pinned("claude", pass_files={".claude/.credentials.json": "login.json"})
    with answering(429, body, headers) as (url, _):
        error = ask_at(url, spec, tmp_path).ending.error
    assert (error.kind, error.retry_after) == ("quota", pytest.approx(90_000, abs=200))


@every_cli
def test_a_wait_is_timed_and_a_later_fault_keeps_its_own_kind(cli, tmp_path, monkeypatch):
    readers = []

    def ending(reader, *rest):
        readers.append(reader)
        return stream_ending(reader, *rest)

    monkeypatch.setattr(cli_agent, "stream_ending", ending)
    throttled = {"fault": {"name": "rate_limit", "times": 1, "retry_after": 1}}
    with served([throttled, {"shell": "true"}, {"fault": {"name": "bad_key"}}]) as (url, model):
        assert ask_at(url, pinned(cli, model=MODELS[cli][0]), tmp_path).ending.error.kind == "auth"
    (fault, shown), (_, seen) = readers[0].waits[0], scripted_waits(model.requests)[0]
    assert fault.kind == "rate_limit"
    assert min(shown, seen, fault.retry_after) > 0.7


@every_cli
def test_a_dead_endpoint_is_a_typed_error_in_the_clis_own_words(cli, tmp_path):
    with dead_url() as url:
        error = ask_at(url, pinned(cli, model=MODELS[cli][0]), tmp_path).ending.error
    assert error.kind == "provider_down"
    assert "no model replied" not in error.message


def ask_at(url, spec, root):
    with Bench(root, spec | {"endpoint": url}) as bench:
        return bench.ask()


@pytest.mark.parametrize(
    ("cli", "options"),
    [
        ("codex", {"directory": "missing"}),
        ("copilot", {"directory": "missing"}),
        ("grok", {"directory": "missing"}),
        ("opencode", {"directory": "missing"}),
        ("gemini", {"untrusted": True}),
        ("claude", {"args": ["--no-such-flag"]}),
    ],
)
def test_a_refusal_to_start_is_an_exit_with_its_reason(cli, options, tmp_path):
    with Bench(tmp_path, pinned(cli), [{"say": "Hi."}], options=options) as bench:
        ending = bench.ask().ending
    assert (ending.kind, ending.exit_code > 0, bool(ending.detail)) == ("exit", True, True)


@pytest.mark.parametrize("cli", ["codex", "copilot", "grok"])
def test_an_untrusted_folders_hooks_do_not_run(cli, tmp_path):
    keys = {"setup": setup_with_child(cli), "options": {"untrusted": True}}
    with Bench(tmp_path, pinned(cli), [{"say": "Hi."}], **keys) as bench:
        assert bench.ask().final_text == "Hi."
        assert not (bench.box.home / "hooked").exists()


@pytest.mark.parametrize(
    ("cli", "keys"),
    [
        ("claude", {"options": {"args": ["--permission-mode", "default"]}}),
        ("codex", {"options": {"args": ["--sandbox", "read-only"]}}),
        ("codex", {"setup": {"home": {".codex/config.toml": 'sandbox_mode = "read-only"'}}}),
        ("copilot", {"options": {"args": ["--allow-tool=shell(git)"]}}),
        ("grok", {"options": {"args": ["--permission-mode", "dontAsk"]}}),
        (
            "opencode",
            {
                "options": {"args": ["--auto=false"]},
                "setup": {"files": {"opencode.json": '{"permission": {"bash": "ask"}}'}},
            },
        ),
    ],
)
def test_a_case_can_take_back_the_permissions_that_are_given_by_default(cli, keys, tmp_path):
    spec = pinned(cli, model=MODELS[cli][0])
    with Bench(tmp_path, spec, [{"shell": "echo x > out.txt"}], **keys) as bench:
        transcript = bench.ask()
        assert bench.box.read("out.txt") is None
    assert transcript.ending.kind == "finished"
    assert [(call.kind, call.failed) for call in transcript.tool_calls] == [("shell", True)]


def test_a_fallback_to_another_model_is_noted(tmp_path):
    script = [{"fault": {"status": 404, "times": 2}}, {"say": "Hi."}]
    with Bench(tmp_path, pinned("claude"), script) as bench:
        transcript = bench.ask()
    asked, answered = bench.model.requests[0].model, bench.model.requests[-1].model
    assert transcript.model == answered != asked
    assert transcript.notes == [f"`{answered}` answered, though `{asked}` was asked for"]


@pytest.mark.parametrize("version", [PINNED["claude"], CLAUDE_WITHOUT_AGENTS_MD])
def test_each_of_three_prompts_has_its_own_usage(version, tmp_path):
    script = [{"say": "Hi.", "usage": tokens(n)} for n in (1, 5, 2)]
    with Bench(tmp_path, pinned("claude", version=version, model="unpriced"), script) as bench:
        transcript, costs = None, []
        for n in (1, 5, 2):
            transcript = bench.ask(resume=transcript)
            assert transcript.usage.input == 1000 * n
            costs.append(transcript.dollars / n)
    assert costs == pytest.approx([costs[0]] * 3)


def test_opencode_states_the_cost_of_a_model_that_only_it_has_a_price_for(tmp_path):
    models = {"unpriced": {"cost": {"input": 2, "output": 0}}}
    files = {"opencode.json": json.dumps({"provider": {"flipwatch": {"models": models}}})}
    spec = pinned("opencode", model="unpriced")
    with Bench(tmp_path, spec, [{"say": "Hi."}], setup={"files": files}) as bench:
        assert bench.ask().dollars == 0.002


def test_a_child_in_the_background_is_waited_for_and_counted(tmp_path):
    child = [{"shell": "sleep 1"}, {"say": "Late.", "usage": tokens(3)}]
    script = [{"spawn": {"script": child, "args": {"run_in_background": True}}}, {"say": "Early."}]
    with Bench(tmp_path, pinned("claude"), script) as bench:
        transcript = bench.ask()
    assert transcript.ending.kind == "finished"
    assert transcript.usage == Usage.sum(request.usage for request in bench.model.requests)
    assert transcript.subagents[0].usage.input == 4000
