"""The one comment that the bot keeps up to date on a pull request."""

from dataclasses import dataclass

from flipwatch.github.api.client import GitHubError
from flipwatch.github.publish import markers
from flipwatch.github.publish.markers import Item, Marker, last_comment
from flipwatch.github.publish.publication import Publication
from flipwatch.github.publish.state import item_of
from flipwatch.model.report import CellResult, RunReport
from flipwatch.suite import Suite
from flipwatch.suite.baselines import file_of

ORDER = ("flipped", "error", "suspect", "edited", "new")
BASELINES = "baselines/"


Change = tuple[str, str | None, str | None]
"""The agent or the fact, and what is expected on the base branch and in the pull request."""


@dataclass(frozen=True)
class EditedBaseline:
    path: str
    changes: list[Change]


def sync_sticky(
    publication: Publication, number: int, report: RunReport, base: Suite | None
) -> None:
    client, topic = publication.client, publication.topic("pull")
    earlier = last_comment(client, number, topic)
    if report.cancelled and earlier:
        publication.outcome.notices.append(
            "the run was cancelled, so the comment is left as it was"
        )
        return
    cells = [cell for status in ORDER for cell in report.cells if cell.status == status]
    carried = _carried(earlier[1].marker.items if earlier else [], report)
    edited = _edited_baselines(publication, number, report, base)
    items = [item_of(cell) for cell in cells] + carried
    statuses = sorted((cell.case, cell.agent, cell.status) for cell in report.cells)
    facts: list[object] = [
        sorted(items),
        statuses,
        repr(edited),
        report.commit,
        report.gate_failures,
    ]
    facts += [*report.changed_settings, *report.unwatched]
    marker = Marker(topic=topic, items=items, facts=markers.digest([*facts, report.cancelled]))
    if earlier and earlier[1].marker.facts == marker.facts:
        return
    render = publication.renderer(
        "pull",
        report=report,
        cells=list(zip(cells, items, strict=False)),
        carried=carried,
        edited=edited,
        run_url=client.context.run_url,
    )
    where = f"pull request #{number}" if number else "the pull request"
    # A comment that a person has edited is theirs, and a stale verdict must not stand alone.
    if earlier and earlier[1].intact:
        body = markers.write(marker, render, earlier[1])
        client.edit(earlier[0], body=body)
        publication.outcome.did(
            "edit", f"the comment on {where}", url=earlier[0].html_url, body=body
        )
    else:
        body = markers.write(marker, render)
        publication.outcome.did(
            "comment", where, url=client.comment(number, body).html_url, body=body
        )


def _carried(shown: list[Item], report: RunReport) -> list[Item]:
    """What an earlier run found in cells that this one did not judge."""
    options = report.options
    chosen = (options.cases, options.agents, options.models, options.tags, options.shard)
    filtered = any(chosen) or options.probes_only or options.cells is not None
    filtered |= all(cell.scope == "recorded" for cell in report.cells)
    statuses = {(cell.case, cell.agent): cell.status for cell in report.cells}

    def stands(item: Item) -> bool:
        status = statuses.get(item.cell)
        if status is None:
            return filtered
        return status == "skipped" or (status == "error" and item.status == "flipped")

    return [item for item in shown if stands(item)]


def _edited_baselines(
    publication: Publication, number: int, report: RunReport, base: Suite | None
) -> list[EditedBaseline]:
    """A pull request can turn its own check green by editing these, so reviewers are told."""
    by_file: dict[str, list[CellResult]] = {}
    for cell in report.cells:
        by_file.setdefault(file_of(cell.case, cell.agent), []).append(cell)
    edited = []
    for path in _changed_files(publication, number, report, base):
        if path.startswith(publication.prefix + BASELINES):
            file = path.removeprefix(publication.prefix + BASELINES).rpartition(".")[0]
            changes = _changes(file, by_file.get(file, []), base) if base else []
            edited.append(EditedBaseline(path, changes))
    return edited


def _changes(file: str, cells: list[CellResult], base: Suite) -> list[Change]:
    """In a file of facts, those that the base had come first, and those that are dropped count."""
    now = {(cell.case, cell.agent): cell.baseline for cell in cells}
    for case, agents in base.baselines.items() if cells and cells[0].is_fact else ():
        now |= {
            (case, a): None for a in agents if file_of(case, a) == file and (case, a) not in now
        }
    changes = []
    for (case, agent), baseline in now.items():
        old, new = (it.expected if it else None for it in (base.baseline(case, agent), baseline))
        if old != new:
            changes.append((agent if case == file else case, old, new))
    return sorted(changes, key=lambda change: cells[0].is_fact and change[1] is None)


def _changed_files(
    publication: Publication, number: int, report: RunReport, base: Suite | None
) -> list[str]:
    """For a token that may not list them, the baselines in which the run differs from the base."""
    try:
        return publication.client.changed_files(number)
    except GitHubError as error:
        if not error.forbidden:
            raise
    cases = {
        file_of(cell.case, cell.agent)
        for cell in report.cells
        if base and cell.baseline != base.baseline(cell.case, cell.agent)
    }
    return [f"{publication.prefix}{BASELINES}{case}.yaml" for case in sorted(cases)]
