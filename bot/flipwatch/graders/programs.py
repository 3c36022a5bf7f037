"""Which programs a shell command names, to tell a runner's missing tool from an agent's failure."""

import re
from collections.abc import Iterator
from typing import NamedTuple

OPERATORS = "();<>|&\n"
INERT = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|(?<!\S)#[^\n]*"""
BARE_NAME = r"[^\W\d][\w.+-]*"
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
    plain = re.sub(INERT, _blanked, command, flags=re.DOTALL)
    words = re.findall(rf"[{OPERATORS}]+|[^{OPERATORS}\s]+", plain)
    starts, certain, redirected = True, True, False
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word[0] in OPERATORS:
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
            if not starts and not following.startswith("(") and re.fullmatch(BARE_NAME, word):
                yield Program(word, certain)


def _blanked(match: re.Match[str]) -> str:
    """Quoted text and comments hold no operators, but "$(name ...)" still runs a program."""
    text = match[0]
    if text[0] == "#" or text == "\\\n":
        return " "
    if text[0] != '"' or "$(" not in text:
        return "%"
    names = re.findall(rf"(?<!\\)\$\(({BARE_NAME})[ )]", text)
    # Quotes nest inside $( ), and what follows them cannot be read with any confidence.
    nested = text.count("(") != text.count(")")
    return "%" + "".join(f" ({name}) %" for name in names) + "; eval " * nested
