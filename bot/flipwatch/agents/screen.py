"""What a terminal shows, worked out from what a program writes to it."""

import codecs
import re
from collections import deque
from collections.abc import Callable
from typing import Any

import pyte

ROWS, COLUMNS = 200, 120
"""It is tall, since a program that takes the whole screen leaves no scrollback."""
MOST_LINES = 5_000
"""Of scrollback."""
_LONGEST_CODE = 1 << 16

# pyte misreads or lacks these: strings, colours, private codes, and scrolling by a count.
_CODE = re.compile(
    r"\x1b(?:\](?P<command>[^\a\x1b]*)(?:\a|\x1b\\)|[P_^X][^\x1b]*\x1b\\"
    r"|\[(?P<control>[<=>?][0-?]*[ -/]*[@-~]|[0-?]*(?:[ -/]+[@-~]|[mSTsu])))"
)
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|[\]P_^X][^\a\x1b]*\x1b?)?\Z")
_RARE = re.compile(r"([^ -~\u2190-\u28ff])")
_WHOLE_SCREEN = frozenset(("47", "1047", "1049"))
_DRAWING = "2026"


class _Grid(pyte.Screen):
    def __init__(self, reply: Callable[[str], None]) -> None:
        super().__init__(COLUMNS, ROWS)
        self._reply = reply
        self.scrollback: deque[str] = deque(maxlen=MOST_LINES)
        self.lost_text = False

    def write_process_input(self, data: str) -> None:
        self._reply(data)

    def draw(self, data: str) -> None:
        """pyte drops the rest of a text at a mark of no width."""
        for piece in _RARE.split(data):
            super().draw(piece)

    def row(self, number: int) -> str:
        cells = self.buffer[number]
        return "".join(cells[x].data for x in range(max(cells, default=-1) + 1)).rstrip()

    def index(self) -> None:
        top, bottom = self.margins or (0, ROWS - 1)
        if self.cursor.y == bottom and top == 0:
            self.lost_text |= len(self.scrollback) == MOST_LINES
            self.scrollback.append(self.row(0))
        super().index()

    def erase_in_display(self, how: int = 0, *args: Any, **kwargs: Any) -> None:
        if how == 3:
            self.scrollback.clear()
        else:
            super().erase_in_display(how)

    def scroll(self, lines: int, *, up: bool) -> None:
        top, bottom = self.margins or (0, ROWS - 1)
        was, self.cursor.y = self.cursor.y, bottom if up else top
        for _ in range(min(lines, ROWS)):
            (self.index if up else self.reverse_index)()
        self.cursor.y = was


class Screen:
    """It answers the program's questions about the terminal, as a real one would."""

    def __init__(self, reply: Callable[[str], None], on_code: Callable[[str], None]) -> None:
        """`on_code` gets the text of each OSC code, such as `0;the window's title`."""
        self._on_code = on_code
        self._grid = _Grid(reply)
        self._stream = pyte.Stream(self._grid)
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held = ""
        self._rows = [""] * ROWS
        self._modes: set[str] = set()

    def feed(self, data: bytes) -> None:
        text = self._held + self._decoder.decode(data)
        unfinished = _UNFINISHED.search(text, max(len(text) - _LONGEST_CODE, 0))
        end = unfinished.start() if unfinished else len(text)
        self._held, done = text[end:], 0
        for code in _CODE.finditer(text, 0, end):
            self._draw(text[done : code.start()])
            done = code.end()
            if code["command"]:
                self._on_code(code["command"])
            elif code["control"] and code["control"][-1] != "m":
                self._control(code["control"])
        self._draw(text[done:end])

    def _draw(self, text: str) -> None:
        # pyte raises on a code with more numbers than it expects, and then starts afresh.
        try:
            self._stream.feed(text)
        except (TypeError, ValueError, LookupError, UnboundLocalError):
            self._grid.lost_text = True

    def _control(self, code: str) -> None:
        if mode := re.fullmatch(r"\?([\d;]+)([hl])", code):
            numbers = set(mode[1].split(";"))
            self._modes = self._modes | numbers if mode[2] == "h" else self._modes - numbers
        elif scroll := re.fullmatch(r"(\d{0,4})([ST])", code):
            self._grid.scroll(int(scroll[1] or 1), up=scroll[2] == "S")

    @property
    def is_drawing(self) -> bool:
        """The program says that it is in the middle of a frame."""
        return _DRAWING in self._modes

    @property
    def is_taken_whole(self) -> bool:
        """What leaves the top of the screen is then not in the scrollback."""
        return bool(self._modes & _WHOLE_SCREEN)

    @property
    def lost_text(self) -> bool:
        return self._grid.lost_text

    @property
    def text(self) -> str:
        """The scrollback, and then what is visible."""
        return "\n".join([*self._grid.scrollback, self.visible]).strip("\n")

    @property
    def visible(self) -> str:
        for number in self._grid.dirty & set(range(ROWS)):
            self._rows[number] = self._grid.row(number)
        self._grid.dirty.clear()
        return "\n".join(self._rows).rstrip()
