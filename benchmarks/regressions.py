"""Which reported regressions the audit catches, and which a probe: python -m benchmarks.regressions

It fetches some thirty releases, of about 7 GB together, so give it a FLIPWATCH_CACHE of its own.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import yaml

from scripts.offline import leave_the_network
from tests.support.project import FLIPWATCH, REPOSITORY, Project

DATA = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
PROBES = REPOSITORY / "cases/probes"
CACHE_GB = 40


class Result(NamedTuple):
    caught: bool
    seen: str

    def __str__(self) -> str:
        return f"{'yes' if self.caught else 'no'}: {self.seen}"


def probe_of(row: dict) -> dict | None:
    if "case" in row:
        case = yaml.safe_load((PROBES / f"regressions/{row['case']}.yaml").read_text())
        return {key: value for key, value in case.items() if key != "agents"}
    probe = row.get("probe")
    return probe and probe | {"setup": {"repository": True, **probe.get("setup", {})}}


def repository(root: Path, row: dict) -> Project:
    """With an agent `bad`, and an agent `good` if there is such a release."""
    project = Project(root)
    setup = probe_of(row).get("setup", {}) if "case" in row else {"files": row.get("files", {})}
    for path, text in (DATA["shared"] | setup.get("files", {})).items():
        project.write(path, text).chmod(0o755 if text.startswith("#!") else 0o644)
    for path in setup.get("copy", []):
        shutil.copy(PROBES / "regressions" / path, root)
    with tempfile.TemporaryDirectory() as home:
        for command in setup.get("run", []):
            env = {"PATH": os.defpath, "HOME": home}
            subprocess.run(["sh", "-ec", command], cwd=root, env=env, check=True)
    agent = {"cli": row["cli"], "model": row.get("model"), "mode": row.get("mode", "headless")}
    agents = {side: agent | {"version": row[side]} for side in ("good", "bad") if side in row}
    project.config(agents=agents, cache_gb=CACHE_GB)
    project.commit()
    return project


def outcome_of(cell: dict) -> str:
    return cell["observed"] or cell["status"]


def by_audit(project: Project, row: dict) -> Result:
    """A fact that bears on the report must differ or, with no good release, have a finding."""
    if not row["facts"]:
        return Result(False, "no fact bears on it")
    cells = project.flipwatch("audit", "--json", code=None).cells
    signs, quiet = [], []
    for (case, agent), bad in cells.items():
        name = case.removeprefix("audit/")
        if agent != "bad" or not any(fnmatchcase(name, glob) for glob in row["facts"]):
            continue
        pair = [cells[case, side] for side in ("good", "bad") if side in row]
        outcomes = [cell["observed"] for cell in pair]
        differs = all(outcomes) and len(set(outcomes)) > 1
        caught = differs if "good" in row else bad["finding"]
        (signs if caught else quiet).append(f"`{name}` {' → '.join(map(outcome_of, pair))}")
    first, *others = signs or quiet or ["no fact bears on it"]
    return Result(bool(signs), first + f", and {len(others)} more" * bool(others))


def by_probe(project: Project, row: dict) -> Result:
    """It must fail on the bad release, and pass on the good one or under the row's control."""
    if not (probe := probe_of(row)):
        return Result(False, "none was written")
    # What a case copies is named from its own folder.
    shutil.copytree(PROBES / "files", project.root / "files")
    project.case("probe", **probe)
    if control := row.get("control"):
        changed = {
            key: probe.get(key, {}) | value if isinstance(value, dict) else value
            for key, value in control.items()
        }
        project.case("control", **probe | changed)
    cells = project.run("--trials", 1, code=None).cells
    pair = ("control", "bad") if control else ("probe", "good"), ("probe", "bad")
    outcomes = [outcome_of(cells[each]) for each in pair if each in cells]
    return Result(outcomes == ["pass", "fail"], " → ".join(outcomes))


def measure(rows: dict[str, dict], folder: Path) -> None:
    projects = {name: repository(folder / name, row) for name, row in rows.items()}
    for project in projects.values():
        # npm needs this machine's proxy and certificates.
        subprocess.run([*FLIPWATCH, "install"], cwd=project.root, check=True, stdout=sys.stderr)
    leave_the_network()

    def both(name: str) -> tuple[Result, Result]:
        row = rows[name]
        audit, probe = by_audit(projects[name], row), by_probe(projects[name], row)
        releases = " → ".join(row[side] for side in ("good", "bad") if side in row)
        note = "a fact added with hindsight" if audit.caught and row.get("hindsight") else ""
        note = note or ("" if audit.caught and probe.caught else row.get("note", ""))
        line = [f"[{name}]({row['report']})", f"{row['cli']} {releases}", audit, probe, note]
        print("|", " | ".join(map(str, line)), "|", flush=True)
        return audit, probe

    print("| Report | Releases | Caught by the audit | By a probe | Note |\n" + "|---" * 5 + "|")
    with ThreadPoolExecutor(2) as pool:
        results = dict(zip(rows, pool.map(both, rows), strict=True))
    print()
    for cli in dict.fromkeys(row["cli"] for row in rows.values()):
        own = [name for name, row in rows.items() if row["cli"] == cli]
        audited = [name for name in own if results[name][0].caught]
        late = sum(bool(rows[name].get("hindsight")) for name in audited)
        probed = sum(results[name][1].caught for name in own)
        print(
            f"{cli}: of {len(own)}, the audit caught {len(audited)} ({late} with hindsight), "
            f"and probes written from the reports caught {probed}"
        )


def main(args: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help="by default all")
    parser.add_argument("--keep", type=Path, help="a new folder for the repositories and evidence")
    options = parser.parse_args(args)
    if unknown := [name for name in options.rows if name not in DATA["rows"]]:
        parser.error(f"no row is named `{unknown[0]}`")
    rows = {name: {"cli": "claude"} | DATA["rows"][name] for name in options.rows or DATA["rows"]}
    with tempfile.TemporaryDirectory() as folder:
        measure(rows, (options.keep or Path(folder)).resolve())


if __name__ == "__main__":
    main()
