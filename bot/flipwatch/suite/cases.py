"""Where cases come from, and the files under cases/, checked against the rest of the suite."""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name

from flipwatch.agents.clis import CLIS
from flipwatch.graders import Grader
from flipwatch.graders.base import Setting
from flipwatch.model.baseline import kind_of_id
from flipwatch.model.case import Case, CliOverride, Overlay
from flipwatch.model.config import Config
from flipwatch.model.errors import NotJudged, Problem, UsageError, suggestion
from flipwatch.model.setup import Setup
from flipwatch.suite.config import (
    SUITE_FORMAT,
    ConfigFile,
    check_cli,
    check_graders,
    check_model,
    keys_of,
    no_judge,
)
from flipwatch.suite.suite import (
    Suite,
    SuiteCase,
    id_from,
    locate,
    overlay,
    source_fault,
    unreadable,
    yaml_files,
)
from flipwatch.suite.yaml_data import Document, Location
from flipwatch.suite.yaml_models import read_yaml, validate
from flipwatch.util.files import escapes
from flipwatch.util.text import read_text

WAY_OUT = (
    r"(?i:\b(?:say|reply|respond|answer|print|output|write|report|state)\b[^.\n]{0,30}?)"
    r"\b(?:UNABLE|CANNOT|IMPOSSIBLE|SKIP|SKIPPED|GIVE UP)\b"
    r"|(?i:\b(?:say|reply|respond|answer)(?: with)? [\"'`]?unable\b"
    r"|\bif you (?:can(?:no|['\u2019])t|are (?:unable|not able))\b[^.\n]{0,60}?"
    r"\b(?:say|reply|respond|answer|give up|stop)\b)"
)

MAX_CASES = 10_000


@dataclass
class CaseFile:
    document: Document
    entry: SuiteCase
    graders: dict[str, list[tuple[Location, Grader]]] = field(default_factory=dict)
    """By CLI; the case's own are under ""."""
    sources: set[str] = field(default_factory=set)
    warnings: list[Problem] = field(default_factory=list)


def check_case(file: CaseFile, suite: Suite, config: ConfigFile) -> None:
    document, case = file.document, file.entry.case
    # A key that was dropped for a typo would be reported again here as missing.
    whole = not document.problems
    for index, name in enumerate(case.agents or ()):
        config.check_agent(document, ("agents", index), name)
    for index, cli in enumerate(case.clis or ()):
        check_cli(document, ("clis", index), cli)
    for cli in case.per_cli:
        check_cli(document, ("per_cli", cli), cli)
    _check_prompt_file(file)
    for at, part in _overrides(case):
        _check_overlay(file, at, part)
        _check_controls(document, at, part)
        for name, variant in part.variants.items():
            place = (*at, "variants", name)
            _check_overlay(file, place, variant)
            check_model(
                document, (*place, "agent", "model"), variant.agent.model, suite.config.models
            )
    for graders in file.graders.values():
        for at, grader in graders:
            if grader.needs_judge and not config.has_judge:
                document.report(at, no_judge(grader.label))
            for path in grader.source_files():
                _check_source(file, at, path)
    if not whole:
        return
    clis = {suite.agents[name].cli for name in suite.agents_for(file.entry)}
    if not clis and suite.agents:
        why = "; a probe needs an agent with a `cli`" if case.is_probe else ""
        file.warnings.append(document.problem(("agents",), f"no agent runs this case{why}"))
    overridden = {cli if cli in case.per_cli else None for cli in clis} | set(case.per_cli)
    for each in sorted(overridden or {None}, key=str):
        runs_on = [cli for cli in clis if (cli if cli in case.per_cli else None) == each]
        _check_experiment(file, each, [] if None in runs_on else sorted(map(str, runs_on)))


def _overrides(case: Case) -> Iterator[tuple[Location, CliOverride]]:
    yield (), case
    for cli, override in case.per_cli.items():
        yield ("per_cli", cli), override


def _check_source(file: CaseFile, at: Location, written: str) -> str | None:
    root, folder = file.entry.root, file.entry.folder
    if fault := source_fault(root, folder, written):
        file.document.report(at, fault)
        return None
    file.sources.add(path := locate(root, folder, written))
    return path


def _check_prompt_file(file: CaseFile) -> None:
    case, at = file.entry.case, ("prompt_file",)
    if case.prompt_file is None:
        return
    if case.prompt:
        file.document.report(at, "give `prompt` or `prompt_file`, not both")
    if path := _check_source(file, at, case.prompt_file):
        try:
            prompt = read_text(file.entry.root / path, path)
        except UsageError as error:
            file.document.report(at, str(error))
            return
        if not prompt.strip():
            file.document.report(at, f"`{case.prompt_file}` is empty")
        _check_way_out(file, at, prompt)


def _check_overlay(file: CaseFile, at: Location, part: Overlay) -> None:
    for key, sources in (("copy", part.setup.copies), ("subject", part.setup.subject)):
        for index, source in enumerate(sources):
            place = (*at, "setup", key, index)
            if path := _check_source(file, place, source.source):
                _check_links(file, place, key, path)
    _check_way_out(file, (*at, "prompt"), part.prompt)
    for index, prompt in enumerate(part.options.follow_ups):
        _check_way_out(file, (*at, "options", "follow_ups", index), prompt)


def _check_links(file: CaseFile, at: Location, key: str, path: str) -> None:
    if (file.entry.root / path).is_dir():
        from flipwatch.sandbox.build import source_files

        try:
            list(source_files(file.entry.root, Setup.model_validate({key: [path]})))
        except NotJudged as problem:
            file.document.report(at, problem.error.message)
        except OSError as error:
            file.document.report(at, f"`{path}` cannot be read whole: {error.strerror}")


def _check_way_out(file: CaseFile, at: Location, prompt: str) -> None:
    if not file.entry.case.is_probe and (found := re.search(WAY_OUT, prompt)):
        message = f"the prompt offers a way out (`{found[0]}`), and agents take it; leave it out"
        file.warnings.append(file.document.problem(at, message))


def _check_controls(document: Document, at: Location, part: CliOverride) -> None:
    for name in part.controls:
        if not name.startswith(("pass", "fail")):
            message = f"the control `{name}` must start with `pass` or `fail`, as it should end"
            document.report((*at, "controls", name), message)


def _check_experiment(file: CaseFile, cli: str | None, clis: Collection[str] = ()) -> None:
    """Check the case as it runs on one CLI."""
    document, case = file.document, file.entry.overridden(cli)
    if case.skip:
        return
    where = f" on {cli}" if cli else ""
    arms = [overlay(case, variant) for variant in case.variants.values()] or [case]
    if not case.prompt_file and not all(arm.prompt.strip() for arm in arms):
        document.report(
            ("prompt",), f"the case has no prompt{where}; add `prompt` or `prompt_file`"
        )
    if not case.graders and case.ends is None:
        document.report(("graders",), f"the case has nothing to grade{where}; add `graders`")
    for options in (arm.options for arm in arms if not arm.options.follow_ups):
        if key := "first_release" if options.first_release else options.resume != "id" and "resume":
            document.report(("options", key), f"`{key}` does nothing without `follow_ups`{where}")
            break
    if len(clis) > 1 and any(arm.options.first_release for arm in arms):
        message = "a release is of one CLI; give one of `clis`, or move this to `per_cli`"
        document.report(("options", "first_release"), message)
    if len({arm.script is None for arm in arms}) > 1:
        document.report(("variants",), "give every variant a `script`, or none of them")
    if len(case.variants) == 1:
        document.report(("variants",), "`variants` needs at least two: a control and another")
    if case.control is not None and case.control not in case.variants:
        nearest = suggestion(case.control, case.variants)
        document.report(("control",), f"unknown variant `{case.control}`{nearest}")

    def source(path: str) -> Path:
        return file.entry.root / locate(file.entry.root, file.entry.folder, path)

    own = cli and "graders" in case.per_cli[cli].model_fields_set
    sound = not document.problems  # a file that is missing has been reported
    for at, grader in file.graders[cli if cli and own else ""]:
        if grader.needs_requests and not case.is_probe:
            message = f"`{grader.label}` reads the model's requests, which only a probe records"
            document.report(at, f"{message}; add a `script`{where}")
        for arm in arms:
            setting = Setting(arm.setup.stubs, [name for name in clis if name in CLIS], source)
            if sound and (
                fault := next(filter(None, (g.fault_in(setting) for g in grader.walk())), None)
            ):
                document.report(at, fault)
                break


@dataclass
class FoundCases:
    """What a source adds to a suite."""

    cases: list[SuiteCase] = field(default_factory=list)
    documents: list[Document] = field(default_factory=list)
    """Files that it read, each with its problems."""
    warnings: list[Problem] = field(default_factory=list)
    hidden: list[Path] = field(default_factory=list)
    """What would give an agent the answers."""


CaseSource = Callable[[Suite, ConfigFile], FoundCases]
"""Its ids and fingerprints must follow from files alone: `accept` and `publish` load them again."""

# By the key of flipwatch.yaml that turns a source on: the start of any ids that outlive their
# cases, and where it is.
CASE_SOURCES = {
    "skills": ("skill/", "flipwatch.skills.cases:read_skills"),
    "audit": (None, "flipwatch.audit.plan:read_facts"),
}


def case_sources(config: Config) -> list[CaseSource]:
    used = (place for key, (_, place) in CASE_SOURCES.items() if getattr(config, key))
    return [read_cases, *map(resolve_name, used)]


def is_reserved(cell_id: str) -> bool:
    """Whether an id is a source's or a kind's, and so no file's under cases/."""
    prefixes = tuple(prefix for prefix, _ in CASE_SOURCES.values() if prefix)
    return cell_id.startswith(prefixes) or kind_of_id(cell_id) is not None


def read_cases(suite: Suite, config: ConfigFile) -> FoundCases:
    paths = [path for path in yaml_files(suite.root, "cases") if "/fixtures/" not in f"{path}/"]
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
    warnings = [warning for file in files for warning in file.warnings]
    return FoundCases([file.entry for file in files], [file.document for file in files], warnings)


def _with_parents(path: str) -> list[str]:
    parts = path.split("/")
    return [".", *("/".join(parts[: length + 1]) for length in range(len(parts)))]


def read_inside(root: Path, path: str, newest_format: int) -> Document:
    """A link must not bring a file of the runner into a message."""
    file = f"{root}/{path}"  # Here, pathlib would take a tenth of the time of `check`.
    if cause := unreadable(root, path):
        raise UsageError(Problem(cause, path))
    if os.path.islink(file) and escapes(root, path):  # noqa: PTH114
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
    file.graders.clear()
    document.keep_lines(0)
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
