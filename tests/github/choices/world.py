"""A suite, its nights and the bot's state, all in memory."""

import datetime
from pathlib import Path
from types import SimpleNamespace

from flipwatch.github.api.context import Context
from flipwatch.github.publish import markers
from flipwatch.github.publish.apply import apply_run, apply_upgrade
from flipwatch.github.publish.publication import Publication, PublishOutcome
from flipwatch.github.publish.pull_request import ROLLING, BaselinePullRequest, Proposal
from flipwatch.github.publish.run import Publisher
from flipwatch.github.publish.state import BotState, Upgrade
from flipwatch.model.baseline import Baseline
from flipwatch.model.case import Case
from flipwatch.model.config import Config, GitHubSettings
from flipwatch.model.errors import TrialError
from flipwatch.model.report import CellResult, Culprit, RunReport
from flipwatch.report.templates import Templates
from flipwatch.suite import Suite, SuiteCase
from tests.support.fake_github_direct import DirectGitHub

TEMPLATES = Templates()
AGENTS = {"ann": {"cli": "claude", "version": "1.0"}, "bob": {"cli": "codex"}}
PASSING = Baseline(expected="pass", fingerprint="first", run="night-00")
FAILING = Baseline(expected="fail", fingerprint="first", run="night-01")
RELEASE = Culprit(last_unchanged="1.8", first_changed="1.9", summary="A rule was lost.")


def evening(night):
    return datetime.datetime(2026, 3, night, 22, tzinfo=datetime.UTC)


def suite(cases="abc", agents=AGENTS, baseline=PASSING, github=None, **case_keys):
    """Every cell has this baseline."""
    case = Case(prompt="Do it.", **case_keys)
    config = Config(agents=agents, github=github or {})
    made = Suite.in_memory(Path("/suite"), config, [SuiteCase(name, case) for name in cases])
    cells = [(name, agent) for name in cases for agent in made.agents if baseline]
    return made.with_baselines(dict.fromkeys(cells, baseline))


SUITE = suite()


def accepting(case, baseline=FAILING):
    return SUITE.with_baselines({(case, "ann"): baseline})


def cell(words, **fields):
    """From words such as "a flipped" (on ann) or "a flipped bob"."""
    case, status, agent = [*words.split(), "ann"][:3]
    usual = {"case": case, "agent": agent, "status": status}
    usual |= {"version": "2.0", "fingerprint": "second" if status == "edited" else "first"}
    if status != "new":
        usual |= {"baseline": PASSING, "expected": "pass"}
    if status == "error":
        usual["error"] = TrialError(kind="auth", message="bad key")
    elif status != "skipped":
        usual["verdict"] = "pass" if status == "same" else "fail"
    usual |= fields
    if status in ("flipped", "new", "edited") and "proposed" not in usual:
        usual["proposed"] = Baseline(expected=usual["verdict"], fingerprint=usual["fingerprint"])
    return CellResult(**usual)


def correction(case):
    return cell(f"{case} same", proposed=Baseline(expected="flaky", fingerprint="first"))


def report(*cells, **fields):
    return RunReport(
        cells=[cell(each) if isinstance(each, str) else each for each in cells], **fields
    )


def cases(records):
    return [each.cell.case for each in records.findings()]


def ending(records, case, agent="ann"):
    """How the cell's first finding ended, if it has."""
    return records.reason(markers.Item(case, agent, "", ""))


def listed(post):
    """The cases in a post's hidden marker."""
    return [item.case for item in markers.read(SimpleNamespace(**post)).marker.items]


def steps(outcome):
    return [f"{step.action} {step.target}" for step in outcome.steps]


class Memory:
    """The bot's state, night after night."""

    def __init__(self):
        self.state, self.history, self.nights = BotState(), {}, 0
        self.checkout = self.base = SUITE

    def record(self, *cells, **fields):
        self.nights += 1
        usual = {"id": f"night-{self.nights:02}", "started": evening(self.nights)}
        run = report(*cells, **usual | fields)
        apply_run(self, run, self.checkout, lambda: self.base, f"https://ci.invalid/{self.nights}")
        return run

    def try_release(self, version, *cells, agent="ann", pinned="1.0"):
        self.nights += 1
        run = report(*cells, started=evening(self.nights))
        upgrade = Upgrade(pinned=pinned, version=version)
        apply_upgrade(self.state, run, agent, upgrade, f"https://ci.invalid/{self.nights}")
        return self.state.upgrades[agent]

    def lose_state(self):
        self.state = BotState()


class Bot(Memory):
    """The state, and a GitHub that is kept in line with it."""

    def __init__(self, **settings):
        super().__init__()
        self.hub = DirectGitHub()
        self.remote = self.hub.origin
        self.settings, self.folder = settings, ""
        self.base_commit = "one"
        self.overtaken = set()
        """Cases that were edited on the base branch, so that their proposals no longer apply."""

    def publication(self):
        client = self.hub.client(Context.from_env(self.hub.env))
        settings = GitHubSettings(**self.settings)
        return Publication(client, settings, TEMPLATES, PublishOutcome(), self.folder, "main")

    def night(self, *cells, may_fail=False, **fields):
        return self.publish(self.record(*cells, **fields), may_fail=may_fail)

    def publish(self, run=None, *, may_fail=False):
        """Afterwards `hub.requests` holds only those of this publication."""
        self.hub.requests.clear()
        publication = self.publication()
        publisher = Publisher(publication, self.checkout, run or RunReport(), None)
        publisher.state = self.state
        publisher.record("Note what is due", lambda data: None)
        publisher.reconcile(lambda topic: topic != ROLLING)
        self.state = publisher.state
        if publication.settings.pull_request:
            BaselinePullRequest(publication, self.state, self.remote, self._proposal()).sync()
        assert may_fail or not publication.outcome.failures
        return publication.outcome

    def _proposal(self):
        proposals = self.state.proposals.findings()
        findings = [each for each in proposals if each.cell.case not in self.overtaken]
        tree = markers.digest([each.item for each in findings])
        stamp = f"Flipwatch-Base: {self.base_commit}"
        return Proposal(findings, self.hub.origin.commit(tree, stamp, seal=True), stamp)
