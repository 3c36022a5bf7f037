"""Uses a CLI's own interface as a person would: it types, answers dialogs, and keeps the screen."""

# Patterns have the very signs that are on the screen.
# ruff: noqa: RUF001

import math
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from flipwatch.agents.adapter import Job
from flipwatch.agents.faults import Faults, provider_error
from flipwatch.agents.home import Sessions
from flipwatch.agents.screen import COLUMNS, ROWS, Screen
from flipwatch.agents.stream import DETAIL_LIMIT, StreamReader, process_ending
from flipwatch.agents.ui import (
    CHOSEN,
    REFUSAL,
    Request,
    State,
    Ui,
    ends_turn,
    find,
    fits,
    last_line,
    letters,
    mark_asked,
    subject_of,
)
from flipwatch.model.errors import ErrorKind, TrialError
from flipwatch.model.transcript import Ending, Snapshot, Transcript
from flipwatch.model.trial import ModelRequest
from flipwatch.sandbox import Command, Finished, Process, Pty, Secrets

KEYS = {"Enter": "\r", "Esc": "\x1b", "Tab": "\t", "Space": " ", "Up": "\x1b[A", "Down": "\x1b[B"}
MOST_SHOWN = 2_000_000
"""Characters of one prompt's snapshots."""

_SIGN, _CLEAR_LINE, _BACKSPACE = "=", "\x15", "\x7f"
_TICK = 0.03
"""A frame has been drawn once the output has paused for so many seconds."""
_LONGEST_FRAME = 0.25
# After so long a key counts as lost, or a screen as settled.
_KNOCK_SECONDS = 1.0
_KEY_SECONDS = 5.0
_STILL_SECONDS = 3.0
_LEAVING_SECONDS = 30.0

_CHOOSER = re.compile(
    r"^[ │]*[❯›●] +\d+\. "
    r"|\b(esc|enter|space)\b.{0,12}\b(cancel|confirm|close|continue|select|back|decline)",
    re.MULTILINE | re.IGNORECASE,
)
# Several CLIs tell a terminal how they stand, some only if it says that it knows the code.
# A report with an id is of a task in the background.
_REPORT = re.compile(r"7501;state=(\w+)\b(?!.*:id=)")
_QUERY = "7501;?"
_STATES: dict[str, State] = {"working": "working", "blocked": "blocked"}


class _Over(Exception):
    """The program has gone, its time is up, or it cannot be driven any further."""


class Terminal:
    """One prompt's run, with the user's later steps."""

    _process: Process

    def __init__(
        self,
        ui: Ui,
        job: Job,
        sessions: Sessions,
        new_reader: Callable[[], StreamReader],
        secrets: Secrets,
        model_requests: Callable[[], list[ModelRequest]] | None,
    ) -> None:
        """`model_requests` gives those of this prompt so far. A live trial has none."""
        self._model_requests = model_requests
        self._ui, self._job, self._secrets = ui, job, secrets
        self._sessions, self._new_reader = sessions, new_reader
        self._screen = Screen(self._send, self._hear)
        self._shown = ""
        self._state: State | None = None
        self._reports = False
        self._has_worked = False
        """Since the last key that set it off."""
        self._was_refused = False
        self._drawn = False
        self._empty = self._typed = ""
        """The box before the last message, and that message."""
        self._listens = False
        """Its box is known to take keys."""
        self._looked = self._changed = time.monotonic()
        self._read: tuple[int, StreamReader] = (-1, new_reader())
        self._requests: list[Request] = []
        self._snapshots: list[Snapshot] = []
        self._talk: set[str] = set()
        """The lines of the last snapshot that were above the box."""
        self._cut: str | None = None
        self._mode: str | None = None
        self._awaited = "it to start"
        self._stuck: str | None = None
        self._is_command = self._has_prompted = self._finished = self._has_crashed = False

    def hosting(self, command: Command) -> Command:
        env = {"TERM": "xterm-256color", "COLORTERM": "truecolor", **command.env}
        pty = Pty(ROWS, COLUMNS, self._draw)
        return replace(command, env=env, pty=pty, stdin=None, on_line=None, on_stderr=None)

    def drive(self, process: Process) -> None:
        self._process, ui, job = process, self._ui, self._job
        try:
            self._until(self._has_started)
            self._mode = next((k for k, v in ui.modes.items() if find(v, self._shown)), None)
            self._say(job.prompt)
            for message in job.messages:
                if self._so_far().failure:
                    break
                job.before_message()
                self._say(ui.spell(message))
        except _Over:
            self._shown = self._screen.visible
            self._keep_screen()
            if self._stuck or self._has_crashed:
                process.allow(0)
            return
        self._finished = True
        process.allow(_LEAVING_SECONDS)
        with suppress(_Over):
            self._type(ui.leave)
        if self._stuck or self._has_crashed:
            process.allow(0)

    def _has_started(self) -> bool:
        # A setting may hide the sign.
        is_ready = find(self._ui.started, self._screen.text) or self._is_still()
        return self._at_rest() and bool(is_ready)

    def _is_still(self, seconds: float = _STILL_SECONDS) -> bool:
        return time.monotonic() - self._changed > seconds

    def _say(self, text: str) -> None:
        """Send a message, and see the agent through its answer."""
        while True:
            replies = len(self._so_far().transcript.turns)
            self._is_command, local = text.startswith("/"), self._local_replies()
            self._type(text)
            self._awaited, self._has_prompted = "it to answer", True
            self._until(lambda: self._has_answered(replies, local))  # noqa: B023
            if self._job.messages and not (
                self._is_command or self._so_far().transcript.turns[replies:]
            ):
                # A message that a hook held back may return to the box only after the turn's end.
                self._until(self._is_typed, 2 * _KEY_SECONDS)
            self._keep_screen()
            if not self._was_refused or self._has_last_word(replies):
                return
            # Headless, the model goes on after a refusal, and so the same case must here.
            self._job.before_refusal()
            text = REFUSAL

    def _type(self, text: str) -> None:
        self._awaited = "it to take what was typed"
        text = re.sub(r"[\0-\x08\x0b-\x1f\x7f]", "", text).strip()
        # After a space no list of completions is open, for Enter to choose from.
        text += " " * bool(re.search(r"(^|\s)[/@$]\S*$|\\$", text))
        self._clear()
        while True:
            if not self._listens:
                self._knock()
            self._empty, self._typed = self._box(), ""
            if all(map(self._paste, re.findall(self._ui.piece, text))):
                break
        self._enter()

    def _paste(self, piece: str) -> bool:
        """False if a dialog came in its way."""
        before = self._box()
        self._typed += piece
        self._send(f"\x1b[200~{piece}\x1b[201~")

        def is_shown() -> bool:
            return self._is_typed() and (self._box() != before or piece.isspace())

        self._until(lambda: self._at_rest() and (is_shown() or not self._listens))
        return is_shown()

    def _is_typed(self) -> bool:
        box, end = self._box(), letters(self._typed)[-20:]
        return box != self._empty and (end in letters(box) or "[Pasted" in box)

    def _clear(self) -> None:
        """A message that it would not take may have been left in the box."""
        if self._typed and self._is_typed():
            for key in (_CLEAR_LINE, _BACKSPACE) * self._box().count("\n"):
                before = self._box()
                self._send(key)
                self._until(lambda: self._box() != before, _KNOCK_SECONDS)  # noqa: B023
                if self._box() == self._empty or (key, self._box()) == (_BACKSPACE, before):
                    return

    def _knock(self) -> None:
        """A box may show before it takes keys. Type a sign until that shows, and clear the line."""
        signs = self._box().count(_SIGN)

        def is_heard() -> bool:
            return self._box().count(_SIGN) > signs

        while not is_heard():
            self._until(self._at_rest)
            self._send(_SIGN)
            self._until(is_heard, _KNOCK_SECONDS)
        self._send(_CLEAR_LINE)
        self._until(lambda: self._at_rest() and not is_heard())
        self._listens = True

    def _enter(self) -> None:
        self._has_worked = self._was_refused = False
        lines, local = self._box().count("\n"), self._local_replies()

        def is_taken() -> bool:
            return self._has_worked or not self._is_typed() or self._local_replies() > local

        def has_grown() -> bool:
            return self._box().count("\n") > lines

        while not is_taken():
            self._send(KEYS["Enter"])
            self._until(lambda: is_taken() or has_grown(), 2 * _KEY_SECONDS)
            # It may take an Enter so soon after a paste for a new line.
            if has_grown() and not is_taken():
                self._send(_BACKSPACE)
                self._until(lambda: is_taken() or not has_grown())

    def _has_answered(self, replies: int, local: int) -> bool:
        if not self._at_rest():
            return False
        # A short turn may come and go between two signals of an early release.
        is_over = (
            self._has_worked
            or self._was_refused
            or (self._is_command and self._local_replies() > local)
            or self._has_last_word(replies)
        )
        # The session file comes a little after the screen, and may tell of more work to come.
        is_told = is_over and (self._is_recorded(self._so_far().transcript) or self._is_still())
        return is_told and not self._so_far().awaits_message

    def _is_recorded(self, transcript: Transcript) -> bool:
        """Whether it has each reply of the scripted model. A request may have been sent twice."""
        requests = self._model_requests() if self._model_requests else []
        answered = [each.body for each in requests if (each.sender, each.status) == ("main", 200)]
        repeats = sum(first == second for first, second in pairwise(answered))
        return sum(turn.subagent is None for turn in transcript.turns) >= len(answered) - repeats

    def _has_last_word(self, replies: int) -> bool:
        reader = self._so_far()
        new = [turn for turn in reader.transcript.turns[replies:] if turn.subagent is None]
        return bool(reader.failure or (new and not new[-1].tool_calls))

    def _local_replies(self) -> int:
        pattern = self._ui.local_reply
        return len(re.findall(pattern, self._screen.text, re.MULTILINE)) if pattern else 0

    def _so_far(self) -> StreamReader:
        if (size := self._sessions.size()) != self._read[0]:
            self._read = size, self._new_reader()
            self._read[1].recover(self._sessions)
        return self._read[1]

    def _box(self) -> str:
        found = find(self._ui.box, self._shown)
        return found.groupdict().get("typed", found[0]) if found else ""

    def _is_busy(self) -> bool:
        return bool(not self._reports and self._ui.busy and find(self._ui.busy, self._shown))

    def _at_rest(self) -> bool:
        return self._state in (None, "idle") and bool(self._box()) and not self._is_busy()

    def _dialog(self) -> str | None:
        if self._box():
            return None
        tops = [each.start() for each in re.finditer(self._ui.dialog_top, self._shown, re.M)]
        return self._shown[tops[-1] if tops else 0 :].strip("\n") or None

    def _until(self, holds: Callable[[], bool], at_most: float = math.inf) -> None:
        """It answers the dialogs that come meanwhile."""
        ends = time.monotonic() + at_most
        while not holds() and time.monotonic() < ends:
            if dialog := self._dialog():
                self._meet(dialog)
            self._look()

    def _look(self) -> None:
        """Wait for a whole frame, or for a tick in which there is none."""
        while True:
            self._drawn = False
            if not self._process.step(_TICK):
                raise _Over
            now = time.monotonic()
            overdue = now - self._looked > _LONGEST_FRAME
            if not self._screen.is_drawing and (overdue or not self._drawn):
                break
        self._looked = now
        if (shown := self._screen.visible) != self._shown:
            # Something may blink above a dialog for as long as it is open.
            before, self._shown = self._dialog(), shown
            if before is None or before != self._dialog():
                self._changed = now

    def _meet(self, dialog: str) -> None:
        ui, flat = self._ui, " ".join(dialog.replace("│", " ").split())
        asks = ui.allow if self._job.options.on_ask == "allow" else ui.deny
        ask = next((each for each in asks if fits(each, dialog)), None)
        known = ask or next((each for each in ui.dialogs if fits(each, dialog)), None)
        own = next((d for d in self._job.options.dialogs if " ".join(d.when.split()) in flat), None)
        if not (own or known):
            if self._shows_crash() and self._is_still():
                self._has_crashed = True
                raise _Over
            is_open = self._state == "blocked" or _CHOOSER.search(dialog)
            if is_open and self._is_still():
                self._stuck = "it shows an unknown dialog; answer it with `options.dialogs`"
                raise _Over
            return
        if ask:
            calls = self._so_far().transcript.tool_calls
            settled = {call.id for call in calls if call.result is not None}
            self._requests.append(Request(dialog, settled))
        self._listens &= ask is not None
        awaited, self._awaited = self._awaited, "a dialog to take its answer"
        if own:
            self._keep(Snapshot(text=dialog, answer=", ".join(own.press)))
            stood = self._press(own.press)
            self._was_refused |= ask is not None and ends_turn(ui, stood, own.press[-1])
            # A command may do no more than open a dialog.
            self._has_worked |= ask is None and self._is_command
        elif known:
            option = find(known.choose, dialog) if known.choose else None
            answer = f"“{option[0]}”" if option else ", ".join(known.press)
            self._keep(Snapshot(text=dialog, answer=answer))
            self._press(known.press, known.choose)
            self._was_refused |= known.ends_turn
        self._awaited = awaited

    def _shows_crash(self) -> bool:
        """A line of the conversation may look like one."""
        if not self._ui.crashed or self._state == "blocked":
            return False
        lines = set(self._screen.text.splitlines()) - self._talk
        return bool(find(self._ui.crashed, "\n".join(lines)))

    def _move_to(self, option: str) -> None:
        while True:
            dialog = self._dialog() or ""
            wanted, chosen = last_line(option, dialog), last_line(CHOSEN.pattern, dialog)
            if wanted is None or chosen is None:
                self._look()
            elif wanted != chosen:
                self._key("Down" if wanted > chosen else "Up")
            # While the program starts, a dialog may be built anew, and forget the choice.
            elif self._has_prompted or self._is_still(_KNOCK_SECONDS):
                return
            else:
                self._look()

    def _press(self, keys: Sequence[str], option: str | None = None) -> str:
        """With `option`, the keys are for that one. Returns the dialog as the last key found it."""
        for key in keys[:-1]:
            if option:
                self._move_to(option)
            if not self._key(key) and option:
                self._key(key)
        # A dialog may pass over a key that comes just as it opens. The next may look the same.
        while True:
            if option:
                self._move_to(option)
            self._has_worked, stood = False, self._dialog() or ""
            if self._key(keys[-1], subject_of) or self._has_worked:
                return stood

    def _key(self, key: str, part: Callable[[str], str] = str) -> bool:
        """Whether that part of the dialog changed. Keys that come together are read as a paste."""
        before, sent = part(self._dialog() or ""), time.monotonic()
        self._send(KEYS.get(key, key))
        while part(self._dialog() or "") == before:
            if time.monotonic() - sent > _KEY_SECONDS:
                return False
            self._look()
        return True

    def _send(self, text: str) -> None:
        self._process.send(text.encode(errors="replace"))

    def _draw(self, data: bytes) -> None:
        self._drawn = True
        self._screen.feed(data)

    def _hear(self, code: str) -> None:
        state = None
        if code == _QUERY:
            self._send(f"\x1b]{_QUERY}\x1b\\")
        elif report := _REPORT.match(code):
            self._reports, state = True, _STATES.get(report[1], "idle")
        elif code.startswith("0;") and not self._reports:
            state = next((k for k, v in self._ui.titles.items() if re.match(v, code[2:])), None)
        if state:
            self._has_worked |= state == "working" or (self._state, state) == ("blocked", "idle")
            self._state = state

    def _keep_screen(self) -> None:
        """It takes the place of the last one, unless the program has since cleared some of that."""
        text, box = self._screen.text, self._box()
        if self._screen.lost_text:
            self._cut = "the screen had more than flipwatch keeps or can read"
        elif self._screen.is_taken_whole and not find(self._ui.banner, self._shown):
            self._cut = "the start of the conversation was no longer on the screen"
        screens = [each for each in self._snapshots if each.answer is None]
        if screens and self._talk <= set(text.splitlines()):
            self._snapshots.remove(screens[-1])
        self._talk = set((text.rpartition(box)[0] if box else text).splitlines())
        self._keep(Snapshot(text=text))

    def _keep(self, snapshot: Snapshot) -> None:
        snapshot.text = self._secrets.mask_screen(re.sub(r"\n{3,}", "\n\n", snapshot.text))
        snapshot.answer = snapshot.answer and self._secrets.mask_screen(snapshot.answer)
        self._snapshots.append(snapshot)
        while len(self._snapshots) > 1 and sum(len(s.text) for s in self._snapshots) > MOST_SHOWN:
            self._cut = "the screen had more than flipwatch keeps or can read"
            del self._snapshots[0]

    def conclude(self, reader: StreamReader, done: Finished) -> Ending:
        """Tell the reader how it went. Returns what `process_ending` does, with the screen."""
        ui, transcript = self._ui, reader.transcript
        if not (self._finished or self._stuck or done.timed_out):
            self._shown = self._screen.visible  # It has had its last word since.
            self._keep_screen()
        last = self._snapshots[-1].text
        transcript.screens = self._snapshots
        transcript.permission_mode = transcript.permission_mode or self._mode
        if self._cut:
            transcript.add_gap(["screen"], "cut", self._cut)
        reader.concluded, reader.last_heard = self._finished, self._sessions.last_written()
        if self._model_requests is None:
            is_command = self._job.prompt.startswith("/")
            reader.declined = is_command or bool(ui.declined and find(ui.declined, last))
        else:
            # The agent can write its session files, and a release may change their form.
            reader.declined = all(each.sender == "side" for each in self._model_requests())
            if not self._is_recorded(transcript):
                detail = "the session file lacks a reply that the model gave"
                transcript.add_gap(["events", "output"], "unreadable", detail)
        if ui.fault and not reader.failure and (fault := find(ui.fault, last)):
            reader.fail(" ".join(fault[0].replace("│", "").split()))
        at_work = self._state == "working" or self._is_busy() or reader.awaits_message
        if done.timed_out and not at_work:
            self._stuck = f"time ran out while flipwatch waited for {self._awaited}"
        elif done.timed_out:
            reader.waiting_on = reader.waiting_on or _retrying(last, reader.faults)
        elif done.exit_code == 1 and last.startswith("bwrap: "):
            reader.failure = TrialError(kind=ErrorKind.SETUP, message=f"cannot start: {last}")
        elif done.exit_code == 0 and not self._finished:
            self._stuck = f"it quit while flipwatch waited for {self._awaited}"
        if self._stuck and not (self._finished or reader.failure or reader.waiting_on):
            message = f"{self._stuck}. The screen:\n{_end_of(last)}"
            reader.failure = TrialError(kind=ErrorKind.UNREADABLE, message=message)
        if self._has_crashed and ui.crashed:
            crash = find(ui.crashed, last)
            return Ending(kind="exit", detail=_end_of(last[crash.start() if crash else 0 :][:280]))
        return process_ending(replace(done, stderr=_end_of(last)))

    def tell_asks(self, transcript: Transcript) -> None:
        """Call after the reader's `finish`."""
        mark_asked(transcript, self._requests, self._ui, self._job)


def _end_of(screen: str) -> str:
    lines = re.sub(r"([ \u2500-\u259f])\1{3,}", r"\1\1\1", screen).splitlines()
    return "\n".join(filter(None, lines))[-DETAIL_LIMIT:]


def _retrying(screen: str, faults: Faults) -> TrialError | None:
    told = re.findall(r"^.*\b(?:retrying|reconnecting|trying to reach)\b.*", screen, re.I | re.M)
    return provider_error(told[-1], own=faults) if told else None
