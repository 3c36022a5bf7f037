"""Change the code that decides, one operator or value at a time, and see whether a test fails.

usage: python scripts/mutants.py [AREA [MUTANT-GLOB...]]
"""

import ast
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import tomli_w

ROOT = Path(__file__).resolve().parent.parent
STAGES = ROOT / ".tools" / "mutants"
BESIDE_THE_CODE = ["benchmarks", "templates", "tests"]
# pytest's failures, then mutmut's codes for a test that never ends.
KILLED = {1, 3, 36, -24, 24, 152, 255}


@dataclass
class Area:
    tests: list[str]
    """Quick ones that call the code in their own process: mutmut sees no other."""
    code: dict[str, str]
    """File in the package: globs of its functions. `-` leaves one out, as it only words things."""


AREAS = {
    "decision": Area(
        ["tests/decide", "--ignore=tests/decide/test_simulated.py"],
        {
            "decide/change.py": "*",
            "decide/drift.py": "*",
            "decide/flip.py": "*",
            "decide/paired.py": "*",
            "decide/upgrade.py": "*",
            "decide/kinds/control.py": "*",
        },
    ),
    "standing": Area(
        [
            "tests/decide",
            "--ignore=tests/decide/test_simulated.py",
            "tests/engine/test_standing.py",
            "tests/evaluate/test_rubric_flips.py",
        ],
        {
            "decide/kind.py": "Cell.* CaseCell.* enough_trials",
            "decide/kinds/rate.py": "* -explain -_outcomes -_passes -_lacking -_names -_before "
            "-_detail -_exhibit",
            "decide/kinds/ab.py": "* -_explain -_exhibit",
            "decide/kinds/agent.py": "*",
            "evaluate/kind.py": "* -*.arguments_to_score",
            "engine/results.py": "_account_for_what_is_missing",
            "engine/store.py": "history_before",
            "engine/plan.py": "flipped_cells",
        },
    ),
    "exit-codes": Area(
        ["tests/cli/test_exit_codes.py"],
        {
            "model/report.py": "RunReport.*",
            "compare.py": "*.exit_code",
            "evaluate/results.py": "Evaluation.*",
            "skills/results.py": "*.exit_code SkillResult.code",
            "releases/bisect.py": "*.exit_code",
            "releases/sweep.py": "*.exit_code",
            "releases/watch.py": "*.exit_code",
            "github/action/publish.py": "_job_result",
        },
    ),
    "bot": Area(
        ["tests/github/choices"],
        {
            "github/publish/apply.py": "*",
            "github/publish/state.py": "change_of item_of CellRecord* PostState.* Upgrade.*",
            "github/publish/issues.py": "wanted_topics topic_of _reasons Issues.sync Issues._find "
            "Issues._search Issues._by_topic Issues._update Issues._close_twin Issues._remember",
            "github/publish/pull_request.py": "has_proposals *.sync *._find *._push *._withdraw "
            "*._closes",
            "github/publish/run.py": "_off_base _experiment _upgrades",
        },
    ),
}


def prepare(source: str, globs: list[str]) -> str:
    """mutmut skips a function that is decorated or marked: unwrap the chosen, mark the others."""
    lines = source.splitlines()
    for owner in ast.walk(module := ast.parse(source)):
        if not isinstance(owner, ast.Module | ast.ClassDef):
            continue
        for node in [each for each in owner.body if isinstance(each, ast.FunctionDef)]:
            name = node.name if owner is module else f"{owner.name}.{node.name}"
            matches = [glob for glob in globs if fnmatch(name, glob.lstrip("-"))]
            indent = " " * node.col_offset
            if not matches or matches[-1].startswith("-"):
                lines[node.lineno - 1] = f"{indent}@(lambda kept: kept)\n{lines[node.lineno - 1]}"
                continue
            for decorator in node.decorator_list:
                wrap = ast.unparse(decorator)
                if wrap.endswith("property"):
                    lines[node.end_lineno - 1] += f"\n{indent}{node.name} = {wrap}({node.name})"
                # Caches go too: what one holds from an earlier test would hide the mutant.
                if wrap not in ("classmethod", "staticmethod", "contextmanager"):
                    lines[decorator.lineno - 1] = ""
    return "\n".join(lines) + "\n"


def stage(folder: Path, area: Area) -> None:
    """A copy of the project in the layout that mutmut expects."""
    shutil.rmtree(folder, ignore_errors=True)
    package, skip = folder / "src" / "flipwatch", shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "bot" / "flipwatch", package, ignore=skip)
    for name in BESIDE_THE_CODE:
        shutil.copytree(ROOT / name, folder / name, ignore=skip)
    for name, globs in area.code.items():
        (package / name).write_text(prepare((package / name).read_text(), globs.split()))
    settings = {
        "source_paths": ["src"],
        "only_mutate": [f"src/flipwatch/{name}" for name in area.code],
        "also_copy": BESIDE_THE_CODE,
        "pytest_add_cli_args_test_selection": area.tests,
        "pytest_add_cli_args": ["--import-mode=importlib", "-o", "pythonpath=."],
        # One change to each string tells as much as three.
        "disable_mutation_types": ["string.lower", "string.upper"],
        "timeout_multiplier": 3.0,
        "use_git_change_detection": False,
    }
    (folder / "pyproject.toml").write_text(tomli_w.dumps({"tool": {"mutmut": settings}}))


def measure(name: str, globs: list[str]) -> tuple[int, int]:
    """How many mutants were killed, and how many were tried."""
    folder = STAGES / name
    stage(folder, AREAS[name])
    mutmut = [sys.executable, "-m", "mutmut"]
    with (folder / "log.txt").open("w") as log:
        if subprocess.run([*mutmut, "run", *globs], cwd=folder, stdout=log, stderr=log).returncode:
            sys.exit(f"mutmut failed: see {log.name}")
    codes = {
        mutant: code
        for meta in sorted(folder.glob("mutants/**/*.meta"))
        for mutant, code in json.loads(meta.read_text())["exit_code_by_key"].items()
        if code is not None
    }
    survivors = [mutant for mutant, code in codes.items() if code not in KILLED]
    _write_diffs(folder, survivors)
    return len(codes) - len(survivors), len(codes)


def _write_diffs(folder: Path, survivors: list[str]) -> None:
    from mutmut.configuration import reset_config
    from mutmut.mutation.diff_apply import get_diff_for_mutant

    os.chdir(folder)
    reset_config()
    with Path("survivors.diff").open("w") as file:
        for mutant in survivors:
            changed = get_diff_for_mutant(mutant).splitlines()[2:]
            print(f"# {mutant}", *(x for x in changed if x[:1] in "+-" and x), sep="\n", file=file)


def main(args: list[str]) -> None:
    if args and args[0] not in AREAS:
        sys.exit(f"{__doc__}\nareas: {', '.join(AREAS)}")
    for name in args[:1] or AREAS:
        killed, tried = measure(name, args[1:])
        where = (STAGES / name / "survivors.diff").relative_to(ROOT)
        print(f"{name}: {killed} of {tried} killed ({killed / tried:.1%}); see {where}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
