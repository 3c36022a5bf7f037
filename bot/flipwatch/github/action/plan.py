"""The action's first step: from the event and the inputs to a plan. It starts no agent."""

import tempfile
from pathlib import Path

from flipwatch.github.action import checkouts
from flipwatch.github.action.plan_comment import plan_comment
from flipwatch.github.action.publish import report_outcome, tell_of_no_verdict
from flipwatch.github.action.steps import ActionsRunner, Done, Inputs, Plan, Result
from flipwatch.github.api.client import GitHubError
from flipwatch.github.api.context import Context, MergeGroup, WorkflowEvent, read_event
from flipwatch.github.api.remote import Remote
from flipwatch.github.publish.run import check_overdue
from flipwatch.github.publish.state import DataBranch, fetch_history
from flipwatch.model.errors import ExitCode, Problem, UsageError
from flipwatch.report import inert
from flipwatch.suite.config import find_config
from flipwatch.util.git import GitError, git


def plan_step(context: Context, runner: ActionsRunner) -> int:
    prefix, plan = "", None
    problems: list[Problem] = []
    try:
        inputs = Inputs.parse(context.environ.get("FLIPWATCH_INPUTS", "{}"))
        plan = _blank_plan(inputs, context)
        prefix = plan.prefix
        _decide(plan, inputs, read_event(context), context, runner)
        _fetch_state(plan, context, runner)
    except UsageError as error:
        runner.annotate_problems(error.problems, prefix)
        done = Done("invalid", str(error), ExitCode.BAD_USAGE)
        problems = error.problems
    except (GitHubError, GitError) as error:
        done = Done("error", f"could not prepare the run: {error}", ExitCode.NOT_JUDGED)
    except Done as finished:
        done = finished
    else:
        if checkouts.keeps_credentials(plan.checkout):
            advice = "give actions/checkout `persist-credentials: false`"
            runner.annotate("warning", f"the checkout holds a token that agents may read; {advice}")
        runner.output(plan=plan.save())
        if plan.commit:
            tell_of_no_verdict(plan, context, runner, None)
        return ExitCode.OK
    if plan and done.code and plan.task != "watchdog" and context.event_name != "issue_comment":
        tell_of_no_verdict(
            plan, context, runner, Result(code=done.code, log=str(done), problems=problems)
        )
    if done.code in (ExitCode.OK, ExitCode.BAD_USAGE):
        runner.say(str(done))
    else:
        runner.annotate("error", str(done))
    runner.summarize([f"## flipwatch: {done.status}", inert.fence(done)])
    runner.output(status=done.status)
    return done.code


def _blank_plan(inputs: Inputs, context: Context) -> Plan:
    given = Path(inputs.suite or ".")
    suite = given.parent if given.is_file() else given
    if not suite.is_dir():
        raise UsageError(
            f"the input `suite`: there is no `{suite}`; is the repository checked out?"
        )
    if inputs.shard and inputs.command != "run":
        raise UsageError(f"the input `shard` does not go with `command: {inputs.command}`")
    scratch = tempfile.mkdtemp(prefix="flipwatch-", dir=context.environ.get("RUNNER_TEMP") or None)
    return Plan(
        task=inputs.command,
        folder=Path(scratch).resolve(),
        checkout=suite.resolve(),
        suite=suite.resolve(),
        prefix=git("rev-parse", "--show-prefix", cwd=suite, check=False),
        arguments=inputs.arguments(),
        is_shard=bool(inputs.shard),
        fail_on_flip=inputs.fail_on_flip,
    )


def _decide(
    plan: Plan, inputs: Inputs, event: WorkflowEvent, context: Context, runner: ActionsRunner
) -> None:
    if plan.task == "watchdog":
        raise _watchdog(plan, inputs, context, runner)
    if plan.task == "merge":
        plan.arguments += _shard_folders(inputs.shards)
    if context.event_name == "pull_request_target":
        raise UsageError(
            "`pull_request_target` gives a fork's code your secrets; use `pull_request`"
        )
    if context.event_name == "issue_comment":
        plan_comment(plan, inputs, event, context, runner)
    elif context.on_pull:
        _plan_pull(plan, inputs, event, context)
    else:
        plan.settings = checkouts.config_in(find_config(plan.suite)).github
        plan.bisect_minutes = plan.settings.bisect_minutes if plan.publishes else 0


def _plan_pull(plan: Plan, inputs: Inputs, event: WorkflowEvent, context: Context) -> None:
    if plan.task == "watch":
        raise UsageError("`command: watch` is for scheduled runs, not pull requests")
    if workspace := context.environ.get("GITHUB_WORKSPACE"):
        checkouts.within(Path(workspace), Path(inputs.suite))
    plan.pull, queue = event.pull_request, event.merge_group or MergeGroup()
    plan.commit = (plan.pull.head.sha if plan.pull else queue.head_sha) or None
    config = checkouts.trusted_config(plan.checkout, context, plan.folder)
    try:
        plan.settings = checkouts.config_in(config).github
    except UsageError:  # or the pull request that mends it could never pass
        config = checkouts.defaults(plan.folder)
    plan.fail_on_flip &= plan.settings.status != "informational"
    # With no pull request in the event, only act's own empty one is known not to be a fork's.
    fork = plan.pull.from_fork if plan.pull else context.environ.get("ACT") != "true"
    fork &= context.event_name != "merge_group"  # only a writer can queue a change
    # A hosted runner is thrown away, and gives a fork no secrets.
    exposed = fork and context.environ.get("RUNNER_ENVIRONMENT") != "github-hosted"
    if exposed and not plan.settings.allow_forks:
        message = (
            "nothing was judged: a fork's code runs on a self-hosted runner only with "
            "`github: {allow_forks: true}` in the default branch's flipwatch.yaml"
        )
        raise Done("refused", message, ExitCode.NOTHING_RAN)
    lacks_pull = not context.pull and context.event_name != "merge_group"
    if plan.publishes and context.token and lacks_pull:
        raise UsageError(
            "the event names no pull request to comment on; give act one with `-e FILE`, "
            "or only print the comment with `-s GITHUB_TOKEN=`"
        )
    checkouts.drop_state(plan.suite)
    plan.containment = checkouts.containment(config, fork=exposed)
    if plan.task == "merge":  # It starts no agent, and the shards have kept their own options.
        del plan.containment[1:]
    elif plan.task == "run":
        plan.arguments.append("--keyless")
        base = plan.pull.base.ref if plan.pull else queue.base_ref
        plan.base = checkouts.base_suite(plan.checkout, context, base, config)


def _shard_folders(given: str) -> list[str]:
    if not given:
        raise UsageError("`command: merge` needs the input `shards`")
    # A lone artifact is unpacked in the folder itself.
    folder = Path(given).resolve()
    found = [*folder.glob("run.json"), *sorted(folder.glob("*/run.json"))]
    if not found:
        raise Done("error", f"no shard left a run in `{given}`", ExitCode.NOT_JUDGED)
    return [str(path.parent) for path in found]


def _watchdog(plan: Plan, inputs: Inputs, context: Context, runner: ActionsRunner) -> Done:
    hours = inputs.overdue_hours
    outcome = check_overdue(plan.checkout, context, hours=hours, dry_run=not context.token)
    if not report_outcome(outcome, runner):
        return Done("error", "the watchdog could not finish", ExitCode.NOT_JUDGED)
    if outcome.overdue:
        return Done("error", f"no run has finished for {hours:g} hours", ExitCode.NOT_JUDGED)
    return Done("ok", "No run is overdue.")


def _fetch_state(plan: Plan, context: Context, runner: ActionsRunner) -> None:
    """A run with no history needs more trials, but it still judges, so a failure only warns."""
    try:
        fetch_history(plan.checkout, context, into=plan.suite)
        if plan.task != "watch" and (plan.request or not plan.bisect_minutes):
            return
        with Remote(plan.checkout, context) as remote:
            if not remote.url:
                return
            state = DataBranch(remote).fetch().state
    except GitHubError as error:
        if plan.task == "watch" and context.token:
            raise
        runner.annotate("warning", f"could not fetch the history, so the run has none: {error}")
        return
    plan.seen, plan.troubles = state.releases, list(state.troubles)
    cells = (finding.cell for finding in state.flips.findings())
    plan.bisected = [(cell.case, cell.agent) for cell in cells if cell.culprit]
