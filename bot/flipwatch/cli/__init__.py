"""The command line. Only the command that was asked for is imported, so that it starts quickly."""

import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from flipwatch.cli.process import harden_streams, tune_process
from flipwatch.version import VERSION

GROUPS = {
    "Start here": {
        "audit": "Show what the agent really gets and may do here.",
        "init": "Write a working suite and its workflows into this repository.",
        "run": "Run the cases and compare them with their baselines.",
        "accept": "Write a run's changes to the baselines and README tables.",
    },
    "Read a run": {
        "show": "Show one cell's evidence.",
        "report": "Write a run as HTML, JUnit XML or Markdown.",
    },
    "Keep a suite": {
        "list": "List the cases and their hypotheses.",
        "check": "Validate the suite and its README tables.",
        "doctor": "Check that this machine can run the suite.",
        "install": "Fetch the agents' releases.",
        "schema": "Print a file format's JSON Schema.",
        "clean": "Remove run output.",
    },
    "Run in CI": {
        "publish": "Bring GitHub's issues and pull requests in line with a run.",
        "merge": "Join the shards of a run.",
        "watch": "Run the probes on any release not seen before.",
    },
    "Name the release": {
        "bisect": "Find the first release with the new behaviour.",
        "sweep": "Run cases over a range of releases.",
        "diff": "Show what two releases send differently.",
    },
    "Measure and compare": {
        "skill": "Run a skill's evals with and without the skill.",
        "compare": "Compare two agents, case by case.",
        "evaluate": "Score recorded work on rubrics.",
        "regrade": "Grade a run's stored evidence again.",
    },
}
COMMANDS = {name: text for group in GROUPS.values() for name, text in group.items()}
COMMANDS["action"] = ""  # With no summary, it is hidden.
# A bug in flipwatch must not read as any of the exit codes that scripts act on.
EXIT_BUG = 70


class _ByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for title, commands in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), text) for name, text in commands.items()])

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """The commands come first, as they are what a newcomer looks for."""
        self.format_commands(ctx, formatter)
        with formatter.section("Options"):
            records = (each.get_help_record(ctx) for each in self.get_params(ctx))
            formatter.write_dl([record for record in records if record])


def _print_version(asked: bool) -> None:
    if asked:
        print(f"flipwatch {VERSION}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """Tells you when a coding agent's behaviour really changes, and which release did it."""


def build_app(load: set[str]) -> typer.Typer:
    """The application, with the commands in `load`; the others appear by name only."""
    app = typer.Typer(
        cls=_ByJob,
        callback=_root,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, summary in COMMANDS.items():
        command = import_module(f"flipwatch.cli.{name}").command if name in load else lambda: None
        app.command(name, short_help=summary, hidden=not summary)(command)
    return app


def main() -> None:
    tune_process()
    harden_streams()
    # A shell that completes a command line passes its words in a variable.
    typed = os.environ.get("_TYPER_COMPLETE_ARGS") or os.environ.get("COMP_WORDS", "")
    words = typed.split() if "_FLIPWATCH_COMPLETE" in os.environ else sys.argv
    try:
        build_app(set(words[1:2]))(prog_name="flipwatch")
    except Exception as error:
        sys.exit(_explain(error))


def _explain(error: Exception) -> int:
    import traceback

    from pydantic_core import to_json

    from flipwatch.model.errors import PROBLEMS_FILE, Cancelled, ExitCode, NotJudged, UsageError
    from flipwatch.report.inert import for_log
    from flipwatch.sandbox.secrets import mask_message

    def say(text: str) -> None:
        print(for_log(mask_message(text)), file=sys.stderr)

    if isinstance(error, UsageError):
        for problem in error.problems:
            say(str(problem) if problem.file else f"error: {problem}")
        if path := os.environ.get(PROBLEMS_FILE):
            Path(path).write_bytes(mask_message(to_json(error.problems).decode()).encode())
        return ExitCode.BAD_USAGE
    if isinstance(error, NotJudged):
        say(f"error: {error}")
        return ExitCode.NOT_JUDGED
    if isinstance(error, Cancelled):
        say("Stopped.")
        return 130
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        say(f"error: {place}{error.strerror or error}")
        return ExitCode.NOT_JUDGED
    say(f"{traceback.format_exc()}\nThis is a bug in flipwatch {VERSION}. Please report it.")
    return EXIT_BUG
