"""The hidden marker that makes a post the bot's, and finding the bot's own posts by it."""

import base64
import hashlib
import json
import re
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from flipwatch.github.api.client import Client
from flipwatch.github.api.context import Authored, Comment, Issue
from flipwatch.model.base import Record

# GitHub refuses more than 65,536 characters. Counting bytes is safe however it counts.
BODY_LIMIT = 65_000
MARKER_LIMIT = 30_000
END = "<!-- /flipwatch-bot -->"
_START = re.compile(r"^<!-- flipwatch-bot v1 ([A-Za-z0-9+/=]+) -->", re.MULTILINE)
_CUT = "\n\n… (cut to fit GitHub's limit)"
_MOST_UNPACKED = 4_000_000
_MOST_ROWS = 512
_MOST_DETAILS = 8

# Makes a text with at most this many rows in a list, and this many cells in detail.
Render = Callable[[int, int], str]

P = TypeVar("P", bound=Authored)


class Item(NamedTuple):
    """One fact that a post reports. People are told when the set of them changes."""

    case: str
    agent: str
    status: str
    change: str
    episode: int = 0
    """Tells a flip from an earlier one of the same cell, which ended."""

    @property
    def cell(self) -> tuple[str, str]:
        return self.case, self.agent

    @property
    def subject(self) -> tuple[str, str]:
        """What it is about. Those that concern no cell differ in their status."""
        return self.cell if self.agent else ("", self.status)


class Marker(Record):
    topic: str
    items: list[Item] = []
    partial: bool = False
    """There were more items than a marker can hold."""
    facts: str = ""
    """A digest of whatever else would be worth an edit."""
    commit: str = ""
    """The one that a pull request's comment describes."""
    title: str = ""
    """A digest of the title as the bot wrote it."""
    seal: str = ""
    """A digest of the text and the items as the bot wrote them."""


@dataclass(frozen=True)
class Marked:
    """A body: the bot's marker and text, and what people wrote around them."""

    marker: Marker
    text: str
    before: str = ""
    after: str = ""

    @property
    def intact(self) -> bool:
        return self.marker.seal == _seal(self.marker, self.text)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def read(post: Authored) -> Marked | None:
    body = (post.body or "").replace("\r\n", "\n")
    if not (start := _START.search(body)):
        return None
    try:
        data = zlib.decompressobj().decompress(base64.b64decode(start[1]), _MOST_UNPACKED)
        marker = Marker.model_validate_json(data)
    except (ValueError, zlib.error):
        return None
    text, _, after = body[start.end() :].partition(END)
    return Marked(marker, text.strip(), body[: start.start()], after)


def write(marker: Marker, render: Render, around: Marked | None = None) -> str:
    """A body with as much detail as fits. What people wrote `around` the bot's text stays."""
    while len(_pack(marker)) > MARKER_LIMIT:
        half = marker.items[: len(marker.items) // 2]
        marker = marker.model_copy(update={"items": half, "partial": True})
    before, after = (around.before, around.after) if around else ("", "")
    # The seal, and how it happens to compress, may add a little.
    text = _fit(render, BODY_LIMIT - _size(before + _pack(marker) + END + after) - 200)
    sealed = marker.model_copy(update={"seal": _seal(marker, text)})
    return f"{before}{_pack(sealed)}\n{text}\n\n{END}{after}"


def revision(post: Issue, title: str, items: Iterable[Item], render: Render) -> dict[str, str]:
    """The fields of an issue or pull request that need writing. A person's edits are left."""
    old = read(post)
    if old is None or not old.intact:
        return {}
    renamed = digest(post.title) != old.marker.title
    title_digest = old.marker.title if renamed else digest(title)
    body = write(Marker(topic=old.marker.topic, items=list(items), title=title_digest), render, old)
    fields = {} if read(Authored(body=body)) == old else {"body": body}
    return fields if renamed or title == post.title else fields | {"title": title}


def emptied(post: Issue) -> dict[str, str]:
    """For a post that the bot closes, so that it is not taken for one that a person dismissed."""
    old = read(post)
    return revision(post, post.title, [], lambda *_: old.text) if old else {}


def _fit(render: Render, room: int) -> str:
    rows, details = _MOST_ROWS, _MOST_DETAILS
    # An overriding template could hold a marker, and GitHub gives back \n for \r\n.
    while (
        _size(text := render(rows, details).replace("\r\n", "\n").replace(END, "").strip()) > room
    ):
        if rows == 1:
            cut = text.encode()[: max(room - _size(_CUT) - 100, 0)].decode(errors="ignore")
            return (cut + _open_fence(cut) + _CUT).strip()
        rows, details = rows // 2, max(details - 1, 1)
    return text


def _open_fence(text: str) -> str:
    """What closes a code block that a cut has left open."""
    fence = ""
    for ticks in re.findall(r"^`{3,}(?=[^`\n]*$)", text, re.MULTILINE):
        if not fence:
            fence = ticks
        elif len(ticks) >= len(fence):
            fence = ""
    return f"\n{fence}" if fence else ""


def _seal(marker: Marker, text: str) -> str:
    return digest([marker.topic, marker.items, text])


def _pack(marker: Marker) -> str:
    packed = zlib.compress(marker.model_dump_json(exclude_defaults=True).encode(), 9)
    return f"<!-- flipwatch-bot v1 {base64.b64encode(packed).decode()} -->"


def _size(text: str) -> int:
    return len(text.encode())


def own_posts(client: Client, posts: Iterable[P]) -> list[tuple[P, Marked]]:
    marked = ((post, read(post)) for post in posts)
    return [(post, found) for post, found in marked if found and client.is_own(post)]


def last_comment(client: Client, number: int, topic: str) -> tuple[Comment, Marked] | None:
    own = own_posts(client, client.comments(number))
    return next((each for each in reversed(own) if each[1].marker.topic == topic), None)


def answer(client: Client, number: int, comment_id: int, text: str, prefix: str = "") -> Comment:
    """Reply to a comment. A second answer to the same one replaces the first."""
    marker = Marker(topic=f"answer/{comment_id}" + f" in {prefix}" * bool(prefix))
    earlier = last_comment(client, number, marker.topic)
    if earlier is None or not earlier[1].intact:
        return client.comment(number, write(marker, lambda *_: text))
    comment, old = earlier
    revised = comment.model_copy(update={"body": write(marker, lambda *_: text, old)})
    if read(revised) != old:
        client.edit(comment, body=revised.body)
    return revised


def listed_cells(client: Client, number: int) -> list[tuple[str, str]]:
    """The cells that the bot last reported as flipped or in error, on an issue or pull request."""
    issue = client.issue(number)
    posts: list[Authored] = [*([issue] if issue else []), *client.comments(number)]
    latest = {found.marker.topic: found.marker.items for _, found in own_posts(client, posts)}
    items = (item for listed in latest.values() for item in listed)
    return sorted({item.cell for item in items if item.status in ("flipped", "error")})
