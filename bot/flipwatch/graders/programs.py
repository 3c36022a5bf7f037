"""Which programs a shell command names, to tell a runner's missing tool from an agent's failure."""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

OPERATORS = "();<>|&\n"
# Words after which the next word is still a command.
PREFIXES = {"!", "{", "if", "elif", "then", "else", "while", "until", "do", "env", "exec", "time"}
# Words after which a name may be found although PATH lacks it now, or may never be run.
UNSETTLING = {".", "source", "export", "eval", "alias", "command", "type", "which", "case"}
UNSETTLING |= {"then", "else", "do"}


class Program(NamedTuple):
    name: str
    certain: bool
    """The command cannot do its job unless this name is on PATH."""


def programs_in(command: str) -> Iterator[Program]:
    """The bare names that stand where the shell expects a command."""
    lexer = shlex.shlex(_without_comments(command), posix=True, punctuation_chars=OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    starts, certain, redirected = True, True, False
    try:
        words = list(lexer)
    except ValueError:  # the shell will have its own say about quoting
        return
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word and set(word) <= set(OPERATORS):
            if "<<" in word:
                return
            redirected = "<" in word or ">" in word
            # After `)` may come more arguments of an outer command; `((` opens arithmetic.
            starts = starts if redirected else not word.endswith((")", "(("))
            certain = certain and "||" not in word and "()" not in word
        elif redirected:
            redirected = False
        elif starts:
            certain = certain and word not in UNSETTLING and not word.startswith("PATH=")
            starts = word in PREFIXES or bool(re.match(r"\w+=", word))
            if not starts and not following.startswith("(") and _is_bare(word):
                yield Program(word, certain)


def _is_bare(word: str) -> bool:
    return bool(re.fullmatch(r"[^\W\d][\w.+-]*", word))


def _without_comments(command: str) -> str:
    return re.sub(r"(?m)^\s*#.*$|\s#\s.*$", "", command.replace("\\\n", " "))
