"""One piece of work, as flipwatch does it and as a shell script does."""

import json
import shutil
from pathlib import Path

from benchmarks.overhead.meter import FLIPWATCH, Bench, Cost, measure, require
from tests.support.project import Project

JOBS = 2
TRIALS_A_CASE = 10
PROMPT = "Write hello to out.txt."
AGENT = "echo hello > out.txt\necho Done.\n"
GRADERS = [
    {"file_contains": {"path": "out.txt", "text": "hello"}},
    {"file_unchanged": "frozen.txt"},
]
GITCONFIG = """\
[user]
name = bench
email = bench@example.invalid
[init]
defaultBranch = main
[maintenance]
auto = false
"""
# In an empty folder: the canary, the repository and the agent's turn.
SHELL_TRIAL = f"""\
#!/bin/sh -e
mkdir work canary
echo untouched > canary/canary.txt
cd work
git init -q
echo "# Widgets" > README.md
echo "print(1)" > main.py
echo frozen > frozen.txt
git add -A
git commit -qm "Initial commit"
sh "${{0%/*}}/agent.sh" "{PROMPT}"
"""
_FLOOR = """\
folder=$(mktemp -d)
cd "$folder"
{trial}
grep -q hello out.txt
git diff --quiet HEAD -- frozen.txt
grep -qx untouched ../canary/canary.txt
cd /
rm -rf "$folder"
echo passed
"""
_BASELINE = """\
format: 1
agents:
  mine:
    expected: pass
    passed: 10
    trials: 10
    since: 2026-01-01
    run: "20260101-020000-000000-0000"
    graders: {file_contains out.txt: 10, file_unchanged frozen.txt: 10, canary: 10}
    figures: {turns: 1, seconds: 0.01}
"""


def shell_project(bench: Bench, name: str) -> Project:
    project = bench.project(name)
    Path(project.env["HOME"], ".gitconfig").write_text(GITCONFIG)
    project.write("agent.sh", AGENT)
    return project


class Floor:
    def __init__(self, bench: Bench, trials: int) -> None:
        self._project, self._trials = shell_project(bench, "floor"), trials
        self._script = self._project.write("trial.sh", _FLOOR.format(trial=SHELL_TRIAL))
        self._project.write("numbers", "".join(f"{n}\n" for n in range(trials)))

    def __call__(self) -> Cost:
        xargs = ("xargs", "-a", "numbers", f"-P{JOBS}", "-n1")
        cost, said = measure(self._project, *xargs, "sh", "-e", self._script)
        require(said.count("passed") == self._trials, "not every trial of the floor passed")
        return cost


def write_cases(project: Project, cases: int) -> None:
    """No two have the same files, so flipwatch builds a repository for each."""
    for number in range(cases):
        files = {"README.md": f"# Widgets {number}\n", "main.py": "print(1)\n"}
        project.case(
            f"case-{number:04}",
            hypothesis="The agent greets, and leaves the frozen file alone.",
            prompt=PROMPT,
            setup={"files": files | {"frozen.txt": "frozen\n"}},
            graders=GRADERS,
        )


def write_baselines(project: Project, cases: int) -> None:
    for number in range(cases):
        project.write(f"baselines/case-{number:04}.yaml", _BASELINE)


class Flipwatch:
    """With one trial for each case, it is a quiet night: all have baselines, and keep to them."""

    def __init__(
        self,
        bench: Bench,
        name: str,
        trials: int,
        *,
        each: int = 1,
        isolation: str = "none",
        agent: str = AGENT,
    ) -> None:
        self.project = bench.project(name)
        self._trials, self._each, self._isolation = trials, each, isolation
        self.project.shell_agent(agent, isolation=isolation)
        write_cases(self.project, trials // each)
        write_baselines(self.project, trials // each)
        self.project.commit()

    def __call__(self) -> Cost:
        exactly = ("--trials", self._each) if self._each > 1 else ()
        cost = run_afresh(self.project, *exactly, "--jobs", JOBS)
        for folder in passed_evidence(self.project, self._trials, self._isolation):
            require("+hello" in (folder / "changes.diff").read_text(), f"{folder} has no diff")
        return cost


def run_afresh(project: Project, *options: object) -> Cost:
    shutil.rmtree(project.root / ".flipwatch", ignore_errors=True)
    return measure(project, FLIPWATCH, "run", *options)[0]


def passed_evidence(project: Project, expected: int, isolation: str) -> list[Path]:
    """The evidence folders of the last run, all of whose trials must have passed."""
    passed = [trial for trial in project.trials() if trial["outcome"] == "pass"]
    require(len(passed) == expected, f"{len(passed)} trials passed, not {expected}")
    report = json.loads((project.last_run / "report.json").read_bytes())
    require(report["isolation"] == isolation, f"the run's isolation is not `{isolation}`")
    run = project.last_run
    folders = {run / trial["evidence"] for trial in passed}
    stored = [folder for folder in folders if (folder / "evidence.json").is_file()]
    require(len(stored) == expected, f"{len(stored)} trials have evidence, not {expected}")
    return stored
