"""From what a program writes to what its terminal shows."""

import pytest

from flipwatch.agents.screen import MOST_LINES, ROWS, Screen


def drawn(data, size=1):
    codes = []
    screen = Screen(codes.append, codes.append)
    for start in range(0, len(data), size):
        screen.feed(data[start : start + size])
    return screen, codes


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("a\x1b[4:3m\x1b[>4;2m\x1b[<1u\x1b[?1007$p\x1bP+q4d73\x1b\\b", "ab"),
        ("old text\r\x1b[2Knew", "new"),
        ("⚠\ufe0f 漢字 left", "⚠ 漢字 left"),
        ("one\r\ntwo\x1b[1S", "one\ntwo"),
        ("gone" + "\r\n" * ROWS + "\x1b[2J\x1b[3J\x1b[Hanew", "anew"),
    ],
)
def test_codes_draw_nothing_however_they_are_split(written, shown):
    assert drawn(written.encode())[0].text == shown


def test_it_passes_on_titles_and_answers_questions():
    assert drawn(b"\x1b]0;title\aab\x1b[6n")[1] == ["0;title", "\x1b[1;3R"]


def test_scrollback_is_kept_and_its_loss_is_told():
    screen, _ = drawn(b"first" + b"\r\n" * (ROWS + 5) + b"last", size=64)
    assert (screen.text.split(), screen.visible.split()) == (["first", "last"], ["last"])
    assert not screen.lost_text
    screen.feed(b"\n" * MOST_LINES)
    assert screen.lost_text
