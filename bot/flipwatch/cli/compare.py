"""flipwatch compare"""

from typing import Annotated

import typer

from flipwatch.cli import common
from flipwatch.cli.common import HERE, say, split_commas
from flipwatch.compare import compare_agents, print_comparison
from flipwatch.engine.budget import parse_budget
from flipwatch.model.report import RunOptions
from flipwatch.report.console import progress
from flipwatch.report.formats import write_markdown
from flipwatch.report.summary import spending
from flipwatch.suite import load_suite


def command(
    control: Annotated[str, typer.Argument(metavar="A", help="An agent, as NAME[@VERSION].")],
    treatment: Annotated[str, typer.Argument(metavar="B", help="The agent to measure against A.")],
    case: common.CaseOption = None,
    tag: common.TagOption = None,
    trials: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Exactly N trials of each case on each agent."),
    ] = None,
    max_trials: Annotated[
        int, typer.Option(min=1, metavar="N", help="Give up after N trials of each case.")
    ] = 60,
    margin: Annotated[
        float,
        typer.Option(
            min=0.01, max=0.99, metavar="X", help="A smaller difference in pass rate is no effect."
        ),
    ] = 0.2,
    budget: common.BudgetOption = None,
    jobs: common.JobsOption = None,
    out: common.OutOption = None,
    suite_path: common.SuiteOption = HERE,
    as_json: common.JsonOption = False,
) -> None:
    """Compare two agents, paired by case: does B pass more than A, and at what cost?

    It stops once the verdict is known. Exits 0 whatever that is, 4 if a case could not be judged,
    and 5 if nothing ran.
    """

    options = RunOptions(
        cases=split_commas(case),
        tags=split_commas(tag),
        trials=trials,
        jobs=jobs,
        budget=None if budget is None else parse_budget(budget),
    )
    suite = load_suite(suite_path)
    with common.stop_on_signals() as stop:
        with progress() as observer:
            result, run = compare_agents(
                suite,
                control,
                treatment,
                options,
                margin=margin,
                max_trials=max_trials,
                out=out,
                observer=observer,
                stop=stop,
            )
        write_markdown(run, suite)
        for notice in run.report.notices:
            common.note(notice)
        if as_json:
            common.print_json(result)
        else:
            print_comparison(result)
            say(f"\n{spending(run.report)}\nEvidence: {run.folder}")
        raise typer.Exit(result.exit_code)
