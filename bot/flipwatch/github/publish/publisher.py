"""Publishing from the base branch: the state first, then GitHub in line with the state.

The state is pushed before anything is written, so whichever run comes next can finish the work.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

from flipwatch.github.api.remote import Remote, Tree
from flipwatch.github.publish.ignore import Ignoring
from flipwatch.github.publish.issues import (
    DRIFT,
    PIN,
    ROLLING,
    SECOND,
    UPGRADE,
    Issues,
    topic_of,
    wanted_topics,
)
from flipwatch.github.publish.pin import PinPullRequest, good_release, propose_pin
from flipwatch.github.publish.publication import Publication
from flipwatch.github.publish.pull_request import (
    BaselinePullRequest,
    Proposal,
    propose,
    share_out,
)
from flipwatch.github.publish.state import (
    DATA_BRANCH,
    BotState,
    Data,
    DataBranch,
    PostState,
)
from flipwatch.github.publish.webhook import announce
from flipwatch.model.agent import family
from flipwatch.model.errors import UsageError
from flipwatch.model.report import RunReport
from flipwatch.suite import Suite, load_suite


class Publisher:
    def __init__(
        self, publication: Publication, suite: Suite, report: RunReport, remote: Remote | None
    ) -> None:
        """Without a remote there is no state to go on, and nothing is kept."""
        self._publication = publication
        self._suite = suite
        self._report = report
        self._remote = remote
        self._branch = DataBranch(remote) if remote else None
        self._ignoring = Ignoring.at(report, publication.settings.ignore)
        self.state = BotState()
        self.rebuild: int | None = None
        """A pull request that is to be rebuilt, although a person has pushed to it."""

    @cached_property
    def _base_tree(self) -> Tree:
        assert self._remote
        return self._remote.checkout(self._publication.base)

    @cached_property
    def _base_suite(self) -> Suite | None:
        try:
            return load_suite(self._base_tree.root) if self._remote else self._suite
        except UsageError as error:
            cause = (
                f"the suite on `{self._publication.base}` does not load, so no baseline is proposed"
            )
            self._publication.outcome.failures.append(f"{cause}: {error.problems[0]}")
            return None

    def base_suite(self) -> Suite:
        return self._base_suite or self._suite

    def record(
        self, message: str, change: Callable[[Data], None], histories: Sequence[Path] = ()
    ) -> None:
        """Change the state, and note there which issues are about to be opened."""

        def change_and_note(data: Data) -> None:
            change(data)
            shown = self._ignoring.applied(data.state)
            due = [name for name, share in share_out(shown).items() if share]
            for name in wanted_topics(shown) + due * self._publication.settings.pull_request:
                data.state.threads.setdefault(name, PostState())
            self.state = data.state

        if self._branch is None:
            return change_and_note(Data(self.state))
        if damage := self._branch.fetch().damage:
            self._publication.outcome.notices.append(damage)
        # If the branch cannot be pushed, people should still hear of a flip.
        with self._publication.outcome.attempt():
            if self._branch.update(message, change_and_note, histories):
                self._publication.outcome.did("push", f"the branch {DATA_BRANCH}")
        return None

    def reconcile(self, only: Callable[[str], bool] = lambda _: True) -> None:
        """Bring the topics that `only` lets through in line with the state."""
        state = self.state = self._ignoring.applied(self.state)
        before = state.model_copy(deep=True)
        outcome, issues = self._publication.outcome, Issues(self._publication, state.threads)
        pulls = [post for name, post in state.threads.items() if name.startswith((ROLLING, PIN))]
        try:
            if only(UPGRADE) and sum(bool(it.number and not it.closed) for it in pulls) > 2:
                with outcome.attempt():
                    self._publication.client.list_pulls_ahead()
            if only(UPGRADE):  # first, as an upgrade that has a pull request needs no issue
                self._sync_pins()
            self._sync_issues(issues, only)
            if only(ROLLING):
                self._sync_rolling()
                if _advice(state) != _advice(before):
                    self._sync_issues(issues, lambda name: name.startswith(DRIFT))
                with outcome.attempt():
                    self._announce(issues)
        finally:
            with outcome.attempt():
                self._save(before)

    def _sync_issues(self, issues: Issues, only: Callable[[str], bool]) -> None:
        outcome = self._publication.outcome
        with outcome.attempt():
            for name in filter(only, sorted({*self.state.threads, *issues.swept})):
                if topic := topic_of(name, self.state, self._report, self._publication):
                    with outcome.attempt():
                        issues.sync(name, topic)

    def _sync_rolling(self) -> None:
        if not self._publication.settings.pull_request:
            return
        for name, share in share_out(self.state).items():
            with self._publication.outcome.attempt():
                if proposal := self.proposal(partial(propose, share)) if share else Proposal():
                    place = (self._publication, self.state, self._remote)
                    BaselinePullRequest(*place, proposal, name).sync(rebuild=self.rebuild)

    def _sync_pins(self) -> None:
        state, outcome = self.state, self._publication.outcome
        agents = {family(name) for name, each in state.upgrades.items() if each.good}
        agents |= {name.removeprefix(PIN) for name in state.threads if name.startswith(PIN)}
        for agent in sorted(agents) if self._publication.settings.pull_request else ():
            with outcome.attempt():
                good = good_release(state, agent, self.base_suite())
                made = good and self.proposal(partial(propose_pin, agent, good), optional=True)
                place = (self._publication, state, self._remote)
                pull = PinPullRequest(*place, made or Proposal(), agent, good if made else None)
                pull.sync(rebuild=self.rebuild)

    def proposal(
        self, make: Callable[[Suite, Tree | None], Proposal], *, optional: bool = False
    ) -> Proposal | None:
        """Made in a copy of its own of the base branch. None if that fails, which is told."""
        if self._base_suite is None:
            return None
        tree = self._remote.tree(self._base_tree.commit) if self._remote else None
        try:
            return make(load_suite(tree.root) if tree else self._base_suite, tree)
        except UsageError as error:
            outcome = self._publication.outcome
            told = outcome.notices if optional else outcome.failures
            told.append(f"{'no upgrade' if optional else 'no baseline'} is proposed: {error}")
            return None

    def _announce(self, issues: Issues) -> None:
        urls = {name.removeprefix(DRIFT): url for name, url in issues.urls.items()}
        new = [flip for flip in self.state.flips.findings() if not flip.announced]
        if announce(self._publication, new, urls):
            for flip in new:
                flip.announced = True

    def _save(self, before: BotState) -> None:
        """Only what this run changed is written, as another may have pushed since."""
        after = self.state

        def change(data: Data) -> None:
            for name in {*before.threads, *after.threads}:
                if name not in after.threads:
                    data.state.threads.pop(name, None)
                elif after.threads[name] != before.threads.get(name):
                    data.state.threads[name] = after.threads[name]
            if after.compare_url != before.compare_url:
                data.state.compare_url = after.compare_url
            announced = {flip.item for flip in after.flips.findings() if flip.announced}
            for flip in data.state.flips.findings():
                flip.announced |= flip.item in announced

        if self._branch and after != before and not self._publication.outcome.dry_run:
            self._branch.update("Record what was published", change)


def _advice(state: BotState) -> object:
    """What a drift issue says of how to accept its flips."""
    slots = (state.threads.get(name) for name in (ROLLING, SECOND))
    return state.compare_url, [each.hindrance for each in slots if each and each.hindrance]
