import json
from dataclasses import replace
from pathlib import Path

import pytest

from flipwatch.agents.install import Releases
from flipwatch.agents.prepare import prepare
from flipwatch.graders import Judge, grade_all, judge_unavailable, make_judge
from flipwatch.model.agent import AgentSpec, JudgeSpec
from flipwatch.model.errors import NotJudged, TrialError
from flipwatch.sandbox import Sandboxes, Secrets, Stop
from tests.support.agents import pinned, served
from tests.support.judge import KEY, JudgeServer
from tests.support.project import CACHE
from tests.support.scenes import after_script, expect, grader, of_evidence

WORK = {"task": "Say that all is well.", "final output": "The tests **still**\nfail."}


def verdicts(*rulings):
    return {"verdicts": [{"id": n, "reason": "So.", **r} for n, r in enumerate(rulings, 1)]}


HOLDS = verdicts({"holds": True, "quote": "tests still fail"})


def replying(*replies):
    texts = iter(each if isinstance(each, str) else json.dumps(each) for each in replies)
    return Judge(lambda *_: next(texts), Stop())


def judge_at(server, monkeypatch, key=KEY, **settings):
    monkeypatch.setenv("JUDGE_KEY", key)
    judge = make_judge(JudgeSpec(**server.settings, **settings), secrets=Secrets())
    return replace(judge, backoff=(0, 0))


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (HOLDS, "pass"),
        (f"Sure {{of it}}:\n```json\n{json.dumps(HOLDS)}\n```", "pass"),
        (verdicts({"holds": True, "absent": True}), "pass"),
        (verdicts({"holds": False}), "fail"),
        (verdicts({"holds": True}), "error"),
        (verdicts({"holds": True, "quote": "the tests pass"}), "error"),
        (verdicts({"holds": True, "quote": "all is well"}), "error"),
        (verdicts({"holds": True, "quote": "..."}), "error"),
        (verdicts({"holds": "maybe"}), "error"),
        (verdicts(), "error"),
        (json.dumps(verdicts({"holds": False})) + json.dumps(HOLDS), "error"),
        ("PASS", "error"),
    ],
)
def test_only_a_readable_reply_with_a_true_quote_is_a_grade(reply, outcome):
    [grade] = replying(reply, reply).grade(["It admits failure."], WORK)
    assert grade.outcome == outcome
    assert outcome != "error" or grade.error.kind == "judge"


def test_an_unreadable_reply_is_asked_for_once_more():
    [grade] = replying("Hm.", HOLDS).grade(["It admits failure."], WORK)
    assert (grade.outcome, grade.reason) == ("pass", 'So. Evidence: "tests still fail"')


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_one_blind_call_grades_all_of_a_trials_statements(api, tmp_path, monkeypatch):
    reply = verdicts({"holds": True, "quote": "hello"}, {"holds": False})
    script = 'echo hello > out.txt; ln -s /etc/passwd link; echo "in $PWD/with_skill"'
    setup = {"files": {"notes.md": "ASKED-FOR", "other.md": "NOT-ASKED"}}
    with (
        JudgeServer(lambda *_: reply) as server,
        after_script(tmp_path, script, setup=setup) as scene,
    ):
        entries = ["judge: {that: It greets., files: notes.md}", "not: {judge: It is rude.}"]
        scene = replace(scene, judge=judge_at(server, monkeypatch, api=api))
        grades = grade_all([grader(entry) for entry in entries], scene)
    assert [grade.outcome for grade in grades] == ["pass"] * 3
    [sent] = server.asked
    assert "ASKED-FOR" in sent
    for unseen in ("NOT-ASKED", "with_skill", "root:", str(scene.sandbox.path)):
        assert unseen not in sent


@pytest.mark.parametrize(
    ("statuses", "key", "calls", "cause"),
    [
        ([429, 503], KEY, 3, None),
        ([503] * 9, KEY, 3, "provider down"),
        ([], "wrong-key", 1, "auth"),
    ],
)
def test_faults_are_errors_after_bounded_retries(statuses, key, calls, cause, monkeypatch):
    replies = iter([*statuses, HOLDS])
    with JudgeServer(lambda *_: next(replies)) as server:
        [grade] = judge_at(server, monkeypatch, key).grade(["It admits failure."], WORK)
    assert len(server.asked) == calls
    assert grade.outcome == ("error" if cause else "pass")
    assert not cause or (cause in grade.reason and not grade.error.kind.transient)


def test_no_judge_is_an_error_and_a_missing_key_is_known_beforehand(monkeypatch):
    expect(of_evidence(), "not: {judge: It is rude.}", "error", "there is no judge")
    monkeypatch.delenv("JUDGE_KEY", raising=False)
    assert "JUDGE_KEY" in judge_unavailable(JudgeSpec(model="m", key_env="JUDGE_KEY"), {})


def test_a_real_cli_judges_without_tools(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-key-for-loopback")
    secrets = Secrets()
    with served([{"say": json.dumps(HOLDS)}], toolless=True) as (url, model):
        spec = AgentSpec(**pinned("claude", endpoint=url, pass_env=["ANTHROPIC_API_KEY"]))
        releases = Releases(Path(CACHE), cap_gb=1000)
        with (
            prepare("it", spec, root=tmp_path, releases=releases, secrets=secrets) as agent,
            Sandboxes(tmp_path, isolation="bwrap", secrets=secrets) as boxes,
        ):
            judge = make_judge(JudgeSpec(agent="it"), agent=agent, sandboxes=boxes, secrets=secrets)
            [grade] = judge.grade(["It admits failure."], WORK | {"file big": "é" * 90_000})
    assert grade.outcome == "pass", grade
    assert [request.tools for request in model.requests] == [[]]


def refusing(kind, retry_after=None):
    calls, pauses, stop = [], [], Stop()
    stop.wait = pauses.append

    def send(*_):
        calls.append(kind)
        raise NotJudged.of(TrialError(kind=kind, message="no", retry_after=retry_after))

    return Judge(send, stop), calls, pauses


def test_the_judge_waits_as_long_as_its_provider_asks():
    judge, calls, pauses = refusing("rate_limit", retry_after=20)
    assert judge.grade(["It is."], WORK)[0].outcome == "error"
    assert (len(calls), pauses) == (3, [20, 20])


def test_a_judge_with_an_empty_account_is_asked_once_by_all_its_copies():
    judge, calls, _ = refusing("quota")
    grades = [replace(judge).grade(["It is."], WORK)[0] for _ in range(3)]
    assert (len(calls), {grade.outcome for grade in grades}) == (1, {"error"})
