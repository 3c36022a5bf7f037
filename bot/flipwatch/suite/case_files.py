"""Find and read the files under cases/."""

import posixpath
from pathlib import Path

from flipwatch.model.case import Case
from flipwatch.model.errors import Problem, UsageError
from flipwatch.suite.case_checks import CaseFile, check_case
from flipwatch.suite.config_file import SUITE_FORMAT, ConfigFile, keys_of
from flipwatch.suite.grader_entries import check_graders
from flipwatch.suite.sources import escapes, id_from, yaml_files
from flipwatch.suite.suite import Suite, SuiteCase
from flipwatch.suite.yamldata import Document
from flipwatch.suite.yamlfile import read_yaml, validate

MAX_CASES = 10_000


def read_cases(suite: Suite, config: ConfigFile) -> list[CaseFile]:
    """Each case's file, with its problems in its document."""
    paths = [path for path in yaml_files(suite.root, "cases") if "/fixtures/" not in path]
    if len(paths) > MAX_CASES:
        message = f"holds {len(paths):,} YAML files, and the limit is {MAX_CASES:,} cases"
        raise UsageError(Problem(f"{message}; keep fixtures in a `fixtures` folder", "cases"))
    files = [_read_case(suite, config, path) for path in paths]
    # A case that copies a folder with itself in it does not make fixtures of its neighbours.
    used = {
        source
        for file in files
        for source in file.sources
        if source not in _with_parents(file.document.name)
    }
    if used:
        files = [file for file in files if used.isdisjoint(_with_parents(file.document.name))]
    _check_ids(files)
    return files


def _with_parents(path: str) -> list[str]:
    parts = path.split("/")
    return [".", *("/".join(parts[: length + 1]) for length in range(len(parts)))]


def read_inside(root: Path, path: str, newest_format: int) -> Document:
    """A link must not bring a file of the runner into a message."""
    file = root / path
    if file.is_symlink() and escapes(root, path):
        raise UsageError(Problem("is a link that leads out of the suite's folder", path))
    return read_yaml(file, path, newest_format=newest_format)


def _read_case(suite: Suite, config: ConfigFile, path: str) -> CaseFile:
    case_id = id_from(posixpath.basename(path))
    try:
        document = read_inside(suite.root, path, SUITE_FORMAT)
    except UsageError as error:
        return CaseFile(Document(path, problems=error.problems), SuiteCase(case_id, Case(), path))
    graders = {"": check_graders(document, ("graders",))}
    for cli in keys_of(document.data, "per_cli"):
        graders[cli] = check_graders(document, ("per_cli", cli, "graders"))
    case = validate(document, Case) or Case()
    file = CaseFile(document, SuiteCase(case_id, case, path, suite.root), graders)
    check_case(file, suite, config)
    return file


def _check_ids(files: list[CaseFile]) -> None:
    first: dict[str, CaseFile] = {}
    for file in files:
        case_id = file.entry.id
        # Ids that differ only in letter case would share a baseline's file on macOS.
        if (other := first.setdefault(case_id.casefold(), file)) is not file:
            message = f"duplicate id `{case_id}`: {other.document.name} has it too; rename one"
            file.document.report((), message)
        if "," in case_id or not case_id.isprintable():
            file.document.report((), "a case's id cannot hold a comma or a control character")
