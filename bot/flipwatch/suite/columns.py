"""From the agents of flipwatch.yaml to the columns of the matrix."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from pydantic import BaseModel

from flipwatch.model.agent import AgentSpec

HasModel = TypeVar("HasModel", bound=BaseModel)


def unaliased(spec: HasModel, aliases: Mapping[str, str]) -> HasModel:
    model = getattr(spec, "model", None) or ""
    return spec.model_copy(update={"model": aliases[model]}) if model in aliases else spec


def expand(agents: Mapping[str, AgentSpec], aliases: Mapping[str, str]) -> dict[str, AgentSpec]:
    """A column for each of an agent's `models`, with every alias resolved."""
    columns = {}
    for name, spec in agents.items():
        if spec.team:
            roles = [unaliased(role, aliases) for role in spec.team.roles]
            spec = spec.model_copy(update={"team": spec.team.model_copy(update={"roles": roles})})
        for model in spec.models:
            columns[f"{name}:{model}"] = spec.model_copy(update={"model": model, "models": []})
        if not spec.models:
            columns[name] = spec
    return {name: unaliased(spec, aliases) for name, spec in columns.items()}


def covers(names: Iterable[str], column: str) -> bool:
    """`grok` stands for each of its `grok:MODEL` columns too."""
    return any(column == name or column.startswith(f"{name}:") for name in names)
