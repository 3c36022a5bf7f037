"""Publishing from the base branch: the state first, then GitHub in line with the state.

The state is pushed before anything is written, so whichever run comes next can finish the work.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from flipwatch.github.data import DATA_BRANCH, Data, DataBranch
from flipwatch.github.desk import Publication
from flipwatch.github.issues import Issues
from flipwatch.github.ledger import BotState, PostState
from flipwatch.github.remote import Remote, Tree
from flipwatch.github.rolling import ROLLING, BaselinePullRequest, Proposal, has_proposals, propose
from flipwatch.github.topics import DRIFT, topic_of, wanted_topics
from flipwatch.github.webhook import announce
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
        self.state = BotState()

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
            due = [ROLLING] if self._publication.settings.pull_request else []
            for name in wanted_topics(data.state) + (due if has_proposals(data.state) else []):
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
        state = self.state = self.state.model_copy(deep=True)
        before = state.model_copy(deep=True)
        outcome, issues = self._publication.outcome, Issues(self._publication, state.threads)
        try:
            self._sync_issues(issues, only)
            if only(ROLLING):
                with outcome.attempt():
                    self._sync_rolling()
                if state.compare_url != before.compare_url:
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
        proposal = Proposal()
        if has_proposals(self.state):
            if self._base_suite is None:
                return
            tree = self._base_tree if self._remote else None
            try:
                proposal = propose(self.state, self._base_suite, tree)
            except UsageError as error:
                self._publication.outcome.failures.append(
                    f"no baseline is proposed: {error.problems[0]}"
                )
                return
        BaselinePullRequest(self._publication, self.state, self._remote, proposal).sync()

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
