"""A baseline: the committed verdict of a cell."""

import datetime
from typing import Literal

from pydantic import ConfigDict, Field

from flipwatch.model.base import JsonData, Record

BASELINE_FORMAT = 1
Kind = Literal["rate", "ab", "rubric", "agent"]
VERDICTS: dict[Kind, tuple[str, ...]] = {
    "rate": ("pass", "fail", "flaky"),
    "ab": ("helps", "hurts", "no-effect"),
    "rubric": ("ok", "drift_warning", "rot"),
    "agent": ("steady", "worse"),
}
RESERVED_PREFIXES = ("skill/", "rubric/", "agent/")


class Baseline(Record):
    """Keys that are not named here are people's own, and are kept."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    kind: Kind = "rate"
    expected: str
    passed: int = Field(default=0, ge=0)
    trials: int = Field(default=0, ge=0)
    since: datetime.date | None = None
    version: str | None = None
    fingerprint: str | None = None
    run: str | None = None
    """The run that it was accepted from. History up to that run is not counted again."""
    model: str | None = None
    settings: str | None = None
    """A digest of the agent's other settings."""
    subject: dict[str, str] = {}
    """A digest of each path in `setup.subject`."""
    graders: dict[str, int] = {}
    """How many of the trials each grader passed."""
    figures: dict[str, JsonData] = {}
    """Mean turns, seconds, tokens and dollars, and whatever else the kind measures."""
    summary: str | None = None
    """The figures in a few words, for tables, where a count of passes would not do."""
    action: str | None = None
    """A person's note, shown in README tables."""


class BaselineFile(Record):
    model_config = ConfigDict(extra="allow")

    format: int = BASELINE_FORMAT
    agents: dict[str, Baseline] = {}
