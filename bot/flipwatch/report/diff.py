"""What two releases send differently: all of it for the terminal, or the part that matters."""

from collections.abc import Sequence

from flipwatch.model.release_diff import ChangedPart, ReleaseDiff, Sent
from flipwatch.report.console import Styled, show, show_table

EXCERPT_LIMIT = 3500
_LONGEST_LINE = 240
_LINES_AROUND_A_CLUE = 6
_MOST_LINES_A_HUNK = 24
_LINE_STYLES = {"+": "green", "-": "red"}


def print_diff(diff: ReleaseDiff, *, brief: bool = False) -> None:
    old, new = diff.old, diff.new
    if diff.same:
        show(f"{_name(old)} and {_name(new)} send the same.")
        return
    rows = [["", _name(old), _name(new)], ["model", old.model or "", new.model or ""]]
    rows.append(["tools", str(len(old.tools)), str(len(new.tools))])
    for (share, was), (_, now) in zip(old.estimated_tokens, new.estimated_tokens, strict=True):
        change = f" ({now - was:+,})" if now != was else ""
        rows.append([f"tokens: {share}", f"{was:,}", f"{now:,}{change}"])
    show_table(rows)
    show(Styled("Tokens are an estimate for the first request, at four characters each.", "dim"))
    show()
    lists = {
        "added": diff.tools_added,
        "removed": diff.tools_removed,
        "changed": diff.tools_changed,
    }
    for verb, names in lists.items():
        if names:
            show(f"Tools {verb}: {', '.join(names)}")
    if others := [part.name for part in diff.parts if not part.name.startswith("tool")]:
        show(f"Also changed: {', '.join(others)}")
    for part in [] if brief else diff.parts:
        for hunk in part.hunks:
            show()
            show(Styled(f"@@ {part.name} @@", "cyan"))
            for line in hunk.split("\n"):
                show(Styled(line, _LINE_STYLES[line[0]]) if line[0] in _LINE_STYLES else line)


def excerpt(diff: ReleaseDiff, clues: Sequence[str]) -> str:
    """The changes that touch a clue, or else those to the model, the messages and the tool list."""
    hunks = [(part, hunk.split("\n")) for part in diff.parts for hunk in part.hunks]
    chosen = [(part, near) for part, lines in hunks if (near := _near_clues(lines, clues))]
    chosen = chosen or [(part, lines) for part, lines in hunks if _is_telling(part)]
    text, shown = "", 0
    for part, lines in chosen:
        cut = [*lines[:_MOST_LINES_A_HUNK], *[" …"] * (len(lines) > _MOST_LINES_A_HUNK)]
        block = "\n".join([f"@@ {part.name} @@", *(_shortened(line, clues) for line in cut)])
        if len(text) + len(block) < EXCERPT_LIMIT:
            text, shown = f"{text}{block}\n", shown + 1
    if text and len(hunks) > shown:
        command = f"flipwatch diff {_name(diff.old)} {_name(diff.new)} --case {diff.case}"
        text += f"# {len(hunks) - shown} more: {command}\n"
    return text


def _near_clues(lines: list[str], clues: Sequence[str]) -> list[str]:
    """A clue on both sides of a change is only in a line that changed for another reason."""
    gone, come = ("\n".join(line for line in lines if line[0] == sign) for sign in "-+")
    moved = [clue for clue in clues if (clue in gone) != (clue in come)]
    hits = [n for n, line in enumerate(lines) if line[0] != " " and any(c in line for c in moved)]
    reach = _LINES_AROUND_A_CLUE
    return lines[max(hits[0] - reach, 0) : hits[-1] + reach + 1] if hits else []


def _is_telling(part: ChangedPart) -> bool:
    return part.name.rpartition(": ")[2] in ("model", "messages", "tools")


def _shortened(line: str, clues: Sequence[str]) -> str:
    if len(line) <= _LONGEST_LINE:
        return line
    first = min((line.index(clue) for clue in clues if clue in line), default=0)
    start = max(first - _LONGEST_LINE // 2, 1)
    return f"{line[0]}{'…' * (start > 1)}{line[start : start + _LONGEST_LINE]}…"


def _name(sent: Sent) -> str:
    return f"{sent.agent}@{sent.version}"
