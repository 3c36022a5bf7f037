from enum import StrEnum
from pathlib import Path

import typer

from flipwatch.model.errors import UsageError


class ActionStep(StrEnum):
    PLAN = "plan"
    RUN = "run"
    PUBLISH = "publish"


def command(step: ActionStep) -> None:
    """One step of action.yml. Not for use by hand."""
    from flipwatch.github.context import Context
    from flipwatch.github.errors import GitHubError
    from flipwatch.github.step import Plan
    from flipwatch.github.step_runner import ActionsRunner

    context = Context.from_env()
    runner = ActionsRunner(context.environ)
    if step is ActionStep.PLAN:
        from flipwatch.github.step_plan import plan_step

        raise typer.Exit(plan_step(context, runner))
    if not (path := context.environ.get("FLIPWATCH_PLAN")):
        raise UsageError("this step needs FLIPWATCH_PLAN, from `flipwatch action plan`")
    plan = Plan.model_validate_json(Path(path).read_bytes())
    if step is ActionStep.RUN:
        from flipwatch.github.step_run import run_step

        raise typer.Exit(run_step(plan, runner))
    from flipwatch.github.step_publish import NOT_PUBLISHED, publish_step

    try:
        raise typer.Exit(publish_step(plan, context, runner))
    except GitHubError as error:
        runner.annotate("error", f"could not answer: {error}")
        raise typer.Exit(NOT_PUBLISHED) from None
