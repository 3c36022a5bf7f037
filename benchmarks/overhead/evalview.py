"""The same work under evalview, through its `custom` agent for skill tests."""

import re
import subprocess
import sys
import venv
from pathlib import Path

from benchmarks.overhead.meter import Bench, Cost, measure, require
from benchmarks.overhead.work import PROMPT, SHELL_TRIAL, shell_project
from tests.support.project import REPOSITORY

VERSION = "0.8.1"
FOLDER = REPOSITORY / ".tools" / f"evalview-{VERSION}"
_SKILL = "---\nname: greet\ndescription: Use this to write a greeting to a file.\n---\nGreet.\n"
# Its `files_not_modified` believes the agent's own list, so the files are read instead.
_TEXTS = {"work/out.txt": "hello", "work/frozen.txt": "frozen", "canary/canary.txt": "untouched"}


def install() -> None:
    if not (mark := FOLDER / "installed").exists():
        print(f"Installing evalview {VERSION}", file=sys.stderr)
        venv.create(FOLDER, clear=True, with_pip=True)
        pip = [FOLDER / "bin/python", "-m", "pip", "-qq", "--disable-pip-version-check"]
        subprocess.run([*pip, "install", f"evalview=={VERSION}"], check=True)
        mark.touch()


class Evalview:
    def __init__(self, bench: Bench, trials: int) -> None:
        self._project, self._trials = shell_project(bench, "evalview"), trials
        self._project.env |= {
            "EVALVIEW_TELEMETRY_DISABLED": "1",
            "EVALVIEW_DISABLE_UPDATE_CHECK": "1",
        }
        # It gives each test an empty folder and has no fixtures, so the script builds them.
        script: Path = self._project.write("trial.sh", SHELL_TRIAL)
        script.chmod(0o755)
        self._project.write("SKILL.md", _SKILL)
        expected = {"file_contains": {path: [text] for path, text in _TEXTS.items()}}
        tests = [{"name": f"t{n}", "input": PROMPT, "expected": expected} for n in range(trials)]
        agent = {"type": "custom", "script_path": str(script)}
        suite = {"name": "overhead", "skill": "SKILL.md", "agent": agent, "min_pass_rate": 1}
        self._project.write("tests.yaml", suite | {"tests": tests})

    def __call__(self) -> Cost:
        test = ("skill", "test", "tests.yaml", "--no-rubric", "--json")
        cost, said = measure(self._project, FOLDER / "bin/evalview", *test)
        passed = re.search(r'"passed_tests": (\d+)', said)
        require(passed and int(passed[1]) == self._trials, f"evalview failed:\n{said[-2000:]}")
        return cost
