"""What an evaluation was asked to do, and the suite that it does it in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from flipwatch.agents import CLIS, missing_credential
from flipwatch.model.agent import AgentSpec
from flipwatch.model.config import Config
from flipwatch.model.endpoint import JudgeSpec
from flipwatch.model.errors import UsageError, suggestion
from flipwatch.suite import Suite, load_suite
from flipwatch.suite.yamlfile import SUFFIXES

Gate = Literal["ok", "drift_warning", "none"]


@dataclass(frozen=True)
class EvaluateRequest:
    sources: Sequence[Path] = ()
    rubrics: Sequence[str] = ()
    cases: Sequence[str] = ()
    rotate: bool = False
    dry_run: bool = False
    gate: Gate | None = None
    """The lowest verdict that exits 0. By default `ok` for rubrics, and `none` otherwise."""
    tests: str | None = None
    against: Path | None = None
    jobs: int = 4
    out: Path | None = None
    read_only_history: bool = False
    require_isolation: bool = False

    @property
    def names_rubrics(self) -> bool:
        return bool(self.rubrics or self.rotate)


def has_config(folder: Path) -> bool:
    return any((folder / f"flipwatch{suffix}").exists() for suffix in SUFFIXES)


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
    """With its key if that is set, or else with the login of whoever asked for it."""
    spec = AgentSpec(cli=cli, pass_env=[key_env] if key_env else [])
    login = CLIS[cli].login_file
    if login and not key_env and missing_credential(spec) and (Path.home() / login).is_file():
        return spec.model_copy(update={"pass_files": {login: f"~/{login}"}})
    return spec
