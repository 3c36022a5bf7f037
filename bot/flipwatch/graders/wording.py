"""The short phrases that reasons are made of."""

import json
from collections.abc import Iterable
from difflib import SequenceMatcher, get_close_matches
from itertools import islice

from flipwatch.model.words import clip

MOST_CANDIDATES = 2000
LONGEST_CANDIDATE = 300


def encodable(text: str) -> str:
    """JSON from an agent can hold lone surrogates, which no report or request could encode."""
    return text.encode(errors="replace").decode()


def one_line(text: str, width: int = 120) -> str:
    return clip(" ".join(text[: width * 20].split()), width)


def quoted(text: str, width: int = 120) -> str:
    """Text on one line, with its control characters spelled out."""
    return json.dumps(clip(text, width), ensure_ascii=False)


def tail(text: str, width: int = 400) -> str:
    text = text.strip()
    return quoted(text if len(text) <= width else "…" + text[1 - width :], width)


def listed(items: Iterable[str], most: int = 6) -> str:
    unique = list(dict.fromkeys(items))
    shown = ", ".join(one_line(item, 160) for item in unique[:most])
    return f"{shown} and {len(unique) - most} more" if len(unique) > most else shown or "none"


def nearest(wanted: str, candidates: Iterable[str]) -> str | None:
    """The candidate most like `wanted`. The work is bounded, since an agent wrote them."""
    pool = [each[:LONGEST_CANDIDATE] for each in islice(candidates, MOST_CANDIDATES)]
    found = get_close_matches(wanted[:LONGEST_CANDIDATE], pool, n=1, cutoff=0.6)
    return found[0] if found else None


def around(text: str, start: int, end: int, margin: int = 30) -> str:
    """A match with a little of its own line on either side."""
    before = text[max(0, start - margin) : start].rpartition("\n")[2]
    after = text[end : end + margin].partition("\n")[0]
    return quoted(before + text[start:end] + after, 160)


def instead(wanted: str, text: str) -> str:
    """What stands in `text`, which lacks `wanted`."""
    if not text.strip():
        return "it is empty"
    if len(text) <= 120:
        return f"it is {quoted(text)}"
    if wanted and (start := text.lower().find(wanted.lower())) >= 0:
        return f"the nearest is {around(text, start, start + len(wanted))}"
    lines = (line.strip() for line in text.splitlines())
    if line := nearest(wanted, filter(None, lines)):
        return f"the nearest line is {quoted(line)}"
    sample, target = text[:20_000], wanted[:LONGEST_CANDIDATE]
    block = SequenceMatcher(None, sample, target, autojunk=False).find_longest_match()
    if block.size >= max(5, len(target) // 2):
        return f"the nearest is {around(sample, block.a, block.a + block.size)}"
    return f"it begins {quoted(text)}"
