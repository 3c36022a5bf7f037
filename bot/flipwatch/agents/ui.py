"""How a CLI's terminal interface is described, and how its dialogs are read."""

# Patterns have the very signs that are on the screen.
# ruff: noqa: RUF001

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from flipwatch.agents.adapter import Job
from flipwatch.model.transcript import ToolCall, Transcript

State = Literal["idle", "working", "blocked"]

OFFERS = ("screen", "conversation", "permission_mode", "on_ask", "command")
"""What the driver does for any CLI."""
REFUSES = {
    "images": "flipwatch cannot attach one there; let the agent read the file",
    "max_turns": "its terminal has no limit on turns",
    "directory: missing": "its terminal would not start",
    "stream": "it prints no events there; try `screen_contains`",
}
REFUSAL = "The user said no."
CHOSEN = re.compile(r"^[ │]*[❯›●] +(?=\S)", re.MULTILINE)
_TELLING = 12
"""So many characters of a call that is cut short tell it from others."""


@dataclass(frozen=True)
class Answer:
    """To a dialog. Its texts are regular expressions, like those of `Ui`."""

    when: str
    choose: str | None = None
    """The option to move to before the keys are pressed."""
    press: Sequence[str] = ("Enter",)
    ends_turn: bool = False
    """The agent then waits for the user."""


@dataclass(frozen=True)
class Ui:
    """What is particular to one CLI's interface. Patterns are searched for on the screen."""

    box: str
    """Where the user types. No dialog is open while it shows. A group `typed` narrows it."""
    dialog_top: str
    """A dialog begins at the last of these."""
    allow: Sequence[Answer]
    deny: Sequence[Answer]
    """The first that fits answers a request for permission."""
    about_command: str
    """In such a request, when it is for a shell command."""
    leave: str
    dialogs: Sequence[Answer] = ()
    titles: Mapping[State, str] = field(default_factory=dict)
    """How the window's title starts in each state, for a release that does not report it."""
    held_by: Mapping[Literal["rule", "hook"], str] = field(default_factory=dict)
    piece: str = r"[\s\S]+"
    """How much of a message is pasted at once."""
    banner: str = ""
    """The top of the conversation. Without it in sight, some may have scrolled away."""
    started: str = ""
    """It shows its box early, and can be used only once this is there."""
    busy: str | None = None
    """It is at work, whatever its title says."""
    local_reply: str | None = None
    """The answer to a command that it carries out with no change of state."""
    declined: str | None = None
    """It says that it will not put the prompt to the model."""
    crashed: str | None = None
    """It shows this in the place of its interface, though its process may live on."""
    fault: str | None = None
    """Why it gave up on its last request, if the session files do not tell."""
    modes: Mapping[str, str] = field(default_factory=dict)
    """What shows each permission mode, if the session files do not tell it."""
    spell: Callable[[str], str] = str
    """What to type for a user's step."""


@dataclass(frozen=True)
class Request:
    """For permission."""

    text: str
    settled: set[str]
    """The calls that had a result by then."""


def find(pattern: str, text: str) -> re.Match[str] | None:
    return re.search(pattern, text, re.MULTILINE)


def fits(answer: Answer, dialog: str) -> bool:
    options = (answer.choose, CHOSEN.pattern) if answer.choose else ()
    return all(find(each, dialog) for each in (answer.when, *options))


def ends_turn(ui: Ui, dialog: str, key: str) -> bool:
    """Whether this key is a no to a request for permission, after which the agent waits."""
    start = rf"^[ │❯›●]*{key}\. " if key.isdigit() else CHOSEN.pattern
    line = "".join(re.findall(f"{start}.*", dialog, re.MULTILINE)[-1:])
    refusals = (each.choose or each.when for each in ui.deny if each.ends_turn)
    return key == "Esc" or any(find(each, line) for each in refusals)


def last_line(pattern: str, text: str) -> int | None:
    """The number of the last line that matches."""
    lines = (number for number, line in enumerate(text.split("\n")) if re.search(pattern, line))
    return max(lines, default=None)


def subject_of(dialog: str) -> str:
    """What it is about: without its options, or its place among those that wait."""
    options = re.search(r"^[ │]*[❯›●]? +1\. .*(\n(?![ │]*[❯›●]? +1\. ).*)*\Z", dialog, re.MULTILINE)
    above = dialog[: options.start() if options else None]
    return letters(re.sub(r"  \d+ of \d+[ │]*$", "", above, flags=re.MULTILINE))


def letters(text: str) -> str:
    """What is left of a text however it was wrapped and framed."""
    return re.sub(r"[^!-~]", "", text)


def mark_asked(transcript: Transcript, requests: list[Request], ui: Ui, job: Job) -> None:
    """Mark the call that each request for permission was for."""
    asked, last = set[str](), ""
    for request in requests:
        taken = request.settled | asked
        calls = [call for call in transcript.tool_calls if call.id not in taken]
        is_command = bool(find(ui.about_command, request.text))
        subject = subject_of(request.text).lower()
        is_repeat, last = subject == last, subject
        ranks = [_likeness(call, subject, is_command, job) for call in calls]
        if is_repeat and not any(is_whole for is_whole, _, _ in ranks):
            continue
        if not calls or max(ranks) < (False, True, 0):
            detail = "a request for permission fits no tool call"
            transcript.add_gap(["events"], "unreadable", detail)
            continue
        call = calls[ranks.index(max(ranks))]
        asked.add(call.id)
        call.permission = "asked"
        call.held_by = next((k for k, v in ui.held_by.items() if find(v, request.text)), None)


def _likeness(call: ToolCall, subject: str, is_command: bool, job: Job) -> tuple[bool, bool, int]:
    """Whether the dialog shows all of the call, whether it is of its kind, and how much."""
    command = call.arguments.get("command") or call.arguments.get("cmd")
    path = call.target.removeprefix(f"{job.cwd}/").removeprefix(f"{job.home}/")
    own = letters(str(command or path or call.name.rpartition("__")[2])).lower()[:1000]
    shown = next(size for size in range(len(own), -1, -1) if own[:size] in subject)
    is_whole = bool(own) and shown == len(own)
    return is_whole, bool(command) == is_command, shown * (is_whole or shown >= _TELLING)
