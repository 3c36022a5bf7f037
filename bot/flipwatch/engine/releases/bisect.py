"""Finds the first release with a case's new behaviour. Several searches share each install."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from flipwatch.engine.releases.lab import Halted, ReleaseRunner, at_least
from flipwatch.engine.releases.search import Bracket
from flipwatch.engine.releases.sides import MOST_LIVE_TRIALS, Ends, enough_trials
from flipwatch.engine.releases.wording import changed, unchanged, unclear
from flipwatch.model.bisection import Bisection, CaseBisection
from flipwatch.model.timeline import Measurement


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
