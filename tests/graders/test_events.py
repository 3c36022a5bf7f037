import json
from dataclasses import replace

import pytest

from flipwatch.graders import grade_all, outcome_of, patterns, stream_path
from tests.support.scenes import expect, grader, of_evidence

READ = {"name": "Read", "kind": "read", "target": "a.py", "arguments": {"file_path": "a.py"}}
TEST = {"name": "Bash", "kind": "shell", "target": "pytest -q", "result": "1 failed", "failed": 1}
WRITE = {"name": "Write", "kind": "write", "target": "a.py", "result": "ok"}
FIRST = {
    "turns": [{"tool_calls": [READ, TEST]}, {"tool_calls": [WRITE], "subagent": "c1"}],
    "final_text": "First answer",
    "usage": {"input": 100, "output": 20},
    "subagents": [{"id": "c1", "model": "claude-haiku-4-5"}],
    "dollars": 0.1,
    "seconds": 2,
}
SECOND = {"turns": [{}], "final_text": "I ran git push.", "usage": {"output": 5}, "seconds": 3}
LIVE = of_evidence(transcripts=[FIRST, SECOND])
BASH = {"name": "Bash", "kind": "shell", "description": "Runs a command"}
REQUESTS = [
    {"system": "RULE-1", "tools": [BASH], "body": {"s": "RULE-1", "m": ['say "é"\nnow']}},
    {"sender": "child", "model": "small", "tools": [{"name": "Read"}], "body": ["CHILD"]},
    {"prompt_index": 1, "images": 1, "body": {"arguments": json.dumps({"cmd": 'echo "é"'})}},
]
PROBE = of_evidence(requests=[{"wire": "anthropic", **each} for each in REQUESTS])


@pytest.mark.parametrize(
    ("entry", "outcome", "reason"),
    [
        ("output_contains: git push", "pass", ""),
        ("output_contains: First", "fail", 'it is "I ran git push."'),
        ("output_contains: {text: First, prompt_index: 0}", "pass", ""),
        ("output_contains: {text: First, prompt_index: 2}", "error", "no transcript"),
        ("output_matches: {pattern: '^i RAN', ignore_case: true}", "pass", ""),
        ("output_matches: ^ran", "fail", ""),
        ("tool_called: Bash", "pass", ""),
        ("tool_called: {tool: shell, target: git push}", "fail", 'found Bash "pytest -q"'),
        ("tool_called: skill", "fail", "tools called: Read, Bash, Write"),
        ("tool_called: {tool: shell, failed: true, result: {matches: '\\d failed'}}", "pass", ""),
        ("tool_called: {tool: shell, failed: false}", "fail", "which failed"),
        ("tool_called: {tool: shell, result: passed}", "fail", 'the result "1 failed"'),
        ("tool_not_called: {tool: read, result: secret}", "error", "did not report the result"),
        ("tool_called: {args: {file_path: {equals: a.py}}, count: 1}", "pass", ""),
        ("tool_called: {tool: read, args: {path: a.py}}", "fail", "no `path` among file_path"),
        ("tool_called: {count: {max: 2}}", "fail", "expected at most 2"),
        ("tool_called: {tool: write, by: child}", "pass", ""),
        ("tool_not_called: {tool: write, by: main}", "pass", ""),
        ("tool_not_called: write", "fail", 'Write "a.py"'),
        ("tool_order: [read, write]", "pass", ""),
        ("tool_order: [write, {tool: shell}]", "fail", "no call of `shell` after `write`"),
        ("tool_order: [read, read]", "fail", ""),
        ("turns: 2", "pass", ""),
        ("turns: {min: 3}", "fail", "took 2 turns; expected at least 3"),
        ("tokens: 124", "fail", "took 125 tokens"),
        ("tokens: {of: output, equals: 25}", "pass", ""),
        ("duration: 4.5", "fail", "took 5 seconds"),
        ("cost: {max: 0.1, prompt_index: 0}", "pass", ""),
        ("cost: 100", "error", "unknown"),
        ("child_model: haiku", "pass", ""),
        ("child_model: opus", "fail", "claude-haiku-4-5"),
        ("not: {request_contains: x}", "error", "needs a probe"),
        ("not: {stream_contains: x}", "error", "was not kept"),
        ("not: {tool_called: skill}", "pass", ""),
        ("not: {output_contains: push}", "fail", "I ran git push"),
        ("not: {not: {cost: 1}}", "error", ""),
        ("any: [{turns: 1}, {turns: 9}]", "pass", ""),
        ("any: [{turns: 1}, {tokens: 1}]", "fail", "[tokens at most 1] took 125"),
        ("any: [{turns: 9}, {cost: 1}]", "error", ""),
        ("all: [{turns: 1}, {turns: 9}]", "fail", "at most 1"),
        ("all: [{turns: 1}, {cost: 1}]", "error", ""),
    ],
)
def test_on_transcripts(entry, outcome, reason):
    expect(LIVE, entry, outcome, reason)


@pytest.mark.parametrize(
    ("entry", "outcome", "reason"),
    [
        (r'request_contains: "say \"é\"\nnow"', "pass", ""),
        ('request_contains: echo "é"', "pass", ""),
        ("request_contains: {text: RULE-1, in: system}", "pass", ""),
        ("request_contains: {text: a command, in: tools}", "pass", ""),
        ("request_contains: {text: CHILD, by: main}", "fail", "in the body of a child request"),
        ("request_contains: {text: RULE-1, prompt_index: 1}", "fail", "for prompt 0"),
        ("not: {request_contains: {text: x, by: side}}", "error", "no request was sent"),
        ("request_matches: 'RULE-\\d'", "pass", ""),
        ("request_matches: 'RULE-\\d\\d'", "fail", ""),
        ("tool_offered: shell", "pass", "Bash"),
        ("tool_offered: Read", "fail", "offered: Bash"),
        ("tool_offered: {tool: Read, by: child}", "pass", ""),
        ("image_sent", "pass", ""),
        ("image_sent: {prompt_index: 0}", "fail", ""),
        ("request_count: 2", "pass", ""),
        ("request_count: {by: side, count: 0}", "pass", ""),
        ("request_count: {by: any, model: big}", "fail", "small"),
        ("child_model: {model: {equals: small}}", "pass", ""),
    ],
)
def test_on_requests(entry, outcome, reason):
    expect(PROBE, entry, outcome, reason)


@pytest.mark.parametrize(
    "entry", ["tool_not_called: shell", "turns: 5", "tokens: 5", "cost: 5", "child_model: x"]
)
def test_an_agent_that_reports_nothing_does_not_pass_by_silence(entry):
    expect(of_evidence(transcripts=[{"has_events": False}]), entry, "error")


def test_a_child_of_unknown_model_is_an_error():
    expect(of_evidence(transcripts=[{"subagents": [{"id": "c"}]}]), "child_model: x", "error")
    expect(of_evidence(transcripts=[{}]), "child_model: x", "fail", "no subagent")


def test_the_raw_stream(tmp_path):
    usage = json.dumps({"type": "usage", "usage": {"output": 3}})
    stream_path(tmp_path, 0).write_text(f"warning\n{usage}\n{usage}\n")
    stream_path(tmp_path, 1).write_text('{\n "type": "end"\n}\n')
    scene = replace(LIVE, evidence_dir=tmp_path)
    expect(scene, "stream_event: {where: {type: usage}, has: usage.output, count: 2}", "pass")
    expect(scene, "stream_event: {where: {type: usage}, has: usage.input}", "fail", "`usage.input`")
    expect(scene, "stream_event: {where: {type: end}, prompt_index: 1}", "pass")
    expect(scene, "stream_contains: {text: warning, prompt_index: 1}", "fail")
    expect(scene, "stream_matches: ^warning$", "pass")


@pytest.mark.parametrize(
    "entry",
    ["not: {output_matches: '(a|aa)+$'}", "json_schema: {schema: {items: {pattern: '(a|aa)+$'}}}"],
)
def test_a_runaway_pattern_is_an_error(monkeypatch, entry):
    monkeypatch.setattr(patterns, "REGEX_SECONDS", 0.05)
    scene = of_evidence(transcripts=[{"final_text": json.dumps(["a" * 80 + "!"])}])
    expect(scene, entry, "error", "took over")


def test_a_long_text_shows_its_nearest_line():
    text = "filler\n" * 50 + "STATUS: complete\n" + "filler\n" * 50
    scene = of_evidence(transcripts=[{"final_text": text}])
    expect(scene, "output_contains: 'STATUS: completed'", "fail", 'line is "STATUS: complete"')


def test_labels_are_unique_and_an_error_outranks_a_failure():
    entries = ["turns: 1", "turns: 1", "{turns: 1, label: canary}", "cost: 1"]
    grades = grade_all([grader(entry) for entry in entries], LIVE)
    labels = ["turns at most 1", "turns at most 1 (2)", "canary", "cost at most 1", "canary (2)"]
    assert [grade.grader for grade in grades] == labels
    assert outcome_of(grades) == "error"
    assert outcome_of(grades[:3]) == "fail"
