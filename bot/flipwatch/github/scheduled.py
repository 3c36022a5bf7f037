"""Publishing from the base branch: the ledger first, then GitHub in line with the ledger.

The ledger is pushed before anything is written, so whichever run comes next can finish the work.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from flipwatch.github.data import DATA_BRANCH, Data, DataBranch
from flipwatch.github.desk import Desk
from flipwatch.github.issues import Issues
from flipwatch.github.ledger import Ledger, Thread
from flipwatch.github.remote import Remote, Tree
from flipwatch.github.rolling import ROLLING, Proposal, Rolling, has_proposals, propose
from flipwatch.github.topics import DRIFT, topic_of, wanted_topics
from flipwatch.github.webhook import announce
from flipwatch.model.errors import UsageError
from flipwatch.model.report import RunReport
from flipwatch.suite import Suite, load_suite


class Scheduled:
    def __init__(self, desk: Desk, suite: Suite, report: RunReport, remote: Remote | None) -> None:
        """Without a remote there is no ledger to go on, and nothing is kept."""
        self._desk = desk
        self._suite = suite
        self._report = report
        self._remote = remote
        self._branch = DataBranch(remote) if remote else None
        self.ledger = Ledger()

    @cached_property
    def _base_tree(self) -> Tree:
        assert self._remote
        return self._remote.checkout(self._desk.base)

    @cached_property
    def _base_suite(self) -> Suite | None:
        try:
            return load_suite(self._base_tree.root) if self._remote else self._suite
        except UsageError as error:
            cause = f"the suite on `{self._desk.base}` does not load, so no baseline is proposed"
            self._desk.outcome.failures.append(f"{cause}: {error.problems[0]}")
            return None

    def base_suite(self) -> Suite:
        return self._base_suite or self._suite

    def record(
        self, message: str, change: Callable[[Data], None], histories: Sequence[Path] = ()
    ) -> None:
        """Change the ledger, and note there which issues are about to be opened."""

        def change_and_note(data: Data) -> None:
            change(data)
            due = [ROLLING] if self._desk.settings.pull_request else []
            for name in wanted_topics(data.ledger) + (due if has_proposals(data.ledger) else []):
                data.ledger.threads.setdefault(name, Thread())
            self.ledger = data.ledger

        if self._branch is None:
            return change_and_note(Data(self.ledger))
        if damage := self._branch.fetch().damage:
            self._desk.outcome.notices.append(damage)
        # If the branch cannot be pushed, people should still hear of a flip.
        with self._desk.outcome.attempt():
            if self._branch.update(message, change_and_note, histories):
                self._desk.outcome.did("push", f"the branch {DATA_BRANCH}")
        return None

    def reconcile(self, only: Callable[[str], bool] = lambda _: True) -> None:
        """Bring the topics that `only` lets through in line with the ledger."""
        ledger = self.ledger = self.ledger.model_copy(deep=True)
        before = ledger.model_copy(deep=True)
        outcome, issues = self._desk.outcome, Issues(self._desk, ledger.threads)
        try:
            self._sync_issues(issues, only)
            if only(ROLLING):
                with outcome.attempt():
                    self._sync_rolling()
                if ledger.compare_url != before.compare_url:
                    self._sync_issues(issues, lambda name: name.startswith(DRIFT))
                with outcome.attempt():
                    self._announce(issues)
        finally:
            with outcome.attempt():
                self._save(before)

    def _sync_issues(self, issues: Issues, only: Callable[[str], bool]) -> None:
        outcome = self._desk.outcome
        with outcome.attempt():
            for name in filter(only, sorted({*self.ledger.threads, *issues.swept})):
                if topic := topic_of(name, self.ledger, self._report, self._desk):
                    with outcome.attempt():
                        issues.sync(name, topic)

    def _sync_rolling(self) -> None:
        if not self._desk.settings.pull_request:
            return
        proposal = Proposal()
        if has_proposals(self.ledger):
            if self._base_suite is None:
                return
            tree = self._base_tree if self._remote else None
            try:
                proposal = propose(self.ledger, self._base_suite, tree)
            except UsageError as error:
                self._desk.outcome.failures.append(f"no baseline is proposed: {error.problems[0]}")
                return
        Rolling(self._desk, self.ledger, self._remote, proposal).sync()

    def _announce(self, issues: Issues) -> None:
        urls = {name.removeprefix(DRIFT): url for name, url in issues.urls.items()}
        new = [flip for flip in self.ledger.flips.findings() if not flip.announced]
        if announce(self._desk, new, urls):
            for flip in new:
                flip.announced = True

    def _save(self, before: Ledger) -> None:
        """Only what this run changed is written, as another may have pushed since."""
        after = self.ledger

        def change(data: Data) -> None:
            for name in {*before.threads, *after.threads}:
                if name not in after.threads:
                    data.ledger.threads.pop(name, None)
                elif after.threads[name] != before.threads.get(name):
                    data.ledger.threads[name] = after.threads[name]
            if after.compare_url != before.compare_url:
                data.ledger.compare_url = after.compare_url
            announced = {flip.item for flip in after.flips.findings() if flip.announced}
            for flip in data.ledger.flips.findings():
                flip.announced |= flip.item in announced

        if self._branch and after != before and not self._desk.outcome.dry_run:
            self._branch.update("Record what was published", change)
