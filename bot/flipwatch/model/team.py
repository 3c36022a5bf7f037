"""A team: ordered roles that share one sandbox."""

from pydantic import Field

from flipwatch.model.base import Spec
from flipwatch.model.grade import GraderEntry


class Role(Spec):
    name: str
    agent: str | None = None
    model: str | None = None
    prompt: str = ""
    gate: list[GraderEntry] = []


class Team(Spec):
    agent: str | None = None
    """The agent of each role that names none."""
    roles: list[Role] = Field(min_length=1)
