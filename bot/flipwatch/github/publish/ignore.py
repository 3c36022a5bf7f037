"""What `github.ignore` keeps quiet. The state holds it all, so it returns when an entry ends."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from flipwatch.github.publish.state import BotState
from flipwatch.model.agent import covers
from flipwatch.model.config import Ignored
from flipwatch.model.report import CellResult, RunReport
from flipwatch.suite.select import matches


@dataclass(frozen=True)
class Ignoring:
    """The entries that are in force."""

    entries: Sequence[Ignored] = ()

    @classmethod
    def at(cls, report: RunReport, entries: Sequence[Ignored]) -> Self:
        today = (report.started or datetime.datetime.now(datetime.UTC)).date()
        return cls([each for each in entries if not each.until or today <= each.until])

    @property
    def of_cases(self) -> "Ignoring":
        """For a pull request, whose own flips an ignored release does not excuse."""
        return Ignoring([each for each in self.entries if each.case])

    def entry_for(self, cell: CellResult, version: str | None = None) -> Ignored | None:
        """`version` is a later one on which the cell has done the same."""
        for each in self._of_agent(cell.agent):
            named = not each.case or matches(cell.case, [each.case])
            if named and each.release in (None, version or cell.version):
                return each
        return None

    def applied(self, state: BotState) -> BotState:
        """A copy of the state, as people are to see it."""
        state = state.model_copy(deep=True)
        for records in (state.flips, state.proposals, state.errors):
            for each in list(records.findings()):
                flip = state.flips.get(*each.item.cell) or each
                if self.entry_for(each.cell, flip.latest_version):
                    records.end(each.cell, "ignored")
        for name, upgrade in state.upgrades.items():
            releases = {each.release for each in self._of_agent(name) if not each.case}
            upgrade.excused = [it for it in upgrade.obstacles if self.entry_for(it.cell)]
            upgrade.obstacles = [it for it in upgrade.obstacles if it not in upgrade.excused]
            if upgrade.good and upgrade.good.version in releases:
                upgrade.good = None
            if upgrade.version in releases:
                upgrade.is_ignored = True
            elif upgrade.verdict == "safe":
                upgrade.good = upgrade.as_good(upgrade.good.run_url if upgrade.good else None)
        return state

    def _of_agent(self, agent: str) -> list[Ignored]:
        return [each for each in self.entries if not each.agent or covers([each.agent], agent)]
