"""Finds the first release with a case's new behaviour. Several searches share each install."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from pydantic import computed_field

from flipwatch.agents.install import version_key
from flipwatch.decide.kind import CaseCell, enough_trials
from flipwatch.engine.store import history_before, open_run
from flipwatch.model.base import Record
from flipwatch.model.errors import ExitCode, UsageError
from flipwatch.model.report import CellResult, RunOptions
from flipwatch.releases.measurement import (
    MOST_LIVE_TRIALS,
    Bracket,
    Ends,
    Measurement,
)
from flipwatch.releases.runner import Halted, ReleaseRunner, at_least
from flipwatch.releases.versions import VersionSource, one_agent
from flipwatch.suite import Suite
from flipwatch.suite.select import select_cells, unmatched_selectors

BISECTION_FORMAT = 1

_VERBS = {"pass": "passes", "fail": "fails", "flaky": "is flaky"}


class CaseBisection(Record):
    case: str
    old: str
    new: str
    status: Literal["found", "range", "same", "error", "skipped"]
    summary: str
    last_unchanged: str | None = None
    first_changed: str | None = None
    """None unless the status is `found`."""
    changed_by: str | None = None
    """The first release that was seen with the new behaviour."""
    candidates: list[str] = []
    """The releases of which one is the first with the new behaviour."""
    measurements: list[Measurement] = []
    """Oldest release first."""

    def measured(self, version: str | None) -> Measurement:
        return next(each for each in self.measurements if each.version == version)


class Bisection(Record):
    format: int = BISECTION_FORMAT
    agent: str
    releases: int = 0
    """How many there are from the old end to the new one, both included."""
    installs: int = 0
    """Downloads or builds that this command started."""
    stopped: str | None = None
    cases: list[CaseBisection] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def first_changed(self) -> str | None:
        """With several cases, only if it is the same release for all."""
        return _common({each.first_changed for each in self.cases})

    @computed_field  # type: ignore[prop-decorator]
    @property
    def last_unchanged(self) -> str | None:
        return _common({each.last_unchanged for each in self.cases})

    @property
    def exit_code(self) -> ExitCode:
        statuses = {each.status for each in self.cases}
        if statuses & {"range", "error"}:
            return ExitCode.NOT_JUDGED
        if "found" in statuses:
            return ExitCode.OK
        return ExitCode.GATE_NOT_MET if "same" in statuses else ExitCode.NOTHING_RAN


def _common(versions: set[str | None]) -> str | None:
    return versions.pop() if len(versions) == 1 else None


@dataclass(eq=False)
class Search:
    case: str
    versions: list[str]
    """From the old end to the new one."""
    seen: dict[str, Measurement] = field(default_factory=dict)
    ends: Ends | None = None
    """Set once both ends are judged."""
    bracket: Bracket | None = None
    """Set once they are known to differ."""

    @property
    def next_version(self) -> str | None:
        index = self.bracket.next_index() if self.bracket else None
        return None if index is None else self.versions[index]


def bisect(runner: ReleaseRunner, searches: list[Search]) -> Bisection:
    stopped = None
    try:
        _check_ends(runner, [each for each in searches if not runner.jobs[each.case].skipped])
        while votes := Counter(filter(None, (each.next_version for each in searches))):
            _step(runner, searches, votes.most_common(1)[0][0])
    except Halted as reason:
        stopped = str(reason)
    return Bisection(
        agent=runner.agent,
        releases=len({version for each in searches for version in each.versions}),
        installs=runner.source.installs,
        stopped=stopped,
        cases=[_result(runner, each, stopped) for each in searches],
    )


def _check_ends(runner: ReleaseRunner, searches: list[Search]) -> None:
    """Live ends that differ, but not yet clearly, get more trials."""
    rounds = 1
    while searches:
        _measure_ends(runner, searches, rounds)
        again = []
        for search in searches:
            case = runner.jobs[search.case].cell.case
            old, new = search.seen[search.versions[0]], search.seen[search.versions[-1]]
            search.ends = Ends(case, old, new) if old.verdict and new.verdict else None
            comparison = search.ends.compare() if search.ends else None
            if comparison == "differ":
                search.bracket = Bracket(0, len(search.versions) - 1)
            elif comparison == "unclear" and not case.is_probe:
                again += [search] * (min(old.trials, new.trials) < MOST_LIVE_TRIALS)
        searches, rounds = again, rounds + 1


def _measure_ends(runner: ReleaseRunner, searches: list[Search], rounds: int) -> None:
    for version in dict.fromkeys(each.versions[end] for end in (0, -1) for each in searches):
        here = [each for each in searches if version in (each.versions[0], each.versions[-1])]
        needs = {each.case: enough_trials(runner.jobs[each.case].cell.case) for each in here}
        found = runner.measure(version, {case: at_least(n * rounds) for case, n in needs.items()})
        for search in here:
            search.seen[version] = found[search.case]


def _step(runner: ReleaseRunner, searches: Iterable[Search], version: str) -> None:
    """Every search that can learn from this release does, while it is installed."""
    here = [
        (each, each.ends, each.bracket, each.versions.index(version))
        for each in searches
        if each.ends and each.bracket and version in each.versions
        if each.bracket.is_open(each.versions.index(version))
    ]
    found = runner.measure(version, {search.case: ends.more_trials for search, ends, _, _ in here})
    for search, ends, bracket, index in here:
        search.seen[version] = found[search.case]
        bracket.learn(index, ends.side(found[search.case]))


def _result(runner: ReleaseRunner, search: Search, stopped: str | None) -> CaseBisection:
    versions, ends, bracket = search.versions, search.ends, search.bracket
    result = CaseBisection(
        case=search.case,
        old=versions[0],
        new=versions[-1],
        status="error",
        summary=f"The search stopped before both ends were judged: {stopped}.",
        measurements=[search.seen[each] for each in versions if each in search.seen],
    )
    if skipped := runner.jobs[search.case].skipped:
        result.status, result.summary = "skipped", f"It is skipped: {skipped}."
    elif ends and bracket:
        result.last_unchanged = versions[bracket.low]
        result.changed_by = versions[bracket.high]
        result.candidates = versions[bracket.low + 1 : bracket.high + 1]
        result.status = "found" if len(result.candidates) == 1 else "range"
        result.first_changed = result.changed_by if result.status == "found" else None
        result.summary = changed(
            result, ends, runner.source, stopped if search.next_version else None
        )
    elif ends and ends.compare() == "same":
        result.status, result.summary = "same", unchanged(ends, runner.jobs[search.case].cell)
    elif ends:
        result.summary = unclear(ends, stopped)
    elif broken := next((each for each in result.measurements if each.error), None):
        result.summary = f"One end, {broken.version}, could not be judged: {broken.error}."
    return result


def _does(measured: Measurement) -> str:
    return _VERBS.get(str(measured.verdict), f"gives `{measured.verdict}`")


def changed(found: CaseBisection, ends: Ends, source: VersionSource, stopped: str | None) -> str:
    before, after = _does(ends.old), _does(ends.new)
    if before == after:
        before, after = (_fails(end.failing) for end in (ends.old, ends.new))
    story = f"It {before} on {found.last_unchanged} and {after} on {found.changed_by}"
    if found.first_changed:
        return f"{source.title} {found.first_changed} is the first changed {source.noun}. {story}."
    cause = (
        f"The search stopped because {stopped}"
        if stopped
        else "Those that were tried between them would not run, or behaved like neither"
    )
    return (
        f"One of {len(found.candidates)} {source.noun}s of {source.title} changed it, from "
        f"{found.candidates[0]} to {found.changed_by}. {story}. {cause}."
    )


def unchanged(ends: Ends, cell: CaseCell) -> str:
    old, new = ends.old, ends.new
    story = f"It {_does(old)} on both {old.version} and {new.version}"
    baseline = cell.baseline
    if cell.edited:
        return f"{story}. The case was edited after its baseline was recorded."
    if cell.expected in (None, old.verdict):
        return f"{story}, so there is no change to find. `sweep` shows one that came and went."
    story += f", where the baseline says {cell.expected}"
    if baseline and baseline.version and not _is_same(baseline.version, old.version):
        return f"{story} for {baseline.version}. Try `--old {baseline.version}`."
    recorded = baseline if baseline and baseline.fingerprint else None
    if recorded and recorded.subject != cell.subject:
        return f"{story}: a file in `setup.subject` changed, not the CLI."
    if recorded and recorded.settings != cell.settings:
        return f"{story}: the agent's settings changed, not the CLI."
    if cell.case.is_probe:
        return f"{story}: no release between these two is the cause."
    return f"{story}: the model or the service changed, not the CLI."


def unclear(ends: Ends, stopped: str | None) -> str:
    seen = " and ".join(f"{end.outcome} on {end.version}" for end in (ends.old, ends.new))
    if ends.case.is_probe:
        return f"It gave {seen}. A probe whose trials disagree cannot be bisected."
    cause = f" The search stopped because {stopped}." if stopped else ""
    return f"It gave {seen}, which does not show that the two differ.{cause}"


def _fails(graders: list[str]) -> str:
    return "fails " + ", ".join(f"`{label}`" for label in graders)


def _is_same(recorded: str, version: str) -> bool:
    """A commit may be recorded by a shorter name, or as `git describe` prints it."""
    short = recorded.removesuffix("-dirty").rpartition("-g")[2]
    return recorded == version or ("." not in version and version[:7] == short[:7])


def last_results(suite: Suite) -> list[CellResult]:
    with suppress(UsageError):
        return open_run(suite.root).report.cells
    return []


def pinned_release(suite: Suite, agent: str) -> str | None:
    version = suite.agents[agent].version
    return version.removeprefix("v") if version and version_key(version) else None


def default_old(suite: Suite, case: str, agent: str) -> str | None:
    """The baseline's release. For a typed verdict, the last that was seen to bear it out."""
    baseline = suite.baseline(case, agent)
    if baseline and baseline.version:
        return baseline.version
    entries = history_before(suite.root)[0].get((case, agent), [])
    steady = (each.version for each in reversed(entries) if each.status == "same")
    return next(steady, None) or pinned_release(suite, agent)


def default_new(suite: Suite, case: str, agent: str) -> str | None:
    """The release of the last run, or of the last one that had this cell."""
    for cell in last_results(suite):
        if (cell.case, cell.agent) == (case, agent) and cell.version:
            return cell.version
    entries = history_before(suite.root)[0].get((case, agent))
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
