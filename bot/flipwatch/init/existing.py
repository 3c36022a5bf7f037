"""The workflows that a repository already has, and what `flipwatch check` warns of in them."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flipwatch.model.errors import Problem, UsageError
from flipwatch.suite.config import find_config
from flipwatch.suite.suite import Suite
from flipwatch.suite.yaml_data import Document, parse_yaml
from flipwatch.suite.yaml_models import SUFFIXES
from flipwatch.util.git import top_of

WORKFLOWS = ".github/workflows"


@dataclass(frozen=True)
class ActionUse:
    """A workflow's step that uses the action."""

    file: Path
    line: int
    action: str
    inputs: dict[str, Any]
    suite: str | None
    """Its folder in the repository, empty for the top. None if only a run would tell."""

    @property
    def is_placeholder(self) -> bool:
        return bool(re.fullmatch(r"OWNER/.*|.*@(0{40}|COMMIT)", self.action))

    @property
    def has_other_token(self) -> bool:
        return not re.search(r"^$|github[._]token", str(self.inputs.get("token") or "").lower())

    def may_be_for(self, folder: str) -> bool:
        return self.suite in (folder, None)


def action_uses(top: Path) -> list[ActionUse]:
    files = sorted(it for it in (top / WORKFLOWS).glob("*") if it.suffix in SUFFIXES)
    return [use for file in files for use in _uses_in(top, file)]


def bot_warnings(suite: Suite) -> list[Problem]:
    """What would keep the bot from running this suite, or from reaching its owners."""
    top = suite.root
    with suppress(UsageError):
        top = top_of(suite.root)
    folder = "/".join(Path(os.path.relpath(suite.root, top)).parts)
    uses = action_uses(top)
    own = [use for use in uses if use.may_be_for(folder)]
    warnings = [
        Problem(
            f"this workflow cannot start: replace `{use.action}` with OWNER/REPO@COMMIT, the "
            "GitHub repository that holds flipwatch's action.yml and the full hash of a commit",
            os.path.relpath(use.file, suite.root),
            use.line,
        )
        for use in own
        if use.is_placeholder
    ]
    if uses and all(use.inputs.get("command") in ("watchdog", "publish") for use in own):
        fix = f"`{suite.command('init')}` writes the missing ones"
        warnings.append(Problem(f"no workflow in {WORKFLOWS} runs this suite; {fix}"))
    if own and not any(use.has_other_token for use in own):
        warnings += _team_warnings(suite)
    return warnings


def _team_warnings(suite: Suite) -> Iterator[Problem]:
    first: dict[str, str | None] = {}
    for case in suite.cases.values():
        for team in (owner for owner in case.case.owners if "/" in owner):
            first.setdefault(team, case.path)
    for team, path in first.items():
        message = (
            f"`{team}` is a team, which the workflow's own token cannot notify; name its people, "
            "or pass as `token` that of an App with the organization permission `Members: read`"
        )
        # A skill's evals take their owners from the configuration.
        for file in filter(None, (path, find_config(suite.root).name)):
            lines = enumerate(_text(suite.root / file).splitlines(), 1)
            if line := next((number for number, text in lines if team in text), None):
                yield Problem(message, file, line)
                break
        else:
            yield Problem(message, path)


def _uses_in(top: Path, file: Path) -> Iterator[ActionUse]:
    document = _document(file)
    for name, job in _mapping(_mapping(document.data).get("jobs")).items():
        steps = _mapping(job).get("steps")
        moved = False
        for index, step in enumerate(map(_mapping, steps if isinstance(steps, list) else [])):
            action, inputs = str(step.get("uses") or ""), _mapping(step.get("with"))
            moved |= action.startswith("actions/checkout@") and "path" in inputs
            if action and (step.get("id") == "flipwatch" or _is_flipwatch(top, action)):
                line = document.line(("jobs", name, "steps", index, "uses"))
                suite = None if moved else _folder(top, str(inputs.get("suite") or "."))
                yield ActionUse(file, line, action, inputs, suite)


def _is_flipwatch(top: Path, action: str) -> bool:
    if action.startswith("./"):
        return _mapping(_document(top / action / "action.yml").data).get("name") == "flipwatch"
    return "flipwatch" in action.partition("@")[0].partition("/")[2].lower()


def _folder(top: Path, given: str) -> str | None:
    if "${{" in given:
        return None
    folder = posixpath.normpath(posixpath.dirname(given) if (top / given).is_file() else given)
    return "" if folder == "." else folder


def _document(file: Path) -> Document:
    """A file that is not YAML is for GitHub to report."""
    try:
        return parse_yaml(_text(file), file.name)
    except UsageError:
        return Document(file.name)


def _text(file: Path) -> str:
    return file.read_text("utf-8", "replace") if os.access(file, os.R_OK) and file.is_file() else ""


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
