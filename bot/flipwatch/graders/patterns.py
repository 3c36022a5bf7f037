"""Patterns and globs that are safe on an agent's text, and the phrases that quote such text."""

import json
import posixpath
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher, get_close_matches
from itertools import islice
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.util.text import clip

MOST_CANDIDATES = 2000
LONGEST_CANDIDATE = 300

REGEX_SECONDS = 5.0
Text = Annotated[str, Field(min_length=1)]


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


def search(
    pattern: str, text: str, *, ignore_case: bool = False, multiline: bool = True
) -> tuple[int, int] | None:
    """The span of the first match. `regex` is used because `re` cannot be given a time limit."""
    import regex

    flags = (regex.MULTILINE if multiline else 0) | (regex.IGNORECASE if ignore_case else 0)
    try:
        found = regex.search(pattern, text, flags, timeout=REGEX_SECONDS, concurrent=True)
    except TimeoutError:
        message = f"the pattern {quoted(pattern)} took over {REGEX_SECONDS:g} s; simplify it"
        raise NotJudged(ErrorKind.GRADER, message) from None
    return found.span() if found else None


def valid_pattern(pattern: str) -> str:
    import regex

    try:
        regex.compile(pattern)
    except regex.error as error:
        raise ValueError(f"bad regular expression: {error}") from None
    return pattern


def _is_literal(glob: str) -> bool:
    return not any(mark in glob for mark in "*?[{")


def select(globs: Sequence[str], paths: Iterable[str]) -> list[str]:
    """The paths that one of the globs names. A folder stands for everything in it."""
    folders = tuple(f"{each}/" for each in globs)
    matcher = _compile([each for each in globs if not _is_literal(each)])
    return [
        path
        for path in paths
        if path in globs or path.startswith(folders) or (matcher and matcher.match(path))
    ]


def _compile(globs: Sequence[str]) -> Any:
    if not globs:
        return None
    from wcmatch import glob

    return glob.compile(globs, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.FORCEUNIX)


def _relative(path: str) -> str:
    normal = posixpath.normpath(path)
    if not path.strip() or "\0" in path or normal == ".":
        raise ValueError("expected the path of a file")
    if normal.startswith(("/", "~/")) or normal.split("/")[0] == "..":
        raise ValueError(f"`{path}` must be a relative path that stays inside its folder")
    return normal


def _valid_glob(glob: str) -> str:
    if not glob or glob.startswith("!"):
        raise ValueError("a glob cannot be empty or start with `!`; use `not`")
    for opening, closing in ("[]", "{}"):
        if glob.count(opening) != glob.count(closing):
            raise ValueError(f"bad glob `{glob}`: `{opening}` and `{closing}` do not pair up")
    try:
        _compile([] if _is_literal(glob) else [glob])
    except Exception as error:  # wcmatch and bracex share no base class
        raise ValueError(f"bad glob `{glob}`: {error}") from None
    return glob


def one_or_many(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


OneOrMany = BeforeValidator(one_or_many, json_schema_input_type=str | list[str])
Pattern = Annotated[Text, AfterValidator(valid_pattern)]
RelativePath = Annotated[str, AfterValidator(_relative)]
AnyGlob = Annotated[str, AfterValidator(_valid_glob)]
Glob = Annotated[RelativePath, AfterValidator(_valid_glob)]
Globs = Annotated[list[Glob], OneOrMany]
