"""Joins what session files tell to what the stream told."""

from collections import Counter

from flipwatch.model.transcript import ToolCall, Transcript, Turn


def adopt_turns(transcript: Transcript, recorded: list[Turn]) -> bool:
    """Take the main agent's turns from its session file, which has more detail than the stream.

    The agent can edit that file, so it is passed over unless it has every call of the stream.
    """

    def tally(calls: list[ToolCall]) -> Counter[tuple[str, str]]:
        return Counter((call.kind, call.target if call.kind == "shell" else "") for call in calls)

    calls = [call for turn in recorded for call in turn.tool_calls]
    if not recorded or tally(transcript.tool_calls) - tally(calls):
        return False
    said = (turn.text for turn in transcript.turns[::-1] if turn.text)
    transcript.final_text = transcript.final_text or next(said, "")
    transcript.turns = recorded
    return True


def insert_child_turns(
    transcript: Transcript, child: str, turns: list[Turn], spawned_by: ToolCall | None
) -> None:
    """Put a child's turns after the call that spawned it, and after those that it already has."""
    related = [
        index
        for index, turn in enumerate(transcript.turns)
        if turn.subagent == child or any(call is spawned_by for call in turn.tool_calls)
    ]
    for turn in turns:
        turn.subagent = child
    place = related[-1] + 1 if related else len(transcript.turns)
    transcript.turns[place:place] = turns
