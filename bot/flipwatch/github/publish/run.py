"""Publishing from the base branch: the state first, then GitHub in line with the state.

The state is pushed before anything is written, so whichever run comes next can finish the work.
"""

import datetime
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from flipwatch.engine.store import Run, history_path
from flipwatch.github.api.client import Client, DryClient, GitHubError
from flipwatch.github.api.context import Context
from flipwatch.github.api.remote import Remote, Tree
from flipwatch.github.publish.apply import apply_run, apply_upgrade
from flipwatch.github.publish.comment import sync_sticky
from flipwatch.github.publish.issues import (
    DRIFT,
    NOT_JUDGED,
    UPGRADE,
    Issues,
    topic_of,
    wanted_topics,
)
from flipwatch.github.publish.publication import Publication, PublishOutcome
from flipwatch.github.publish.pull_request import (
    ROLLING,
    BaselinePullRequest,
    Proposal,
    has_proposals,
    propose,
)
from flipwatch.github.publish.state import (
    DATA_BRANCH,
    BotState,
    Data,
    DataBranch,
    PostState,
    Upgrade,
)
from flipwatch.github.publish.webhook import announce
from flipwatch.model.agent import covers
from flipwatch.model.config import Config, GitHubSettings
from flipwatch.model.errors import UsageError
from flipwatch.model.report import RunReport
from flipwatch.report.templates import Templates
from flipwatch.suite import Suite, load_suite


class Publisher:
    def __init__(
        self, publication: Publication, suite: Suite, report: RunReport, remote: Remote | None
    ) -> None:
        """Without a remote there is no state to go on, and nothing is kept."""
        self._publication = publication
        self._suite = suite
        self._report = report
        self._remote = remote
        self._branch = DataBranch(remote) if remote else None
        self.state = BotState()

    @cached_property
    def _base_tree(self) -> Tree:
        assert self._remote
        return self._remote.checkout(self._publication.base)

    @cached_property
    def _base_suite(self) -> Suite | None:
        try:
            return load_suite(self._base_tree.root) if self._remote else self._suite
        except UsageError as error:
            cause = (
                f"the suite on `{self._publication.base}` does not load, so no baseline is proposed"
            )
            self._publication.outcome.failures.append(f"{cause}: {error.problems[0]}")
            return None

    def base_suite(self) -> Suite:
        return self._base_suite or self._suite

    def record(
        self, message: str, change: Callable[[Data], None], histories: Sequence[Path] = ()
    ) -> None:
        """Change the state, and note there which issues are about to be opened."""

        def change_and_note(data: Data) -> None:
            change(data)
            due = [ROLLING] if self._publication.settings.pull_request else []
            for name in wanted_topics(data.state) + (due if has_proposals(data.state) else []):
                data.state.threads.setdefault(name, PostState())
            self.state = data.state

        if self._branch is None:
            return change_and_note(Data(self.state))
        if damage := self._branch.fetch().damage:
            self._publication.outcome.notices.append(damage)
        # If the branch cannot be pushed, people should still hear of a flip.
        with self._publication.outcome.attempt():
            if self._branch.update(message, change_and_note, histories):
                self._publication.outcome.did("push", f"the branch {DATA_BRANCH}")
        return None

    def reconcile(self, only: Callable[[str], bool] = lambda _: True) -> None:
        """Bring the topics that `only` lets through in line with the state."""
        state = self.state = self.state.model_copy(deep=True)
        before = state.model_copy(deep=True)
        outcome, issues = self._publication.outcome, Issues(self._publication, state.threads)
        try:
            self._sync_issues(issues, only)
            if only(ROLLING):
                with outcome.attempt():
                    self._sync_rolling()
                if state.compare_url != before.compare_url:
                    self._sync_issues(issues, lambda name: name.startswith(DRIFT))
                with outcome.attempt():
                    self._announce(issues)
        finally:
            with outcome.attempt():
                self._save(before)

    def _sync_issues(self, issues: Issues, only: Callable[[str], bool]) -> None:
        outcome = self._publication.outcome
        with outcome.attempt():
            for name in filter(only, sorted({*self.state.threads, *issues.swept})):
                if topic := topic_of(name, self.state, self._report, self._publication):
                    with outcome.attempt():
                        issues.sync(name, topic)

    def _sync_rolling(self) -> None:
        if not self._publication.settings.pull_request:
            return
        proposal = Proposal()
        if has_proposals(self.state):
            if self._base_suite is None:
                return
            tree = self._base_tree if self._remote else None
            try:
                proposal = propose(self.state, self._base_suite, tree)
            except UsageError as error:
                self._publication.outcome.failures.append(
                    f"no baseline is proposed: {error.problems[0]}"
                )
                return
        BaselinePullRequest(self._publication, self.state, self._remote, proposal).sync()

    def _announce(self, issues: Issues) -> None:
        urls = {name.removeprefix(DRIFT): url for name, url in issues.urls.items()}
        new = [flip for flip in self.state.flips.findings() if not flip.announced]
        if announce(self._publication, new, urls):
            for flip in new:
                flip.announced = True

    def _save(self, before: BotState) -> None:
        """Only what this run changed is written, as another may have pushed since."""
        after = self.state

        def change(data: Data) -> None:
            for name in {*before.threads, *after.threads}:
                if name not in after.threads:
                    data.state.threads.pop(name, None)
                elif after.threads[name] != before.threads.get(name):
                    data.state.threads[name] = after.threads[name]
            if after.compare_url != before.compare_url:
                data.state.compare_url = after.compare_url
            announced = {flip.item for flip in after.flips.findings() if flip.announced}
            for flip in data.state.flips.findings():
                flip.announced |= flip.item in announced

        if self._branch and after != before and not self._publication.outcome.dry_run:
            self._branch.update("Record what was published", change)


def publish(
    root: Path,
    run: Run,
    context: Context,
    *,
    dry_run: bool = False,
    pull: int | None = None,
    upgrade: bool = False,
) -> PublishOutcome:
    """What GitHub refuses ends up in the outcome's `failures`."""
    report, pull = run.report, pull or context.pull
    on_pull = pull or context.event_name.startswith("pull_request")
    if on_pull and not pull and context.token:
        raise UsageError("the event names no pull request; give its number with `--pull`")
    outcome = _start(context, dry_run)
    with Remote(root, context, dry_run=outcome.dry_run) as remote, outcome.attempt():
        if on_pull:
            _on_pull(pull or 0, report, remote, context, outcome)
            return outcome
        suite = load_suite(root)
        publication = _publication(suite, remote, context, outcome)
        upgrades = _upgrades(suite, report) if upgrade else {}
        if reason := _off_base(publication, context) or (None if upgrade else _experiment(report)):
            outcome.notices.append(f"nothing is published: {reason}")
            return outcome
        publisher = Publisher(publication, suite, report, remote if context.token else None)
        if upgrade:
            _on_upgrade(publisher, upgrades, report, context)
            return outcome
        publisher.record(
            f"Record the run {report.id}",
            lambda data: apply_run(data, report, suite, publisher.base_suite, context.run_url),
            [history_path(suite.root), run.folder / "history.jsonl"],
        )
        publisher.reconcile()
    return outcome


def check_overdue(
    root: Path,
    context: Context,
    *,
    hours: float,
    dry_run: bool = False,
    now: datetime.datetime | None = None,
) -> PublishOutcome:
    """Report in the not-judged issue that no run has been published for `hours`."""
    if not hours > 0:
        raise UsageError("the watchdog needs a number of hours above 0")
    moment = now or datetime.datetime.now(datetime.UTC)
    outcome = _start(context, dry_run)
    try:
        suite = load_suite(root)
    except UsageError as error:
        # A suite that does not load is one of the ways in which runs stop.
        outcome.notices.append(f"the suite's settings are not used: {error.problems[0]}")
        suite = Suite.in_memory(root, Config())

    def check(data: Data) -> None:
        state = data.state
        # Before the first run, the wait counts from the first look.
        last = state.heartbeat or state.watched_since or moment
        state.watched_since = None if state.heartbeat else last
        outcome.overdue = (moment - last).total_seconds() > hours * 3600
        state.overdue_hours = hours if outcome.overdue else None

    with Remote(root, context, dry_run=outcome.dry_run) as remote, outcome.attempt():
        publication = _publication(suite, remote, context, outcome)
        publisher = Publisher(publication, suite, RunReport(), remote if context.token else None)
        publisher.record("Record the watchdog's look", check)
        publisher.reconcile(lambda topic: topic == NOT_JUDGED)
    return outcome


def _start(context: Context, dry_run: bool) -> PublishOutcome:
    outcome = PublishOutcome(dry_run=dry_run or not context.token)
    if not context.token:
        outcome.notices.append("`GITHUB_TOKEN` is not set, so this is only what would be published")
    elif context.repository.count("/") != 1:
        raise UsageError("set `GITHUB_REPOSITORY` to OWNER/NAME")
    return outcome


def _publication(
    suite: Suite | None, remote: Remote, context: Context, outcome: PublishOutcome
) -> Publication:
    settings = suite.config.github if suite else GitHubSettings()
    client = (DryClient if outcome.dry_run else Client)(context, settings.login)
    templates = Templates.of(suite) if suite else Templates()
    base = settings.base or context.default_branch
    if not base and context.token and suite:
        base = remote.default_branch
    return Publication(client, settings, templates, outcome, remote.prefix, base or "HEAD")


def _off_base(publication: Publication, context: Context) -> str | None:
    """With `github.base`, a schedule starts on the default branch and checks out the other."""
    allowed = (
        None,
        publication.base,
        *([context.default_branch] if publication.settings.base else []),
    )
    scheduled_elsewhere = publication.settings.base and context.event_name == "schedule"
    if not context.token or context.branch in allowed or scheduled_elsewhere:
        return None
    return f"the run is on `{context.branch}`, and the baselines are on `{publication.base}`"


def _experiment(report: RunReport) -> str | None:
    if report.options.writes_history:
        return None
    return "the run is an experiment: controls, another release or timeout, or read-only history"


def _on_pull(
    number: int, report: RunReport, remote: Remote, context: Context, outcome: PublishOutcome
) -> None:
    """The checkout is not trusted, so settings and templates come from the default branch."""
    if report.options.controls:
        outcome.notices.append("nothing is published: the run tested the graders' controls")
        return
    trusted = None
    if context.token:
        try:
            trusted = load_suite(remote.checkout(remote.default_branch).root)
        except (GitHubError, UsageError) as error:
            cause = str(error).partition("\n")[0]
            outcome.notices.append(f"the default branch's settings are not used: {cause}")
    try:
        sync_sticky(_publication(trusted, remote, context, outcome), number, report, trusted)
    except GitHubError as error:
        if not error.forbidden:
            raise
        outcome.notices.append(f"this token may not comment, so there is no comment: {error}")


def _upgrades(suite: Suite, report: RunReport) -> dict[str, Upgrade]:
    """The releases that the run tried in place of pinned ones, by agent."""
    upgrades = {}
    for name, version in report.options.other_releases.items():
        spec = suite.agents.get(name) or suite.config.agents.get(name)
        if spec and spec.version not in (None, "latest"):
            # `NAME@latest` stands for whichever release that was.
            ran = (cell.version for cell in report.cells if covers([name], cell.agent))
            version = next(filter(None, ran), version) if version == "latest" else version
            upgrades[name] = Upgrade(pinned=spec.version, version=version)
    if not upgrades:
        raise UsageError("`--upgrade` needs a run with `--agent NAME@VERSION`, for a pinned agent")
    return {name: each for name, each in upgrades.items() if each.version != each.pinned}


def _on_upgrade(
    publisher: Publisher, upgrades: dict[str, Upgrade], report: RunReport, context: Context
) -> None:
    def change(data: Data) -> None:
        for name, upgrade in upgrades.items():
            apply_upgrade(data.state, report, name, upgrade, context.run_url)

    if not report.cancelled:
        publisher.record(f"Record the trial of an upgrade, {report.id}", change)
        publisher.reconcile(lambda topic: topic.startswith(UPGRADE))
