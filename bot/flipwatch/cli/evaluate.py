"""flipwatch evaluate"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from flipwatch.cli import common
from flipwatch.cli.common import (
    HERE,
    CaseOption,
    JsonOption,
    OutOption,
    SuiteOption,
    print_json,
    say,
    split_commas,
    stop_on_signals,
)
from flipwatch.evaluate.output import terminal_text, write_evaluation
from flipwatch.evaluate.run import evaluate
from flipwatch.evaluate.sources import LAST_SESSIONS, EvaluateRequest
from flipwatch.suite.load import open_suite

Option = typer.Option


def command(
    sources: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[SOURCE]...",
            help="Run folders or ids, CLI logs, session files, event logs or repositories. By "
            "default this repository's own records, or else its last run.",
        ),
    ] = None,
    sessions: Annotated[
        bool, Option("--sessions", help="Score this repository's sessions from the CLIs' homes.")
    ] = False,
    last: Annotated[
        int, Option(min=1, metavar="N", help="How many sessions to take from a home or a folder.")
    ] = LAST_SESSIONS,
    rubric: Annotated[
        list[str] | None,
        Option("--rubric", metavar="NAME", help="Judge and gate on these rubrics, or on `all`."),
    ] = None,
    harness_quality: Annotated[
        bool, Option("--harness-quality", help="Short for --rubric harness-quality.")
    ] = False,
    os_quality: Annotated[
        bool, Option("--os-quality", help="Short for --rubric os-quality.")
    ] = False,
    rotate: Annotated[bool, Option("--rotate", help="Pick one rubric by today's date.")] = False,
    case: CaseOption = None,
    gate: Annotated[
        Literal["ok", "drift_warning", "none"] | None,
        Option(
            case_sensitive=False,
            help="The lowest verdict that passes. [default: ok for named rubrics, else none]",
        ),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Use no judge. Every figure is labelled synthetic.")
    ] = False,
    tests: Annotated[
        str | None, Option(metavar="COMMAND", help="Run a repository's tests, for its outcome.")
    ] = None,
    against: Annotated[
        Path | None, Option(metavar="LOG", help="An earlier log, as the baseline of efficiency.")
    ] = None,
    judge_model: common.JudgeModelOption = None,
    judge_url: common.JudgeUrlOption = None,
    judge_api: common.JudgeApiOption = None,
    judge_key_env: common.JudgeKeyEnvOption = None,
    judge_agent: common.JudgeAgentOption = None,
    jobs: Annotated[int, Option("--jobs", "-j", min=1, metavar="N", help="Calls at a time.")] = 4,
    out: OutOption = None,
    suite_path: SuiteOption = HERE,
    as_json: JsonOption = False,
    trusted_config: common.TrustedConfigOption = None,
    read_only_history: common.ReadOnlyHistoryOption = False,
    require_isolation: common.RequireIsolationOption = False,
) -> None:
    """Score work that was already recorded. No agent is run.

    The report has behaviour (D1 to D7) and effectiveness, and with no source also the rubrics that
    have fixtures in eval/cases/. With --rubric, a judge scores those, or the given runs and logs,
    against a baseline.
    """

    judge = {"model": judge_model, "url": judge_url, "api": judge_api, "agent": judge_agent}
    suite = open_suite(suite_path, judge | {"key_env": judge_key_env}, trusted_config)
    short_forms = ["harness-quality"] * harness_quality + ["os-quality"] * os_quality
    request = EvaluateRequest(
        sources=sources or [],
        sessions=sessions,
        last=last,
        rubrics=split_commas([*(rubric or []), *short_forms]),
        cases=split_commas(case),
        rotate=rotate,
        dry_run=dry_run,
        gate=gate,
        tests=tests,
        against=against,
        jobs=jobs,
        out=out,
        read_only_history=read_only_history,
        require_isolation=require_isolation,
    )
    with stop_on_signals() as stop:
        result = evaluate(suite, request, stop)
    write_evaluation(result, suite)
    if as_json:
        print_json(result)
    else:
        say(terminal_text(result))
    raise typer.Exit(result.exit_code)
