"""Loads a suite, under a trusted flipwatch.yaml or a judge from the command line if given."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from flipwatch.agents.clis import CLIS
from flipwatch.model.agent import AgentSpec, Endpoint, JudgeSpec
from flipwatch.model.case import Case
from flipwatch.model.config import Config
from flipwatch.model.errors import UsageError, suggestion
from flipwatch.suite.baselines import baseline_stamps, by_case, check_baselines, read_baselines
from flipwatch.suite.cases import case_sources
from flipwatch.suite.config import check_table_cases, find_config, has_config, read_config
from flipwatch.suite.orphans import adopt_baselines
from flipwatch.suite.suite import Suite, SuiteCase

AGENT_KEYS = ("pass_env", "pass_files", "mounts", "endpoint", "version_command", "build")
CLI_KEYS = ("package", "path", "login")
ENDPOINT_KEYS = ("url", "key_env")
# These act on a program before it is contained.
LOADER = r"(?i)(LD|DYLD)_.*"
# These choose where a credential is sent.
ROUTE = (
    r"(?i).*(_URL|_API_BASE|_ENDPOINT|_HOST|_FOUNDRY_RESOURCE|PROXY|_CONFIG_CONTENT"
    r"|_CA_CERTS|_CA_BUNDLE|_CA_CERTIFICATE|_CERT_FILE|_CERT_DIR)"
)
Model = TypeVar("Model", bound=BaseModel)


def load_suite(path: Path, *, trusted_config: Path | None = None) -> Suite:
    """`path` is the suite's folder or its flipwatch.yaml. Raises UsageError with every problem."""
    config_path = find_config(Path(path))
    root = config_path.parent.resolve()
    config_file = read_config(config_path, config_path.name, root)
    config, documents = config_file.config, [config_file.document]
    changed: tuple[str, ...] = ()
    if trusted_config is not None:
        trusted_path = find_config(Path(trusted_config))
        trusted = read_config(trusted_path, str(trusted_path), None)
        changed = _changed_audit_keys(config, trusted.config)
        config = with_trusted(config, trusted.config, trusted_path.parent)
        documents.append(trusted.document)

    stamps, baseline_files = baseline_stamps(root), read_baselines(root)
    baselines = by_case(baseline_files)
    suite = Suite.in_memory(root, config)
    suite = replace(suite, baselines=baselines, baselines_as_read=(stamps, baselines))
    found = [source(suite, config_file) for source in case_sources(config)]
    cases = [case for each in found for case in each.cases]
    suite = replace(suite, hidden=tuple(dict.fromkeys(p for each in found for p in each.hidden)))
    if trusted_config is not None:
        cases = [guarded_case(case) for case in cases]
    suite = suite.with_cases(sorted(cases, key=lambda case: case.id))

    tags = (tag for case in cases for tag in case.case.tags)
    warnings = check_table_cases(config_file, suite.cases, tags)
    warnings += [warning for each in found for warning in each.warnings]
    warnings += check_baselines(suite, baseline_files)
    documents += [document for each in found for document in each.documents]
    documents += [file.document for file in baseline_files]
    problems = [
        problem
        for document in documents
        for problem in sorted(document.problems, key=lambda problem: problem.line or 0)
    ]
    if problems:
        raise UsageError(*problems)
    suite = adopt_baselines(suite)
    return replace(suite, warnings=warnings, changed_settings=changed)


def _changed_audit_keys(config: Config, trusted: Config) -> tuple[str, ...]:
    ours, theirs = config.audit, trusted.audit
    if not (ours and theirs):
        return ("audit",) if theirs else ()
    return tuple(f"audit.{key}" for key, value in ours if value != getattr(theirs, key))


def with_trusted(config: Config, trusted: Config, folder: Path) -> Config:
    """`folder` holds the trusted file, and the templates that it names."""
    templates = folder.resolve() / trusted.templates if trusted.templates else None
    update = {
        "isolation": trusted.isolation,
        "github": trusted.github,
        "templates": str(templates) if templates and templates.is_dir() else None,
        "agents": {
            name: _agent(spec, trusted.agents.get(name)) for name, spec in config.agents.items()
        },
        "judge": config.judge and _endpoint(config.judge, trusted.judge),
        # `prepare` gets the network.
        "audit": config.audit and _take(config.audit, trusted.audit, ("prepare",)),
    }
    return config.model_copy(update=update)


def _take(spec: Model, trusted: BaseModel | None, keys: tuple[str, ...]) -> Model:
    source = trusted or type(spec).model_construct()
    return spec.model_copy(update={key: getattr(source, key) for key in keys})


def _endpoint(spec: Model, trusted: Endpoint | None) -> Model:
    # The API decides the default URL, and so where a trusted key would go.
    return _take(spec, trusted, (*ENDPOINT_KEYS, "api") if trusted else ENDPOINT_KEYS)


def _agent(spec: AgentSpec, trusted: AgentSpec | None) -> AgentSpec:
    spec = _take(spec, trusted, AGENT_KEYS)
    spec = _take(spec, trusted if trusted and trusted.cli == spec.cli else None, CLI_KEYS)
    guarded = f"{LOADER}|{ROUTE.removeprefix('(?i)')}"
    env = {name: value for name, value in spec.env.items() if not re.fullmatch(guarded, name)}
    if trusted:
        env |= {name: value for name, value in trusted.env.items() if re.fullmatch(guarded, name)}
    chat = spec.chat and _endpoint(spec.chat, trusted.chat if trusted else None)
    version = None if spec.path else spec.version
    return spec.model_copy(update={"env": env, "chat": chat, "version": version})


def guarded_case(entry: SuiteCase) -> SuiteCase:
    """Skip a case wherever its variables would undo what the trusted file set."""
    case = entry.case
    per_cli = dict(case.per_cli)
    for cli, override in case.per_cli.items():
        resolved = entry.overridden(cli)
        per_cli[cli] = override.model_copy(update={"skip": resolved.skip or _refusal(resolved)})
    update = {"per_cli": per_cli, "skip": case.skip or _refusal(case)}
    return replace(entry, case=case.model_copy(update=update))


def _refusal(case: Case) -> str | None:
    names = list(case.options.env)
    for variant in case.variants.values():
        names += [*variant.options.env, *variant.agent.env]
    for name in names:
        # A probe has no credential to send anywhere.
        if re.fullmatch(LOADER, name) or (re.fullmatch(ROUTE, name) and not case.is_probe):
            return f"it sets `{name}`, which here only the trusted flipwatch.yaml may set"
    return None


def open_suite(path: Path, judge: dict[str, Any], trusted_config: Path | None = None) -> Suite:
    """The suite at `path`, or an empty one where there is none. `judge` holds the flags' values."""
    if path.is_dir() and not has_config(path):
        suite = Suite.in_memory(path, Config())
    else:
        suite = load_suite(path, trusted_config=trusted_config)
    given = {key: value for key, value in judge.items() if value is not None}
    if not given:
        return suite
    spec = _judge(suite.config, given)
    agents = dict(suite.agents)
    if spec.agent and spec.agent not in agents:
        if spec.agent not in CLIS:
            hint = suggestion(spec.agent, {*agents, *CLIS})
            raise UsageError(f"`--judge-agent`: unknown agent `{spec.agent}`{hint}")
        agents[spec.agent] = cli_on_path(spec.agent, spec.key_env)
    return replace(suite, agents=agents, config=suite.config.model_copy(update={"judge": spec}))


def _judge(config: Config, given: dict[str, Any]) -> JudgeSpec:
    # The configured key and model belong to the configured place, and must not go to another.
    elsewhere = given.keys() & {"url", "api", "agent"}
    base = config.judge.model_dump(exclude_unset=True) if config.judge and not elsewhere else {}
    if "model" in given:
        given = given | {"model": config.models.get(given["model"], given["model"])}
    try:
        return JudgeSpec.model_validate(base | given)
    except ValidationError:
        raise UsageError("a judge needs `--judge-model` or `--judge-agent`") from None


def cli_on_path(cli: str, key_env: str | None) -> AgentSpec:
    """With the key that is named, or else with the login of whoever asked for it."""
    from flipwatch.agents.logins import with_own_login

    return AgentSpec(cli=cli, pass_env=[key_env]) if key_env else with_own_login(AgentSpec(cli=cli))
