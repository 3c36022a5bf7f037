"""The action's second step: carry out the plan with the ordinary commands. It holds no token."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path

from pydantic import RootModel

from flipwatch.engine.store import Run
from flipwatch.github.action.steps import ActionsRunner, FinishedRun, Plan, Result
from flipwatch.model.errors import PROBLEMS_FILE, ExitCode, Problem, UsageError
from flipwatch.model.report import CellResult
from flipwatch.report import inert
from flipwatch.report.formats import export
from flipwatch.suite import load_suite
from flipwatch.util.records import read_record
from flipwatch.util.text import clip, count

LOG_LINES = 40
# What `bisect` gets beyond its own limit, to finish a download and write what it found.
BISECT_GRACE_SECONDS = 120


class Commands:
    """Runs flipwatch's commands one by one. A cancelled job signals only this process."""

    def __init__(self, plan: Plan, runner: ActionsRunner) -> None:
        self._plan = plan
        self._runner = runner
        self._child: subprocess.Popen[str] | None = None
        self.signal = 0

    def cancel(self, number: int, _frame: object = None) -> None:
        self.signal = number
        if self._child:
            self._child.send_signal(number)

    def call(
        self,
        *args: str,
        stdout: Path | None = None,
        seconds: float | None = None,
        suite: Path | None = None,
    ) -> Result:
        suite = suite or self._plan.suite
        # -P: the current folder is the checkout, whose files must not shadow any module.
        argv = [sys.executable, "-P", "-m", "flipwatch", *args, f"--suite={suite}"]
        tail: deque[str] = deque(maxlen=LOG_LINES)
        told = self._plan.folder / "problems.json"
        told.unlink(missing_ok=True)
        reading, writing = os.pipe()
        with os.fdopen(reading, errors="replace") as output:
            with os.fdopen(writing, "w") as pipe, stdout.open("w") if stdout else pipe as target:
                self._child = child = subprocess.Popen(
                    [*argv, *self._plan.containment],
                    env=os.environ | {PROBLEMS_FILE: str(told)},
                    stdin=subprocess.DEVNULL,
                    stdout=target,
                    stderr=pipe,
                    text=True,
                )
            if self.signal:
                child.send_signal(self.signal)
            timer = threading.Timer(seconds or threading.TIMEOUT_MAX, child.terminate)
            timer.daemon = True
            timer.start()
            for line in output:
                self._runner.say(line.rstrip("\n") or " ")
                tail.append(clip(line.rstrip("\n"), 500))
        code = child.wait()
        timer.cancel()
        problems = read_record(told, RootModel[list[Problem]]).root if told.exists() else []
        return Result(
            code=code if code >= 0 else 128 - code, log="\n".join(tail), problems=problems
        )


def run_step(plan: Plan, runner: ActionsRunner) -> int:
    """Succeeds whatever the run found, so that the next step can publish it."""
    commands = Commands(plan, runner)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, commands.cancel)
    result = _watch(plan, commands) if plan.task == "watch" else _run(plan, commands)
    for finished in result.runs:
        if not commands.signal and _is_worth_bisecting(plan, finished):
            _bisect(plan, finished, commands, runner)
    if plan.base and result.runs and not commands.signal:
        _try_on_base(plan, plan.base, Run(result.runs[0].folder), commands, runner)
    result.code = _own_code(plan, result)
    plan.save_result(result)
    _tell_runner(plan, result, runner)
    for finished in result.runs if not commands.signal else ():
        with suppress(UsageError, OSError):  # the viewer is a courtesy
            export(Run(finished.folder), plan.suite, ["html"], None)
    return commands.signal and 128 + commands.signal


def _run(plan: Plan, commands: Commands) -> Result:
    out = plan.folder / "run"
    result = commands.call(plan.task, *plan.arguments, f"--out={out}")
    if (out / "report.json").exists():
        result.runs = [FinishedRun(folder=out, upgrade=bool(plan.upgrade))]
    return result


def _try_on_base(
    plan: Plan, base: Path, run: Run, commands: Commands, runner: ActionsRunner
) -> None:
    """The history may be older than the base, and a probe is free, so the base itself is asked."""
    report = run.report
    flips = [cell for cell in report.with_status("flipped") if cell.probe or cell.is_fact]
    try:
        suite = load_suite(base) if flips else None
    except UsageError:
        return
    if not (flips := [cell for cell in flips if suite and suite.has_cell(cell.case, cell.agent)]):
        return
    runner.say("Running what flipped on the base branch too, to see whose flip it is.")
    out, cells = plan.folder / "base-run", (f"--cell={cell.case}:{cell.agent}" for cell in flips)
    commands.call("run", *cells, f"--out={out}", suite=base, stdout=plan.folder / "base.log")
    if not (out / "report.json").exists():
        return
    there = {(cell.case, cell.agent): cell for cell in Run(out).report.cells}
    for cell in flips:
        if (other := there.get((cell.case, cell.agent))) and other.status in ("same", "flipped"):
            cell.on_base = other.status == "flipped" and _symptoms(other) == _symptoms(cell)
    run.save_report(report)


def _symptoms(cell: CellResult) -> object:
    reasons = cell.exhibit.reasons if cell.exhibit and not cell.is_fact else []
    return cell.verdict, {reason.partition(": ")[0] for reason in reasons}


def _own_code(plan: Plan, result: Result) -> int:
    """The exit code, but for the flips of a pull request's base and for what is ignored."""
    reports = [Run(each.folder).report for each in result.runs]
    kept = list(map(plan.own_part, reports))
    if result.code not in (ExitCode.FLIP, ExitCode.NOT_JUDGED) or kept == reports:
        return result.code
    if all(cell.status == "error" for report in reports for cell in report.attempted):
        return result.code  # nothing was judged, whatever is ignored
    codes = {each.exit_code for each in kept} | (
        {ExitCode.NOT_JUDGED} if result.problems else set()
    )
    gravest = (ExitCode.FLIP, ExitCode.NOT_JUDGED, ExitCode.GATE_NOT_MET)
    return next((code for code in gravest if code in codes), ExitCode.OK)


def _watch(plan: Plan, commands: Commands) -> Result:
    found = plan.folder / "watch.json"
    seen = (f"--seen={agent}@{version}" for agent, version in plan.seen.items())
    out = f"--out={plan.folder / 'run'}"
    result = commands.call("watch", "--json", *plan.arguments, *seen, out, stdout=found)
    if text := found.read_text().strip():
        watched = json.loads(text)
        result.seen = watched["seen"]
        result.problems += [Problem(f"{name}: {why}") for name, why in watched["errors"].items()]
        result.runs = [
            FinishedRun(folder=each["run"], upgrade=bool(each["pinned"]))
            for each in watched["releases"]
        ]
    return result


def _is_worth_bisecting(plan: Plan, finished: FinishedRun) -> bool:
    report = Run(finished.folder).report
    if not plan.bisect_minutes or report.options.controls:
        return False
    flipped = report.with_status("flipped")
    if plan.request:
        return bool(flipped)
    known = [] if finished.upgrade else plan.bisected
    return any(cell.probe and (cell.case, cell.agent) not in known for cell in flipped)


def _bisect(plan: Plan, finished: FinishedRun, commands: Commands, runner: ActionsRunner) -> None:
    minutes = plan.bisect_minutes
    arguments = ["bisect", "--flipped", str(finished.folder), f"--minutes={minutes:g}"]
    arguments += [f"--budget={plan.bisect_trials}trials"] if plan.bisect_trials else []
    result = commands.call(*arguments, seconds=minutes * 60 + BISECT_GRACE_SECONDS)
    if result.code not in (ExitCode.OK, ExitCode.FLIP) and not commands.signal:
        runner.annotate("warning", "bisection did not finish, so a flip may not name its release")


def _tell_runner(plan: Plan, result: Result, runner: ActionsRunner) -> None:
    """The verdict is out before anything is published, so a read-only token cannot lose it."""
    runs, out = [Run(each.folder) for each in result.runs], plan.folder / "run"
    # `evaluate` can leave a page and no report.json.
    pages = [folder / "report.md" for folder in [run.folder for run in runs] or [out]]
    if texts := [page.read_text("utf-8") for page in pages if page.exists()]:
        if others := sum(
            c.stands_on_base for r in runs if plan.containment for c in r.report.cells
        ):
            texts.insert(0, f"{count(others, 'flip')} below stood on the base, and fail nothing.")
        runner.summarize(texts)
        runner.annotate_problems(result.problems, plan.prefix)
        runner.output(folder=out)
    elif result.code:
        runner.summarize([f"## flipwatch: {result.status}", inert.fence(result.cause)])
        last_line = result.log.strip().rpartition("\n")[2] or "the command gave no result"
        runner.annotate_problems(result.problems or [Problem(last_line)], plan.prefix)
    runner.output(status=result.status if texts or result.code else "idle")
    for run in runs:
        runner.annotate_cells(plan.own_part(run.report), plan.prefix)
    if runs:
        flips = sum(len(plan.own_part(run.report).with_status("flipped")) for run in runs)
        runner.output(flips=flips, report=runs[0].folder / "report.json")
