"""Accepted baselines as commits: in the rolling pull request, or on a pull request's branch."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from flipwatch.github.api.client import Client, GitHubError
from flipwatch.github.api.context import Context, Pull
from flipwatch.github.api.remote import Remote, Tree
from flipwatch.github.publish import markers
from flipwatch.github.publish.issues import DRIFT, ROLLING, SECOND
from flipwatch.github.publish.markers import Item, Marker, Render
from flipwatch.github.publish.publication import Publication
from flipwatch.github.publish.state import BotState, CellRecord, PostState, change_of
from flipwatch.model.report import CellResult, RunReport
from flipwatch.report import inert
from flipwatch.report.accept import prepare
from flipwatch.report.inert import one_line
from flipwatch.suite import Suite, load_suite
from flipwatch.suite.yaml_models import SUFFIXES
from flipwatch.util.text import clip, count

MESSAGE_LINES = 200

BASE_TRAILER = "Flipwatch-Base: "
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


def share_out(state: BotState) -> dict[str, list[CellRecord]]:
    """The proposals of each rolling pull request. Regressions have one to themselves.

    An open one keeps its sort, so that what somebody has approved does not turn into the other.
    """
    records = list(state.proposals.findings())
    corrections = [each for each in records if each.cell.status == "same"]
    news = [each for each in records if each.cell.status != "same"]
    groups = {sort: [it for it in news if it.cell.is_regression == sort] for sort in (True, False)}
    # A quiet correction rides along with the others, but is no reason for a pull request.
    groups[not groups[False]] += corrections if news else []
    held = {name: _sort_in(state.threads.get(name)) for name in (ROLLING, SECOND)}
    shares: dict[str, list[CellRecord]] = {name: [] for name in held}
    for sort, group in sorted(groups.items(), key=lambda each: each[0] not in held.values()):
        own = [name for name in held if held[name] == sort]
        free = [name for name in held if held[name] is None and not shares[name]]
        if group:
            shares[[*own, *free, SECOND][0]] = sorted(group, key=lambda it: it.item.cell[::-1])
    return shares


def _sort_in(post: PostState | None) -> bool | None:
    if post is None or not post.items:
        return None
    flips = any(item.status == "flipped" for item in post.items)
    return flips if post.regressions is None else post.regressions


@dataclass(frozen=True)
class Proposal:
    """What the pull request should hold."""

    findings: list[CellRecord] = field(default_factory=list)
    commit: str | None = None
    stamp: str = ""
    """The trailer that names the base which it was built on."""


def stamp_of(tree: Tree | None) -> str:
    return f"{BASE_TRAILER}{tree and tree.commit}"


def propose(
    findings: Sequence[CellRecord], base: Suite, tree: Tree | None, stamp: str | None = None
) -> Proposal:
    """Commit the proposals, but for those that the base has overtaken by an edit."""
    cells, stamp = [each.cell for each in findings], stamp or stamp_of(tree)
    if tree:
        cells = commit_cells(tree, base, cells, stamp, seal=True)
    else:
        cells = prepare(base, cells)[0].cells
    taken = {(cell.case, cell.agent) for cell in cells}
    kept = [each for each in findings if each.item.cell in taken]
    return Proposal(kept, tree.commit if tree else None, stamp)


def push_proposal(
    publication: Publication, remote: Remote, proposal: Proposal, branch: str, over: str | None
) -> None:
    commit = str(proposal.commit)
    if publication.settings.signed_commits:
        base = proposal.stamp.removeprefix(BASE_TRAILER)
        commit = remote.signed(publication.client, commit, base)
    remote.push(commit, branch, over=over)
    publication.outcome.did("push", f"the branch {branch}")


def compare_url(publication: Publication, branch: str) -> str:
    refs = f"{quote(publication.base)}...{quote(branch)}"
    return f"{publication.client.context.url}/compare/{refs}?expand=1"


class BaselinePullRequest:
    """One of the pull requests that the bot keeps in line with its state."""

    def __init__(
        self,
        publication: Publication,
        state: BotState,
        remote: Remote | None,
        proposal: Proposal,
        name: str = ROLLING,
    ) -> None:
        self._publication = publication
        self._client = publication.client
        self._state = state
        self._remote = remote
        self._proposal = proposal
        self._name = name
        self._findings = proposal.findings
        self._items = [each.item for each in self._findings if each.cell.status != "same"]
        self._regressions = any(each.cell.is_regression for each in self._findings)
        self._branch = publication.branch(name.removeprefix(ROLLING))

    def sync(self, *, rebuild: int | None = None) -> None:
        """`rebuild` is the number of a pull request whose branch a person has given back."""
        threads = self._state.threads
        if not self._items and self._name not in threads:
            return
        post_state = threads.get(self._name) or PostState()
        dismissed = post_state.closed and set(self._items) <= set(post_state.items)
        if self._items and dismissed and not rebuild:
            return
        pull = self._find(post_state)
        forced = pull is not None and pull.number == rebuild
        if not self._items:
            self._withdraw(pull, post_state, forced=forced)
        elif pull and pull.closed and set(self._items) <= set(shown := post_state.shown(pull)):
            threads[self._name] = self._told(pull, shown, closed=True)
        elif self._remote is None:
            self._open()
        else:
            try:
                self._bring_up_to_date(self._remote, pull, post_state, forced=forced)
            except GitHubError as error:
                if (pull is None or pull.closed) and not error.wait:
                    threads[self._name] = post_state.model_copy(update={"hindrance": "refused"})
                raise

    def _bring_up_to_date(
        self, remote: Remote, pull: Pull | None, post_state: PostState, *, forced: bool
    ) -> None:
        tip = remote.fetch(self._branch)
        # A closed pull request keeps its commits, so a person's work there is not lost.
        kept = pull is not None and pull.closed and pull.head.sha == tip
        if tip and not (kept or forced or remote.is_sealed(tip)):
            return self._leave_alone(pull, post_state)
        if tip is None or forced or not _same(remote, tip, self._proposal):
            push_proposal(self._publication, remote, self._proposal, self._branch, tip)
        return self._update(pull, post_state) if pull and not pull.closed else self._open()

    def _find(self, post_state: PostState) -> Pull | None:
        """Whoever opened it: a person may have followed the compare link."""
        known = self._client.pull(post_state.number) if post_state.number else None
        if known and not (known.closed and self._items):
            self._branch = known.head.ref or self._branch
            return known
        if self._remote:
            self._branch = self._remote.usable_name(self._branch)
        pulls = self._client.pulls_from(self._branch, "open")
        if not pulls and not known and self._items:
            pulls = self._client.pulls_from(self._branch, "closed")
        return pulls[-1] if pulls else known

    def _leave_alone(self, pull: Pull | None, post_state: PostState) -> None:
        """Once it no longer fits the facts, say so there, and keep a merge from closing issues."""
        outcome = self._publication.outcome
        notice = f"somebody has pushed to `{self._branch}`, so it is left alone"
        outcome.notices.append(f"{notice}; delete it, or comment `/flipwatch rebuild`")
        is_open = pull is not None and not pull.closed
        shown = post_state.shown(pull) if pull and is_open else []
        if is_open and set(shown) == set(self._items):
            return
        if pull and is_open and post_state.hindrance != "edited":
            marker = Marker(topic=self._publication.topic(f"{self._name} is out of date"))
            marker.commit = pull.head.sha
            told = markers.last_comment(self._client, pull.number, marker.topic)
            if not (told and told[1].marker.commit == marker.commit):
                values = {"missing": sorted(set(self._items) - set(shown))}
                values["over"] = sorted(set(shown) - set(self._items))
                body = markers.write(marker, self._publication.renderer("outdated", **values))
                url = self._client.comment(pull.number, body).html_url
                outcome.did("comment", f"pull request #{pull.number}", url=url, body=body)
            if marked := markers.read(pull):
                text = re.sub(r"(?m)^Closes #\d+\n?", "", marked.text)
                self._edit(pull, markers.revision(pull, pull.title, shown, lambda *_: text))
        number = pull.number if pull and is_open else None
        update = {"hindrance": "edited", "number": number, "items": shown}
        self._state.threads[self._name] = post_state.model_copy(update=update)

    def _open(self) -> None:
        publication, title = self._publication, self._title()
        marker = Marker(
            topic=publication.topic(self._name), items=self._items, title=markers.digest(title)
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
        url = compare_url(self._publication, self._branch)
        if self._name == ROLLING or self._regressions:
            self._state.compare_url = url
        self._publication.outcome.notices.append(
            f"Actions may not open pull requests here. Open {url}, or turn on "
            f'"{SETTING}" under Settings > Actions > General'
        )

    def _update(self, pull: Pull, post_state: PostState) -> None:
        self._edit(pull, markers.revision(pull, self._title(), self._items, self._renderer()))
        self._adopt(pull, post_state)

    def _edit(self, pull: Pull, fields: dict[str, str]) -> None:
        if fields:
            self._client.edit(pull, **fields)
            where, body = f"pull request #{pull.number}", fields.get("body", "")
            self._publication.outcome.did("edit", where, url=pull.html_url, body=body)

    def _adopt(self, pull: Pull, post_state: PostState) -> None:
        """Labels are added once, so that one which a person takes off stays off."""
        self._drop_link()
        if post_state.number != pull.number:
            self._client.add_labels(pull, self._publication.settings.labels)
        self._state.threads[self._name] = self._told(pull, self._items)

    def _told(self, pull: Pull, items: list[Item], *, closed: bool = False) -> PostState:
        sort = self._regressions
        return PostState(number=pull.number, items=items, closed=closed, regressions=sort)

    def _drop_link(self) -> None:
        if self._state.compare_url == compare_url(self._publication, self._branch):
            self._state.compare_url = None

    def _withdraw(self, pull: Pull | None, post_state: PostState, *, forced: bool) -> None:
        remote, outcome = self._remote, self._publication.outcome
        tip = remote and remote.fetch(self._branch)
        if remote and tip and (forced or remote.is_sealed(tip)):
            if pull and not pull.closed:
                fields = markers.revision(pull, pull.title, [], lambda *_: self.WITHDRAWN)
                self._client.edit(pull, state="closed", **fields)
                outcome.did("close", f"pull request #{pull.number}", url=pull.html_url)
            remote.push(None, self._branch, over=tip)
            outcome.did("delete", f"the branch {self._branch}")
        elif tip and pull and not pull.closed:
            return self._leave_alone(pull, post_state)
        self._drop_link()
        self._state.threads[self._name] = PostState()
        if not share_out(self._state).get(self._name):
            del self._state.threads[self._name]
        return None

    WITHDRAWN = "Nothing is left to accept: all has recovered, or was accepted or ignored."

    def _title(self) -> str:
        agents = sorted({item.agent for item in self._items})
        whose = " and ".join(agents) if len(agents) <= 2 else count(len(agents), "agent")
        return self._publication.title(
            f"Update {count(len(self._findings), 'baseline')} of {whose}"
        )

    def _renderer(self) -> Render:
        values = {"findings": self._findings, "regressions": self._regressions}
        return self._publication.renderer("rolling", closes=self._closes(), **values)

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
    """The same proposal on the same base. The commits' ids differ, as they hold the time.

    Tables and the badge follow from the rest, so a difference in them alone is one of layout.
    """
    if proposal.stamp not in remote.git("cat-file", "commit", pushed).splitlines():
        return False
    changed = remote.git("diff-tree", "-r", "-z", "--name-only", pushed, str(proposal.commit))
    return not any(name.lower().endswith(SUFFIXES) for name in changed.split("\0"))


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
            commit = str(tree.commit)
            if suite.config.github.signed_commits:
                commit = remote.signed(Client(context), commit, pull.head.sha)
            remote.push(commit, pull.head.ref, over=pull.head.sha)
        return cells
