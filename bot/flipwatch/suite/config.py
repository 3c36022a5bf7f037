"""Finds, reads and checks flipwatch.yaml."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from flipwatch.agents.clis import CLIS
from flipwatch.graders import Grader, parse_grader
from flipwatch.model.agent import NO_LOGIN, AgentSpec, column_for, covers, expand
from flipwatch.model.base import GraderEntry, TypedText, as_entry
from flipwatch.model.config import Config
from flipwatch.model.errors import Problem, UsageError, suggestion
from flipwatch.suite.suite import locate, source_fault
from flipwatch.suite.yaml_data import Document, Location, value_at
from flipwatch.suite.yaml_models import SUFFIXES, attempt, read_yaml, validate
from flipwatch.util.files import escapes
from flipwatch.util.text import read_text

SUITE_FORMAT = 1
CONFIG_NAMES = tuple(f"flipwatch{suffix}" for suffix in SUFFIXES)
NAME = r"\w[\w .+-]*(:[^,\n]+)?"
TABLE_NAME = r"[\w.-]+"


def check_graders(document: Document, at: Location) -> list[tuple[Location, Grader]]:
    """Parse the list at `at`, before its file becomes a model. Faults go to the document."""
    try:
        entries = value_at(document.data, at)
    except (LookupError, TypeError):
        return []
    graders = []
    for index, entry in enumerate(entries if isinstance(entries, list) else []):
        entries[index] = entry = as_entry(entry)
        _spell_nulls(document, (*at, index))
        grader, _ = attempt(document, (*at, index), parse_grader, GraderEntry)
        if grader is None:
            # It has been reported, and must not be again with the rest of the file.
            entries[index] = {}
        else:
            _settle(entry, grader)
            graders.append(((*at, index), grader))
    return graders


def _spell_nulls(document: Document, at: Location) -> None:
    """`output_contains: null` looks for that word."""
    if not document.nulls:
        return
    entry = value_at(document.data, at)
    nulls = {place: text for place, text in document.nulls.items() if place[: len(at)] == at}
    if any(nulls.values()) and isinstance(entry, dict) and _parsed(entry) is None:
        for place, text in nulls.items():
            with suppress(LookupError, TypeError):
                value_at(document.data, place[:-1])[place[-1]] = TypedText(text) if text else None


def _parsed(entry: GraderEntry) -> Grader | None:
    try:
        return parse_grader(entry)
    except ValidationError:
        return None


def _settle(entry: GraderEntry, grader: Grader) -> None:
    """Leave plain data behind: each unquoted scalar as the grader took it, value or text."""
    for parent, key in list(_typed_scalars(entry)):
        scalar = parent[key]
        parent[key] = scalar.value
        if _parsed(entry) != grader:
            parent[key] = str(scalar)


def _typed_scalars(parent: Any) -> Iterator[tuple[Any, Any]]:
    for key, value in parent.items() if isinstance(parent, dict) else enumerate(parent):
        if isinstance(value, TypedText):
            yield parent, key
        elif isinstance(value, dict | list):
            yield from _typed_scalars(value)


@dataclass
class ConfigFile:
    document: Document
    config: Config
    names: set[str] | None = None
    """Of agents and columns, faulty ones included. None when the file could not be read."""
    has_judge: bool = True

    def check_agent(self, document: Document, at: Location, name: str) -> None:
        if self.names is not None and name not in self.names:
            document.report(at, f"unknown agent `{name}`{suggestion(name, self.names)}")


def find_config(path: Path) -> Path:
    """`path` is the suite's folder, or its flipwatch.yaml."""
    if path.is_file():
        return path
    if not path.is_dir():
        raise UsageError(f"`{path}` does not exist; give the folder that holds flipwatch.yaml")
    found = [file for name in CONFIG_NAMES if (file := path / name).exists()]
    if len(found) > 1:
        raise UsageError(Problem("flipwatch.yaml is here too; keep one of them", found[1].name))
    if not found:
        raise UsageError(
            f"no flipwatch.yaml in `{path.resolve()}`; "
            "run `flipwatch init` to make one, or give its folder with `--suite`"
        )
    return found[0]


def keys_of(data: Any, key: str) -> dict[str, Any]:
    """The mapping under a key of data that has not been validated yet."""
    value = data.get(key) if isinstance(data, dict) else None
    return value if isinstance(value, dict) else {}


def read_config(path: Path, name: str, root: Path | None) -> ConfigFile:
    """Problems are in the document. With no `root`, the paths in the file are not looked at."""
    try:
        document = read_yaml(path, name, newest_format=SUITE_FORMAT)
    except UsageError as error:
        return ConfigFile(Document(name, problems=error.problems), Config())
    written = dict(keys_of(document.data, "agents"))
    has_judge = isinstance(document.data, dict) and document.data.get("judge") is not None
    for agent, spec in written.items():
        roles = keys_of(spec, "team").get("roles")
        for index in range(len(roles) if isinstance(roles, list) else 0):
            role = ("agents", agent, "team", "roles", index)
            if root:
                _read_prompt_file(document, role, root)
            for at, grader in check_graders(document, (*role, "gate")):
                if grader.needs_judge and not has_judge:
                    document.report(at, no_judge(grader.label))
                for source in grader.source_files() if root else ():
                    if root and (fault := source_fault(root, ".", source)):
                        document.report(at, fault)
    skills = document.data.get("skills") if isinstance(document.data, dict) else None
    for index, skill in enumerate(skills if isinstance(skills, list) else []):
        check_graders(document, ("skills", index, "graders"))
        for eval_id in keys_of(skill, "evals"):
            check_graders(document, ("skills", index, "evals", eval_id, "graders"))
    config = validate(document, Config) or Config()
    names = {*written, *expand(config.agents, {})}
    file = ConfigFile(document, config, names if written or not document.problems else None)
    file.has_judge = has_judge
    for agent, spec in config.agents.items():
        _check_agent(file, agent, spec)
    _check_judge(file)
    _check_tables(file)
    if root:
        _check_paths(document, config, root)
    return file


def _read_prompt_file(document: Document, at: Location, root: Path) -> None:
    """Its text takes the place of `prompt`, and so counts wherever that does."""
    role, at = value_at(document.data, at), (*at, "prompt_file")
    if not isinstance(role, dict) or not isinstance(written := role.get("prompt_file"), str):
        return
    try:
        if role.get("prompt"):
            raise UsageError("give `prompt` or `prompt_file`, not both")
        if fault := source_fault(root, ".", written):
            raise UsageError(fault)
        path = root / locate(root, ".", written)
        if ".git" in path.resolve().relative_to(root.resolve()).parts:  # It can hold a token.
            raise UsageError(f"`{written}` is outside the suite's files; use a path among them")
        if not (prompt := read_text(path, written).strip()):
            raise UsageError(f"`{written}` is empty")
    except UsageError as error:
        document.report(at, str(error))
    else:
        role |= {"prompt": prompt, "prompt_file": None}


def no_judge(label: str) -> str:
    return f"`{label}` needs a judge; add `judge:` with a `model` or an `agent` to flipwatch.yaml"


def check_cli(document: Document, at: Location, cli: str) -> None:
    if cli not in CLIS:
        document.report(at, f"unknown CLI `{cli}`{suggestion(cli, CLIS)}")


def check_model(
    document: Document, at: Location, model: str | None, aliases: Mapping[str, str]
) -> None:
    """Any name may be a model's, so only a bare word that is nearly an alias is refused."""
    if not model or not model.isalpha() or model in aliases or model in aliases.values():
        return
    if nearest := get_close_matches(model.lower(), aliases, n=1, cutoff=0.75):
        document.report(
            at,
            f"unknown alias `{model}`; did you mean `{nearest[0]}`? "
            f"If it is a model, add `{model}: {model}` to `models`",
        )


def _check_agent(file: ConfigFile, name: str, spec: AgentSpec) -> None:
    document, at, aliases = file.document, ("agents", name), file.config.models
    if not re.fullmatch(NAME, name):
        document.report(at, f"`{name}` cannot name an agent; use letters, digits, `.`, `_` and `-`")
    is_known = spec.cli is not None and spec.cli in CLIS
    if is_known and spec.mode not in (modes := ["headless", *CLIS[str(spec.cli)].modes]):
        cause = f"`{spec.cli}` has no mode `{spec.mode}`; it has {', '.join(modes)}"
        document.report((*at, "mode"), cause)
    if spec.cli is not None:
        check_cli(document, (*at, "cli"), spec.cli)
    if spec.login and is_known:
        logins = [*(each.name for each in CLIS[str(spec.cli)].all_logins), NO_LOGIN]
        if spec.login not in logins:
            # The value is not shown: it may be the key itself.
            cause = f"`{spec.cli}` has no such login; it has {', '.join(logins)}"
            document.report((*at, "login"), cause)
    check_model(document, (*at, "model"), spec.model, aliases)
    for index, model in enumerate(spec.models):
        check_model(document, (*at, "models", index), model, aliases)
        column = column_for(name, model)
        if model in spec.models[:index] or column in file.config.agents:
            document.report((*at, "models", index), f"the column `{column}` is given twice")
    if not spec.team:
        return
    if spec.team.agent:
        _check_member(file, (*at, "team", "agent"), spec.team.agent)
    for index, role in enumerate(spec.team.roles):
        place = (*at, "team", "roles", index)
        check_model(document, (*place, "model"), role.model, aliases)
        if role.agent:
            _check_member(file, (*place, "agent"), role.agent)
        elif not spec.team.agent:
            document.report(place, f"the role `{role.name}` needs an `agent`, or its team does")


def _check_member(file: ConfigFile, at: Location, name: str) -> None:
    file.check_agent(file.document, at, name)
    if any(spec.team and covers([agent], name) for agent, spec in file.config.agents.items()):
        file.document.report(at, f"`{name}` is a team; name a single agent here")


def _check_judge(file: ConfigFile) -> None:
    if judge := file.config.judge:
        check_model(file.document, ("judge", "model"), judge.model, file.config.models)
        if judge.agent:
            _check_member(file, ("judge", "agent"), judge.agent)


def _check_tables(file: ConfigFile) -> None:
    for name, table in file.config.tables.items():
        if not re.fullmatch(TABLE_NAME, name):
            message = f"`{name}` cannot name a table; use letters, digits, `.`, `_` and `-`"
            file.document.report(("tables", name), message)
        for index, agent in enumerate(table.agents):
            file.check_agent(file.document, ("tables", name, "agents", index), agent)


def _check_paths(document: Document, config: Config, root: Path) -> None:
    written: dict[Location, str | None] = {("readme",): config.readme, ("badge",): config.badge}
    written |= {("tables", name, "file"): table.file for name, table in config.tables.items()}
    for at, path in written.items():
        if path and (escapes(root, path) or ".git" in Path(path).parts):
            document.report(at, f"`{path}` is outside the suite's files; use a path among them")
    if config.badge and not config.badge.lower().endswith(".svg"):
        document.report(("badge",), "`badge` must name an .svg file")
    if config.templates and (fault := source_fault(root, ".", config.templates)):
        document.report(("templates",), fault)


def check_table_cases(file: ConfigFile, ids: Collection[str], tags: Iterable[str]) -> list[Problem]:
    """Report findings that rest on no case. Returns warnings about tags that select nothing."""
    warnings, known = [], set(tags)
    for name, spec in file.config.agents.items():
        for tag in (each for each in spec.only_tags if each not in known):
            message = f"no case has the tag `{tag}`{suggestion(tag, known)}"
            file.document.report(("agents", name, "only_tags"), message)
    for name, table in file.config.tables.items():
        for index, finding in enumerate(table.findings):
            at = ("tables", name, "findings", index, "cases")
            if not finding.cases:
                file.document.report(at, "a finding needs a case; list it under `observations`")
            for position, case in enumerate(finding.cases):
                if case not in ids:
                    message = f"unknown case `{case}`{suggestion(case, ids)}"
                    file.document.report((*at, position), message)
        for tag in table.tags:
            if tag not in known:
                message = f"no case has the tag `{tag}`{suggestion(tag, known)}"
                warnings.append(file.document.problem(("tables", name, "tags"), message))
    return warnings


def has_config(folder: Path) -> bool:
    return any((folder / name).exists() for name in CONFIG_NAMES)
