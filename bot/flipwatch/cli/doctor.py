"""flipwatch doctor"""

import typer

from flipwatch.cli import common
from flipwatch.cli.common import HERE
from flipwatch.doctor import Diagnosis, check_agents, check_machine, check_token
from flipwatch.github.api.context import Context
from flipwatch.model.errors import ExitCode, UsageError
from flipwatch.report.console import Styled, show
from flipwatch.suite import load_suite

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red"}


def command(suite_path: common.SuiteOption = HERE, as_json: common.JsonOption = False) -> None:
    """Check git, Node, isolation, the agents, their credentials and the GitHub token.

    Says how to fix each fault, and exits 1 if one of them would break a run.
    """

    try:
        suite = load_suite(suite_path)
        checks = [*check_machine(suite), *check_agents(suite)]
    except UsageError as error:
        fix = "run `flipwatch check` to see every problem"
        invalid = Diagnosis(
            subject="suite", status="problem", finding=str(error.problems[0]), fix=fix
        )
        checks = [*check_machine(None), invalid]
    checks += check_token(Context.from_env())
    if as_json:
        common.print_json({"checks": checks})
    for check in [] if as_json else checks:
        show(
            Styled(check.status.ljust(9), _COLOURS[check.status]),
            f"{check.subject}: {check.finding}",
        )
        if check.fix:
            show(check.fix, indent=11)
    broken = any(check.status == "problem" for check in checks)
    raise typer.Exit(ExitCode.GATE_NOT_MET if broken else ExitCode.OK)
