"""The issues that the state calls for: one for each agent's drift, for errors, for an upgrade."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import groupby

from flipwatch.github.desk import Publication, mentions
from flipwatch.github.ledger import BotState, CellRecord, CellRecords
from flipwatch.github.markers import Item
from flipwatch.model.report import RunReport
from flipwatch.report.figures import count
from flipwatch.report.inert import text as inert

DRIFT, UPGRADE, NOT_JUDGED = "drift/", "upgrade/", "not-judged"
OVERDUE = "overdue"


@dataclass
class Topic:
    template: str
    title: str
    items: list[Item]
    """With none, there is nothing to report, and the issue is closed."""
    reason: Callable[[Item], str | None]
    """Why an item that was reported is gone. Without a reason it stands."""
    findings: list[CellRecord] = field(default_factory=list)
    values: Mapping[str, object] = field(default_factory=dict)


def wanted_topics(state: BotState) -> list[str]:
    names = [DRIFT + agent for agent in state.flips.standing]
    names += [UPGRADE + agent for agent in state.upgrades]
    return [*names, NOT_JUDGED] if state.errors.standing or state.overdue_hours else names


def topic_of(
    name: str, state: BotState, report: RunReport, publication: Publication
) -> Topic | None:
    if name.startswith(DRIFT):
        return _drift(name.removeprefix(DRIFT), state, report, publication)
    if name.startswith(UPGRADE):
        return _upgrade(name.removeprefix(UPGRADE), state)
    return _not_judged(state, report) if name == NOT_JUDGED else None


def _drift(agent: str, state: BotState, report: RunReport, publication: Publication) -> Topic:
    # Those whose release is known lead.
    flips = sorted(state.flips.of_agent(agent), key=lambda each: each.cell.culprit is None)
    title = f"{agent}: {count(len(flips), 'case')} flipped"
    if len(flips) == 1:
        title = f"{agent}: {flips[0].cell.case} flipped ({flips[0].item.change})"
    releases = {each.cell.culprit and each.cell.culprit.first_changed for each in flips}
    if len(releases) == 1 and (release := releases.pop()):
        title += f" in {inert(release)}"
    values = {
        "agent": agent,
        "owners": mentions([each.cell for each in flips]),
        "compare_url": state.compare_url,
        "pull_request": publication.settings.pull_request,
        "unproposed": [each for each in flips if not state.proposals.get(*each.item.cell)],
    }
    reason = _reasons(state.flips, report, ("same",), "recovered")
    return Topic("drift", title, [each.item for each in flips], reason, flips, values)


def _not_judged(state: BotState, report: RunReport) -> Topic:
    def cause(finding: CellRecord) -> tuple[str, str]:
        return finding.cell.agent, finding.item.change

    errors = sorted(state.errors.findings(), key=cause)
    items = [each.item for each in errors]
    kinds = ", ".join(sorted({item.change for item in items}))
    title = f"{count(len(errors), 'cell')} could not be judged: {kinds}"
    last = state.heartbeat or state.watched_since
    if state.overdue_hours and last:
        title = "The scheduled run is overdue"
        items.append(Item("", "", OVERDUE, f"no run since {last:%Y-%m-%d %H:%M} UTC"))
    judged = ("same", "flipped", "suspect", "new", "edited")
    of_cell = _reasons(state.errors, report, judged, "judged again")

    def reason(item: Item) -> str | None:
        return "a run has finished" if item.status == OVERDUE else of_cell(item)

    causes = [list(group) for _, group in groupby(errors, cause)]
    values = {"causes": causes, "overdue_hours": state.overdue_hours, "last": state.heartbeat}
    return Topic("not_judged", title, items, reason, errors, values)


def _upgrade(agent: str, state: BotState) -> Topic:
    upgrade = state.upgrades.get(agent)
    if upgrade is None:
        return Topic("upgrade", "", [], lambda _: "the pin has moved")
    title = f"{agent}: the upgrade to {inert(upgrade.version)} is {upgrade.verdict}"
    summary = Item("", agent, "upgrade", f"{upgrade.version} is {upgrade.verdict}")
    items = [summary, *(each.item for each in upgrade.obstacles)]
    values = {"agent": agent, "upgrade": upgrade}
    return Topic("upgrade", title, items, lambda _: "no longer so", upgrade.obstacles, values)


def _reasons(
    records: CellRecords, report: RunReport, statuses: tuple[str, ...], word: str
) -> Callable[[Item], str | None]:
    """The run itself can vouch for an item that the state has lost."""
    cells = [] if report.cancelled else report.cells
    settled = {(cell.case, cell.agent) for cell in cells if cell.status in statuses}
    return lambda item: records.reason(item) or (word if item.cell in settled else None)
