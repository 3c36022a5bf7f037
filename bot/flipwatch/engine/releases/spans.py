"""Which releases to search between, where nobody has said."""

from contextlib import suppress

from flipwatch.agents.releases import version_key
from flipwatch.engine.finish import history_before
from flipwatch.engine.releases.bisect import Search
from flipwatch.engine.releases.lab import ReleaseRunner
from flipwatch.engine.releases.line import one_agent
from flipwatch.engine.select import select_cells, unmatched_selectors
from flipwatch.engine.store import open_run
from flipwatch.model.errors import UsageError
from flipwatch.model.options import RunOptions
from flipwatch.model.report import CellResult
from flipwatch.suite import Suite


def last_results(suite: Suite) -> list[CellResult]:
    with suppress(UsageError):
        return open_run(suite.root).report.cells
    return []


def pinned_release(suite: Suite, agent: str) -> str | None:
    version = suite.agents[agent].version
    return version.removeprefix("v") if version and version_key(version) else None


def default_old(suite: Suite, case: str, agent: str) -> str | None:
    """The baseline's release. For a typed verdict, the last that was seen to bear it out."""
    baseline = suite.baselines.get(case, {}).get(agent)
    if baseline and baseline.version:
        return baseline.version
    entries = history_before(suite)[0].get((case, agent), [])
    steady = (each.version for each in reversed(entries) if each.status == "same")
    return next(steady, None) or pinned_release(suite, agent)


def default_new(suite: Suite, case: str, agent: str) -> str | None:
    """The release of the last run, or of the last one that had this cell."""
    for cell in last_results(suite):
        if (cell.case, cell.agent) == (case, agent) and cell.version:
            return cell.version
    entries = history_before(suite)[0].get((case, agent))
    return entries[-1].version if entries else None


def agent_to_search(suite: Suite, options: RunOptions, name: str | None) -> str:
    """With no name: the one agent that these cases flipped on in the last run, or run on at all."""
    if typos := unmatched_selectors(suite, options):
        raise UsageError(*typos)
    cells = {(case.id, agent) for case, agent, _ in select_cells(suite, options)}
    flips = {(c.case, c.agent) for c in last_results(suite) if c.status == "flipped"} & cells
    agents = {agent for _, agent in flips or cells}
    agent = agents.pop() if len(agents) == 1 and not name else one_agent(suite, name)
    if all(agent != each for _, each in cells):
        raise UsageError(f"`{', '.join(options.cases)}` does not run on `{agent}`")
    return agent


def searches_for(runner: ReleaseRunner, old: str | None, new: str | None) -> list[Search]:
    searches = []
    for case in runner.jobs:
        first = old or default_old(runner.suite, case, runner.agent)
        if not first:
            raise UsageError(f"no baseline of `{case}` records a release; give `--old`")
        versions = runner.between(first, new or default_new(runner.suite, case, runner.agent))
        if len(versions) == 1:
            raise UsageError(f"both ends are {versions[0]} for `{case}`; give `--old` and `--new`")
        searches.append(Search(case, versions))
    return searches
