"""Whether the model that answered is the one that was asked for."""

import re

from flipwatch.model.transcript import Transcript

_ANY_MODEL = ("auto", "default", "best", "opusplan")


def other_model_notes(transcript: Transcript, *asked_for: str | None) -> list[str]:
    """A note for each model of the main agent that does not fit one of these names."""
    answers = (turn.model for turn in transcript.turns if turn.subagent is None)
    notes = []
    for answered in dict.fromkeys(filter(None, answers)):
        if unmet := [name for name in asked_for if name and not is_same_model(name, answered)]:
            notes.append(f"`{answered}` answered, though `{unmet[0]}` was asked for")
    return notes


def is_same_model(asked: str, answered: str) -> bool:
    """`sonnet` fits any Sonnet, and a full name fits its dated releases."""
    asked, answered = (
        re.sub(r"\[\w+]$|-latest$", "", name.lower().rpartition("/")[2])
        for name in (asked, answered)
    )
    if asked.partition("-")[0] in _ANY_MODEL:
        return True
    if not re.search(r"\d", asked):
        return asked in answered
    return re.fullmatch(re.escape(asked) + r"([-@]\d{3,}[\d-]*)?", answered) is not None
