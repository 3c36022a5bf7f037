import os
import signal

import pytest

from flipwatch.sandbox import leftovers


@pytest.mark.parametrize(
    ("mark", "ended"), [("/box#1", [11]), ("/box", []), ("#1", []), ("/#1", []), ("", [])]
)
def test_an_unmarked_process_is_ended_only_inside_the_commands_own_sandbox(
    monkeypatch, mark, ended
):
    # Made-up processes, since a fault here would kill real ones all over the machine.
    living = {
        pid: leftovers._Process(pid, 1, None, cwd, has_terminal=False)
        for pid, cwd in {11: "/box/work", 12: "/box2/work", 13: "/"}.items()
    }
    killed = []

    def kill(pid, number):
        assert number == signal.SIGKILL
        killed.append(living.pop(pid).pid)

    monkeypatch.setattr(leftovers, "_processes", lambda *_: list(living.values()))
    monkeypatch.setattr(os, "killpg", lambda *_: None)
    monkeypatch.setattr(os, "kill", kill)
    leftovers.end_tree(10, mark, 0)
    assert killed == ended
