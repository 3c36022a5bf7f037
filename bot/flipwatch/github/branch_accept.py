"""`/flipwatch accept`: a run's proposals, committed to a pull request's own branch."""

from pathlib import Path

from flipwatch.github.commits import commit_cells
from flipwatch.github.context import Context
from flipwatch.github.errors import GitHubError
from flipwatch.github.objects import Pull
from flipwatch.github.remote import Remote
from flipwatch.model.report import CellResult, RunReport
from flipwatch.report.inert import one_line
from flipwatch.suite import load_suite


def accept_on_branch(
    root: Path, context: Context, pull: Pull, report: RunReport, *, by: str
) -> list[CellResult]:
    """Returns the cells that were committed. `pull.head.sha` is the commit that the run tested."""
    if pull.from_fork:
        raise GitHubError("the bot cannot push to a fork; run `flipwatch accept` there")
    if report.cancelled or report.options.controls:
        return []
    with Remote(root, context) as remote:
        # The default branch's templates write the tables: a pull request's are code.
        trusted = remote.checkout(remote.default_branch).root
        tree = remote.checkout(pull.head.ref)
        if tree.commit != pull.head.sha:
            raise GitHubError(f"`{pull.head.ref}` has moved since the run; ask again")
        suite = load_suite(tree.root, trusted_config=trusted)
        cells = commit_cells(tree, suite, report.cells, f"Requested-by: {one_line(by)}")
        if cells:
            remote.push(tree.commit, pull.head.ref, over=pull.head.sha)
        return cells
