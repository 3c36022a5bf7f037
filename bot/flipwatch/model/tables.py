"""The `tables` section of flipwatch.yaml."""

import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from flipwatch.model.base import Spec, TextList

TableKind = Literal["matrix", "findings", "results"]
KINDS: tuple[TableKind, ...] = ("matrix", "findings", "results")


class Finding(Spec):
    """A claim that rests on several cases, or one case's claim in other words."""

    hypothesis: str
    cases: TextList
    action: str | None = None
    """What was done about it. By default the notes in its baselines."""


class Observation(Spec):
    """Something that was seen, and that no case backs."""

    text: str
    date: datetime.date | None = None
    version: str | None = None
    action: str | None = None


def _observation(value: Any) -> Any:
    return {"text": value} if isinstance(value, str) else value


ObservationEntry = Annotated[
    Observation, BeforeValidator(_observation, json_schema_input_type=str | Observation)
]


class TableSpec(Spec):
    kind: TableKind = "matrix"
    """By default the table's name, if that is a kind."""
    tags: TextList = []
    """Only cases with one of these tags. By default all."""
    agents: TextList = []
    """Only these agents. By default all."""
    file: str | None = None
    """The Markdown file that holds the table. By default the README."""
    findings: list[Finding] = []
    observations: list[ObservationEntry] = []
    commit_url: str | None = None
    """Makes a link of each commit in an action, such as https://host/owner/repo/commit/{commit}."""

    @model_validator(mode="after")
    def _rows_fit_the_kind(self) -> Self:
        if (self.findings or self.observations) and self.named("findings").kind != "findings":
            raise ValueError("`findings` and `observations` are for a table with `kind: findings`")
        return self

    def named(self, name: str) -> Self:
        """This table, with the kind that its name or its rows imply if it was given none."""
        if "kind" in self.model_fields_set:
            return self
        kind = "findings" if self.findings or self.observations else name
        return self.model_copy(update={"kind": kind}) if kind in KINDS else self
