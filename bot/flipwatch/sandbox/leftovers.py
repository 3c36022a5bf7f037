"""Finds and ends the processes that left their command's process group."""

# This runs after every command, where pathlib's cost shows.
# ruff: noqa: PTH115, PTH123, PTH208

import os
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

MARK = "FLIPWATCH_SANDBOX"
"""Every command has it in its environment, as `<sandbox>#<number>`, and children inherit it."""
_FEW = 64
_ROUNDS = 200


class _Process(NamedTuple):
    pid: int
    parent: int
    mark: str | None
    cwd: str
    has_terminal: bool


def end_tree(leader: int, mark: str, started: float) -> None:
    """End a command and all that came of it. `started` is its time by the wall clock."""
    sandbox = mark.rpartition("#")[0].rstrip("/")

    def belongs(process: _Process) -> bool:
        if process.mark is not None:
            return process.mark == mark
        # It cleared its environment, but is younger than the command and sits in its sandbox.
        strange = process.parent != os.getpid() and not process.has_terminal
        # With no folder in the mark, every process on the machine would count as inside it.
        return bool(sandbox) and strange and (process.cwd + "/").startswith(sandbox + "/")

    # Look first: once a parent is dead, nothing ties its children to it.
    found = _family(_processes(leader, started), belongs)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
    _end(found, lambda: _family(_processes(leader, started), belongs))


def end_abandoned(folder: str) -> None:
    """End what a dead run left running in the sandboxes under `folder`."""

    def belongs(process: _Process) -> bool:
        return (process.mark or "").startswith(folder + "/")

    def find() -> set[int]:
        return _family(_processes(None, 0), belongs)

    _end(find(), find)


def _end(found: set[int], find_again: Callable[[], set[int]]) -> None:
    for attempt in range(_ROUNDS):
        if not found:
            return
        for pid in found:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(attempt / 10_000)
        found = find_again()


def _family(processes: Iterable[_Process], belongs: Callable[[_Process], bool]) -> set[int]:
    known = [each for each in processes if each.pid != os.getpid()]
    family = {each.pid for each in known if belongs(each)}
    while children := {each.pid for each in known if each.parent in family} - family:
        family |= children
    return family


def _processes(first: int | None, started: float) -> Iterator[_Process]:
    """The living processes that are no older than `first`."""
    try:
        newest = _newest_pid()
    except OSError:
        yield from _portable_processes(started)
        return
    if first is None:
        yield from _described(_all_pids())
        return
    # A daemon forks and exits, perhaps as we look, so go on to the ids given out meanwhile.
    for _ in range(3):
        if 0 <= newest - first < _FEW:
            yield from _described(range(first, newest + 1))
        elif first <= newest:
            yield from _described(pid for pid in _all_pids() if first <= pid <= newest)
        else:  # The ids have wrapped around.
            yield from _described(pid for pid in _all_pids() if not newest < pid < first)
        first, newest = newest + 1, _newest_pid()
        if newest + 1 == first:
            return


def _all_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _newest_pid() -> int:
    return int(_read("/proc/sys/kernel/ns_last_pid"))


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def _described(pids: Iterable[int]) -> Iterator[_Process]:
    for pid in pids:
        try:
            cwd = os.readlink(f"/proc/{pid}/cwd")
            _, parent, _, _, terminal = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()[:5]
            environment = b"\0" + _read(f"/proc/{pid}/environ")
        except (OSError, ValueError):  # Gone, or someone else's.
            continue
        _, marked, rest = environment.partition(f"\0{MARK}=".encode())
        mark = os.fsdecode(rest.partition(b"\0")[0]) if marked else None
        yield _Process(pid, int(parent), mark, cwd, terminal != b"0")


def _portable_processes(started: float) -> Iterator[_Process]:
    import psutil

    for each in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            # A start time is known only to the second on some systems.
            if each.create_time() >= started - 2 and each.status() != psutil.STATUS_ZOMBIE:
                mark = each.environ().get(MARK)
                yield _Process(each.pid, each.ppid(), mark, each.cwd(), bool(each.terminal()))
