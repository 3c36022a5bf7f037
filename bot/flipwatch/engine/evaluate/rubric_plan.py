"""Which rubrics to apply, and to what."""

import datetime
from pathlib import Path

from flipwatch.engine.evaluate.request import EvaluateRequest, has_config
from flipwatch.engine.evaluate.rubric_cells import RubricCell
from flipwatch.engine.evaluate.rubric_files import (
    Fixture,
    Rubric,
    fixture_files,
    load_rubric,
    read_fixtures,
    rubric_paths,
)
from flipwatch.engine.evaluate.sources import Recordings, chosen
from flipwatch.model.errors import UsageError, suggestion
from flipwatch.suite import Suite

ALL = "all"


def plan_rubrics(
    suite: Suite, request: EvaluateRequest, found: Recordings, today: datetime.date
) -> list[RubricCell] | None:
    """None where the default report is wanted."""
    if not request.names_rubrics:
        # `--case` alone names a fixture, unless it has matched some recorded work.
        if not request.cases or found.works:
            return None
        found = Recordings(repositories=found.repositories or [suite.root])
    rubrics = _rubrics(suite.root, request, found, today)
    everything = {name: _fixtures(name, rubric, found) for name, rubric in rubrics.items()}
    cells = []
    for name, fixtures in everything.items():
        picked = [each for each in fixtures if chosen(each.id.partition(":")[0], request.cases)]
        if request.cases and not picked and len(rubrics) > 1:
            continue
        for agent in dict.fromkeys(each.agent for each in picked) or ["fixtures"]:
            cell = RubricCell(
                name=name,
                agent=agent,
                rubric=rubrics[name],
                fixtures=[each for each in picked if each.agent == agent],
                judge=suite.config.judge,
                baseline=suite.baselines.get(f"rubric/{name}", {}).get(agent),
                comparable=has_config(suite.root) and not request.cases and not request.dry_run,
            )
            cells.append(cell)
    return cells


def _rubrics(
    root: Path, request: EvaluateRequest, found: Recordings, today: datetime.date
) -> dict[str, Rubric]:
    paths = rubric_paths(root)
    named = [name for name in request.rubrics if name != ALL]
    for name in named:
        if name not in paths:
            raise UsageError(f"unknown rubric `{name}`{suggestion(name, paths)}")
    everything = ALL in request.rubrics or not named
    rubrics = {name: load_rubric(paths[name]) for name in (paths if everything else named)}
    if (everything or request.rotate) and not found.works:
        rubrics = {
            name: rubric
            for name, rubric in rubrics.items()
            if any(fixture_files(each, name, rubric) for each in found.repositories)
        }
    if request.rotate and rubrics:
        name = sorted(rubrics)[today.toordinal() % len(rubrics)]
        return {name: rubrics[name]}
    return rubrics


def _fixtures(name: str, rubric: Rubric, found: Recordings) -> list[Fixture]:
    recorded = [Fixture.of(work) for work in found.works if work.account]
    return recorded + [f for root in found.repositories for f in read_fixtures(root, name, rubric)]
