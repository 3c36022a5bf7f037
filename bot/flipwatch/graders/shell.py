"""Which programs a grader's shell command needs, so that a missing one is no verdict."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from flipwatch.sandbox import Finished

OPERATORS = "();<>|&\n"
INERT = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|(?<!\S)#[^\n]*"""
BARE_NAME = r"[^\W\d][\w.+-]*"
# Words after which the next word is still a command.
PREFIXES = {"!", "{", "if", "elif", "then", "else", "while", "until", "do", "env", "exec", "time"}
# Words after which a name may be found although PATH lacks it now, or may never be run.
UNSETTLING = {".", "source", "export", "eval", "alias", "command", "type", "which", "case"}
UNSETTLING |= {"then", "else", "do"}

WRAPPERS = {"env", "timeout", "xargs", "nice", "nohup", "stdbuf", "setsid"}
TAKES_A_VALUE = {"-a", "-C", "-d", "-E", "-I", "-k", "-L", "-n", "-P", "-s", "-u"}
# A relative path, or one in a temporary folder, is the agent's to provide.
PROGRAM = rf"{BARE_NAME}|\[\[|/(?!tmp/|var/tmp/)[\w./+-]+"
INNER_SCRIPT = r"""(?<![\w.-])sh\s+-[a-z]*c\s+(?:'([^']*)'|"([^"]*)"|([^\s;|&)]+))"""
MISSED = r"([\w./+[-]+)\W?: (?:(?:command )?not found|No such file)"
MISSED_BY = r"(?:(?:\S*/)?(?:(?:ba|da|z)?sh|env|timeout|xargs|nice|nohup|find)): "

NOT_FOUND = 127
SHELL_REFUSED = r"(?m)^sh: .*(?:[Ss]yntax error|(?P<own>[Bb]ad substitution|Illegal option))"
PARSE = 'sh -n -c "$1"'
LIST_MISSING = 'for name do command -v "$name" >/dev/null || echo "$name"; done'


class Program(NamedTuple):
    name: str
    certain: bool
    """The command cannot do its job unless this name is on PATH."""


def programs_in(command: str) -> Iterator[Program]:
    """The names and absolute paths that stand where the shell or a wrapper expects a command."""
    plain = re.sub(INERT, _blanked, command, flags=re.DOTALL)
    words = re.findall(rf"[{OPERATORS}]+|[^{OPERATORS}\s]+", plain)
    starts, certain, redirected, wrapped = True, True, False, False
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word[0] in OPERATORS:
            if "<<" in word:
                return
            redirected = "<" in word or ">" in word
            # After `)` may come more arguments of an outer command; `((` opens arithmetic.
            wrapped = wrapped and redirected
            starts = starts if redirected else not word.endswith((")", "(("))
            certain = certain and "||" not in word and "()" not in word
        elif redirected:
            redirected = False
        elif wrapped and re.match(r"[-\d]", word):
            redirected = word in TAKES_A_VALUE  # the next word is no command either
            certain = certain and (redirected or word[0] != "-" or word in ("-0", "-r"))
        elif starts:
            certain = certain and word not in UNSETTLING and not word.startswith("PATH=")
            starts = word in PREFIXES or bool(re.match(r"\w+=", word))
            if not starts and not following.startswith("(") and re.fullmatch(PROGRAM, word):
                # A path that comes twice is tested before it is run.
                yield Program(word, certain and (word[0] != "/" or words.count(word) == 1))
            if word.rpartition("/")[2] in WRAPPERS:
                starts = wrapped = True
            wrapped = wrapped and starts


def _blanked(match: re.Match[str]) -> str:
    """Quoted text and comments hold no operators, but "$(name ...)" still runs a program."""
    text = match[0]
    if text[0] == "#" or text == "\\\n":
        return " "
    if text[0] != "\\" and re.fullmatch(PROGRAM, text[1:-1]):
        return text[1:-1]
    if text[0] != '"' or "$(" not in text:
        return "%"
    names = re.findall(rf"(?<!\\)\$\(({BARE_NAME})[ )]", text)
    # Quotes nest inside $( ), and what follows them cannot be read with any confidence.
    nested = text.count("(") != text.count(")")
    return "%" + "".join(f" ({name}) %" for name in names) + "; eval " * nested


def needed_programs(command: str, finished: "Finished") -> list[str]:
    """Also after a status of 0: `! missing` and `missing | cat` judge nothing either."""
    programs = list(programs_in(command))
    unexplained = finished.exit_code == NOT_FOUND and not finished.stderr
    names = [each.name for each in programs if each.certain or unexplained]
    if any(each.name.rpartition("/")[2] == "sh" and each.certain for each in programs):
        scripts = ("".join(found) for found in re.findall(INNER_SCRIPT, command))
        names += [each.name for text in scripts for each in programs_in(text) if each.certain]
    # A shell or a wrapper names what it looked for, however the command spelled it.
    for line in finished.stderr.splitlines()[:200]:
        said = re.match(MISSED_BY, line) and re.search(MISSED, line[:500])
        if said and re.fullmatch(PROGRAM, said[1]) and _is_run(said[1], line, command):
            has_fallback = re.search(rf"{re.escape(said[1])}[^;&|\n]*\|\|", command)
            names += [] if has_fallback and finished.exit_code == 0 else [said[1]]
    return list(dict.fromkeys(names))


def _is_run(name: str, line: str, command: str) -> bool:
    """A shell says "No such file" of a script or an input too, and `find` of a folder."""
    word = rf"(?<![\w./-]){re.escape(name)}(?![\w./-])"
    if "find: " in line:
        return bool(re.search(rf"-exec(?:dir)?\s+{word}", command))
    is_file = "No such file" in line and re.match(r"\S*sh: ", line)
    return not is_file and bool(re.search(word, command))
