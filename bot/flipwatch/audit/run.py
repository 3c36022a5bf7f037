"""`flipwatch audit`: the facts of a repository as it is now, compared with no baseline."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import yaml

from flipwatch.agents.clis import CLIS, DEFAULT_CLI
from flipwatch.agents.inventory import clis_in_use
from flipwatch.audit.kind import KIND
from flipwatch.audit.plan import PREFIX, AgentAudit, audits_of, cases_of
from flipwatch.model.agent import AgentSpec, at_version, parse_agent
from flipwatch.model.case import Case
from flipwatch.model.config import Audit, Config
from flipwatch.model.errors import UsageError, suggestion
from flipwatch.model.report import CellResult
from flipwatch.suite import Suite
from flipwatch.suite.config import find_config, has_config, read_config


def open_audit(
    root: Path, agents: Sequence[str], *, uncontained: bool
) -> tuple[Suite, dict[str, AgentAudit]]:
    """A suite that holds only the facts. A flipwatch.yaml lends its agents and its settings."""
    suite = Suite.in_memory(root, _config_in(root) if has_config(root) else Config())
    settings = suite.config.audit or Audit()
    own = {name: spec for name, spec in suite.agents.items() if spec.cli}
    if agents or not own:
        own = {text: _agent(text, own) for text in agents or clis_in_use(root) or [DEFAULT_CLI]}
        settings = settings.model_copy(update={"agents": None})
    # Whoever asks for an audit of these agents, and has no others, wants it whatever their tags.
    if agents or all(spec.only_tags and KIND.name not in spec.only_tags for spec in own.values()):
        own = {name: spec.model_copy(update={"only_tags": []}) for name, spec in own.items()}
    isolation = "none" if uncontained else suite.config.isolation
    config = suite.config.model_copy(update={"audit": settings, "isolation": isolation})
    suite = replace(suite, config=config, agents=own)
    audits = audits_of(suite)
    return suite.with_cases(cases_of(audits)), audits


def _config_in(root: Path) -> Config:
    path = find_config(root)
    file = read_config(path, path.name, root)
    if file.document.problems:
        raise UsageError(*file.document.problems)
    return file.config


def _agent(text: str, columns: dict[str, AgentSpec]) -> AgentSpec:
    name, version = parse_agent(text, columns)
    if name in columns:
        return at_version(columns[name], version) if version else columns[name]
    if name not in CLIS:
        nearest = suggestion(name, {*columns, *CLIS})
        raise UsageError(f"unknown agent `{name}`; the audit needs one with a `cli`{nearest}")
    return AgentSpec(cli=name, version=version or "latest")


def as_case(audit: AgentAudit, cli: str, cell: CellResult) -> str:
    """A probe that holds a fact as it is now, to edit or to send to a vendor."""
    fact = audit.facts[cell.case.removeprefix(PREFIX)]
    if not (cell.observed and (graders := fact.graders(cell.observed))):
        raise UsageError(f"no grader can hold `{cell.case}`: {cell.explanation}")
    played = audit.case_for([fact])
    if fact.own_script:  # Its commands must really run.
        played = Case(prompt=played.prompt, script=fact.own_script)
    probe = played.model_dump(
        mode="json",
        by_alias=True,
        exclude_defaults=True,
        exclude={"timeout": True, "setup": {"only"}},
    )
    head = {"hypothesis": f"{fact.what}: {cell.observed}", "clis": [cli]}
    case = (
        head | probe | {"script": probe.get("script", []), "graders": graders, "expected": "pass"}
    )
    return yaml.safe_dump(case, sort_keys=False, allow_unicode=True, width=100)
