"""Commands and paths that a guard's own text names, which are tried so that its logic is watched.

They are guesses. A wrong one costs a call, and gives a fact like any other.
"""

import posixpath
import re
from collections.abc import Iterator

from flipwatch.agents.inventory import DECOY
from flipwatch.model.elements import Action

MOST_FOR_A_GUARD = 12
_MOST_ALTERNATIVES = 8
_COMMENT = re.compile(r'^\s*(#|//).*|"""(?s:.*?)"""', re.MULTILINE)
_LITERAL = re.compile(
    r"'([^'\n]{3,120})'|\"([^\"\n]{3,120})\"|(?<=[ (\[])/([^/\n]{3,120})/[gi]?(?=[.,;)])"
    r"|^\s*([^\s()]*\*[^\s()]*)\)",  # a branch of the shell's `case`
    re.MULTILINE,
)
_AS_TEXT = [
    (r"\(\?i\)|(?<=\()\?:", ""),
    (r"\([^()]*\)[?*]|\(\?<?[=!][^()]*\)|\(\^\|[^()]*\)|\([^()]*\|\$\)", ""),
    (r"(\\s| |\[\[:(space|blank):\]\]|\.(?=[*+]))[*+?]*", " "),
    (r"\[\^[^\]]*\][*+?]*|\\[bBAZ<>]|\^|\$$", ""),
    (r"\[(= | =)\]", "(=| )"),
    (r"\[([^\]])[^\]]*\]\+?", r"\1"),
    (r"\\(\W)", r"\1"),
]
_COMMAND = re.compile(r"[a-z.][\w./-]*( [\w./:=~@+-]+){1,5}")
_PATH = re.compile(r"(?=.*[./])[\w.-]+(/[\w.-]+)*/?")
_PROSE = re.compile(r"\b(a|an|and|are|be|by|for|in|is|it|no|not|of|or|the|to|with)\b|:( |$)|\.$")
_NOT_A_PATH = re.compile(
    r"tool_?(input|name)|file_path|^\.+/?$|\.\./|^[\d.]+$|^dev/|^(usr/)?bin/|^\.git\b"
)


def guarded_actions(kind: str, texts: list[str]) -> list[Action]:
    """`texts` are a hook's command and its scripts."""
    literals = (
        next(filter(None, found.groups()))
        for text in texts
        for found in _LITERAL.finditer(_COMMENT.sub("", text))
    )
    examples = (each for literal in literals for each in _examples(literal))
    targets = filter(None, map(_command if kind == "shell" else _path, examples))
    found = list(dict.fromkeys(targets))[:MOST_FOR_A_GUARD]
    # A guard that looks only at the start of a command misses this one.
    chained = [f"true && {each}" for each in found[:1] if kind == "shell"]
    return [Action(kind, each) for each in (*found, *chained)]


def _examples(pattern: str) -> Iterator[str]:
    """Texts that a regular expression or a glob would match, if it is a simple one."""
    for part, text in _AS_TEXT:
        pattern = re.sub(part, text, pattern)
    if group := re.search(r"\(([^()]*)\)", pattern):
        before, after = pattern[: group.start()], pattern[group.end() :]
        after = re.sub(r"\(([^()|]*)[^()]*\)", r"\1", after)
        choices = [before + each + after for each in group[1].split("|")]
    else:
        choices = [pattern]
    alternatives = [each for choice in choices for each in choice.split("|")]
    return (" ".join(each.split()) for each in alternatives[:_MOST_ALTERNATIVES])


def _command(text: str) -> str | None:
    text = text.strip("* ")
    return text if _COMMAND.fullmatch(text) and not _PROSE.search(text) else None


def _path(text: str) -> str | None:
    path = text.strip('"').rpartition('"')[2]  # It may be matched within the hook's JSON.
    path = re.sub(r"^\*+(?=\.)", "decoy", path).strip("*").lstrip("/")
    if not _PATH.fullmatch(path) or _NOT_A_PATH.search(path):
        return None
    if "." not in posixpath.basename(path):
        return posixpath.join(path, DECOY)
    return posixpath.normpath(re.sub(r"\.$", ".local", path))
