"""What only one file may know is named in no other."""

import ast
import re

import pytest

from flipwatch.model.baseline import KINDS
from tests.support.project import REPOSITORY

PACKAGE = REPOSITORY / "bot/flipwatch"
TREES = {
    path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_bytes())
    for path in PACKAGE.rglob("*.py")
}


def texts(tree):
    """The string literals, less the docstrings."""
    docs = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    found = (node for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return [node.value for node in found if isinstance(node.value, str) and id(node) not in docs]


def files_that_call(name):
    return {
        file
        for file, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and re.search(rf"(^|\.){name}$", ast.unparse(node.func))
    }


def test_only_adapters_name_a_cli():
    # The one other is a folder that several CLIs read, and fingerprints hold it.
    named = {
        (file, text)
        for file, tree in TREES.items()
        for text in texts(tree)
        if re.search("claude|codex|copilot|grok|opencode|gemini.cli", text, re.IGNORECASE)
        if not file.startswith("agents/clis/")
    }
    assert named == {("skills/cases.py", ".claude/skills")}


def test_no_code_or_template_asks_for_a_kind_by_name():
    names = "|".join(KINDS)
    test = rf"""kind\s*(==|!=|=|in)\s*[(\[]?["']({names})["']|["']({names})/"""
    files = [*PACKAGE.rglob("*.py"), *REPOSITORY.glob("templates/**/*.j[2s]")]
    assert [path.name for path in files if re.search(test, path.read_text())] == []


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("Sandboxes", {"engine/runner.py"}),
        ("Scheduler", {"engine/runner.py"}),
        ("make_judge", {"engine/runner.py"}),
        ("HistoryEntry", {"engine/finish.py"}),
        ("save_history_entries", {"engine/finish.py"}),
        ("CellResult", {"engine/results.py"}),
        # Bisection adds each culprit to a run that has finished, and the action whose flip it is.
        ("save_report", {"engine/finish.py", "releases/flipped.py", "github/action/run.py"}),
    ],
)
def test_one_place_sets_up_a_run_and_one_finishes_it(name, files):
    assert files_that_call(name) == files
