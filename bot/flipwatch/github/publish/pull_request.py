"""Accepted baselines as commits: in the rolling pull request, or on a pull request's branch."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from flipwatch.github.api.client import GitHubError
from flipwatch.github.api.context import Context, Pull
from flipwatch.github.api.remote import Remote, Tree
from flipwatch.github.publish import markers
from flipwatch.github.publish.issues import DRIFT
from flipwatch.github.publish.markers import Marker, Render
from flipwatch.github.publish.publication import Publication
from flipwatch.github.publish.state import BotState, CellRecord, PostState, change_of
from flipwatch.model.report import CellResult, RunReport
from flipwatch.report import inert
from flipwatch.report.accept import prepare
from flipwatch.report.inert import one_line
from flipwatch.suite import Suite, load_suite
from flipwatch.util.text import clip, count

MESSAGE_LINES = 200

ROLLING = "baselines"
NOT_PERMITTED = "not permitted to create or approve pull requests"
SETTING = "Allow GitHub Actions to create and approve pull requests"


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
            path.unlink() if data is None else path.write_bytes(data)
        if tree.record(
            accepted.files, f"{_message(agent, accepted.cells)}\n\n{trailer}", seal=seal
        ):
            committed += accepted.cells
    return committed


def _message(agent: str, cells: list[CellResult]) -> str:
    """GitHub acts on mentions and closing keywords in a commit message too."""
    lines = [f"Update {count(len(cells), 'baseline')} of {inert.text(agent)}", ""]
    for cell in cells[:MESSAGE_LINES]:
        version = f" on {clip(cell.version, 60)}" if cell.version else ""
        lines.append(inert.text(f"{cell.case}: {change_of(cell)}{version} ({cell.status})"))
    if len(cells) > MESSAGE_LINES:
        lines.append(f"and {len(cells) - MESSAGE_LINES} more")
    return "\n".join(lines)


def has_proposals(state: BotState) -> bool:
    """A quiet correction rides along with the others, but is no reason for a pull request."""
    return any(each.cell.status != "same" for each in state.proposals.findings())


@dataclass(frozen=True)
class Proposal:
    """What the pull request should hold."""

    findings: list[CellRecord] = field(default_factory=list)
    commit: str | None = None
    stamp: str = ""
    """The trailer that names the base which it was built on."""


def propose(state: BotState, base: Suite, tree: Tree | None) -> Proposal:
    """Commit the state's proposals, but for those that the base has overtaken by an edit."""
    findings = list(state.proposals.findings())
    cells = [each.cell for each in findings]
    stamp = f"Flipwatch-Base: {tree and tree.commit}"
    if tree:
        cells = commit_cells(tree, base, cells, stamp, seal=True)
    else:
        cells = prepare(base, cells)[0].cells
    taken = {(cell.case, cell.agent) for cell in cells}
    findings = [each for each in findings if each.item.cell in taken]
    return Proposal(findings, tree.commit if tree else None, stamp)


class BaselinePullRequest:
    def __init__(
        self, publication: Publication, state: BotState, remote: Remote | None, proposal: Proposal
    ) -> None:
        self._publication = publication
        self._client = publication.client
        self._state = state
        self._remote = remote
        self._proposal = proposal
        self._findings = proposal.findings
        self._items = [each.item for each in self._findings if each.cell.status != "same"]
        folder = "-".join(re.findall(r"\w+", publication.prefix))
        self._branch = (
            f"{publication.settings.branch}-{folder}" if folder else publication.settings.branch
        )

    def sync(self) -> None:
        threads = self._state.threads
        if not self._items and ROLLING not in threads:
            return
        post_state = threads.get(ROLLING) or PostState()
        pull = self._find(post_state)
        if not self._items:
            self._withdraw(pull)
        elif pull and pull.closed and set(self._items) <= set(post_state.shown(pull)):
            threads[ROLLING] = PostState(
                number=pull.number, items=post_state.shown(pull), closed=True
            )
        elif self._remote is None:
            self._open()
        elif self._push(self._remote, pull):
            if pull and not pull.closed:
                self._update(pull, post_state)
            else:
                self._open()

    def _find(self, post_state: PostState) -> Pull | None:
        """Whoever opened it: a person may have followed the compare link."""
        known = self._client.pull(post_state.number) if post_state.number else None
        if known and not (known.closed and self._items):
            return known
        pulls = self._client.pulls_from(self._branch, "open")
        if not pulls and not known and self._items:
            pulls = self._client.pulls_from(self._branch, "closed")
        return pulls[-1] if pulls else known

    def _push(self, remote: Remote, pull: Pull | None) -> bool:
        """Whether the branch now holds the proposals."""
        tip = remote.fetch(self._branch)
        # A closed pull request keeps its commits, so a person's work there is not lost.
        kept = pull is not None and pull.closed and pull.head.sha == tip
        if tip and not kept and not remote.is_sealed(tip):
            notice = f"somebody has pushed to `{self._branch}`, so it is left alone"
            self._publication.outcome.notices.append(f"{notice}; delete it to have it rebuilt")
            return False
        if tip is None or not _same(remote, tip, self._proposal):
            remote.push(self._proposal.commit, self._branch, over=tip)
            self._publication.outcome.did("push", f"the branch {self._branch}")
        return True

    def _open(self) -> None:
        publication, title = self._publication, self._title()
        marker = Marker(
            topic=publication.topic(ROLLING), items=self._items, title=markers.digest(title)
        )
        body = markers.write(marker, self._renderer())
        fields = {"title": title, "body": body, "head": self._branch, "base": publication.base}
        try:
            pull = self._client.open_pull(fields)
        except GitHubError as error:
            if NOT_PERMITTED in str(error):
                return self._offer_link()
            # A run that raced this one was first.
            if error.status in (409, 422) and self._client.pulls_from(self._branch, "open"):
                return None
            raise
        publication.outcome.did("open", "a pull request", url=pull.html_url, title=title, body=body)
        return self._adopt(pull, PostState())

    def _offer_link(self) -> None:
        refs = f"{quote(self._publication.base)}...{quote(self._branch)}"
        self._state.compare_url = f"{self._client.context.url}/compare/{refs}?expand=1"
        self._publication.outcome.notices.append(
            f"Actions may not open pull requests here. Open {self._state.compare_url}, or turn on "
            f'"{SETTING}" under Settings > Actions > General'
        )

    def _update(self, pull: Pull, post_state: PostState) -> None:
        if fields := markers.revision(pull, self._title(), self._items, self._renderer()):
            self._client.edit(pull, **fields)
            where, body = f"pull request #{pull.number}", fields.get("body", "")
            self._publication.outcome.did("edit", where, url=pull.html_url, body=body)
        self._adopt(pull, post_state)

    def _adopt(self, pull: Pull, post_state: PostState) -> None:
        """Labels are added once, so that one which a person takes off stays off."""
        self._state.compare_url = None
        if post_state.number != pull.number:
            self._client.add_labels(pull, self._publication.settings.labels)
        self._state.threads[ROLLING] = PostState(number=pull.number, items=self._items)

    def _withdraw(self, pull: Pull | None) -> None:
        remote, outcome = self._remote, self._publication.outcome
        tip = remote and remote.fetch(self._branch)
        if remote and tip and remote.is_sealed(tip):
            if pull and not pull.closed:
                note = "Nothing is left to accept: these cells have recovered, or were accepted."
                fields = markers.revision(pull, pull.title, [], lambda *_: note)
                self._client.edit(pull, state="closed", **fields)
                outcome.did("close", f"pull request #{pull.number}", url=pull.html_url)
            remote.push(None, self._branch, over=tip)
            outcome.did("delete", f"the branch {self._branch}")
        self._state.compare_url = None
        self._state.threads[ROLLING] = PostState()
        if not has_proposals(self._state):
            del self._state.threads[ROLLING]

    def _title(self) -> str:
        agents = sorted({item.agent for item in self._items})
        whose = " and ".join(agents) if len(agents) <= 2 else count(len(agents), "agent")
        return self._publication.title(
            f"Update {count(len(self._findings), 'baseline')} of {whose}"
        )

    def _renderer(self) -> Render:
        return self._publication.renderer("rolling", findings=self._findings, closes=self._closes())

    def _closes(self) -> list[int]:
        """The issues that a merge leaves nothing in."""
        proposed = {item.cell for item in self._items}
        return sorted(
            post_state.number
            for name, post_state in self._state.threads.items()
            if name.startswith(DRIFT) and post_state.number and not post_state.closed
            if all(item.cell in proposed for item in post_state.items)
        )


def _same(remote: Remote, pushed: str, proposal: Proposal) -> bool:
    """The same files on the same base. The commits' ids differ, as they hold the time."""
    commits = (pushed, str(proposal.commit))
    old, new = (remote.git("cat-file", "commit", each).splitlines() for each in commits)
    return old[0] == new[0] and proposal.stamp in old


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
