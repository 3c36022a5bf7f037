"""Runs the probes on each release that has not been seen before."""

import re
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path

from flipwatch.agents.cli_agent import package_of
from flipwatch.agents.install import Releases, version_key
from flipwatch.decide.upgrade import UpgradeVerdict, judge_upgrade
from flipwatch.engine.job import Observer
from flipwatch.engine.run import run_suite
from flipwatch.engine.store import STATE, Run, history_before, state_folder
from flipwatch.model.base import Record
from flipwatch.model.errors import ErrorKind, ExitCode, NotJudged
from flipwatch.model.report import RunOptions, RunReport
from flipwatch.releases.bisect import pinned_release
from flipwatch.report.console import Styled, show
from flipwatch.report.inert import one_line
from flipwatch.sandbox import Stop
from flipwatch.suite import Suite
from flipwatch.suite.select import select_cells
from flipwatch.util.files import write_atomically
from flipwatch.util.records import read_record
from flipwatch.util.text import clip

WATCH_FORMAT = 1

SEEN_FILE = "seen-releases.json"

_STYLES = {"safe": "green", "not safe": "red", "not judged": "magenta"}
_UNPINNED = {"safe": "nothing flipped", "not safe": "flipped", "not judged": "not judged"}


class NewRelease(Record):
    agent: str
    version: str
    pinned: str | None = None
    """The release that the agent stays on. None when it follows new ones."""
    run: str
    """The folder of the run of its probes."""
    verdict: UpgradeVerdict
    reasons: list[str] = []
    """Why it is not known to be safe."""
    gains: list[str] = []
    """The cases that it does better."""
    exit_code: int = 0


class WatchResult(Record):
    format: int = WATCH_FORMAT
    seen: dict[str, str] = {}
    """The release of each agent that has now been dealt with."""
    releases: list[NewRelease] = []
    errors: dict[str, str] = {}
    """Why an agent's releases could not be listed."""

    @property
    def exit_code(self) -> ExitCode:
        codes = {each.exit_code for each in self.releases}
        if ExitCode.FLIP in codes:
            return ExitCode.FLIP
        if self.errors or ExitCode.NOT_JUDGED in codes:
            return ExitCode.NOT_JUDGED
        return ExitCode.NOTHING_RAN if codes == {ExitCode.NOTHING_RAN} else ExitCode.OK


class Seen(Record):
    """What earlier watches on this machine have dealt with."""

    format: int = WATCH_FORMAT
    agents: dict[str, str] = {}


def watched(suite: Suite, options: RunOptions) -> dict[str, list[str]]:
    """The probes of each agent whose program comes from a registry."""
    probes: dict[str, list[str]] = {}
    for case, agent, spec in select_cells(suite, options):
        if spec.cli and not spec.path and case.overridden(spec.cli).is_probe:
            probes.setdefault(agent, []).append(case.id)
    return probes


def watch(
    suite: Suite,
    options: RunOptions,
    *,
    seen: Mapping[str, str],
    out: Path | None,
    stop: Stop,
    observer: Observer,
    on_run: Callable[[Run], None],
) -> WatchResult:
    """`seen` outranks what earlier watches on this machine have recorded."""
    path = suite.root / STATE / SEEN_FILE
    recorded = read_record(path, Seen).agents if path.exists() else {}
    result = WatchResult(seen={**recorded, **seen})
    releases = Releases(stop=stop, on_held_back=observer.notice)
    for agent, cases in watched(suite, options).items():
        spec, pinned = suite.agents[agent], _stays_on(suite, agent, cases)
        follows = not pinned and spec.release
        try:
            latest = releases.resolve(package_of(spec), follows or "latest")
        except NotJudged as reason:
            result.errors[agent] = reason.error.message
            continue
        if stop.is_set() or result.seen.get(agent) == latest:
            continue
        if _is_known(suite, agent, cases, latest, pinned):
            result.seen[agent] = latest
            continue
        observer.notice(f"{agent} has a new release, {latest}")
        selector = agent if follows else f"{agent}@{latest}"
        cells = [(case, agent) for case in cases]
        own = options.model_copy(update={"agents": [selector], "cells": cells, "probes_only": True})
        folder = out and out / re.sub(r"[^\w.@+-]", "_", f"{agent}@{latest}")
        # `accept` takes the last run, and must not record a release that the agent is not on.
        run = run_suite(suite, own, out=folder, observer=observer, stop=stop, last=bool(follows))
        on_run(run)
        observer.warn(*run.report.notices)
        result.releases.append(_outcome(suite, run, agent, latest, pinned))
        if _was_dealt_with(run.report):
            result.seen[agent] = latest
            state_folder(suite.root)
            write_atomically(path, Seen(agents=result.seen).model_dump_json().encode())
    return result


def _stays_on(suite: Suite, agent: str, cases: list[str]) -> str | None:
    """A program on PATH is as good as pinned, to the newest release that its baselines record."""
    if suite.agents[agent].release:
        return pinned_release(suite, agent)
    baselines = (suite.baseline(case, agent) for case in cases)
    return max((b.version for b in baselines if b and b.version), key=version_key, default=None)


def _is_known(suite: Suite, agent: str, cases: list[str], latest: str, pinned: str | None) -> bool:
    """The agent is already past this release, or each of its probes last ran on it."""
    if pinned:
        return version_key(latest) <= version_key(pinned)
    history, _ = history_before(suite.root)
    versions = set()
    for case in cases:
        entries, baseline = history.get((case, agent)), suite.baseline(case, agent)
        if last := entries[-1] if entries else baseline:
            versions.add(last.version)
    return versions == {latest}


def _was_dealt_with(report: RunReport) -> bool:
    """A release that would not install is tried again by the next watch."""
    absent = (cell.error and cell.error.kind is ErrorKind.NOT_INSTALLED for cell in report.cells)
    return not report.cancelled and (any(cell.trials for cell in report.cells) or not any(absent))


def _outcome(suite: Suite, run: Run, agent: str, version: str, pinned: str | None) -> NewRelease:
    report = run.report
    history, _ = history_before(suite.root, report.id)
    # Only its kind can tell that a flip still stands: the case or the baseline may have changed.
    standing = {
        (cell.case, cell.agent): entry.verdict
        for cell in report.cells
        for entry in history.get((cell.case, cell.agent), ())
        if cell.standing and entry.fingerprint == cell.fingerprint
    }
    found = judge_upgrade(report.attempted, standing if pinned else None)
    obstacles = sorted(found.obstacles, key=lambda cell: cell.status != "flipped")
    reasons = [f"{cell.case}: {cell.status}, {cell.explanation}" for cell in obstacles]
    verdict = found.verdict
    if report.cancelled:
        reasons.append("the run was stopped")
        verdict = "not judged" if verdict == "safe" else verdict
    if not reasons and not found.judged:
        reasons.append("no probe has a baseline to compare with")
    return NewRelease(
        agent=agent,
        version=version,
        pinned=pinned,
        run=str(run.folder),
        verdict=verdict,
        reasons=reasons,
        gains=[f"{cell.case}: {cell.expected} → {cell.verdict}" for cell in found.gains],
        exit_code=report.exit_code if verdict == "not safe" else report.exit_code_but_for_flips,
    )


def print_watch(result: WatchResult) -> None:
    for each in result.releases:
        style = _STYLES[each.verdict]
        if each.pinned:
            upgrade = f"{each.agent}: the upgrade from {each.pinned} to {each.version} is "
            show(upgrade, Styled(each.verdict, style))
        else:
            show(f"{each.agent} {each.version}: ", Styled(_UNPINNED[each.verdict], style))
        for reason in each.reasons:
            show(clip(one_line(reason), 200), indent=2)
        for gain in each.gains:
            show(Styled("improved ", "green"), clip(one_line(gain), 200), indent=2)
        if each.verdict == "not safe":
            show(
                f"To name the release: flipwatch bisect --flipped {shlex.quote(each.run)}", indent=2
            )
    for agent, error in result.errors.items():
        show(f"{agent}: ", Styled("not judged", "magenta"), f", {error}")
    if not (result.releases or result.errors):
        show("No new release.")
