"""Patterns and globs that are safe on an agent's text, and the phrases that quote such text."""

import json
import posixpath
import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher, get_close_matches
from fnmatch import fnmatchcase
from itertools import islice, takewhile
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.util.text import clip

MOST_CANDIDATES = 2000
LONGEST_CANDIDATE = 300

REGEX_SECONDS = 5.0
LONGEST_PATTERN = 10_000
LARGEST_PATTERN = 100_000
_ESCAPE_OR_SET = r"\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]"
_PATTERN_TOKEN = re.compile(
    rf"\(\?(?:#[^)]*|(?!R)[a-zA-Z-][a-zA-Z01-]*)\)|{_ESCAPE_OR_SET}"
    r"|\{0*(?P<least>\d{1,15})(?:,\d*)?\}|.",
    re.DOTALL,
)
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

    if len(pattern) > LONGEST_PATTERN:
        raise ValueError(f"a regular expression may have {LONGEST_PATTERN:,} characters at most")
    if unrolled_size(pattern) > LARGEST_PATTERN:
        raise ValueError(
            f"the repeats of this regular expression multiply to over {LARGEST_PATTERN:,} items"
        )
    try:
        regex.compile(pattern)
    except (regex.error, OverflowError) as error:
        raise ValueError(f"bad regular expression: {error}") from None
    except RecursionError:
        raise ValueError("bad regular expression: its groups are nested too deeply") from None
    return pattern


def unrolled_size(pattern: str) -> int:
    """About how many items `regex` builds: it copies whatever must repeat, before any match."""
    if re.search(r"\(\?[a-zA-Z01]*x", pattern):
        pattern = re.sub(rf"({_ESCAPE_OR_SET})|#[^\n]*|\s", lambda m: m[1] or "", pattern)
    # With full case folding, a set is spelled out.
    set_weight = 200 if re.search(r"\(\?[a-zA-Z01]*[f1]", pattern) else 1
    outer: list[int] = []
    total = last = 0
    for token in _PATTERN_TOKEN.finditer(pattern):
        if token["least"] or token[0] == "+":
            grown = last * (int(token["least"] or 1) + 1)
            total, last = total + grown - last, grown
        elif token[0] == "(":
            outer.append(total)
            total = last = 0
        elif token[0] == ")":
            # A bracket that was misread must not make the product smaller.
            total, last = total + (outer.pop() if outer else 0), total
        elif not token[0].startswith("(?"):  # a comment or a flag is no item
            last = (len(token[0]) // 8 + 1) * (set_weight if token[0][0] == "[" else 1)
            last *= 6 if token[0] in (r"\X", r"\R") else 1
            total += last
        if total > LARGEST_PATTERN:
            break
    return total + sum(outer)


def matches_all(pattern: str) -> bool:
    """What matches nothing at all matches in every text, unless it is tied at both ends."""
    tied = re.search(r"(?<!\[)\^|\\A", pattern) and re.search(r"\$|\\[Zz]", pattern)
    return not (tied or re.search(r"\\B|\(\?<?!", pattern)) and search(pattern, "") is not None


def _can_miss(pattern: str) -> str:
    if matches_all(pattern):
        raise ValueError(f"{quoted(pattern)} matches every text, so it checks nothing")
    return pattern


def is_misspelling(written: str, real: str) -> bool:
    """By case, separators, or one slip. `get` and `set`, or `v1` and `v2`, are other names."""
    left, right = (re.sub(r"[-_ ]", "", name.lower()) for name in (written, real))
    if left == right or max(len(left), len(right)) < 4:
        return left == right and written != real
    while left and right and left[-1] == right[-1]:
        left, right = left[:-1], right[:-1]
    start = len(list(takewhile(bool, map(str.__eq__, left, right))))
    left, right = left[start:], right[start:]
    is_plural = written.lower().removesuffix("s") == real.lower().removesuffix("s")
    if (is_plural and "_" in written) or any(map(str.isdigit, left + right)):
        return False
    if start == 0 and len(left) == len(right) == 1:
        return False
    return max(len(left), len(right)) == 1 or (len(left) == 2 and left == right[::-1])


def misspelt(written: str, names: Iterable[str]) -> str | None:
    """The name that was plainly meant, unless `written` is one of them."""
    pool = list(islice(dict.fromkeys(names), MOST_CANDIDATES))
    if written in pool:
        return None
    return next((name for name in pool if is_misspelling(written, name[:LONGEST_CANDIDATE])), None)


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


def could_match_in(glob: str, folder: str) -> bool:
    """Whether a glob could name the folder, or something inside it."""
    if folder == "." or re.search(r"\{[^}]*[/{]", glob):
        return True
    steps = re.sub(r"\{[^}]*\}", "?*", glob).split("/")
    for step, name in zip(steps, folder.split("/"), strict=False):
        if step == "**":
            return True
        if step != name and not fnmatchcase(name, step):
            return False
    return _is_literal(glob) or len(steps) > folder.count("/") + 1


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


def _no_glob(path: str) -> str:
    """Brackets are left alone, since real files have names such as `[id].tsx`."""
    if re.search(r"[*?]|\{[^{}]*,[^{}]*\}", path):
        raise ValueError(f"`{path}` is a glob, and one file is wanted here; `run` can search many")
    return path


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
TellingPattern = Annotated[Pattern, AfterValidator(_can_miss)]
RelativePath = Annotated[str, AfterValidator(_relative)]
OneFile = Annotated[RelativePath, AfterValidator(_no_glob)]
AnyGlob = Annotated[str, AfterValidator(_valid_glob)]
Glob = Annotated[RelativePath, AfterValidator(_valid_glob)]
Globs = Annotated[list[Glob], OneOrMany]
