"""What a run changes in the bot's state. Pure, and harmless to apply twice."""

from collections.abc import Callable
from dataclasses import dataclass

from flipwatch.decide.kind import History
from flipwatch.decide.upgrade import judge_upgrade
from flipwatch.github.publish.state import (
    BotState,
    CellRecord,
    CellRecords,
    Data,
    Reason,
    Upgrade,
    change_of,
)
from flipwatch.model.agent import covers
from flipwatch.model.baseline import Baseline
from flipwatch.model.report import CellResult, RunReport
from flipwatch.report.summary import setup_tokens
from flipwatch.suite import Suite
from flipwatch.suite.cases import is_reserved

# What a baseline records beside its verdict and figures, and a later flip is explained by.
CIRCUMSTANCES = {"kind", "expected", "fingerprint", "model", "settings", "subject"}
FROM_THE_CASE = ("owners", "path", "hypothesis")


def apply_run(
    data: Data,
    report: RunReport,
    suite: Suite,
    base: Callable[[], Suite],
    run_url: str | None,
    *,
    evidence_url: str | None = None,
    scheduled: bool = False,
) -> None:
    _Run(report, suite, base, run_url, evidence_url, scheduled).apply(data.state, data.history)


@dataclass
class _Run:
    report: RunReport
    suite: Suite
    """The checkout's."""
    base: Callable[[], Suite]
    """The base branch's, which may be ahead. It is fetched only if something stands."""
    run_url: str | None = None
    evidence_url: str | None = None
    scheduled: bool = False

    def apply(self, state: BotState, published: History) -> None:
        """`published` tells which cells a later run has already spoken for."""
        for records in (state.flips, state.proposals, state.errors):
            self._retire(records, by_baseline=records is not state.errors)
        for cell in self.report.cells:
            if self._counts(cell) and not self._superseded(cell, published):
                self._observe(state, cell)
        self._beat(state)
        state.troubles.pop("invalid", None)
        if not (self.report.cancelled or self.report.options.cases):
            state.setup_tokens |= setup_tokens(self.report)
        retire_upgrades(state, self.suite)

    def _counts(self, cell: CellResult) -> bool:
        if self.report.options.models and cell.agent not in self.suite.agents:
            return False
        # A cancelled run's other decisions rest on whatever trials happened to finish.
        return cell.status == "flipped" if self.report.cancelled else cell.status != "skipped"

    def _superseded(self, cell: CellResult, published: History) -> bool:
        for entry in reversed(published.get((cell.case, cell.agent), ())):
            if entry.trials:
                return bool(self.report.id) and entry.run > self.report.id
        return False

    def _observe(self, state: BotState, cell: CellResult) -> None:
        if cell.status == "error":
            self._keep(state.errors, cell)
            return
        state.errors.end(cell, "judged again")
        if cell.status == "suspect" or self._accepted_meanwhile(cell):
            return
        if cell.status == "flipped":
            self._keep(state.flips, cell)
        elif cell.status == "same" or (cell.proposed and cell.verdict == cell.expected):
            state.flips.end(cell, "recovered")
        if cell.proposed:
            self._keep(state.proposals, cell)
        elif cell.status == "same" or self._outdates(state.proposals, cell):
            state.proposals.end(cell, "withdrawn")

    def _outdates(self, records: CellRecords, cell: CellResult) -> bool:
        """A run with too few trials for a proposal leaves an earlier one that it agrees with."""
        old = records.get(cell.case, cell.agent)
        return old is not None and _facts(old.cell) != _facts(cell)

    def _keep(self, records: CellRecords, cell: CellResult) -> None:
        old = records.get(cell.case, cell.agent)
        if old is None or _facts(old.cell) != _facts(cell):
            records.put(record_of(cell, self.report, self.run_url, self.evidence_url))
            return
        update = {name: getattr(cell, name) for name in FROM_THE_CASE}
        if cell.culprit and not (old.cell.culprit and old.cell.culprit.first_changed):
            update["culprit"] = cell.culprit
        if cell.proposed and _circumstances(cell.proposed) != _circumstances(old.cell.proposed):
            update["proposed"] = cell.proposed
        old.cell = old.cell.model_copy(update=update)
        old.latest_version = cell.version if cell.version != old.cell.version else None

    def _accepted_meanwhile(self, cell: CellResult) -> bool:
        """The base branch took this very change while the run was under way."""
        if cell.status != "flipped" and not cell.proposed:
            return False
        now = _baseline(self.base(), cell)
        wanted = cell.proposed.expected if cell.proposed else cell.verdict
        return bool(now and now.expected == wanted and _identity(now) != _identity(cell.baseline))

    def _retire(self, records: CellRecords, *, by_baseline: bool) -> None:
        ran = {(cell.case, cell.agent): cell for cell in self.report.cells}
        for old in [finding.cell for finding in records.findings()]:
            new = ran.get((old.case, old.agent))
            reason: Reason | None = None
            if new is None and not (_has(self.suite, old) or _has(self.base(), old)):
                reason = "removed"
            elif by_baseline and _moved(self.base(), old):
                # A checkout whose baselines were never pushed differs from the base for good.
                unpushed = new and new.status == "flipped" and new.baseline == old.baseline
                reason = None if unpushed and not self._accepted_meanwhile(old) else "accepted"
            if reason:
                records.end(old, reason)

    def _beat(self, state: BotState) -> None:
        """Recorded work, the release watch and a part run by hand say nothing of the schedule."""
        started, options = self.report.started, self.report.options
        if options.cells is not None or (options.is_filtered and not self.scheduled):
            return
        ran_agents = any(cell.scope != "recorded" for cell in self.report.attempted)
        whole = started and ran_agents and not self.report.cancelled
        if started and whole and (state.heartbeat is None or started > state.heartbeat):
            state.heartbeat, state.overdue_hours, state.overdue_cause = started, None, None
            state.troubles.pop("stopped", None)


def retire_upgrades(state: BotState, suite: Suite) -> None:
    """Those whose pin has moved."""
    for name, upgrade in list(state.upgrades.items()):
        agent = suite.agents.get(name) or suite.config.agents.get(name)
        if agent and upgrade.good and agent.version == upgrade.good.version != upgrade.version:
            upgrade.pinned, upgrade.good = agent.version, None  # the newest is still bad
        elif agent is None or agent.version != upgrade.pinned:
            del state.upgrades[name]


def apply_upgrade(
    state: BotState,
    report: RunReport,
    name: str,
    upgrade: Upgrade,
    run_url: str | None,
    evidence_url: str | None = None,
) -> None:
    """Record what the cells of the agent `name` did on a release that it is not pinned to."""
    cells = [cell for cell in report.attempted if covers([name], cell.agent)]
    standing = {
        (cell.case, cell.agent): flip.cell.verdict
        for cell in cells
        if (flip := state.flips.get(cell.case, cell.agent))
        if (flip.cell.fingerprint, flip.cell.expected) == (cell.fingerprint, cell.expected)
    }
    found, old = judge_upgrade(cells, standing), state.upgrades.get(name)
    new = upgrade.model_copy(update={"judged": found.judged})
    new.obstacles = [record_of(cell, report, run_url, evidence_url) for cell in found.obstacles]
    new.gains = [record_of(cell, report, run_url, evidence_url) for cell in found.gains]
    if new.verdict == "safe":
        new.good = new.as_good(run_url)
    elif old and old.good and old.pinned == new.pinned and old.good.version != new.version:
        new.good = old.good
    if old is None or _upgrade_facts(old) != _upgrade_facts(new):
        state.upgrades[name] = new


def record_of(
    cell: CellResult, report: RunReport, run_url: str | None, evidence_url: str | None = None
) -> CellRecord:
    day = report.started.date() if report.started else None
    kept = cell.model_copy(update={"history": [], "usage": None})
    return CellRecord(cell=kept, day=day, run_url=run_url, evidence_url=evidence_url)


def _facts(cell: CellResult) -> object:
    return cell.status, change_of(cell), cell.fingerprint


def _upgrade_facts(upgrade: Upgrade) -> object:
    obstacles = [
        (each.item, bool(each.cell.culprit)) for each in (*upgrade.obstacles, *upgrade.gains)
    ]
    return upgrade.pinned, upgrade.version, upgrade.verdict, obstacles


def _circumstances(baseline: Baseline | None) -> object:
    return baseline and baseline.model_dump(include=CIRCUMSTANCES)


def _identity(baseline: Baseline | None) -> object:
    """A person's note on a baseline does not make it another."""
    return baseline and (baseline.expected, baseline.fingerprint, baseline.run)


def _baseline(suite: Suite, cell: CellResult) -> Baseline | None:
    return suite.baseline(cell.case, cell.agent)


def _moved(suite: Suite, cell: CellResult) -> bool:
    """Whether the suite expects something other than what the cell was compared with."""
    if baseline := _baseline(suite, cell):
        return _identity(baseline) != _identity(cell.baseline)
    case, agent = suite.cases.get(cell.case), suite.agents.get(cell.agent)
    return bool(case and agent and case.overridden(agent.cli).expected != cell.expected)


def _has(suite: Suite, cell: CellResult) -> bool:
    if cell.case in suite.cases:
        return cell.agent in suite.agents_for(cell.case)
    if not is_reserved(cell.case):
        return False
    # No case file stands for these, so deleting the baseline is how one is dropped.
    dropped = cell.baseline is not None and _baseline(suite, cell) is None
    return not dropped and (cell.scope == "recorded" or cell.agent in suite.agents)
