"""The prompt that a role is given."""

from dataclasses import dataclass

from flipwatch.model.team import Role, Team
from flipwatch.model.transcript import Transcript

# A prompt is one argument of a command line, which Linux caps at 128 kB.
LONGEST_SECTION = 10_000


@dataclass(frozen=True)
class Rejection:
    role: str
    reasons: list[str]
    handoff: str


def brief(
    team: Team, role: Role, task: str, so_far: list[Transcript], rejection: Rejection | None
) -> str:
    sections = [f"You are the {role.name} in a team. {role.prompt.strip()}".strip()]
    if role.writes is not None:
        allowed = ", ".join([*role.writes, *team.persist])
        sections.append(f"Change only these files: {allowed}." if allowed else "Change no file.")
    if role.verify:
        sections.append(
            f"Run `{role.verify}` and see it pass before you say that you are complete."
        )
    sections.append(f"## The task\n\n{task.strip()}")
    if role.sees == "transcript" and so_far:
        sections.append(f"## The team's work so far\n\n{_tail(_work_so_far(so_far))}")
    elif handoff := _handoff(team, role, so_far):
        sections.append(f"## Handoff from the {handoff.role}\n\n{_tail(handoff.final_text)}")
    if rejection:
        reasons = _tail("\n".join(f"- {reason}" for reason in rejection.reasons))
        sections.append(f"## Sent back at the {rejection.role}\n\n{reasons}")
        sections.append(f"The {rejection.role} had said:\n\n{_tail(rejection.handoff)}")
    return "\n\n".join(sections)


def _handoff(team: Team, role: Role, so_far: list[Transcript]) -> Transcript | None:
    position = team.roles.index(role)
    before = team.roles[position - 1].name if position else None
    return next((each for each in reversed(so_far) if before and each.role == before), None)


def _work_so_far(transcripts: list[Transcript]) -> str:
    lines = []
    for transcript in transcripts:
        lines.append(f"### {transcript.role}")
        for turn in transcript.turns:
            lines += filter(None, [turn.text])
            lines += [f"- {call.summary[:200]}" for call in turn.tool_calls]
        if transcript.final_text not in (turn.text for turn in transcript.turns):
            lines.append(transcript.final_text)
    return "\n".join(lines)


def _tail(text: str) -> str:
    text = text.replace("\0", "").strip()
    return text if len(text) <= LONGEST_SECTION else f"[cut]\n{text[-LONGEST_SECTION:]}"
