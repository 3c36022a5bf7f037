"""The issues that the bot's state calls for, and GitHub's brought in line with them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby

from flipwatch.github.api.client import GitHubError
from flipwatch.github.api.context import Issue
from flipwatch.github.publish import markers
from flipwatch.github.publish.markers import Item, Marker, Render, last_comment
from flipwatch.github.publish.publication import Publication, mentions
from flipwatch.github.publish.state import BotState, CellRecord, CellRecords, PostState
from flipwatch.model.agent import family
from flipwatch.model.report import RunReport
from flipwatch.report.inert import text as inert
from flipwatch.util.text import count

DRIFT, UPGRADE, NOT_JUDGED = "drift/", "upgrade/", "not-judged"
ROLLING, SECOND, PIN = "baselines", "baselines.2", "pin/"
OVERDUE = "overdue"
TROUBLES = {
    "invalid": "The suite is invalid, so nothing is watched",
    "stopped": "The scheduled run did not finish",
    "token": "GitHub refuses the bot's token",
    "watch": "New releases cannot be looked up",
}

# An issue that the state does not know of was closed lately, if at all.
CLOSED_PAGES = 4


@dataclass
class Topic:
    template: str
    title: str
    items: list[Item]
    """With none, there is nothing to report, and the issue is closed."""
    reason: Callable[[Item], str | None]
    """Why an item that was reported is gone. Without a reason it stands."""
    findings: list[CellRecord] = field(default_factory=list)
    values: Mapping[str, object] = field(default_factory=dict)


def wanted_topics(state: BotState) -> list[str]:
    names = [DRIFT + agent for agent in state.flips.standing]
    names += [UPGRADE + agent for agent in state.upgrades if not _why_no_issue(agent, state)]
    unjudged = state.errors.standing or state.overdue_hours or state.troubles
    return [*names, NOT_JUDGED] if unjudged else names


def _why_no_issue(agent: str, state: BotState) -> str | None:
    if (upgrade := state.upgrades.get(agent)) is None:
        return "the pin has moved"
    if upgrade.is_ignored:
        return "ignored"
    pull = state.threads.get(PIN + family(agent))
    if upgrade.verdict == "safe" and pull and pull.number is not None and not pull.hindrance:
        return f"{upgrade.version} is safe, and pull request {pull.number} moves the pin"
    return None


def topic_of(
    name: str, state: BotState, report: RunReport, publication: Publication
) -> Topic | None:
    if name.startswith(DRIFT):
        return _drift(name.removeprefix(DRIFT), state, report, publication)
    if name.startswith(UPGRADE):
        return _upgrade(name.removeprefix(UPGRADE), state)
    return _not_judged(state, report) if name == NOT_JUDGED else None


def _drift(agent: str, state: BotState, report: RunReport, publication: Publication) -> Topic:
    # Those whose release is known lead.
    flips = sorted(state.flips.of_agent(agent), key=lambda each: each.cell.culprit is None)
    verb = "improved" if all(each.cell.trend == "gain" for each in flips) else "flipped"
    title = f"{agent}: {count(len(flips), 'case')} {verb}"
    if len(flips) == 1:
        title = f"{agent}: {flips[0].cell.case} {verb} ({flips[0].item.change})"
    slots = (state.threads.get(name) for name in (ROLLING, SECOND))
    releases = {each.cell.culprit and each.cell.culprit.first_changed for each in flips}
    if len(releases) == 1 and (release := releases.pop()):
        title += f" in {inert(release)}"
    values = {
        "agent": agent,
        "improved": verb == "improved",
        "hindered": next((each for each in slots if each and each.hindrance), None),
        "owners": mentions([each.cell for each in flips]),
        "compare_url": state.compare_url,
        "pull_request": publication.settings.pull_request,
        "unproposed": [each for each in flips if not state.proposals.get(*each.item.cell)],
    }
    reason = _reasons(state.flips, report, ("same",), "recovered")
    return Topic("drift", title, [each.item for each in flips], reason, flips, values)


def _not_judged(state: BotState, report: RunReport) -> Topic:
    def cause(finding: CellRecord) -> tuple[str, str]:
        return finding.cell.agent, finding.item.change

    errors = sorted(state.errors.findings(), key=cause)
    items = [each.item for each in errors]
    kinds = ", ".join(sorted({item.change for item in items}))
    title = f"{count(len(errors), 'case')} could not be judged: {kinds}"
    last = state.heartbeat or state.watched_since
    if state.overdue_hours and last:
        title = "The scheduled run is overdue"
        items.append(Item("", "", OVERDUE, f"no run since {last:%Y-%m-%d %H:%M} UTC"))
    troubles = {kind: state.troubles[kind] for kind in TROUBLES if kind in state.troubles}
    items += [Item("", "", kind, TROUBLES[kind]) for kind in troubles]
    title = next((TROUBLES[kind] for kind in troubles), title)
    judged = ("same", "flipped", "suspect", "new", "edited")
    of_cell = _reasons(state.errors, report, judged, "judged again")

    def reason(item: Item) -> str | None:
        if item.status in TROUBLES:
            return "mended"
        return "a run has finished" if item.status == OVERDUE else of_cell(item)

    causes = [list(group) for _, group in groupby(errors, cause)]
    values: dict[str, object] = {
        "causes": causes,
        "overdue_hours": state.overdue_hours,
        "last": state.heartbeat,
    }
    values |= {"troubles": troubles, "titles": TROUBLES, "overdue_cause": state.overdue_cause}
    return Topic("not_judged", title, items, reason, errors, values)


def _upgrade(agent: str, state: BotState) -> Topic:
    if why := _why_no_issue(agent, state):
        return Topic("upgrade", "", [], lambda _: why)
    upgrade = state.upgrades[agent]
    title = f"{agent}: the upgrade to {inert(upgrade.version)} is {upgrade.verdict}"
    summary = Item("", agent, "upgrade", f"{upgrade.version} is {upgrade.verdict}")
    items = [summary, *(each.item for each in upgrade.obstacles)]
    values = {"agent": agent, "upgrade": upgrade}
    return Topic("upgrade", title, items, lambda _: "no longer so", upgrade.obstacles, values)


def _reasons(
    records: CellRecords, report: RunReport, statuses: tuple[str, ...], word: str
) -> Callable[[Item], str | None]:
    """The run itself can vouch for an item that the state has lost."""
    cells = [] if report.cancelled else report.cells
    settled = {(cell.case, cell.agent) for cell in cells if cell.status in statuses}
    return lambda item: records.reason(item) or (word if item.cell in settled else None)


class Issues:
    def __init__(self, publication: Publication, threads: dict[str, PostState]) -> None:
        self._publication = publication
        self._client = publication.client
        self._threads = threads
        self.urls: dict[str, str] = {}
        """Of each topic's open issue."""

    @cached_property
    def swept(self) -> dict[str, list[Issue]]:
        """The open issues by topic, as far as one request shows: all that a quiet night needs."""
        labels = self._publication.settings.labels
        label = {"labels": labels[0]} if labels else {}
        return self._by_topic(self._client.issues(pages=1, state="open", **label))

    def sync(self, name: str, topic: Topic) -> None:
        post_state = self._threads.get(name) or PostState()
        dismissed = post_state.closed and set(topic.items) <= set(post_state.items)
        if dismissed and name not in self.swept:
            return self._remember(name, post_state, keep=bool(topic.items))
        issue = self._find(name, topic, post_state)
        shown = post_state.shown(issue) if issue else []
        if issue and not issue.closed:
            if post_state.number != issue.number and shown:
                self._client.add_labels(issue, self._publication.settings.labels)
            return self._update(name, topic, issue, shown)
        # Merging the pull request closes an issue too, and dismisses nothing.
        merged = not post_state.closed and any(topic.reason(item) == "accepted" for item in shown)
        if topic.items and (merged or not set(topic.items) <= set(shown)):
            return self._open(name, topic)
        closed = PostState(number=issue and issue.number, items=shown, closed=True)
        return self._remember(name, closed, keep=bool(topic.items))

    def _find(self, name: str, topic: Topic, post_state: PostState) -> Issue | None:
        if found := self.swept.get(name):
            issue = next((each for each in found if each.number == post_state.number), found[0])
            for twin in [each for each in found if each is not issue]:
                self._close_twin(twin, issue)
            return issue
        known = self._client.issue(post_state.number) if post_state.number else None
        if post_state.number and (not topic.items or (known and not known.closed)):
            return known
        return self._search(name, "open") or known or self._search(name, "closed")

    def _search(self, name: str, state: str) -> Issue | None:
        pages = CLOSED_PAGES if state == "closed" else None
        issues = self._client.issues(pages=pages, state=state, sort="updated")
        found = self._by_topic(issues).get(name, [])
        return found[-1 if state == "closed" else 0] if found else None

    def _by_topic(self, issues: Iterable[Issue]) -> dict[str, list[Issue]]:
        known = {post_state.number: name for name, post_state in self._threads.items()}
        found: dict[str, list[Issue]] = {}
        for issue in sorted(issues, key=lambda each: each.number):
            name = known.get(issue.number)
            if name is None and (marked := markers.read(issue)):
                name = marked.marker.topic.removesuffix(self._publication.topic(""))
                ours = self._publication.topic(name) == marked.marker.topic and " in " not in name
                name = name if ours and self._client.is_own(issue) else None
            if name:
                found.setdefault(name, []).append(issue)
        return found

    def _open(self, name: str, topic: Topic) -> None:
        publication, title = self._publication, self._publication.title(topic.title)
        marker = Marker(
            topic=publication.topic(name), items=topic.items, title=markers.digest(title)
        )
        body = markers.write(marker, self._renderer(topic, []))
        extras = {
            "labels": publication.settings.labels,
            "assignees": publication.settings.assignees,
        }
        extras = {key: names for key, names in extras.items() if names}
        issue = self._create(name, {"title": title, "body": body}, extras)
        publication.outcome.did("open", "an issue", url=issue.html_url, title=title, body=body)
        self.urls[name] = issue.html_url
        self._client.add_labels(issue, publication.settings.labels)
        self._threads[name] = PostState(number=issue.number, items=topic.items)
        self.swept[name] = [issue]

    def _create(self, name: str, fields: dict[str, str], extras: dict[str, list[str]]) -> Issue:
        """An assignee who has left, or Gitea's way with labels, must not cost the issue."""
        try:
            return self._client.open_issue(fields | extras, lambda: self._search(name, "open"))
        except GitHubError as error:
            if error.status != 422 or not extras:
                raise
            refused = "labels" if "labels" in str(error).lower() else "assignees"
            refused = refused if refused in extras else next(iter(extras))
            if refused == "assignees":
                self._publication.outcome.notices.append(f"`github.assignees` was refused: {error}")
            return self._create(name, fields, {k: v for k, v in extras.items() if k != refused})

    def _update(self, name: str, topic: Topic, issue: Issue, shown: list[Item]) -> None:
        current = {item.subject for item in topic.items}
        gone = [(item, topic.reason(item)) for item in shown if item.subject not in current]
        carried = [item for item, reason in gone if reason is None]
        items = topic.items + carried
        if set(items) != set(shown):
            self._tell(name, topic, issue, items, shown, [each for each in gone if each[1]])
        where = f"issue #{issue.number}"
        if shown and not items:
            closing = {"state": "closed", "state_reason": "completed"}
            self._client.edit(issue, **closing, **markers.emptied(issue))
            self._publication.outcome.did("close", where, url=issue.html_url)
        elif topic.items:
            self.urls[name] = issue.html_url
            title, render = self._publication.title(topic.title), self._renderer(topic, carried)
            if fields := markers.revision(issue, title, items, render):
                self._client.edit(issue, **fields)
                self.swept[name] = [issue.model_copy(update=fields)]
                body = fields.get("body", "")
                self._publication.outcome.did("edit", where, url=issue.html_url, body=body)
        self._remember(name, PostState(number=issue.number, items=items), keep=bool(items))

    def _tell(
        self,
        name: str,
        topic: Topic,
        issue: Issue,
        items: list[Item],
        shown: list[Item],
        ended: list[tuple[Item, str | None]],
    ) -> None:
        """The comment comes before the edit: if the edit fails, the next run sees both are due."""
        marker = Marker(
            topic=self._publication.topic(name), items=items, facts=markers.digest(items)
        )
        told = last_comment(self._client, issue.number, marker.topic)
        if told and told[1].marker.facts == marker.facts:
            return
        added = sorted(set(items) - set(shown))
        findings = [each for each in topic.findings if each.item in added]
        marked = markers.read(issue)
        render = self._publication.renderer(
            "change",
            added=added,
            ended=ended,
            closing=not items,
            owners=mentions([each.cell for each in findings if each.cell.status == "flipped"]),
            # The evidence has nowhere else to go once a person has made the text their own.
            findings=[] if marked and marked.intact else findings,
        )
        body = markers.write(marker, render)
        url = self._client.comment(issue.number, body).html_url
        self._publication.outcome.did("comment", f"issue #{issue.number}", url=url, body=body)

    def _close_twin(self, twin: Issue, kept: Issue) -> None:
        """Two runs that raced can each have opened the issue."""
        marked = markers.read(twin)
        if marked and marked.marker.items and twin.state_reason != "reopened":
            note = f"This is the same as #{kept.number}."
            fields = markers.revision(twin, twin.title, [], lambda *_: note)
            self._client.edit(twin, state="closed", state_reason="not_planned", **fields)
            self._publication.outcome.did("close", f"issue #{twin.number}", url=twin.html_url)

    def _renderer(self, topic: Topic, carried: list[Item]) -> Render:
        values = {"findings": topic.findings, "carried": carried, **topic.values}
        return self._publication.renderer(topic.template, **values)

    def _remember(self, name: str, post_state: PostState, *, keep: bool) -> None:
        if keep:
            self._threads[name] = post_state
        else:
            self._threads.pop(name, None)
