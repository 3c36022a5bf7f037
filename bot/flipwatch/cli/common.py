"""Options and helpers that several commands share."""

import json
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from flipwatch.report.inert import for_log

if TYPE_CHECKING:
    from flipwatch.engine.store import Run
    from flipwatch.model.errors import Problem
    from flipwatch.model.report import RunOptions
    from flipwatch.sandbox import Stop
    from flipwatch.suite import Suite


HERE = Path()
SuiteOption = Annotated[
    Path,
    typer.Option("--suite", metavar="PATH", help="The suite's folder.", show_default=False),
]
JsonOption = Annotated[
    bool, typer.Option("--json", help="Print the result as JSON, and only that.")
]
CaseOption = Annotated[
    list[str] | None,
    typer.Option("--case", metavar="ID", help="Only these cases. Takes commas and globs."),
]
AgentOption = Annotated[
    list[str] | None,
    typer.Option("--agent", metavar="NAME", help="Only these agents. Takes commas."),
]
TagOption = Annotated[
    list[str] | None,
    typer.Option("--tag", metavar="TAG", help="Only cases with one of these tags. Takes commas."),
]
JobsOption = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, metavar="N", help="Trials at a time. [default: the cores]"),
]
OutOption = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="The folder for the results.")
]
TrustedConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--trusted-config",
        metavar="FILE",
        help="Take containment settings and templates from here.",
    ),
]
RequireIsolationOption = Annotated[
    bool, typer.Option("--require-isolation", help="Refuse to run without bubblewrap.")
]
ReadOnlyHistoryOption = Annotated[
    bool, typer.Option("--read-only-history", help="Leave the history as it is.")
]
BudgetOption = Annotated[
    str | None,
    typer.Option("--budget", metavar="AMOUNT", help="Stop at 5usd, 200ktokens or 40trials."),
]
RunArgument = Annotated[
    str | None,
    typer.Argument(metavar="[RUN]", help="A run's folder or id. By default, the last run."),
]

JudgeAgentOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Judge through this agent, or this CLI on PATH.")
]
JudgeModelOption = Annotated[str | None, typer.Option(metavar="MODEL", help="The judge's model.")]
JudgeUrlOption = Annotated[str | None, typer.Option(metavar="URL", help="The judge's base URL.")]
JudgeApiOption = Annotated[
    Literal["openai", "anthropic"] | None, typer.Option(help="The judge's API.")
]
JudgeKeyEnvOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The variable that holds the judge's key.")
]

OneAgentOption = Annotated[
    str | None, typer.Option("--agent", metavar="NAME", help="The agent whose releases to try.")
]
FreshOption = Annotated[bool, typer.Option("--fresh", help="Use no earlier measurement.")]


def flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


def value(name: str, metavar: str, text: str, **limits: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=text, **limits)


def split_commas(values: list[str] | None) -> list[str]:
    """`--tag a,b --tag c` as a, b, c."""
    parts = (part.strip() for text in values or [] for part in text.split(","))
    return list(dict.fromkeys(part for part in parts if part))


def suite_root(path: Path) -> Path:
    """The suite's folder, for commands that need not load it."""
    return (path.parent if path.is_file() else path).resolve()


def print_json(data: Any) -> None:
    """Print a model, or plain data that may hold models."""
    from pydantic_core import to_jsonable_python

    # An escaped `#` is the same JSON, and cannot start a runner command.
    print(json.dumps(to_jsonable_python(data), indent=2).replace("##[", "#\\u0023["))


def say(text: str = "") -> None:
    """Print a result."""
    print(for_log(text), flush=True)


def note(text: str) -> None:
    """Print progress or a warning, which stays out of `--json` output."""
    print(for_log(text), file=sys.stderr, flush=True)


def warn(problems: "Iterable[Problem]") -> None:
    for each in problems:
        note(str(replace(each, message=f"warning: {each.message}")))


@contextmanager
def stop_on_signals() -> "Iterator[Stop]":
    """Ctrl-C and SIGTERM end every agent, let the command save its work, then exit as usual."""
    from flipwatch.model.errors import Cancelled
    from flipwatch.sandbox import Stop

    stop = Stop()
    received: list[int] = []

    def handle(number: int, _frame: object) -> None:
        received.append(number)
        if len(received) == 1:
            stop.set()

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield stop
    except (Cancelled, typer.Exit):
        if not received:
            raise
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if received:
        raise typer.Exit(128 + received[0])


def finish_run(run: "Run", suite: "Suite", *, as_json: bool) -> None:
    """Write report.md, print the result, and exit with the run's code."""
    from flipwatch.report.formats import write_markdown
    from flipwatch.report.terminal import print_report

    write_markdown(run, suite)
    if as_json:
        print_json(run.report)
    else:
        print_report(run, suite.root)
    raise typer.Exit(run.report.exit_code)


def load_with_options(
    path: Path, *, budget: str | None = None, trusted: Path | None = None, **options: object
) -> "tuple[Suite, RunOptions]":
    from flipwatch.engine.budget import parse_budget
    from flipwatch.model.report import RunOptions
    from flipwatch.suite import load_suite

    options["budget"] = None if budget is None else parse_budget(budget)
    options["trusted_config"] = str(trusted.resolve()) if trusted else None
    return load_suite(path, trusted_config=trusted), RunOptions.model_validate(options)
