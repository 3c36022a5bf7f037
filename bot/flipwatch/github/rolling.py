"""The rolling pull request, which carries changed baselines to the base branch."""

import re
from dataclasses import dataclass, field
from urllib.parse import quote

from flipwatch.github import markers
from flipwatch.github.commits import commit_cells
from flipwatch.github.desk import Desk
from flipwatch.github.errors import GitHubError
from flipwatch.github.ledger import Finding, Ledger, Thread
from flipwatch.github.markers import Marker, Render
from flipwatch.github.objects import Pull
from flipwatch.github.remote import Remote, Tree
from flipwatch.github.topics import DRIFT
from flipwatch.report.accept import prepare
from flipwatch.report.figures import count
from flipwatch.suite import Suite

ROLLING = "baselines"
NOT_PERMITTED = "not permitted to create or approve pull requests"
SETTING = "Allow GitHub Actions to create and approve pull requests"


def has_proposals(ledger: Ledger) -> bool:
    """A quiet correction rides along with the others, but is no reason for a pull request."""
    return any(each.cell.status != "same" for each in ledger.proposals.findings())


@dataclass(frozen=True)
class Proposal:
    """What the pull request should hold."""

    findings: list[Finding] = field(default_factory=list)
    commit: str | None = None
    stamp: str = ""
    """The trailer that names the base which it was built on."""


def propose(ledger: Ledger, base: Suite, tree: Tree | None) -> Proposal:
    """Commit the ledger's proposals, but for those that the base has overtaken by an edit."""
    findings = list(ledger.proposals.findings())
    cells = [each.cell for each in findings]
    stamp = f"Flipwatch-Base: {tree and tree.commit}"
    if tree:
        cells = commit_cells(tree, base, cells, stamp, seal=True)
    else:
        cells = prepare(base, cells)[0].cells
    taken = {(cell.case, cell.agent) for cell in cells}
    findings = [each for each in findings if each.item.cell in taken]
    return Proposal(findings, tree.commit if tree else None, stamp)


class Rolling:
    def __init__(
        self, desk: Desk, ledger: Ledger, remote: Remote | None, proposal: Proposal
    ) -> None:
        self._desk = desk
        self._client = desk.client
        self._ledger = ledger
        self._remote = remote
        self._proposal = proposal
        self._findings = proposal.findings
        self._items = [each.item for each in self._findings if each.cell.status != "same"]
        folder = "-".join(re.findall(r"\w+", desk.prefix))
        self._branch = f"{desk.settings.branch}-{folder}" if folder else desk.settings.branch

    def sync(self) -> None:
        threads = self._ledger.threads
        if not self._items and ROLLING not in threads:
            return
        thread = threads.get(ROLLING) or Thread()
        pull = self._find(thread)
        if not self._items:
            self._withdraw(pull)
        elif pull and pull.closed and set(self._items) <= set(thread.shown(pull)):
            threads[ROLLING] = Thread(number=pull.number, items=thread.shown(pull), closed=True)
        elif self._remote is None:
            self._open()
        elif self._push(self._remote, pull):
            if pull and not pull.closed:
                self._update(pull, thread)
            else:
                self._open()

    def _find(self, thread: Thread) -> Pull | None:
        """Whoever opened it: a person may have followed the compare link."""
        known = self._client.pull(thread.number) if thread.number else None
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
            self._desk.outcome.notices.append(f"{notice}; delete it to have it rebuilt")
            return False
        if tip is None or not _same(remote, tip, self._proposal):
            remote.push(self._proposal.commit, self._branch, over=tip)
            self._desk.outcome.did("push", f"the branch {self._branch}")
        return True

    def _open(self) -> None:
        desk, title = self._desk, self._title()
        marker = Marker(topic=desk.topic(ROLLING), items=self._items, title=markers.digest(title))
        body = markers.write(marker, self._renderer())
        fields = {"title": title, "body": body, "head": self._branch, "base": desk.base}
        try:
            pull = self._client.open_pull(fields)
        except GitHubError as error:
            if NOT_PERMITTED in str(error):
                return self._offer_link()
            # A run that raced this one was first.
            if error.status in (409, 422) and self._client.pulls_from(self._branch, "open"):
                return None
            raise
        desk.outcome.did("open", "a pull request", url=pull.html_url, title=title, body=body)
        return self._adopt(pull, Thread())

    def _offer_link(self) -> None:
        refs = f"{quote(self._desk.base)}...{quote(self._branch)}"
        self._ledger.compare_url = f"{self._client.context.url}/compare/{refs}?expand=1"
        self._desk.outcome.notices.append(
            f"Actions may not open pull requests here. Open {self._ledger.compare_url}, or turn on "
            f'"{SETTING}" under Settings > Actions > General'
        )

    def _update(self, pull: Pull, thread: Thread) -> None:
        if fields := markers.revision(pull, self._title(), self._items, self._renderer()):
            self._client.edit(pull, **fields)
            where, body = f"pull request #{pull.number}", fields.get("body", "")
            self._desk.outcome.did("edit", where, url=pull.html_url, body=body)
        self._adopt(pull, thread)

    def _adopt(self, pull: Pull, thread: Thread) -> None:
        """Labels are added once, so that one which a person takes off stays off."""
        self._ledger.compare_url = None
        if thread.number != pull.number:
            self._client.add_labels(pull, self._desk.settings.labels)
        self._ledger.threads[ROLLING] = Thread(number=pull.number, items=self._items)

    def _withdraw(self, pull: Pull | None) -> None:
        remote, outcome = self._remote, self._desk.outcome
        tip = remote and remote.fetch(self._branch)
        if remote and tip and remote.is_sealed(tip):
            if pull and not pull.closed:
                note = "Nothing is left to accept: these cells have recovered, or were accepted."
                fields = markers.revision(pull, pull.title, [], lambda *_: note)
                self._client.edit(pull, state="closed", **fields)
                outcome.did("close", f"pull request #{pull.number}", url=pull.html_url)
            remote.push(None, self._branch, over=tip)
            outcome.did("delete", f"the branch {self._branch}")
        self._ledger.compare_url = None
        self._ledger.threads[ROLLING] = Thread()
        if not has_proposals(self._ledger):
            del self._ledger.threads[ROLLING]

    def _title(self) -> str:
        agents = sorted({item.agent for item in self._items})
        whose = " and ".join(agents) if len(agents) <= 2 else count(len(agents), "agent")
        return self._desk.title(f"Update {count(len(self._findings), 'baseline')} of {whose}")

    def _renderer(self) -> Render:
        return self._desk.renderer("rolling", findings=self._findings, closes=self._closes())

    def _closes(self) -> list[int]:
        """The issues that a merge leaves nothing in."""
        proposed = {item.cell for item in self._items}
        return sorted(
            thread.number
            for name, thread in self._ledger.threads.items()
            if name.startswith(DRIFT) and thread.number and not thread.closed
            if all(item.cell in proposed for item in thread.items)
        )


def _same(remote: Remote, pushed: str, proposal: Proposal) -> bool:
    """The same files on the same base. The commits' ids differ, as they hold the time."""
    commits = (pushed, str(proposal.commit))
    old, new = (remote.git("cat-file", "commit", each).splitlines() for each in commits)
    return old[0] == new[0] and proposal.stamp in old
