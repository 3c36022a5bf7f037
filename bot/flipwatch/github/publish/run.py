"""The ways in to publishing: a run, a trouble that left no run, and the watchdog's look."""

import datetime
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from flipwatch.engine.store import STATE, Run, history_path
from flipwatch.github.api.client import Client, DryClient, GitHubError
from flipwatch.github.api.context import Context
from flipwatch.github.api.remote import Remote
from flipwatch.github.publish.apply import apply_run, apply_upgrade, retire_upgrades
from flipwatch.github.publish.comment import Head, PullCheck
from flipwatch.github.publish.issues import (
    NOT_JUDGED,
    UPGRADE,
)
from flipwatch.github.publish.publication import Publication, PublishOutcome
from flipwatch.github.publish.publisher import Publisher
from flipwatch.github.publish.state import (
    BotState,
    Data,
    DataBranch,
    Trouble,
    TroubleKind,
    Upgrade,
)
from flipwatch.model.agent import covers
from flipwatch.model.config import Config, GitHubSettings
from flipwatch.model.errors import UsageError
from flipwatch.model.report import RunReport
from flipwatch.report.templates import Templates
from flipwatch.suite import Suite, load_suite
from flipwatch.suite.config import find_config, read_config
from flipwatch.util.git import git

EXPIRED = (
    "The action's `token` has expired or was revoked, so this was posted with the workflow's own. "
    "Renew it. An App's token lasts an hour: for longer runs, get it late with `publish: later`."
)


def publish(
    root: Path,
    run: Run,
    context: Context,
    *,
    dry_run: bool = False,
    pull: int | None = None,
    upgrade: bool = False,
    head: Head | None = None,
) -> PublishOutcome:
    """What GitHub refuses ends up in the outcome's `failures`."""
    report, pull = run.report, pull or context.pull
    on_pull = pull or context.on_pull
    if on_pull and not pull and context.token and context.event_name != "merge_group":
        raise UsageError("the event names no pull request; give its number with `--pull`")
    outcome = start(context, dry_run)
    with Remote(root, context, dry_run=outcome.dry_run) as remote, outcome.attempt():
        if on_pull:
            _on_pull(pull or 0, head or Head(root), report, remote, context, outcome)
            return outcome
        suite = load_suite(root)
        publication = _publication(suite, remote, context, outcome)
        upgrades = _upgrades(suite, report) if upgrade else {}
        reason = _off_base(publication, context) or _unpushed(root, remote, publication)
        if reason := reason or (None if upgrade else _experiment(report)):
            outcome.notices.append(f"nothing is published: {reason}")
            return outcome
        publisher = Publisher(publication, suite, report, remote if context.token else None)
        if upgrade:
            _on_upgrade(publisher, suite, upgrades, report, context)
            return outcome

        def change(data: Data) -> None:
            facts = (data, report, suite, publisher.base_suite, context.run_url)
            apply_run(*facts, evidence_url=context.evidence_url, scheduled=context.is_scheduled)
            stopped = "The job was cancelled, or ran out of time."
            _note(data.state, context, "token", EXPIRED if context.token_expired else None)
            if report.cancelled and context.is_scheduled:
                _note(data.state, context, "stopped", stopped)

        histories = [history_path(suite.root), run.folder / "history.jsonl"]
        publisher.record(f"Record the run {report.id}", change, histories)
        publisher.reconcile()
    return outcome


@contextmanager
def publishing(
    root: Path, context: Context, outcome: PublishOutcome
) -> Iterator[tuple[Publisher, Publication, Remote]]:
    """For what has no run behind it. A suite that does not load is one way in which runs stop."""
    try:
        suite = load_suite(root)
    except UsageError as error:
        outcome.notices.append(f"the suite does not load: {error.problems[0]}")
        suite = Suite.in_memory(root, Config(github=_settings_alone(root)))
    with Remote(root, context, dry_run=outcome.dry_run) as remote:
        publication = _publication(suite, remote, context, outcome)
        publisher = Publisher(publication, suite, RunReport(), remote if context.token else None)
        yield publisher, publication, remote


def _settings_alone(root: Path) -> GitHubSettings:
    with suppress(UsageError):
        return read_config(path := find_config(root), path.name, None).config.github
    return GitHubSettings()


def report_trouble(
    root: Path, context: Context, kind: TroubleKind, cause: str | None
) -> PublishOutcome:
    """Tell in the not-judged issue why nothing could run. With no cause, that is over."""
    outcome = start(context, dry_run=False)
    with outcome.attempt(), publishing(root, context, outcome) as (publisher, publication, remote):
        if not (_off_base(publication, context) or _unpushed(root, remote, publication)):
            publisher.record("Record a trouble", lambda it: _note(it.state, context, kind, cause))
            publisher.reconcile(lambda topic: topic == NOT_JUDGED)
    return outcome


def _note(state: BotState, context: Context, kind: TroubleKind, cause: str | None) -> None:
    """The first telling stands, as causes differ in details from run to run."""
    old, today = state.troubles.get(kind), datetime.datetime.now(datetime.UTC).date()
    if cause is None:
        state.troubles.pop(kind, None)
    elif old is None or (kind == "invalid" and old.cause != cause):
        state.troubles[kind] = Trouble(cause=cause, day=today, run_url=context.run_url)


def _why_overdue(client: Client) -> Trouble | None:
    """As far as GitHub tells. The job needs `actions: read` for it."""
    with suppress(GitHubError):
        if found := client.last_scheduled_run():
            run, step = found
            how = f"failed at the step `{step}`" if step else f"ended as `{run.get('conclusion')}`"
            if run.get("status") != "completed":
                how = f"is still `{run.get('status')}`"
            day = str(run.get("created_at"))[:10]
            cause = f"The last scheduled job, of {day}, {how}."
            return Trouble(cause=cause, run_url=run.get("html_url"))
    return None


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
    outcome = start(context, dry_run)

    def check(data: Data) -> None:
        state = data.state
        # Before the first run, the wait counts from the first look.
        last = state.heartbeat or state.watched_since or moment
        state.watched_since = None if state.heartbeat else last
        outcome.overdue = (moment - last).total_seconds() > hours * 3600
        if outcome.overdue and not state.overdue_hours and context.token:
            state.overdue_cause = _why_overdue(publication.client)
        state.overdue_hours = hours if outcome.overdue else None

    with outcome.attempt(), publishing(root, context, outcome) as (publisher, publication, _):
        publisher.record("Record the watchdog's look", check)
        publisher.reconcile(lambda topic: topic == NOT_JUDGED)
    return outcome


def start(context: Context, dry_run: bool) -> PublishOutcome:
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
    place = (remote.prefix, base or "HEAD", remote.suites)
    return Publication(client, settings, templates, outcome, *place)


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


def _unpushed(root: Path, remote: Remote, publication: Publication) -> str | None:
    """act runs a person's working tree, with all that they have not committed or pushed."""
    context = publication.client.context
    if not context.token or context.environ.get("ACT") != "true":
        return None
    # Trying an edited workflow is what act is for.
    paths = (":/", f":(exclude){STATE}", ":(top,exclude).github/workflows")
    if git("status", "--porcelain", "--", *paths, cwd=root, check=False):
        return "the checkout has uncommitted changes"
    tip = remote.fetch(publication.base)
    if tip and git("rev-list", "-1", f"{tip}..HEAD", cwd=root, check=False):
        return f"the checkout has commits that `{publication.base}` lacks"
    return None


def _experiment(report: RunReport) -> str | None:
    if report.options.writes_history:
        return None
    return "the run is an experiment: controls, another release or timeout, or read-only history"


def _on_pull(
    number: int,
    head: Head,
    report: RunReport,
    remote: Remote,
    context: Context,
    outcome: PublishOutcome,
) -> None:
    if report.options.controls:
        outcome.notices.append("nothing is published: the run tested the graders' controls")
        return
    check, trusted = _pull_check(number, head, remote, context, outcome)
    tokens = {}
    with suppress(GitHubError, UsageError):
        if context.token and any(cell.is_fact for cell in report.cells):
            tokens = DataBranch(remote).fetch().state.setup_tokens
    check.conclude(report, trusted, tokens)


def tell_pull(
    root: Path, context: Context, number: int, head: Head, cause: str | None
) -> PublishOutcome:
    """Say why a commit has no verdict, or with no cause, that one is on its way."""
    outcome = start(context, dry_run=False)
    with Remote(root, context, dry_run=outcome.dry_run) as remote, outcome.attempt():
        _pull_check(number, head, remote, context, outcome)[0].without_verdict(cause)
    return outcome


def _pull_check(
    number: int, head: Head, remote: Remote, context: Context, outcome: PublishOutcome
) -> tuple[PullCheck, Suite | None]:
    """The checkout is not trusted, so settings and templates come from the default branch."""
    trusted = None
    if context.token:
        try:
            trusted = load_suite(remote.checkout(remote.default_branch).root)
        except (GitHubError, UsageError) as error:
            cause = str(error).partition("\n")[0]
            outcome.notices.append(f"the default branch's settings are not used: {cause}")
    return PullCheck(_publication(trusted, remote, context, outcome), number, head), trusted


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
    publisher: Publisher,
    suite: Suite,
    upgrades: dict[str, Upgrade],
    report: RunReport,
    context: Context,
) -> None:
    def change(data: Data) -> None:
        retire_upgrades(data.state, suite)
        for name, upgrade in upgrades.items():
            apply_upgrade(data.state, report, name, upgrade, context.run_url, context.evidence_url)

    if not report.cancelled:
        publisher.record(f"Record the trial of an upgrade, {report.id}", change)
        publisher.reconcile(lambda topic: topic.startswith(UPGRADE))
