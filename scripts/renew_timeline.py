"""Renew docs/results/timeline/: python -m scripts.renew_timeline [AGENT [ARGUMENTS OF SWEEP]]

It sweeps the audit of the reference setup and our probes, and adds to what the timelines hold.
Without arguments that is each report's releases and the latest one, and new changes are narrowed.
"""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

import yaml

from flipwatch.releases.output import render_markdown
from flipwatch.releases.sweep import Timeline
from flipwatch.report.templates import Templates
from flipwatch.util.records import read_record
from scripts.example_setup import REPOSITORY, reference_files, unpack

CLIS = ("claude", "codex", "gemini")
AGENTS = ("claude", "claude-terminal", "codex", "gemini")
CACHE_GB = 40
FOLDER = REPOSITORY / "docs/results/timeline"
SUITE = REPOSITORY / ".flipwatch/reference"
REPORTS = yaml.safe_load((REPOSITORY / "benchmarks/regressions.yaml").read_text())["rows"]
ONLY_THE_ENDS = ("--every", "1000")
NOT_JUDGED = 4


def write_suite(folder: Path) -> None:
    agents = {cli: {"cli": cli, "version": "latest"} for cli in CLIS}
    for cli in CLIS:
        agents[f"{cli}-terminal"] = agents[cli] | {"mode": "terminal", "only_tags": "modes"}
    config = yaml.safe_dump({"agents": agents, "audit": True, "cache_gb": CACHE_GB})
    unpack(reference_files() | {"flipwatch.yaml": config}, folder, keep=".flipwatch")
    shutil.copytree(REPOSITORY / "cases/probes", folder / "cases/probes")


def reports_of(agent: str) -> list[dict]:
    def agent_of(row: dict) -> str:
        return "-".join(filter(None, [row.get("cli", "claude"), row.get("mode")]))

    return [row for row in REPORTS.values() if agent_of(row) == agent]


def usual_sweeps(cli: str) -> Iterator[list[str]]:
    stored = read_record(FOLDER / f"{cli}.json", Timeline)
    # A probe that has been deleted keeps its row, and cannot be run.
    probes = {path.stem for path in (SUITE / "cases").rglob("*.yaml")}
    followed = {row.case for row in stored.rows} & probes
    for row in reports_of(cli):
        releases = ",".join(row[side] for side in ("good", "bad") if side in row)
        if "case" in row:
            followed.add(row["case"])
            yield [row["case"], "--release", releases]
        elif row["facts"]:
            yield ["--tag", "audit", "--release", releases]
    for cases in [sorted(followed), *[["--tag", "audit"]] * (cli in CLIS)]:
        yield [*cases, "--old", stored.releases[-1], *ONLY_THE_ENDS, "--narrow"]


def cite(timeline: Timeline, reports: list[dict]) -> None:
    """A fact gets a report's address if it tells that report's two releases apart."""
    for report in (each for each in reports if "good" in each and "case" not in each):
        for row in timeline.rows:
            name = row.case.removeprefix("audit/")
            good, bad = row.point(report["good"]), row.point(report["bad"])
            bears = row.fact and any(fnmatchcase(name, glob) for glob in report["facts"])
            if bears and good and bad and good.verdict and bad.verdict not in (None, good.verdict):
                row.report, row.right = report["report"], good.verdict


def redraw() -> None:
    timelines = [read_record(FOLDER / f"{cli}.json", Timeline) for cli in AGENTS]
    for timeline in timelines:
        cite(timeline, reports_of(timeline.agent))
        (FOLDER / f"{timeline.agent}.json").write_text(timeline.as_stored(), encoding="utf-8")
    page = render_markdown(timelines, Templates())
    FOLDER.with_suffix(".md").write_text(page, encoding="utf-8")


def main(args: list[str]) -> int:
    if args and args[0] not in AGENTS:
        sys.exit(f"{__doc__}\nAGENT is one of {', '.join(AGENTS)}.")
    write_suite(SUITE)
    worst = 0
    for cli in args[:1] or AGENTS:
        for words in [args[1:]] if args[1:] else list(usual_sweeps(cli)):
            own = ["--suite", str(SUITE), "--agent", cli, "--into", str(FOLDER / f"{cli}.json")]
            command = [sys.executable, "-m", "flipwatch", "sweep", *own, *words]
            worst = max(worst, code := subprocess.run(command, check=False).returncode)
            if code not in (0, NOT_JUDGED):
                return code
    redraw()
    return worst


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
