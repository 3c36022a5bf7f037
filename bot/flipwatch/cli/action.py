"""flipwatch action"""

from enum import StrEnum
from pathlib import Path

import typer

from flipwatch.github.action.plan import plan_step
from flipwatch.github.action.publish import NOT_PUBLISHED, publish_step
from flipwatch.github.action.run import run_step
from flipwatch.github.action.steps import ActionsRunner, Plan
from flipwatch.github.api.client import GitHubError, with_working_token
from flipwatch.github.api.context import Context
from flipwatch.model.errors import UsageError
from flipwatch.util.records import read_record


class ActionStep(StrEnum):
    PLAN = "plan"
    RUN = "run"
    PUBLISH = "publish"


def command(step: ActionStep) -> None:
    """One step of action.yml. Not for use by hand."""

    context = Context.from_env()
    if step is not ActionStep.RUN:
        context = with_working_token(context)
    runner = ActionsRunner(context.environ)
    if step is ActionStep.PLAN:
        raise typer.Exit(plan_step(context, runner))
    if not (path := context.environ.get("FLIPWATCH_PLAN")):
        raise UsageError("this step needs FLIPWATCH_PLAN, from `flipwatch action plan`")
    plan = read_record(Path(path), Plan)
    if step is ActionStep.RUN:
        raise typer.Exit(run_step(plan, runner))

    try:
        raise typer.Exit(publish_step(plan, context, runner))
    except GitHubError as error:
        runner.annotate("error", f"could not answer: {error}")
        raise typer.Exit(NOT_PUBLISHED) from None
