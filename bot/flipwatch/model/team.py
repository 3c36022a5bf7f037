"""A team: ordered roles that share one sandbox."""

import re
from pathlib import PurePosixPath
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from flipwatch.model.base import Spec, TextList
from flipwatch.model.errors import suggestion
from flipwatch.model.grade import GraderEntry


class Role(Spec):
    name: str = Field(min_length=1)
    agent: str | None = None
    """By default, the team's."""
    model: str | None = None
    """A model's name, or an alias from `models`."""
    prompt: str = ""
    """What the role is to do. The case's prompt and the handoff are added to it."""
    sees: Literal["handoff", "transcript"] = "handoff"
    """Only the last words of the role before, or all that the team has said and done."""
    writes: TextList | None = None
    """Globs of the files that it may change. `[]` is none; by default, any."""
    verify: str | None = Field(default=None, min_length=1)
    """A command that it must have run, with success, before it says that it is complete."""
    gate: list[GraderEntry] = []
    """Graders that its handoff must pass."""
    on_fail: str | None = None
    """The earlier role to go back to when the gate fails. By default it tries again itself."""
    retries: int = Field(default=1, ge=0, le=10)
    """How often a failed gate may send work back."""


class Team(Spec):
    agent: str | None = None
    """The agent of each role that names none."""
    roles: list[Role] = Field(min_length=1)
    claim: str = r"(?i)(?<!not )(?<!n't )\b(completed?|done)\b"
    """The pattern by which a role says that it is complete."""
    scratch: TextList = ["**/__pycache__/**", "**/.pytest_cache/**"]
    """Globs of what running the code leaves behind, which no role is blamed for."""
    persist: TextList = []
    """Files or folders of work/ that are kept from one run to the next."""

    @field_validator("claim")
    @classmethod
    def _is_a_pattern(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"bad pattern: {error}") from None
        return pattern

    @field_validator("persist")
    @classmethod
    def _stays_inside(cls, paths: list[str]) -> list[str]:
        for path in map(PurePosixPath, paths):
            if path.is_absolute() or not path.parts or {"..", ".git"} & set(path.parts):
                raise ValueError(f"`{path}` must be a file or folder inside work/")
        return [str(PurePosixPath(path)) for path in paths]

    @model_validator(mode="after")
    def _roles_fit_together(self) -> Self:
        seen: list[str] = []
        for role in self.roles:
            if role.name in seen:
                raise ValueError(f"the role `{role.name}` is given twice")
            seen.append(role.name)
            if role.on_fail and role.on_fail not in seen:
                raise ValueError(
                    f"`on_fail` of `{role.name}` must name an earlier role"
                    + suggestion(role.on_fail, seen)
                )
        return self
