"""A pull request's verdict: the one comment that the bot keeps up to date, and a commit status."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from flipwatch.github.api.client import GitHubError
from flipwatch.github.api.context import Comment
from flipwatch.github.publish import markers
from flipwatch.github.publish.edits import Edits, find_edits, is_edit_of_base
from flipwatch.github.publish.ignore import Ignoring
from flipwatch.github.publish.markers import Item, Marked, Marker, Render, last_comment
from flipwatch.github.publish.publication import Publication
from flipwatch.github.publish.state import item_of
from flipwatch.model.errors import UsageError
from flipwatch.model.report import CellResult, RunReport
from flipwatch.report import summary
from flipwatch.report.inert import one_line
from flipwatch.suite import Suite, load_suite
from flipwatch.util.text import clip, count

ORDER = ("flipped", "error", "suspect", "edited", "new")
LONGEST_DESCRIPTION = 140
MOST_NAMED = 3

State = Literal["success", "failure", "error", "pending"]


@dataclass(frozen=True)
class Head:
    """What was run for a pull request."""

    root: Path
    commit: str | None = None
    requested: bool = False
    """A comment asked for the run, perhaps for only a part of the suite."""
    base: Path | None = None
    """The suite on the branch that it is to be merged into. By default, the default branch's."""


class Verdict(NamedTuple):
    state: State
    icon: str
    words: str


def own_cells(report: RunReport, ignoring: Ignoring) -> list[CellResult]:
    """Those that a change answers for: not the base's flips, nor what is ignored."""
    return [c for c in report.cells if not (c.stands_on_base or ignoring.entry_for(c))]


def verdict_of(
    report: RunReport,
    cells: list[CellResult],
    carried: list[Item],
    edits: Edits,
    ignored: list[str],
) -> Verdict:
    def with_status(status: str) -> list[str]:
        return [each.case for each in (*map(item_of, cells), *carried) if each.status == status]

    worse = [cell.case for cell in cells if cell.status == "edited" and cell.is_regression]
    warnings = [
        f"{verb} {_names(names)}{rest}"
        for verb, names, rest in (
            ("removes", edits.removed, " from the watch"),
            ("lets", [*worse, *edits.lowered], " get worse"),
            ("edits the graders of", edits.regraded, ""),
            ("changes the setting", report.changed_settings, ""),
        )
        if names
    ]
    also = f"this pull request {', and '.join(warnings)}" if warnings else ""
    if flips := len(with_status("flipped")):
        gains = sum(cell.status == "flipped" and not cell.is_regression for cell in cells)
        words = f"{count(flips, 'case')} flipped"
        if gains == flips:
            words = f"{count(flips, 'case')} improved, and the baselines are yet to say so"
        return Verdict("failure", "❌", "; ".join(filter(None, [words, also])))
    if report.cancelled:
        return Verdict("error", "⚠️", "the run was cancelled")
    if errors := len(with_status("error")):
        words = f"{count(errors, 'case')} could not be judged"
        return Verdict("error", "⚠️", "; ".join(filter(None, [words, also])))
    if all(cell.status == "error" for cell in report.attempted):
        return Verdict("error", "⚠️", "; ".join(filter(None, ["nothing was judged", also])))
    if report.gate_failures:
        return Verdict("failure", "❌", "a gate is not met")
    if also:
        return Verdict("success", "⚠️", also)
    if ignored:
        return Verdict("success", "⚠️", f"nothing flipped, but for the ignored {_names(ignored)}")
    others = any(cell.status == "flipped" for cell in report.cells)
    return Verdict("success", "✅", "nothing flipped" + " by this pull request" * others)


def _names(cases: list[str]) -> str:
    names = list(dict.fromkeys(cases))
    shown = ", ".join(f"`{clip(name, 60)}`" for name in names[:MOST_NAMED])
    return shown + (f" and {len(names) - MOST_NAMED} more" if names[MOST_NAMED:] else "")


class PullCheck:
    def __init__(self, publication: Publication, number: int, head: Head) -> None:
        """In a merge queue there is no `number`, and so no comment."""
        self._publication, self._client = publication, publication.client
        self._number, self._head = number, head
        self._topic = publication.topic("pull")
        self._has_comment = self._client.context.event_name != "merge_group"

    @cached_property
    def _earlier(self) -> tuple[Comment, Marked] | None:
        with self._if_permitted():
            if self._has_comment:
                return last_comment(self._client, self._number, self._topic)
        return None

    def _verdict_on(self, commit: str) -> Marker | None:
        marker = self._earlier[1].marker if self._earlier else None
        return marker if marker and marker.facts and marker.commit in ("", commit) else None

    def without_verdict(self, cause: str | None) -> None:
        commit = self._head.commit or ""
        if self._head.requested or (cause is None and self._verdict_on(commit)):
            return
        if cause or self._earlier:
            values = {"cause": cause, "commit": commit, "run_url": self._client.context.run_url}
            render = self._publication.renderer("no_verdict", **values)
            self._write(Marker(topic=self._topic, commit=commit), render)
        first_line = (cause or "Running").strip().partition("\n")[0]
        self._set_status("error" if cause else "pending", first_line)

    def conclude(self, report: RunReport, base: Suite | None, tokens: Mapping[str, int]) -> None:
        commit, context = self._head.commit or report.commit or "", self._client.context
        earlier = self._verdict_on(commit)
        if report.cancelled and earlier:
            notice = "the run was cancelled, so the comment is left as it was"
            return self._publication.outcome.notices.append(notice)
        ignoring = Ignoring.at(report, self._publication.settings.ignore).of_cases
        head, base = self._load(self._head.root, base), self._load(self._head.base, base) or base
        own = own_cells(report, ignoring)
        cells = [cell for status in ORDER for cell in own if cell.status == status]
        news = [cell for cell in report.cells if cell.status in ("flipped", "error")]
        of_base = [cell for cell in news if cell.stands_on_base]
        of_base += [cell for cell in cells if is_edit_of_base(cell, base)]
        cells = [cell for cell in cells if cell not in of_base]
        ignored = [(c, it) for c in news if c not in of_base and (it := ignoring.entry_for(c))]
        carried = _carried(earlier.items if earlier else [], report)
        edits = find_edits(self._publication, self._number, report, base, head)
        verdict = verdict_of(report, cells, carried, edits, [cell.case for cell, _ in ignored])
        items = [item_of(cell) for cell in cells] + carried
        statuses = sorted((cell.case, cell.agent, cell.status) for cell in report.cells)
        facts = [sorted(items), statuses, repr(edits), verdict, commit, report.gate_failures]
        facts += [report.changed_settings, report.unwatched]
        # A part of the suite can clear what a whole run listed, but cannot stand in for one.
        is_part = self._head.requested and report.options.is_filtered and not earlier
        digest = "" if is_part or report.cancelled else markers.digest(facts)
        if not (earlier and earlier.facts == digest):
            effects = [cell for cell in summary.unexplained(cells) if cell.is_fact and cell.trials]
            render = self._publication.renderer(
                "pull",
                report=report,
                verdict=verdict,
                commit=commit,
                is_part=is_part,
                cells=list(zip(cells, items, strict=False)),
                carried=carried,
                edits=edits,
                edited=edits.baselines,
                effects_on_agent=_told_once(effects),
                told=effects,
                tokens=[
                    (a, n, tokens.get(a))
                    for a, n in summary.setup_tokens(report).items()
                    if n or tokens.get(a)
                ],
                of_base=list(map(item_of, of_base)),
                ignored=[(item_of(cell), entry) for cell, entry in ignored],
                not_run=[c for c in report.with_status("skipped") if c.baseline and not c.is_fact],
                run_url=context.run_url,
                evidence_url=context.evidence_url,
            )
            self._write(Marker(topic=self._topic, items=items, facts=digest, commit=commit), render)
        if not (is_part and verdict.state == "success"):
            self._set_status(verdict.state, verdict.words[0].upper() + verdict.words[1:])
        return None

    @staticmethod
    def _load(root: Path | None, trusted: Suite | None) -> Suite | None:
        with suppress(UsageError):
            return load_suite(root, trusted_config=trusted.root) if root and trusted else None
        return None

    def _write(self, marker: Marker, render: Render) -> None:
        client, outcome, earlier = self._client, self._publication.outcome, self._earlier
        where = f"pull request #{self._number}" if self._number else "the pull request"
        with self._if_permitted():
            if not self._has_comment or self._is_overtaken():
                return
            # An edited comment is a person's own, and a stale verdict must not stand alone.
            if earlier and earlier[1].intact:
                body = markers.write(marker, render, earlier[1])
                if markers.read(Comment(id=0, body=body)) != earlier[1]:
                    client.edit(earlier[0], body=body)
                    url = earlier[0].html_url
                    outcome.did("edit", f"the comment on {where}", url=url, body=body)
            else:
                body = markers.write(marker, render)
                url = client.comment(self._number, body).html_url
                outcome.did("comment", where, url=url, body=body)

    def _is_overtaken(self) -> bool:
        """The job of a later push has the comment now."""
        if not (self._head.commit and self._earlier and self._client.context.token):
            return False
        pull, told = self._client.pull(self._number), self._earlier[1].marker.commit
        return bool(pull and told == pull.head.sha != self._head.commit)

    def _set_status(self, state: State, words: str) -> None:
        mode, context = self._publication.settings.status, self._client.context
        if mode == "none" or not self._head.commit:
            return
        if mode == "informational":
            state = "success"
        suite = self._publication.prefix.rstrip("/")
        with self._if_permitted("set a commit status; give the job `statuses: write`"):
            self._client.set_status(
                self._head.commit,
                state=state,
                context=f"flipwatch ({suite})" if suite else "flipwatch",
                description=clip(one_line(words).replace("`", ""), LONGEST_DESCRIPTION),
                target_url=context.run_url,
            )

    @contextmanager
    def _if_permitted(self, what: str = "comment, so there is no comment") -> Iterator[None]:
        try:
            yield
        except GitHubError as error:
            if not error.forbidden:
                raise
            self._publication.outcome.notices.append(f"this token may not {what}: {error}")


def _carried(shown: list[Item], report: RunReport) -> list[Item]:
    """What an earlier run of the same commit found in cells that this one did not judge."""
    filtered = report.options.is_filtered or all(cell.scope == "recorded" for cell in report.cells)
    statuses = {(cell.case, cell.agent): cell.status for cell in report.cells}

    def stands(item: Item) -> bool:
        status = statuses.get(item.cell)
        if status is None:
            return filtered
        return status == "skipped" or (status == "error" and item.status == "flipped")

    return [item for item in shown if stands(item)]


def _told_once(facts: list[CellResult]) -> list[CellResult]:
    """A hook has a fact for each of its tools, and they may all read the same."""
    return list({(cell.agent, cell.status, cell.explanation): cell for cell in facts}.values())
