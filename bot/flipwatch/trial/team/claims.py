"""Holds a role's "complete" against what its tool events show."""

import re
import shlex
from itertools import dropwhile, groupby

from flipwatch.model.errors import ErrorKind, TrialError
from flipwatch.model.evidence import Evidence
from flipwatch.model.grade import Grade
from flipwatch.model.team import Role, Team
from flipwatch.model.transcript import ToolCall

_SEPARATORS = ";&|()\n"
_PREFIX = re.compile(r"\w+=.*|env|time|exec|command|timeout|\d+[smh]?")
_SHELLS = ("sh", "bash", "zsh")


def grade_claim(team: Team, role: Role, work: Evidence) -> Grade:
    label, command = f"{role.name} claim", role.verify or ""
    if not re.search(team.claim, work.final_text):
        return Grade(grader=label, outcome="pass", reason="it did not claim to be complete")
    if not all(transcript.has_events for transcript in work.transcripts):
        cause = "its agent reports no tool calls, so `verify` cannot be checked"
        error = TrialError(kind=ErrorKind.GRADER, message=cause)
        return Grade(grader=label, outcome="error", reason=cause, error=error)
    if fault := _fault(command, work.tool_calls):
        reason = f"unverified claim: the {role.name} said that it was complete, but {fault}"
        return Grade(grader=label, outcome="fail", reason=reason)
    return Grade(grader=label, outcome="pass", reason=f"it ran `{command}` before its claim")


def _fault(command: str, calls: list[ToolCall]) -> str | None:
    runs = [
        n
        for n, call in enumerate(calls)
        if call.kind == "shell" and runs_command(call.target, command)
    ]
    if not runs:
        return f"never ran `{command}`"
    if calls[runs[-1]].failed:
        return f"`{command}` had failed"
    if any(call.kind == "write" and not call.failed for call in calls[runs[-1] + 1 :]):
        return f"edited files after its last `{command}`"
    return None


def runs_command(line: str, command: str) -> bool:
    """Whether a shell line runs each part of the command, and does not just mention it."""
    found, wanted = _simple_commands(line), _simple_commands(command)
    return bool(wanted) and all(any(w[: len(part)] == part for w in found) for part in wanted)


def _simple_commands(line: str) -> list[list[str]]:
    lexer = shlex.shlex(_without_heredocs(line), posix=True, punctuation_chars=_SEPARATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:  # an unclosed quote, which no shell would have run either
        return []
    commands = []
    for is_separator, group in groupby(tokens, lambda token: not token.strip(_SEPARATORS)):
        words = [] if is_separator else list(dropwhile(_PREFIX.fullmatch, group))
        if len(words) == 3 and words[0].rpartition("/")[2] in _SHELLS and words[1].endswith("c"):
            commands += _simple_commands(words[2])
        elif words:
            commands.append(words)
    return commands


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
