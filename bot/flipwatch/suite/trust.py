"""Take containment from a trusted flipwatch.yaml, so that a pull request cannot choose its own."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from flipwatch.model.agent import AgentSpec
from flipwatch.model.case import Case
from flipwatch.model.config import Config
from flipwatch.model.endpoint import Endpoint
from flipwatch.suite.suite import SuiteCase

AGENT_KEYS = ("pass_env", "pass_files", "mounts", "endpoint", "version_command", "build")
CLI_KEYS = ("package", "path")
ENDPOINT_KEYS = ("url", "key_env")
# These act on a program before it is contained.
LOADER = r"(?i)(LD|DYLD)_.*"
# These choose where a credential is sent.
ROUTE = r"(?i).*(_URL|_API_BASE|_ENDPOINT|_HOST|PROXY|_CA_CERTS|_CERT_FILE|_CONFIG_CONTENT)"
Model = TypeVar("Model", bound=BaseModel)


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
