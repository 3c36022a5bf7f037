"""What a person can ask of the bot without a run: ignore, accept a part, rebuild."""

from collections.abc import Callable, Sequence
from pathlib import Path

from flipwatch.github.api.client import GitHubError
from flipwatch.github.api.context import Context
from flipwatch.github.api.remote import Tree
from flipwatch.github.publish.issues import PIN, ROLLING, SECOND
from flipwatch.github.publish.publication import PublishOutcome
from flipwatch.github.publish.pull_request import (
    NOT_PERMITTED,
    Proposal,
    compare_url,
    propose,
    push_proposal,
    stamp_of,
)
from flipwatch.github.publish.run import publishing, start
from flipwatch.github.publish.state import BotState, CellRecord, DataBranch
from flipwatch.model.agent import covers
from flipwatch.model.baseline import kind_of_id
from flipwatch.model.config import Ignored
from flipwatch.model.errors import UsageError, suggestion
from flipwatch.report import inert
from flipwatch.suite import Suite, load_suite
from flipwatch.suite.config_edit import add_ignored
from flipwatch.suite.select import matches
from flipwatch.util.text import count


class Answers:
    """Each change is a pull request of its own, so that it is reviewed like any other."""

    def __init__(self, root: Path, context: Context, comment_id: int, number: int) -> None:
        self._root, self._context = root, context
        self._comment_id, self._number = comment_id, number
        self.outcome: PublishOutcome = start(context, dry_run=False)

    def ignore(self, entries: list[Ignored], by: str) -> str:
        """Returns the address of the pull request."""

        def make(_: BotState, base: Suite, tree: Tree | None) -> Proposal:
            for entry in entries:
                _check_names(entry, base)
            if tree:
                message = f"{title}\n\nRequested-by: {inert.one_line(by)}"
                tree.record([add_ignored(tree.root, entries)], message)
            return Proposal([], tree.commit if tree else None)

        names = dict.fromkeys(each.case or f"release {each.release}" for each in entries)
        until = f" until {entries[0].until}" if entries[0].until else ""
        title = inert.text(f"Ignore {', '.join(names)}{until}")
        return self._open(make, lambda _: title, "ignore", entries=entries, by=by)

    def accept(self, cases: Sequence[str], agents: Sequence[str], by: str) -> str:
        def make(state: BotState, base: Suite, tree: Tree | None) -> Proposal:
            records = list(state.proposals.findings())
            waiting = {each.cell.case for each in records}
            for name in cases:
                if not any(matches(case, [name]) for case in waiting):
                    hint = suggestion(name, waiting)
                    raise UsageError(f"no change of `{name}` is waiting to be accepted{hint}")
            chosen = [each for each in records if _is_chosen(each, cases, agents)]
            if not (proposal := propose(chosen, base, tree)).findings:
                raise UsageError("no such change is waiting to be accepted")
            return proposal

        def title(proposal: Proposal) -> str:
            return f"Accept {count(len(proposal.findings), 'baseline')}"

        return self._open(make, title, "accept", by=by)

    def rebuild(self) -> None:
        with publishing(self._root, self._context, self.outcome) as (publisher, _, remote):
            publisher.state, publisher.rebuild = DataBranch(remote).fetch().state, self._number
            own = (
                post.number
                for name, post in publisher.state.threads.items()
                if name in (ROLLING, SECOND) or name.startswith(PIN)
            )
            if self._number not in own:
                raise UsageError("`rebuild` is for a pull request that the bot keeps up to date")
            publisher.reconcile()
        if self.outcome.failures:
            raise GitHubError(self.outcome.failures[0])

    def _open(
        self,
        make: Callable[[BotState, Suite, Tree | None], Proposal],
        title: Callable[[Proposal], str],
        template: str,
        **values: object,
    ) -> str:
        with publishing(self._root, self._context, self.outcome) as (_, publication, remote):
            client, tree = publication.client, remote.checkout(publication.base)
            branch = remote.usable_name(publication.branch(f"{template}-{self._comment_id}"))
            if opened := client.pulls_from(branch, "open"):  # the job is being run again
                return opened[0].html_url
            stamp = stamp_of(tree)
            made = make(DataBranch(remote).fetch().state, load_suite(tree.root), tree)
            proposal = Proposal(made.findings, made.commit, stamp)
            push_proposal(publication, remote, proposal, branch, remote.fetch(branch))
            values |= {"findings": proposal.findings, "number": self._number}
            fields = {"title": publication.title(title(proposal)), "head": branch}
            fields |= {"body": publication.renderer(template, **values)(100, 1)}
            try:
                pull = client.open_pull(fields | {"base": publication.base})
            except GitHubError as error:
                if NOT_PERMITTED not in str(error):
                    raise
                return compare_url(publication, branch)
            client.add_labels(pull, publication.settings.labels)
            return pull.html_url


def _is_chosen(record: CellRecord, cases: Sequence[str], agents: Sequence[str]) -> bool:
    cell = record.cell
    return matches(cell.case, cases or ["*"]) and (not agents or covers(agents, cell.agent))


def _check_names(entry: Ignored, base: Suite) -> None:
    """A misspelt name would ignore nothing, and say that it did."""
    cases = [*base.cases, *base.baselines]
    if (
        entry.case
        and not kind_of_id(entry.case)
        and not any(matches(case, [entry.case]) for case in cases)
    ):
        raise UsageError(f"no case matches `{entry.case}`{suggestion(entry.case, base.cases)}")
    if entry.agent and not any(covers([entry.agent], name) for name in base.agents):
        raise UsageError(f"unknown agent `{entry.agent}`{suggestion(entry.agent, base.agents)}")
