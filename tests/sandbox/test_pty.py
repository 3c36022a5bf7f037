"""A command on a terminal of its own, and secrets on its screen."""

import re

import pytest

from flipwatch.sandbox import Command, Pty, Secrets

SECRET = "Zq7Xw2Lp9Rv4Kt6Bn8Md3Hs5Jf1Gc0Ya"


def test_its_controlling_terminal_is_the_pty(box):
    drawn = bytearray()
    script = 'stty size; read -r line < /dev/tty; echo "got $line" > /dev/tty; exit 4'
    with box.start(
        Command(["sh", "-c", script], timeout=30, pty=Pty(7, 33, drawn.extend))
    ) as shell:
        while b"7 33" not in drawn and shell.step():
            pass
        shell.send(b"hello\r")
    assert b"got hello" in drawn
    assert (shell.wait().exit_code, shell.wait().stdout) == (4, "")


def test_one_that_never_reads_is_ended_at_its_deadline(box):
    with box.start(Command(["sleep", "60"], timeout=0.5, pty=Pty(7, 33, len))) as sleeper:
        sleeper.send(b"x\n" * 100_000)
    assert sleeper.wait().timed_out


@pytest.mark.parametrize(
    "screen",
    [
        f"│ key: {SECRET[:20]} │\n│ {SECRET[20:]} │",
        f" 12 + key: {SECRET[:29]}\n    + {SECRET[29:]}",
        f" 12 + key: {SECRET[:2]}\n 13 + {SECRET[2:]}",
        f"key: {SECRET[:14]}…",
        f"key: drawn over{SECRET[15:]}",
    ],
)
def test_no_scrap_of_a_secret_stays_on_a_screen(screen):
    masked = Secrets([SECRET]).mask_screen(screen)
    assert "key: " in masked
    assert not set(re.findall("[A-Z]", masked))
