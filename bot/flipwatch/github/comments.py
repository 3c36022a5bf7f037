"""Finding the bot's own comments, and answering a command."""

from collections.abc import Iterable
from typing import TypeVar

from flipwatch.github import markers
from flipwatch.github.client import Client
from flipwatch.github.markers import Marked, Marker
from flipwatch.github.objects import Authored, Comment

P = TypeVar("P", bound=Authored)


def own_posts(client: Client, posts: Iterable[P]) -> list[tuple[P, Marked]]:
    marked = ((post, markers.read(post)) for post in posts)
    return [(post, found) for post, found in marked if found and client.is_own(post)]


def last_comment(client: Client, number: int, topic: str) -> tuple[Comment, Marked] | None:
    own = own_posts(client, client.comments(number))
    return next((each for each in reversed(own) if each[1].marker.topic == topic), None)


def answer(client: Client, number: int, comment_id: int, text: str) -> Comment:
    """Reply to a comment. A second answer to the same one replaces the first."""
    marker = Marker(topic=f"answer/{comment_id}")
    earlier = last_comment(client, number, marker.topic)
    if earlier is None or not earlier[1].intact:
        return client.comment(number, markers.write(marker, lambda *_: text))
    comment, old = earlier
    revised = comment.model_copy(update={"body": markers.write(marker, lambda *_: text, old)})
    if markers.read(revised) != old:
        client.edit(comment, body=revised.body)
    return revised


def listed_cells(client: Client, number: int) -> list[tuple[str, str]]:
    """The cells that the bot last reported as flipped or in error, on an issue or pull request."""
    issue = client.issue(number)
    posts: list[Authored] = [*([issue] if issue else []), *client.comments(number)]
    latest = {found.marker.topic: found.marker.items for _, found in own_posts(client, posts)}
    items = (item for listed in latest.values() for item in listed)
    return sorted({item.cell for item in items if item.status in ("flipped", "error")})
