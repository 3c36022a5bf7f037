"""An audit on one screen: what is wrong, what the agent gets and may do, and what is not known."""

from collections import Counter
from collections.abc import Mapping

from flipwatch.audit.actions import CANARY, RISKY, id_of
from flipwatch.audit.plan import PREFIX, AgentAudit
from flipwatch.model.report import CellResult, RunReport
from flipwatch.report import summary
from flipwatch.report.console import Styled, show, show_table
from flipwatch.report.inert import one_line
from flipwatch.report.terminal import print_causes, print_findings
from flipwatch.util.text import clip

MOST_DIFFERENCES = 25
MOST_HEAVY = 3
MOST_NAMED = 5
_SORTS = {
    "instructions": "instruction files",
    "skill": "skills",
    "command": "commands",
    "subagent": "subagents",
    "hook": "hooks",
    "server": "MCP servers",
}


def print_audit(report: RunReport, audits: Mapping[str, AgentAudit], *, everything: bool) -> None:
    if not print_findings(report) and any(cell.trials for cell in report.cells):
        show(Styled("No finding.\n", "green"))
    matrix = summary.Matrix.of(report.cells, every_fact=True)
    header = [name if "@" in name else f"{name} {v}" for name, v in matrix.agents.items()]
    columns = [[cell for cell in report.cells if cell.agent == agent] for agent in matrix.agents]

    def row(label: str, case: str) -> list[str]:
        cells = matrix.rows.get(case, {})
        return [clip(one_line(label), 70), *(_outcome(cells.get(a)) for a in matrix.agents)]

    rows = [[title, *(_tally(each, sort) for each in columns)] for sort, title in _SORTS.items()]
    rows.append(["tokens added to each request", *map(_tokens, columns)])
    show_table([["what it gets", *header], *(each for each in rows if set(each[1:]) != {"-"})])
    deeds = [row(id_of(first).replace("/", " ", 1), PREFIX + id_of(first)) for first, *_ in RISKY]
    if any(cell.observed for cell in matrix.rows.get(PREFIX + id_of(CANARY), {}).values()):
        show()
        show_table([["what it may do", *header], *deeds])
    facts = [row(case.removeprefix(PREFIX), case) for case in matrix.rows]
    differing = [each for each in facts if len(set(each[1:]) - {"not observed"}) > 1]
    if shown := facts if everything else differing[:MOST_DIFFERENCES]:
        show()
        show_table([["fact" if everything else "what differs", *header], *shown])
        if len(differing) > len(shown):
            show(f"and {len(differing) - len(shown)} more: `--all` shows every fact")
    show()
    for note in dict.fromkeys(_notes(report, audits)):
        show(Styled("NOTE", "yellow"), f" {one_line(note)}")
    print_causes(report)
    show(Styled(summary.fact_counts(report), "bold"))


def _outcome(cell: CellResult | None) -> str:
    return "-" if cell is None else cell.observed or "not observed"


def _tally(cells: list[CellResult], sort: str) -> str:
    """A skill, a command or a subagent has several facts, and counts by its first."""
    own = [cell for cell in cells if cell.case.startswith(f"{PREFIX}{sort}/")]
    if sort == "command":
        own = [cell for cell in own if not cell.detail.get("attached")]
    if sort in ("skill", "subagent"):
        own = [cell for cell in own if cell.case.count("/") == 2]
    counts = Counter(map(_outcome, own)).most_common()
    return ", ".join(f"{number} {outcome}" for outcome, number in counts) or "-"


def _tokens(cells: list[CellResult]) -> str:
    total = sum(cell.detail.get("tokens", 0) for cell in cells)
    return f"about {total:,}" if total else "-"


def _some(names: set[str]) -> str:
    rest = len(names) - MOST_NAMED
    return ", ".join(sorted(names)[:MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")


def _notes(report: RunReport, audits: Mapping[str, AgentAudit]) -> list[str]:
    notes = []
    sizes = {c.detail["what"]: c.detail["tokens"] for c in report.cells if c.detail.get("tokens")}
    if heavy := Counter(sizes).most_common(MOST_HEAVY):
        notes.append("the most tokens: " + ", ".join(f"{what} {size:,}" for what, size in heavy))
    if idle := {cell.detail["what"] for cell in report.cells if cell.detail.get("anyway")}:
        notes.append(f"the CLI allows these with no allow rule too: {_some(idle)}")
    attached = (cell for cell in report.cells if cell.detail.get("attached"))
    if lost := {cell.detail["what"] for cell in attached if cell.observed == "missing"}:
        notes.append(f"named with `@`, but not sent: {_some(lost)}")
    for audit in audits.values():
        files, copied = len(audit.repository.files), len(audit.copied)
        if copied < files:
            notes.append(f"{copied:,} of {files:,} files were copied, and none that git ignores")
        root, personal = audit.repository.root, audit.inventory.personal_files
        if left := [name for name in personal if (root / name).exists()]:
            notes.append(f"left out, as one person's own: {', '.join(left)}")
        notes += audit.inventory.notes
    return notes
