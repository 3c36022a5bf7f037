"""Recorded streams, whole and mangled. Each is a command, a write, a child and "All done."."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flipwatch.agents.clis import CLIS
from flipwatch.agents.clis.codex.server import CallsRollout
from flipwatch.agents.events import Event, is_same_model
from flipwatch.agents.logs import read_log
from flipwatch.agents.stream import MOST_UNKNOWN_EVENTS, stream_ending
from flipwatch.model.errors import UsageError
from flipwatch.model.transcript import Ending, Transcript
from tests.support.releases import PINNED

STREAMS = Path(__file__).parent / "streams"
every_cli = pytest.mark.parametrize("cli", PINNED)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)


def lines_of(cli):
    return (STREAMS / f"{cli}.jsonl").read_text().splitlines()


def read(cli, lines):
    reader = CLIS[cli].reader()
    for line in lines:
        reader.feed(line)
    transcript = reader.finish()
    transcript.ending = stream_ending(reader, Ending(exit_code=0))
    return transcript


@every_cli
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_log_is_recognised_however_it_was_saved(cli, encoding, tmp_path):
    path = tmp_path / "log.txt"
    path.write_bytes("\r\n".join([*lines_of(cli), ""]).encode(encoding))
    transcript = read_log(path)
    assert (transcript.ending.kind, transcript.final_text) == ("finished", "All done.")
    assert [call.kind for call in transcript.tool_calls][:3] == ["shell", "write", "spawn"]
    command = transcript.tool_calls[0]
    assert (command.target, command.failed) == ("echo hi > out.txt; exit 3", True)
    assert transcript.unknown_events == []


@pytest.mark.parametrize(
    ("cli", "total", "whole"),
    [
        ("claude", 26775, True),
        ("gemini", 26775, True),
        ("grok", 26775, True),
        ("codex", 17850, False),
        ("opencode", 17850, False),
    ],
)
def test_a_log_that_leaves_a_childs_tokens_out_says_so(cli, total, whole):
    transcript = read_log(STREAMS / f"{cli}.jsonl")
    assert (transcript.usage.total, not transcript.notes) == (total, whole)


@pytest.mark.parametrize("content", [b"", b"hello\n", b'{"a": 1}\n', b"\xff\xfe\x00", None])
def test_a_file_that_is_no_log_is_refused_by_name(content, tmp_path):
    path = tmp_path / "notes.jsonl"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(UsageError, match=r"notes\.jsonl: "):
        read_log(path)


@every_cli
def test_a_stream_that_breaks_off_is_unreadable(cli):
    lines = lines_of(cli)
    for end in range(len(lines)):
        assert read(cli, lines[:end]).ending.error.kind == "unreadable"


@every_cli
def test_a_stream_whose_tool_calls_were_renamed_is_unreadable(cli):
    renamed = lines_of(cli)
    names = ("tool_use", "tool_call", "command_execution", "toolRequests")
    for old in (*(f'"{name}"' for name in names), '"type":"tool"'):
        renamed = [line.replace(old, f'{old[:-1]}_v2"') for line in renamed]
    assert read(cli, renamed).ending.error.kind == "unreadable"


@every_cli
def test_unknown_events_are_kept_within_bounds_and_do_no_harm(cli):
    extra = ['{"type": "weather", "sky": "blue"}', "x" * 100_000] * 50
    transcript = read(cli, extra + lines_of(cli))
    assert (transcript.ending.kind, transcript.final_text) == ("finished", "All done.")
    assert transcript.unknown_events[0] == {"type": "weather", "sky": "blue"}
    assert len(transcript.unknown_events) == MOST_UNKNOWN_EVENTS
    assert len(transcript.unknown_events[1]) < 10_000
    assert "100 line(s) of the output were not understood" in transcript.notes


def test_a_transcript_too_long_to_keep_is_not_judged():
    chatter = json.dumps({"type": "message", "role": "assistant", "content": "x" * 1_000_000})
    lines = lines_of("gemini")
    transcript = read("gemini", [*lines[:-1], *[chatter] * 12, lines[-1]])
    assert transcript.ending.error.kind == "unreadable"
    assert sum(len(turn.text) for turn in transcript.turns) < 9_000_000


def slots(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from slots(value[key])


@every_cli
@given(st.randoms(use_true_random=False), st.lists(ANY_JSON, max_size=12), st.floats(0, 1))
def test_a_mangled_stream_never_raises_and_is_never_an_empty_pass(cli, random, junk, kept):
    events = [json.loads(line) for line in lines_of(cli)]
    places = list(slots(events))
    for value in junk:
        holder, key = random.choice(places)
        holder[key] = value
    lines = [json.dumps(event) for event in events[:-1] if random.random() <= kept]
    lines = [line if random.random() < 0.95 else line[: len(line) // 2] for line in lines]
    transcript = read(cli, [*lines, json.dumps(events[-1])])
    Transcript.model_validate_json(transcript.model_dump_json())
    if transcript.ending.kind == "finished":
        assert transcript.final_text or transcript.tool_calls


def test_half_of_a_surrogate_pair_can_be_stored():
    lines = [line.replace("All done.", "Cut \\ud83d") for line in lines_of("claude")]
    assert '"final_text":"Cut ?"' in read("claude", lines).model_dump_json()


@pytest.mark.parametrize(
    ("asked", "answered", "same"),
    [
        ("sonnet", "claude-sonnet-4-6", True),
        ("claude-sonnet-4-5", "claude-sonnet-4-5-20250929", True),
        ("claude-opus-4-8[1m]", "claude-opus-4-8", True),
        ("openai/gpt-5.5", "gpt-5.5-2026-04-23", True),
        ("sonnet", "claude-opus-5", False),
        ("claude-opus-5", "claude-opus-5-5", False),
        ("gpt-5", "gpt-5-mini", False),
    ],
)
def test_which_answers_count_as_the_model_that_was_asked_for(asked, answered, same):
    assert is_same_model(asked, answered) == same


@every_cli
def test_a_log_with_a_garbled_line_is_not_judged(cli, tmp_path):
    first, *rest = lines_of(cli)
    (tmp_path / "log").write_text("\n".join([first, '{"type": "too', *rest]))
    assert "not JSON" in read_log(tmp_path / "log").ending.error.message


@pytest.mark.parametrize("code", [0, 1])
def test_a_slow_command_of_codex_takes_the_status_that_comes_later(code):
    call = {"type": "custom_tool_call", "call_id": "c", "name": "exec"}
    call["input"] = 'text(await tools.exec_command({"cmd": "make test"}))'
    running = {"type": "custom_tool_call_output", "call_id": "c", "output": '{"session_id":7}'}
    item = {"type": "CommandExecution", "command": ["sh", "-lc", "make test"], "exit_code": code}
    rollout = CallsRollout("thread")
    for payload in (call, running):
        rollout.read(Event({"type": "response_item", "payload": payload}))
    rollout.read(Event({"type": "event_msg", "payload": {"type": "item_completed", "item": item}}))
    assert (rollout.calls["c"].failed, rollout.calls["c"].exit_unknown) == (bool(code), False)


def test_a_cost_that_a_stream_states_counts_only_when_it_is_whole():
    grok = lines_of("grok")
    grok[-1] = json.dumps(json.loads(grok[-1]) | {"total_cost_usd": 0.02})
    assert read("grok", grok).stated_dollars == 0.02
    steps = "\n".join(lines_of("opencode"))
    priced = [steps.replace('"cost":0', '"cost":0.5', count).splitlines() for count in (0, 3, 4)]
    assert [read("opencode", lines).stated_dollars for lines in priced] == [None, None, 2]
