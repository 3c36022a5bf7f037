"""What keeps a cell from running, as far as can be known before anything is installed."""

import os
import shutil
import sys

from flipwatch.agents import missing_credential, unsupported
from flipwatch.engine.cell import Cell
from flipwatch.graders import judge_unavailable, parse_grader
from flipwatch.model.agent import AgentSpec
from flipwatch.model.case import Requires
from flipwatch.model.grade import GraderEntry
from flipwatch.suite import Suite, overlay

_SYSTEM_ALIASES = {"macos": "darwin", "mac": "darwin", "osx": "darwin"}


def reason_to_skip(suite: Suite, cell: Cell) -> str | None:
    case = cell.case
    if reason := case.skip or unmet_requirement(case.requires):
        return reason
    arms = [overlay(case, variant) for variant in case.variants.values()] or [case]
    if cell.spec.team and any(arm.options.follow_ups for arm in arms):
        return "a team takes no follow-up prompts"
    reasons = (
        unsupported(spec, arm.options, arm.rules)
        for spec in members(suite, cell.spec)
        for arm in arms
    )
    return next(filter(None, reasons), None)


def unmet_requirement(requires: Requires) -> str | None:
    systems = [_SYSTEM_ALIASES.get(name.lower(), name.lower()) for name in requires.os]
    if systems and sys.platform not in systems:
        return f"runs only on {' or '.join(requires.os)}"
    if absent := [name for name in requires.commands if not shutil.which(name)]:
        return f"needs `{absent[0]}`, which is not on PATH"
    if unset := [name for name in requires.env if not os.environ.get(name)]:
        return f"needs `{unset[0]}`, which is not set"
    return None


def lacking_credential(suite: Suite, cell: Cell, *, live: bool) -> str | None:
    for spec in members(suite, cell.spec) if live else []:
        if lack := missing_credential(spec, suite.root):
            return lack
    judge, entries = suite.config.judge, [*cell.case.graders, *gates_of(cell.spec)]
    if judge and any(parse_grader(entry).needs_judge for entry in entries):
        return judge_unavailable(judge, suite.agents, suite.root)
    return None


def members(suite: Suite, spec: AgentSpec) -> list[AgentSpec]:
    """The agents that do a column's work: a team's, or else the column's own."""
    if not spec.team:
        return [spec]
    names = dict.fromkeys(role.agent or spec.team.agent for role in spec.team.roles)
    return [suite.agent(name) for name in names if name]


def gates_of(spec: AgentSpec) -> list[GraderEntry]:
    return [entry for role in spec.team.roles for entry in role.gate] if spec.team else []
