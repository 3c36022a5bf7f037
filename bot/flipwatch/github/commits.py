"""Accepted baselines as commits, one for each agent, so that git history is the record of drift."""

from collections.abc import Sequence

from flipwatch.github.errors import GitHubError
from flipwatch.github.ledger import change_of
from flipwatch.github.remote import Tree
from flipwatch.model.report import CellResult
from flipwatch.report import inert
from flipwatch.report.accept import prepare
from flipwatch.report.figures import count
from flipwatch.suite import Suite

MESSAGE_LINES = 200


def commit_cells(
    tree: Tree, suite: Suite, cells: Sequence[CellResult], trailer: str, *, seal: bool = False
) -> list[CellResult]:
    """Accept the cells in the tree that holds `suite`. Returns those whose baseline changed."""
    committed = []
    for agent in sorted({cell.agent for cell in cells}):
        accepted, contents = prepare(suite, [cell for cell in cells if cell.agent == agent])
        if not accepted.cells:
            continue
        for path in contents:
            if not path.resolve().is_relative_to(tree.top):
                raise GitHubError(f"`{path.name}` leads out of the repository; nothing is written")
        for path, data in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        if tree.record(
            accepted.files, f"{_message(agent, accepted.cells)}\n\n{trailer}", seal=seal
        ):
            committed += accepted.cells
    return committed


def _message(agent: str, cells: list[CellResult]) -> str:
    """GitHub acts on mentions and closing keywords in a commit message too."""
    lines = [f"Update {count(len(cells), 'baseline')} of {inert.text(agent)}", ""]
    for cell in cells[:MESSAGE_LINES]:
        version = f" on {inert.clip(cell.version, 60)}" if cell.version else ""
        lines.append(inert.text(f"{cell.case}: {change_of(cell)}{version} ({cell.status})"))
    if len(cells) > MESSAGE_LINES:
        lines.append(f"and {len(cells) - MESSAGE_LINES} more")
    return "\n".join(lines)
