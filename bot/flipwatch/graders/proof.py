"""Whether an agent's own commands prove that the tests passed. What it said of them does not."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Literal, NamedTuple

from flipwatch.model.transcript import ToolCall

_TOKEN = re.compile(
    r"(?P<skip>#[^\n]*|\\\n)|(?P<redirect>\d*(?:&>>?|[<>]&|>\||[<>]+))|(?P<sign>&&|\|[|&]?|[;&()\n])"
    r"""|(?P<word>(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;&|()<>'"\\])+)|(?P<unclosed>\S)""",
    re.DOTALL,
)
_PREFIX = re.compile(r"\w+=.*|env|time|exec|command|nice|timeout|\d+[smh]?", re.DOTALL)
_SHELLS = ("sh", "bash", "zsh", "dash")
_KEYWORDS = ("!", "if", "then", "elif", "else", "while", "until", "do")
_ENDS = (";", "\n", "&")
_PIPES = ("|", "|&")
_FAILS = re.compile(r"false|exit(?: \$\?| [1-9]\d?)?")

_RUNS_TESTS = re.compile(
    r"(?:(?:uv|poetry) run |npx )?(?:\S*/)?(?:python[\d.]* -m (?:pytest|unittest)|pytest|tox|jest"
    r"|vitest|rspec|(?:npm|pnpm|yarn|bun)(?: run)? test"
    r"|(?:go|cargo|dotnet|mvn|make|gradlew?) test)\b"
)
_RUNS_NOTHING = re.compile(
    r"-h|--?help|--version|--co|--collect-?only|--fixtures|--markers|--setup-(?:only|plan)"
    r"|--?list(?:-?[tT]ests|envs)?(?:=.*)?|--show-?[cC]onfig|--no-run|--dry-run|--just-print"
    r"|-DskipTests(?:=true)?"
)
_LOUDNESS = re.compile(r"-v+|-q+|--verbose|--quiet")


class Command(NamedTuple):
    words: list[str]
    decides: bool
    """The line can exit with 0 only if this command did."""


class Proof(NamedTuple):
    state: Literal["passed", "failed", "hidden", "unknown", "stale"]
    """`hidden` by the rest of the line, `unknown` to the log, or `stale` after an edit."""
    line: str


def last_proof(calls: Sequence[ToolCall], command: str | None = None) -> Proof | None:
    """By the last call that ran `command`, or else any usual test runner. None if none did."""
    edited = False
    for call in reversed(calls):
        edited = edited or (call.kind == "write" and not call.failed)
        if call.kind != "shell" or (shown := shows_status(call.target, command)) is None:
            continue
        if edited:
            return Proof("stale", call.target)
        if not shown:
            return Proof("hidden", call.target)
        if call.failed:
            return Proof("failed", call.target)
        return Proof("unknown" if call.exit_unknown else "passed", call.target)
    return None


def shows_status(line: str, command: str | None = None) -> bool | None:
    """Whether the line exits with 0 only if the tests do. None if it does not run them at all."""
    found = commands_in(line)
    if command is None:
        runs = [each for each in found if _RUNS_TESTS.match(" ".join(each.words))]
        shown = [each.decides for each in runs if not _idle_flags(each.words)]
        return all(shown) if shown else None
    shown = []
    for part in commands_in(command):
        if not (runs := [each for each in found if _is_run_of(each.words, part.words)]):
            return None
        # What `command` itself hides, its author did not ask to see.
        shown.append(runs[-1].decides or not part.decides)
    return all(shown) if shown else None


def _idle_flags(words: list[str]) -> set[str]:
    """Those with which a runner succeeds and has tested nothing."""
    dry = ("-n", "-q", "-t", "-i", "-v") if words[0] == "make" else ()
    return {word for word in words if word in dry or _RUNS_NOTHING.fullmatch(word)}


def _is_run_of(words: list[str], wanted: list[str]) -> bool:
    start = _usual_spelling(wanted)
    is_idle = _idle_flags(words) - _idle_flags(wanted)
    return _usual_spelling(words)[: len(start)] == start and not is_idle


def _usual_spelling(words: list[str]) -> list[str]:
    program, *arguments = words
    if "unittest" in arguments:  # It takes the folder with a flag or without.
        arguments = [re.sub(r"^(-s|--start-directory=?)", "", each) for each in arguments]
    # After `grep`, `-v` turns the answer round.
    is_runner = _RUNS_TESTS.match(" ".join(words))
    kept = (each for each in arguments if each and not (is_runner and _LOUDNESS.fullmatch(each)))
    return ["python" if program == "python3" else program, *map(posixpath.normpath, kept)]


def commands_in(line: str) -> list[Command]:
    """Those that the line runs, and does not just mention."""
    try:
        return _Shell().read(line)
    except (ValueError, RecursionError):  # such as an unclosed quote, which no shell would run
        return []


@dataclass
class _Stage:
    """A command, or a group of them, and the sign that follows."""

    words: list[str] = field(default_factory=list)
    inner: list[Command] = field(default_factory=list)
    sign: str = ";"
    pipefail: bool = False
    errexit: bool = False


@dataclass
class _Shell:
    pipefail: bool = False
    errexit: bool = False

    def read(self, line: str) -> list[Command]:
        return self._group(_TOKEN.finditer(_without_heredocs(line)))

    def _group(self, tokens: Iterator[re.Match[str]]) -> list[Command]:
        stages, stage = [], _Stage()
        for token in tokens:
            kind, text = token.lastgroup, token[0]
            if kind == "unclosed":
                raise ValueError(text)
            if text == ")" or (text == "}" and not stage.words):
                break
            if text == "(" or (text == "{" and not stage.words):
                # After a word it is `$(...)`, whose status is lost.
                inner = _Shell(self.pipefail, self.errexit)._group(tokens)
                stage.inner += [Command(it.words, it.decides and not stage.words) for it in inner]
            elif kind == "redirect":
                next(tokens, None)
            elif kind == "word":
                stage.words += shlex.split(text) if re.search(r"""['"\\]""", text) else [text]
            elif kind == "sign" and (stage.words or stage.inner):
                stage.sign = text
                stages.append(self._settled(stage))
                stage = _Stage()
        stages += [self._settled(stage)] if stage.words or stage.inner else []
        return [
            Command(command.words, command.decides and _decides(stages, index))
            for index, each in enumerate(stages)
            for command in each.inner
        ]

    def _settled(self, stage: _Stage) -> _Stage:
        plain = list(dropwhile(_KEYWORDS.__contains__, stage.words))
        certain = plain == stage.words
        # `set -e` says nothing of a branch that may not have been taken.
        self.errexit = self.errexit and certain
        stage.pipefail, stage.errexit = self.pipefail, self.errexit
        words = list(dropwhile(_PREFIX.fullmatch, plain))
        found = [Command(words, True)] if words else []
        if words[:1] == ["set"]:
            self._take_options(words[1:])
        elif len(words) > 2 and posixpath.basename(words[0]) in _SHELLS and words[-2][-1:] == "c":
            shell = _Shell()
            shell._take_options(words[1:-1])
            found = shell.read(words[-1])
        stage.inner += [Command(each.words, each.decides and certain) for each in found]
        return stage

    def _take_options(self, words: list[str]) -> None:
        turns_on = True
        for word in words:
            if re.fullmatch(r"[-+][a-z]+", word):
                turns_on = word[0] == "-"
            if word == "errexit" or re.fullmatch(r"[-+][a-z]*e[a-z]*", word):
                self.errexit = turns_on
            elif word == "pipefail":
                self.pipefail = turns_on


def _decides(stages: list[_Stage], index: int) -> bool:
    """Whether a failure of this stage becomes the status of them all."""
    first = last = index
    while first and stages[first - 1].sign in _PIPES:
        first -= 1
    while last + 1 < len(stages) and stages[last].sign in _PIPES:
        last += 1
    if (first and stages[first - 1].sign == "||") or (last > index and not stages[index].pipefail):
        return False
    end = last
    while end + 1 < len(stages) and stages[end].sign not in _ENDS:
        end += 1
        if stages[end - 1].sign == "||":
            if not _FAILS.fullmatch(" ".join(stages[end].words)):
                return False
            if stages[end].words[0] == "exit":
                return True
    if stages[end].sign == "&":
        return False
    if end + 1 == len(stages) or stages[end + 1].words in (["exit"], ["exit", "$?"]):
        return True
    return end == last and stages[index].errexit


def _without_heredocs(line: str) -> str:
    kept: list[str] = []
    end = None
    for text in line.split("\n"):
        if end:
            end = None if text.strip() == end else end
        elif not text.lstrip().startswith("#"):
            kept.append(text)
            opened = re.search(r"(?<!<)<<-?\s*['\"]?(\w+)", text)
            end = opened[1] if opened else None
    return "\n".join(kept)
