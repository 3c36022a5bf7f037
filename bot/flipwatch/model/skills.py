"""The `skills` section of flipwatch.yaml."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from flipwatch.model.base import TextList
from flipwatch.model.case import Overlay, Requires, Verdict
from flipwatch.model.grade import GraderEntry


class EvalSettings(Overlay):
    """What an eval needs beside its evals.json. Each key but `ab` is as in a case."""

    ab: bool = False
    """Watch whether the skill beats having none, and not only whether the eval passes."""
    graders: list[GraderEntry] = []
    """More graders, beside the eval's own checks."""
    agents: TextList | None = None
    clis: TextList | None = None
    tags: TextList = []
    owners: TextList = []
    requires: Requires = Field(default_factory=Requires)
    timeout: float = Field(default=600, gt=0)
    skip: str | None = None
    expected: Verdict | None = None
    strict: bool = False
    pass_rate: float = Field(default=0.8, gt=0.5, le=1)
    margin: float = Field(default=0.2, gt=0, lt=1)
    max_trials: int = Field(default=60, ge=2)


class SkillSpec(EvalSettings):
    path: str
    """The folder that holds SKILL.md."""
    name: str | None = Field(default=None, pattern=r"^\w[\w.-]*$")
    """NAME in the ids `skill/NAME/ID`. By default, the folder's."""
    evals_file: str | None = None
    """By default, evals/evals.json in the skill's folder."""
    triggers_file: str | None = None
    """A trigger set. Each query becomes a case too."""
    evals: dict[str, EvalSettings] = {}
    """Settings for single evals, by id, laid over the skill's."""


def _spec(value: Any) -> Any:
    return {"path": value} if isinstance(value, str) else value


SkillEntry = Annotated[SkillSpec, BeforeValidator(_spec, json_schema_input_type=str | SkillSpec)]
