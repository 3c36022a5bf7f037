"""The action's last step: publish what the run found, and give the job its result."""

from flipwatch.engine.store import Run
from flipwatch.github.action.steps import ActionsRunner, CommandReply, Plan, Result
from flipwatch.github.api.client import GitHubError
from flipwatch.github.api.context import Context
from flipwatch.github.publish.comment import Head
from flipwatch.github.publish.publication import PublishOutcome
from flipwatch.github.publish.pull_request import accept_on_branch
from flipwatch.github.publish.run import publish, report_trouble, tell_pull
from flipwatch.github.publish.state import TroubleKind, record_releases
from flipwatch.model.errors import ExitCode, UsageError
from flipwatch.model.report import CellResult, RunReport
from flipwatch.report.summary import STATUS_WORDS, headline

NOT_PUBLISHED = 1


def publish_step(plan: Plan, context: Context, runner: ActionsRunner) -> int:
    result = plan.result()
    reports = [Run(each.folder).report for each in result.runs]
    accepted: list[CellResult] | None = None
    failures: list[str] = []
    try:
        if plan.request and plan.request.command.verb == "accept" and plan.pull and reports:
            by, own = plan.request.by, plan.own_part(reports[0])
            accepted = accept_on_branch(plan.checkout, context, plan.pull, own, by=by)
        # After a commit, the run describes baselines that are gone.
        if plan.publishes and not accepted:
            failures = _publish_runs(plan, result, context, runner)
        if not reports or plan.task == "watch":
            tell_of_no_verdict(plan, context, runner, result)
        if plan.task == "watch" and "invalid" in plan.troubles and result.status != "invalid":
            report_outcome(report_trouble(plan.checkout, context, "invalid", None), runner)
    except (GitHubError, UsageError) as error:
        failures = [str(error)]
        runner.annotate("error", f"could not publish: {error}")
    if plan.request and reports:
        CommandReply(plan.request, context, runner).send(
            "result",
            "confused" if failures or not reports[0].attempted else "rocket",
            report=reports[0],
            headline=headline(reports[0]),
            words=STATUS_WORDS,
            pull=plan.pull,
            accepted=accepted,
            failures=failures,
        )
    elif plan.request:
        CommandReply(plan.request, context, runner).send("failed", "confused", log=result.log)
    return _job_result(plan, result, reports, bool(accepted)) or (NOT_PUBLISHED if failures else 0)


def tell_of_no_verdict(
    plan: Plan, context: Context, runner: ActionsRunner, result: Result | None
) -> None:
    """Whatever kept a run from a verdict must reach a person. With no result, it is under way."""
    outcome = None
    if plan.request or not plan.publishes or (plan.task == "evaluate" and context.on_pull):
        return
    cause = result.cause if result and result.code else None
    try:
        if context.on_pull:
            head = Head(plan.suite, plan.commit)
            outcome = tell_pull(plan.checkout, context, context.pull or 0, head, cause)
        elif result and (kind := _trouble(plan, result, context)):
            standing = cause if kind != "watch" or result.problems else None
            outcome = report_trouble(plan.checkout, context, kind, standing)
    except UsageError as error:
        runner.annotate("warning", f"could not publish: {error}")
    if (
        outcome
        and (outcome.steps or outcome.failures or outcome.notices)
        and (result or context.token)
    ):
        report_outcome(outcome, runner)


def _trouble(plan: Plan, result: Result, context: Context) -> TroubleKind | None:
    """Whoever starts a job by hand sees their own mistake, and needs no issue for it."""
    if result.code == ExitCode.BAD_USAGE:
        in_a_file = any(problem.file for problem in result.problems)
        return "invalid" if in_a_file or context.is_scheduled else None
    if plan.task == "watch":
        return "watch" if result.problems or "watch" in plan.troubles else None
    return "stopped" if result.code and context.is_scheduled and plan.task != "evaluate" else None


def report_outcome(outcome: PublishOutcome, runner: ActionsRunner) -> bool:
    """Say what was published. False if GitHub refused any of it."""
    runner.say(outcome.summary())
    for notice in outcome.notices:
        runner.annotate("notice", notice)
    for failure in outcome.failures:
        runner.annotate("error", f"could not publish: {failure}")
    return not outcome.failures


def _publish_runs(plan: Plan, result: Result, context: Context, runner: ActionsRunner) -> list[str]:
    failures = []
    for finished in result.runs:
        run, dry_run = Run(finished.folder), not context.token
        head = Head(plan.suite, plan.commit, plan.request is not None, plan.base)
        outcome = publish(
            plan.checkout, run, context, dry_run=dry_run, upgrade=finished.upgrade, head=head
        )
        report_outcome(outcome, runner)
        failures += outcome.failures
    # A release counts as seen only once people have been told of it.
    if context.token and not failures and not result.seen.items() <= plan.seen.items():
        record_releases(plan.checkout, context, result.seen)
    return failures


def _job_result(plan: Plan, result: Result, reports: list[RunReport], accepted: bool) -> int:
    if not reports or result.code > max(ExitCode):
        return result.code
    # A shard's cells are judged with all the others, by `merge`.
    if plan.is_shard:
        return ExitCode.OK
    if result.code != ExitCode.FLIP or (plan.fail_on_flip and not accepted):
        return result.code
    # A flip outranks the other exit codes, so look at what it hides.
    if result.problems or any(plan.own_part(each).with_status("error") for each in reports):
        return ExitCode.NOT_JUDGED
    return ExitCode.GATE_NOT_MET if any(each.gate_failures for each in reports) else ExitCode.OK
