import pytest

from flipwatch.engine.trial.agent import AgentWork
from flipwatch.engine.trial.runner import TrialRunner, TrialSpec
from flipwatch.model.case import Case
from flipwatch.model.errors import Cancelled, ErrorKind, TrialError
from flipwatch.model.script import Step
from flipwatch.model.transcript import Ending, Transcript, Usage
from flipwatch.model.trial import TrialKey
from flipwatch.sandbox import Sandboxes, Secrets, Stop


class Faulty:
    """An agent whose provider fails it in the given ways, and then no more."""

    version = None

    def __init__(self, *kinds, retry_after=None):
        self.retry_after = retry_after
        self.kinds = list(kinds)
        self.found_litter = False

    def work(self, context):
        self.found_litter |= (context.sandbox.work / "litter").exists()
        (context.sandbox.work / "litter").touch()
        ending = Ending()
        if self.kinds:
            error = TrialError(kind=self.kinds.pop(0), message="no", retry_after=self.retry_after)
            ending = Ending(kind="error", exit_code=1, error=error)
        return AgentWork([Transcript(ending=ending, usage=Usage(input=7))])


class Sleepless(Stop):
    def __init__(self, stopped=False):
        super().__init__()
        self.pauses = []
        self.stopped = stopped

    def wait(self, seconds=None):
        self.pauses.append(seconds)
        return self.stopped


def run_trial(tmp_path, agent, stop, script=None, **case):
    root = tmp_path / "root"
    root.mkdir()
    with Sandboxes(root, isolation="none") as sandboxes:
        runner = TrialRunner(root, tmp_path / "run", sandboxes, Secrets([]), stop)
        experiment = TrialSpec(Case(prompt="Go.", **case), [], script)
        return runner.run(TrialKey("c", "a", "", 0), experiment, agent)


def test_a_transient_fault_is_retried_in_a_fresh_sandbox_after_a_growing_pause(tmp_path):
    agent, stop = Faulty(ErrorKind.RATE_LIMIT, ErrorKind.PROVIDER_DOWN), Sleepless()
    trial = run_trial(tmp_path, agent, stop)
    assert (trial.outcome, trial.attempts, agent.found_litter) == ("pass", 3, False)
    assert [bill.tokens for bill in trial.abandoned] == [7, 7]
    assert 0 < stop.pauses[0] < stop.pauses[1]


def test_retries_are_bounded(tmp_path):
    trial = run_trial(tmp_path, Faulty(*[ErrorKind.RATE_LIMIT] * 9), Sleepless())
    assert (trial.outcome, trial.error.kind, trial.attempts) == ("error", "rate_limit", 3)


def test_a_bad_key_is_not_retried_and_does_not_count_as_a_declared_exit(tmp_path):
    trial = run_trial(tmp_path, Faulty(ErrorKind.AUTH), Sleepless(), ends={"exit": "nonzero"})
    assert (trial.outcome, trial.error.kind, trial.attempts) == ("error", "auth", 1)


def test_a_scripted_fault_is_not_retried(tmp_path):
    trial = run_trial(tmp_path, Faulty(ErrorKind.RATE_LIMIT), Sleepless(), [Step(say="Hi.")])
    assert (trial.outcome, trial.attempts) == ("error", 1)


def test_a_stop_ends_the_pause(tmp_path):
    with pytest.raises(Cancelled):
        run_trial(tmp_path, Faulty(ErrorKind.RATE_LIMIT), Sleepless(stopped=True))


@pytest.mark.parametrize(("asked", "pauses"), [(20, [20]), (86_400, [])])
def test_a_provider_is_left_alone_for_as_long_as_it_asks(tmp_path, asked, pauses):
    stop = Sleepless()
    trial = run_trial(tmp_path, Faulty(ErrorKind.RATE_LIMIT, retry_after=asked), stop)
    assert (stop.pauses, trial.judged) == (pauses, bool(pauses))
