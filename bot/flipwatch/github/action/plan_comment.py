"""Whether to obey a comment, and what to run for it."""

import datetime

from flipwatch.decide.kind import RecordedKind
from flipwatch.github.action import checkouts
from flipwatch.github.action.command import CommentCommand, find_command, parse_command
from flipwatch.github.action.steps import (
    ActionsRunner,
    Cell,
    CommandReply,
    CommentRequest,
    Done,
    Inputs,
    Plan,
)
from flipwatch.github.api.client import Client, DryClient, GitHubError
from flipwatch.github.api.context import Context, Issue, Pull, WorkflowEvent
from flipwatch.github.api.remote import Remote
from flipwatch.github.publish.answers import Answers
from flipwatch.github.publish.issues import DRIFT, PIN, ROLLING, UPGRADE
from flipwatch.github.publish.markers import listed_cells, own_posts
from flipwatch.github.publish.state import DataBranch, Upgrade
from flipwatch.model.agent import expand, parse_agent
from flipwatch.model.baseline import kind_of_id
from flipwatch.model.config import Config, GitHubSettings, Ignored
from flipwatch.model.errors import ExitCode, UsageError
from flipwatch.model.report import RunOptions
from flipwatch.suite import load_suite
from flipwatch.suite.select import unmatched_selectors
from flipwatch.util.git import GitError
from flipwatch.util.text import count

# Times `max_comment_trials`: a live search needs both ends, and a few trials at each step.
BISECT_BUDGET = 5
USUAL_SNOOZE = datetime.timedelta(days=14)
WITHOUT_A_RUN = ("ignore", "snooze", "rebuild")


def plan_comment(
    plan: Plan, inputs: Inputs, event: WorkflowEvent, context: Context, runner: ActionsRunner
) -> None:
    comment, issue = event.comment, event.issue
    if not comment or not issue or event.action != "created" or comment.user.is_bot:
        raise Done("idle", "Only a person's new comment is read for commands.")
    if not (line := find_command(comment.body or "")):
        raise Done("idle", "The comment holds no command.")
    if plan.task != "run" or not plan.publishes:
        raise UsageError("comments are obeyed by `command: run`, with no `shard`")
    rehearsal = checkouts.is_rehearsal(context)
    client = DryClient(context) if rehearsal else Client(context)
    if not rehearsal and not client.may_write(comment.user.login):
        raise Done("refused", f"`{comment.user.login}` was not found to have write permission.")
    client.react(comment.id, "eyes")

    request = CommentRequest(number=issue.number, comment_id=comment.id, by=comment.user.login)
    request.prefix = plan.prefix
    reply = CommandReply(request, context, runner)
    try:
        config = checkouts.trusted_config(plan.checkout, context, plan.folder)
        trusted = checkouts.config_in(config)
        settings = trusted.github
        request.templates = config.parent / trusted.templates if trusted.templates else None
        request.login, request.command = settings.login, parse_command(line)
        if request.command.verb == "help":
            reply.send("help", settings=settings)
            raise Done("ok", "Answered with the help.")
        if not rehearsal:
            _answer_without_a_run(plan, request, issue, reply, context)
        elif request.command.verb in WITHOUT_A_RUN:
            raise UsageError(f"`{request.command.verb}` needs a token")
        plan.settings = settings
        if rehearsal:
            request.notes.append("With no token, this ran on the checkout as it is.")
        elif issue.pull_request is None:
            topic = _topic_of(request, issue, Client(context, settings.login))
            topic, _, prefix = topic.partition(" in ")
            if prefix != plan.prefix:
                raise Done("idle", "The comment is on a post of another suite.")
            if topic.startswith(UPGRADE) and request.command.verb != "run":
                agent = topic.removeprefix(UPGRADE)
                plan.upgrade = f"{agent}@{_upgrade(plan, agent, context).version}"
        else:
            plan.pull = _pull_to_run(request, client, settings)
            _check_out(plan, plan.pull, request.command, context)
            plan.containment = checkouts.containment(config, fork=plan.pull.from_fork)
            plan.commit = plan.pull.head.sha
            plan.base = checkouts.base_suite(plan.checkout, context, plan.pull.base.ref, config)
        plan.request = request
        _select(plan, inputs, request, trusted, context)
        _refuse_typos(plan, request.command)
    except (UsageError, GitHubError, GitError) as error:
        causes = error.problems if isinstance(error, UsageError) else [error]
        reply.send("refused", "confused", causes=list(map(str, causes)))
        if isinstance(error, UsageError):
            raise Done("refused", str(error)) from None
        raise Done("error", str(error), ExitCode.NOT_JUDGED) from None


def _answer_without_a_run(
    plan: Plan, request: CommentRequest, issue: Issue, reply: CommandReply, context: Context
) -> None:
    command = request.command
    if command.verb not in (*WITHOUT_A_RUN, "accept"):
        return
    own = own_posts(Client(context, request.login), [issue])
    topic = own[0][1].marker.topic if own else ""
    name, _, prefix = topic.partition(" in ")
    if topic and prefix != plan.prefix:
        raise Done("idle", "The comment is on a post of another suite.")
    answers, url = Answers(plan.checkout, context, request.comment_id, request.number), None
    if command.verb == "rebuild":
        answers.rebuild()
    elif command.verb != "accept":
        url = answers.ignore(_to_ignore(plan, command, name, context), request.by)
    elif name.startswith((DRIFT, ROLLING)):
        if command.tags or not (command.cases or command.agents or name.startswith(DRIFT)):
            raise UsageError("to accept all, merge this; for a part, give `--case` or `--agent`")
        of_issue = [name.removeprefix(DRIFT)] if name.startswith(DRIFT) else []
        listed = [item.case for item in own[0][1].marker.items]
        url = answers.accept(command.cases or listed, command.agents or of_issue, request.by)
    elif issue.pull_request is None:
        raise UsageError("`accept` is for pull requests, and for the bot's issues about flips")
    else:
        return
    reply.send("done", "rocket", url=url)
    raise Done("ok", "Answered the comment.")


def _to_ignore(plan: Plan, command: CommentCommand, topic: str, context: Context) -> list[Ignored]:
    """On an issue, what is not named is that issue's agent, and its release."""
    release, agents, until = command.release, command.agents, command.until
    sort, _, agent = topic.partition("/")
    if f"{sort}/" in (DRIFT, UPGRADE, PIN):
        agents = agents or [agent]
    if f"{sort}/" in (UPGRADE, PIN) and not (release or command.cases):
        upgrade = _upgrade(plan, agent, context)
        release = upgrade.good.version if upgrade.good and f"{sort}/" == PIN else upgrade.version
    if not (release or command.cases):
        raise UsageError(f"say what to {command.verb}, with `--case` or `--release`")
    if not command.reason:
        raise UsageError("say why, with `--reason` and a few words")
    if command.verb == "snooze":
        until = until or datetime.datetime.now(datetime.UTC).date() + USUAL_SNOOZE
    if not (until or release):
        raise UsageError("an ignored case needs an end; add `--until`, such as `--until 30d`")
    return [
        Ignored(
            case=case or None,
            release=release,
            agent=name or None,
            reason=command.reason,
            until=until,
        )
        for case in command.cases or [""]
        for name in agents or [""]
    ]


def _refuse_typos(plan: Plan, command: CommentCommand) -> None:
    """A suite that does not load is the run's to report."""
    if command.cases or command.tags:
        try:
            suite = load_suite(plan.suite)
        except UsageError:
            return
        if typos := unmatched_selectors(suite, RunOptions(cases=command.cases, tags=command.tags)):
            raise UsageError(*typos)


def _topic_of(request: CommentRequest, issue: Issue, client: Client) -> str:
    if request.command.commit:
        raise UsageError("on an issue, commands run the default branch and take no commit")
    current = client.issue(issue.number)
    if not current or not (own := own_posts(client, [current])):
        raise UsageError("commands work on pull requests, and on the issues that flipwatch opens")
    return own[0][1].marker.topic


def _upgrade(plan: Plan, agent: str, context: Context) -> Upgrade:
    """An issue about an upgrade is about the new release, not the one that is pinned."""
    with Remote(plan.checkout, context) as remote:
        upgrade = DataBranch(remote).fetch().state.upgrades.get(agent)
    if not upgrade:
        raise UsageError(f"no upgrade of `{agent}` is waiting")
    return upgrade


def _pull_to_run(request: CommentRequest, client: Client, settings: GitHubSettings) -> Pull:
    command, pull = request.command, client.pull(request.number)
    if not pull or pull.closed:
        raise UsageError("this pull request is closed")
    if pull.from_fork:
        if command.verb == "accept":
            raise UsageError("the bot cannot push to a fork; its author can run `flipwatch accept`")
        if not settings.allow_forks:
            raise UsageError(
                "a fork's code runs only with `github: {allow_forks: true}` "
                "in the default branch's flipwatch.yaml"
            )
        # Whoever can push to the fork can also make a commit whose hash starts the same way.
        if len(command.commit or "") < len(pull.head.sha):
            raise UsageError(
                "this comes from a fork, so name in full the commit that you have read: "
                f"`/flipwatch {command.verb} {pull.head.sha}`"
            )
    if command.commit and not pull.head.sha.startswith(command.commit):
        raise UsageError(f"the head is now `{pull.head.sha}`, not `{command.commit}`")
    return pull


def _check_out(plan: Plan, pull: Pull, command: CommentCommand, context: Context) -> None:
    """The merge, as the pull request's own check runs it. `accept` commits to the head itself."""
    ref = f"refs/pull/{pull.number}/head"
    plan.suite, commit = checkouts.check_out(plan.checkout, context, ref, plan.folder / "head")
    if commit != pull.head.sha:
        raise UsageError(f"the head has just moved from `{pull.head.sha}`; ask again")
    if command.verb != "accept":
        merged = checkouts.merge_of(plan.checkout, context, pull, plan.folder / "merge")
        plan.suite = merged or plan.suite
    if not plan.suite.is_dir():
        raise UsageError(f"this pull request has no `{plan.prefix}`")
    checkouts.drop_state(plan.suite)


def _select(
    plan: Plan, inputs: Inputs, request: CommentRequest, trusted: Config, context: Context
) -> None:
    command, settings = request.command, trusted.github
    columns = expand(trusted.agents, trusted.models)
    if command.verb == "accept" and any(parse_agent(it, columns).release for it in command.agents):
        raise UsageError("`accept` takes no release; set the agent's `version` in flipwatch.yaml")
    plan.arguments = inputs.arguments(case=command.cases, agent=command.agents, tag=command.tags)
    if plan.upgrade:
        # All the probes: the issue's verdict is on the release as a whole.
        plan.arguments = ["--probes", f"--agent={plan.upgrade}"]
    elif command.verb in ("rerun", "bisect") and not command.cases and context.token:
        select_again(plan, request, listed_cells(Client(context, settings.login), request.number))
    if command.trials and plan.task == "run":
        trials = min(command.trials, settings.max_comment_trials)
        plan.arguments.append(f"--trials={trials}")
        if trials < command.trials:
            request.notes.append(f"`--trials` was capped at {trials}.")
    if command.verb == "bisect":
        plan.bisect_minutes = settings.bisect_minutes or GitHubSettings().bisect_minutes
        plan.bisect_trials = BISECT_BUDGET * settings.max_comment_trials


def select_again(plan: Plan, request: CommentRequest, cells: list[Cell]) -> None:
    """Not every listed cell is a case: some sum up a whole agent, or score recorded work."""
    if not cells:
        raise UsageError("no cell is listed here as flipped or in error; try `/flipwatch run`")
    kinds = {case: kind for case, _ in cells if (kind := kind_of_id(case))}
    recorded = {case: kind for case, kind in kinds.items() if isinstance(kind, RecordedKind)}
    scorer = next(iter(recorded.values()), None)
    cells = [(case, agent) for case, agent in cells if case not in recorded]
    if scorer and not cells:
        if request.command.verb == "bisect":
            raise UsageError(f"a {scorer.name} has no releases to bisect; try `/flipwatch rerun`")
        own = [case for case, kind in recorded.items() if kind is scorer]
        plan.task, plan.arguments = "evaluate", scorer.arguments_to_score(own)
        return
    if any(case in kinds for case, _ in cells):
        plan.arguments += sorted({f"--agent={agent}" for _, agent in cells})
    else:
        kept = _still_in_suite(plan, request, cells)
        plan.arguments += [f"--cell={case}:{agent}" for case, agent in kept]
    if scorer:
        request.notes.append(f"The {scorer.name}s were left for a rerun of their own.")


def _still_in_suite(plan: Plan, request: CommentRequest, cells: list[Cell]) -> list[Cell]:
    """`run` takes a cell that has gone for a typo. A suite that does not load is its to report."""
    try:
        suite = load_suite(plan.suite)
    except UsageError:
        return cells
    kept = [cell for cell in cells if suite.has_cell(*cell)] or cells
    if gone := len(cells) - len(kept):
        request.notes.append(
            f"Left out: {count(gone, 'listed cell')} that the suite no longer has."
        )
    return kept
