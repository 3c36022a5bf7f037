"""Regular expressions, globs and paths: checked when a case is read, safe on an agent's text."""

import posixpath
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from flipwatch.graders.wording import quoted
from flipwatch.model.errors import ErrorKind, NotJudged

REGEX_SECONDS = 5.0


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
Text = Annotated[str, Field(min_length=1)]
Pattern = Annotated[Text, AfterValidator(valid_pattern)]
RelativePath = Annotated[str, AfterValidator(_relative)]
AnyGlob = Annotated[str, AfterValidator(_valid_glob)]
Glob = Annotated[RelativePath, AfterValidator(_valid_glob)]
Globs = Annotated[list[Glob], OneOrMany]
