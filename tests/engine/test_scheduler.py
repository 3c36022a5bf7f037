import threading

import pytest

from flipwatch.engine.scheduler import AgentQueue
from flipwatch.model.errors import TrialError
from flipwatch.model.trial import Trial
from tests.support.jobs import job, schedule


def test_every_first_trial_comes_before_any_follow_up():
    order = schedule([job("x"), job("y"), job("z", "b")], lambda *_: {})
    assert [(key.case, key.number) for key in order[:3]] == [("x", 0), ("y", 0), ("z", 0)]
    assert len(set(order)) == 30


def test_an_empty_account_stops_its_agent_at_once_though_it_has_worked():
    def outcome(key, _):
        error = TrialError(kind="quota", message="no credit")
        return {"outcome": "error", "error": error} if key.case == "second" else {}

    jobs = [job("first"), job("second"), job("third"), job("other", "b")]
    schedule(jobs, outcome)
    assert [len(each.trials) for each in jobs] == [1, 1, 0, 10]
    assert jobs[0].blocked.kind == jobs[2].blocked.kind == "quota"


def test_a_request_that_was_refused_is_not_made_up_for():
    refused = {"outcome": "error", "error": TrialError(kind="request", message="too long")}
    assert len(schedule([job("x")], lambda *_: refused)) == 1


def test_a_key_that_fails_three_times_is_tried_no_more():
    def outcome(key, _):
        error = TrialError(kind="auth", message="401")
        return {"outcome": "error", "error": error} if key.agent == "a" else {}

    locked_out = [job(str(number)) for number in range(20)]
    other = job("x", "b")
    schedule([*locked_out, other], outcome)
    assert sum(len(each.trials) for each in locked_out) == 3
    assert locked_out[-1].blocked.kind == "auth"
    assert len(other.trials) == 10


def test_an_agents_columns_share_its_cap_while_others_run_beside_it():
    lock, running, peak = threading.Lock(), {"a": 0, "b": 0}, {"a": 0, "b": 0}
    together = threading.Barrier(4, timeout=60)

    def outcome(key, _):
        name = key.agent[0]
        with lock:
            running[name] += 1
            peak[name] = max(peak[name], running[name])
        together.wait()
        with lock:
            running[name] -= 1
        return {}

    jobs = [job("x", "a:one", 1, 2), job("x", "a:two", 1, 2), job("x", "b", None, 12)]
    schedule(jobs, outcome, workers=4)
    assert peak == {"a": 1, "b": 3}


def test_a_rate_limit_halves_concurrency_and_good_trials_restore_it():
    queue, each = AgentQueue(cap=8, limit=8), job("x")
    queue.back_off()
    queue.back_off()
    assert queue.limit == 2
    for _ in range(100):
        queue.note(each, Trial(case="x", agent="a", outcome="pass"))
    assert queue.limit == 8


def test_after_rate_limits_an_agent_runs_one_trial_at_a_time():
    first_four, lock = threading.Barrier(4, timeout=60), threading.Lock()
    overlapped = []

    def outcome(key, on_rate_limit):
        if key.number < 4:
            first_four.wait()
        elif lock.acquire(blocking=False):
            threading.Event().wait(0.01)
            lock.release()
        else:
            overlapped.append(key)
        on_rate_limit()
        return {}

    assert len(schedule([job("x", trials=12)], outcome, workers=4)) == 12
    assert overlapped == []


def test_a_failure_in_one_worker_ends_the_run_and_is_raised():
    def outcome(key, _):
        raise OSError(28, "No space left on device")

    with pytest.raises(OSError, match="No space"):
        schedule([job("x"), job("y")], outcome, workers=3)
