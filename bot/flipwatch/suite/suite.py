"""A loaded suite."""

import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from flipwatch.model.agent import AgentSpec
from flipwatch.model.baseline import Baseline
from flipwatch.model.case import Case, Variant
from flipwatch.model.config import Config
from flipwatch.model.errors import Problem, UsageError, suggestion
from flipwatch.suite.columns import covers, expand, unaliased
from flipwatch.suite.overlays import overlay
from flipwatch.suite.sources import locate, rooted
from flipwatch.suite.text import read_text


@dataclass(frozen=True)
class SuiteCase:
    id: str
    case: Case
    path: str | None = None
    """Its file, relative to the root."""
    root: Path = Path()
    """The suite sets this and `aliases` when it takes the case in."""
    aliases: Mapping[str, str] = field(default_factory=dict)

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path or "") or "."

    def overridden(self, cli: str | None) -> Case:
        """The case with this CLI's overrides applied, and no file read."""
        over = self.case.per_cli.get(cli or "")
        return overlay(self.case, over) if over else self.case

    def for_cli(self, cli: str | None) -> Case:
        """The experiment on this CLI, whole: its prompt read, its sources named from the root."""
        case = self.overridden(cli)
        update: dict[str, Any] = {"per_cli": {}, "prompt_file": None}
        update["setup"] = rooted(self.root, self.folder, case.setup)
        if case.prompt_file and not case.prompt:
            path = locate(self.root, self.folder, case.prompt_file)
            update["prompt"] = read_text(self.root / path, path)
        update["variants"] = {name: self._variant(each) for name, each in case.variants.items()}
        return case.model_copy(update=update).in_folder(self.folder)

    def _variant(self, variant: Variant) -> Variant:
        setup = rooted(self.root, self.folder, variant.setup)
        return variant.model_copy(
            update={"setup": setup, "agent": unaliased(variant.agent, self.aliases)}
        )


def runs_on(case: SuiteCase, column: str, spec: AgentSpec) -> bool:
    named, clis = case.case.agents, case.case.clis
    if not covers(named or (), column) and (named is not None or spec.team):
        return False
    if clis is not None and spec.cli not in clis:
        return False
    return bool(spec.cli) or not case.case.is_probe


@dataclass(frozen=True)
class Suite:
    root: Path
    config: Config
    agents: dict[str, AgentSpec]
    """The columns: `models` expanded and aliases resolved."""
    cases: dict[str, SuiteCase] = field(default_factory=dict)
    baselines: dict[str, dict[str, Baseline]] = field(default_factory=dict)
    warnings: list[Problem] = field(default_factory=list)
    hidden: tuple[Path, ...] = ()
    """More paths that no agent may read."""

    @classmethod
    def in_memory(cls, root: Path, config: Config, cases: Iterable[SuiteCase] = ()) -> Self:
        """A suite from models, with no file read and nothing checked."""
        if config.judge:
            config = config.model_copy(update={"judge": unaliased(config.judge, config.models)})
        return cls(root.resolve(), config, expand(config.agents, config.models)).with_cases(cases)

    def with_cases(self, cases: Iterable[SuiteCase]) -> Self:
        """This suite with more cases."""
        added = {
            case.id: replace(case, root=self.root, aliases=self.config.models) for case in cases
        }
        return replace(self, cases=self.cases | added)

    def with_agents(self, agents: Mapping[str, AgentSpec]) -> Self:
        """This suite with these columns in place of its own."""
        return replace(self, agents=dict(agents))

    def with_baselines(self, cells: Mapping[tuple[str, str], Baseline]) -> Self:
        """This suite as it would be with these cells' baselines written."""
        baselines = {case: dict(agents) for case, agents in self.baselines.items()}
        for (case, agent), baseline in cells.items():
            baselines.setdefault(case, {})[agent] = baseline
        return replace(self, baselines=baselines)

    def agents_for(self, case: SuiteCase | str) -> list[str]:
        """The columns that a case runs on."""
        found = self.cases[case] if isinstance(case, str) else case
        return [name for name, spec in self.agents.items() if runs_on(found, name, spec)]

    def agent(self, name: str) -> AgentSpec:
        """The agent that a judge or a team's role names. With `models`, its first column."""
        for columns in (self.agents, expand(self.config.agents, self.config.models)):
            for column in (name, *columns):
                if column in columns and covers([name], column):
                    return columns[column]
        raise UsageError(f"unknown agent `{name}`{suggestion(name, self.agents)}")
