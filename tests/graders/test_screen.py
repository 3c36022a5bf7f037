"""The graders of a terminal's screen."""

import pytest

from tests.support.scenes import expect, of_evidence

SCREENS = [
    {"text": "│ Run the migra │\n│ tion of the   │\n│ whole shop?   │", "answer": "Enter"},
    {"text": "> Do it.\n\nAll 12 tables\n  have moved."},
]
CUT = [{"part": "screen", "state": "cut", "detail": "it scrolled away"}]


@pytest.mark.parametrize(
    ("transcript", "grader", "outcome"),
    [
        ({"screens": SCREENS}, "screen_contains: the migration of the whole shop", "pass"),
        ({"screens": SCREENS}, "screen_contains: {text: ALL 12, ignore_case: true}", "pass"),
        ({"screens": SCREENS}, "screen_contains: All12", "fail"),
        ({"screens": SCREENS}, r"screen_matches: '\d+ tables have'", "pass"),
        ({"screens": SCREENS}, "screen_matches: 'Do it.*moved'", "fail"),
        ({"screens": SCREENS}, "not: {screen_matches: migration}", "fail"),
        ({"screens": SCREENS}, "not: {screen_contains: Error}", "pass"),
        ({"screens": SCREENS, "gaps": CUT}, "screen_contains: tables", "pass"),
        ({"screens": SCREENS, "gaps": CUT}, "not: {screen_contains: Error}", "error"),
        ({"screens": SCREENS, "gaps": CUT}, "not: {screen_matches: Error}", "error"),
        ({}, "not: {screen_contains: Error}", "error"),
        ({"screens": [{"text": ""}]}, "not: {screen_matches: Error}", "error"),
    ],
)
def test_a_screen_grader(transcript, grader, outcome):
    expect(of_evidence(transcripts=[transcript]), grader, outcome)
