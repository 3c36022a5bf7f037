"""Puts the frozen files where a user would have them."""

import json
import shutil
from pathlib import Path

FROZEN = Path(__file__).parent / "format-1"
RUBRIC = ("evaluate", "--rubric", "notes", "--gate", "none", "--json")


def read_json(path):
    return json.loads((FROZEN / path).read_text(encoding="utf-8"))


def lay(project, folder, at="."):
    return shutil.copytree(FROZEN / folder, project.root / at, dirs_exist_ok=True)


def lay_history(project):
    project.write(".flipwatch/.gitignore", "*\n")
    project.write(".flipwatch/history.jsonl", (FROZEN / "history.jsonl").read_bytes())


def lay_run(project, name):
    """It becomes the last run."""
    folder = f".flipwatch/runs/{read_json(f'runs/{name}/run.json')['id']}"
    project.write(".flipwatch/.gitignore", "*\n")
    project.write(".flipwatch/last-run", folder)
    return lay(project, f"runs/{name}", folder)


def by_case(report, *keys):
    return {cell["case"]: tuple(cell[key] for key in keys) for cell in report["cells"]}


def lost(old, new, at=""):
    """The places where `new` lacks or changes a value of `old`. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        gone = [f"{at}/{key}" for key in old if key not in new]
        kept = [key for key in old if key in new]
        return gone + [each for key in kept for each in lost(old[key], new[key], f"{at}/{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [each for n in range(len(old)) for each in lost(old[n], new[n], f"{at}/{n}")]
    return [] if old == new else [f"{at}: {old!r} became {new!r}"]
