"""flipwatch.yaml."""

from typing import Literal

from pydantic import Field

from flipwatch.model.agent import AgentSpec
from flipwatch.model.base import Spec
from flipwatch.model.endpoint import JudgeSpec
from flipwatch.model.github import GitHubSettings
from flipwatch.model.skills import SkillEntry
from flipwatch.model.tables import TableSpec
from flipwatch.model.usage import Price

Isolation = Literal["auto", "bwrap", "none"]


class Config(Spec):
    agents: dict[str, AgentSpec] = {}
    isolation: Isolation = "auto"
    models: dict[str, str] = {}
    """Aliases, such as `fast: haiku`."""
    prices: dict[str, Price] = {}
    """Prices by model, over those of the price library."""
    judge: JudgeSpec | None = None
    false_alarms_per_year: float = Field(default=2, gt=0, le=365)
    """How often a nightly run may cry wolf. More finds small changes sooner."""
    retries: int = Field(default=2, ge=0, le=10)
    """More attempts at a trial that met a rate limit or a provider fault."""
    cache_gb: float = Field(default=5, gt=0)
    """The size above which releases are dropped from the cache, least recently used first."""
    skills: list[SkillEntry] = []
    readme: str = "README.md"
    """The file that holds the tables."""
    tables: dict[str, TableSpec] = {}
    badge: str | None = None
    """Where to write the status badge, an SVG file."""
    templates: str | None = None
    """A folder of Jinja templates that override the built-in ones by name."""
    github: GitHubSettings = Field(default_factory=GitHubSettings)
