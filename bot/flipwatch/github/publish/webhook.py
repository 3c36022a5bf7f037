"""Tells a chat or any other service about new flips. No agent's text goes there."""

import html

from flipwatch.agents.endpoint import http_client
from flipwatch.github.api.client import GitHubError
from flipwatch.github.publish.publication import Publication
from flipwatch.github.publish.state import CellRecord
from flipwatch.model.config import Webhook
from flipwatch.model.errors import NotJudged
from flipwatch.report.inert import one_line
from flipwatch.util.text import clip, count

WEBHOOK_FORMAT = 1
SLACK_LINES = 15


def announce(publication: Publication, flips: list[CellRecord], issue_url: dict[str, str]) -> bool:
    """Whether the flips were announced. `issue_url` is by agent."""
    webhook, context = publication.settings.webhook, publication.client.context
    if webhook is None and context.environ.get(Webhook().url_env, "").strip():
        webhook = Webhook()
    if webhook is None or not flips:
        return False
    payload: dict[str, object] = {
        "format": WEBHOOK_FORMAT,
        "event": "flip",
        "repository": context.repository,
        "run_url": context.run_url,
        "flips": [_entry(each, issue_url.get(each.cell.agent)) for each in flips],
    }
    if webhook.format == "slack":
        payload = {"text": _slack(context.repository, flips, issue_url)}
    url = context.environ.get(webhook.url_env, "").strip()
    if not publication.outcome.dry_run:
        if not url:
            publication.outcome.notices.append(
                f"the webhook was not called: `{webhook.url_env}` is empty"
            )
            return False
        _post(url, payload, webhook.url_env)
    publication.outcome.did("notify", f"the webhook of {count(len(flips), 'new flip')}")
    return True


def _entry(flip: CellRecord, issue_url: str | None) -> dict[str, object]:
    cell = flip.cell
    fields = {"case", "agent", "kind", "expected", "verdict", "since", "version"}
    release = cell.culprit and cell.culprit.first_changed
    more = {"first_changed": release, "issue_url": issue_url}
    return cell.model_dump(mode="json", include=fields) | more


def _slack(repository: str, flips: list[CellRecord], issue_url: dict[str, str]) -> str:
    def plain(text: str) -> str:
        return html.escape(clip(one_line(text), 200), quote=False)

    lines = [plain(f"flipwatch: {count(len(flips), 'new flip')} in {repository}")]
    for flip in flips[:SLACK_LINES]:
        cell = flip.cell
        release = cell.culprit and cell.culprit.first_changed
        line = f"• {cell.case} on {cell.agent}: {flip.item.change}"
        url = issue_url.get(cell.agent)
        line = plain(f"{line}, in {release}" if release else line)
        lines.append(f"{line} <{url}|issue>" if url else line)
    if len(flips) > SLACK_LINES:
        lines.append(f"and {len(flips) - SLACK_LINES} more")
    return "\n".join(lines)


def _post(url: str, payload: dict[str, object], variable: str) -> None:
    """The URL is a secret, and httpx's messages hold it, so they are not passed on."""
    import httpx

    try:
        with http_client() as client:
            reply = client.post(url, json=payload, timeout=20)
    except NotJudged as fault:
        cause = fault.cause
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        cause = type(error).__name__
    else:
        if reply.is_success:
            return
        cause = f"status {reply.status_code}"
    raise GitHubError(f"the webhook at `{variable}` failed ({cause}); the next run tries again")
