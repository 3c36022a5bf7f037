"""A unified diff for people and judges to read."""

import difflib
import re

from flipwatch.model.evidence import Change, FileState

LARGEST_DIFFED = 256 << 10
LONGEST_DIFF = 256 << 10
# Matching lines is quadratic at worst.
_MOST_LINE_PAIRS = 9_000_000


def file_diff(
    change: Change, states: tuple[FileState | None, FileState | None], old: bytes, new: bytes
) -> str:
    """`old` and `new` are masked already. For a link they are its target."""
    name = re.sub(r"[\x00-\x1f]", lambda control: repr(control[0])[1:-1], change.path)
    before, after = states
    names = (f"a/{name}" if before else "/dev/null", f"b/{name}" if after else "/dev/null")
    header = f"--- {names[0]}\n+++ {names[1]}\n"
    present = [state for state in states if state]
    size = f"{present[-1].size:,} bytes"
    if any(state.kind == "other" for state in present):
        return f"{header}[not a regular file]\n"
    if any(state.size > LARGEST_DIFFED for state in present):
        return f"{header}[too large to show: {size}]\n"
    if b"\0" in old or b"\0" in new:
        return f"{header}[binary: {size}]\n"
    old_lines, new_lines = _lines(old), _lines(new)
    if len(old_lines) * len(new_lines) > _MOST_LINE_PAIRS:
        return f"{header}[too long to compare: {len(new_lines):,} lines]\n"
    if present[-1].kind == "symlink":
        header += "[symbolic link]\n"
    elif before and after and before.executable != after.executable:
        header += "[now executable]\n" if after.executable else "[no longer executable]\n"
    hunks = list(difflib.unified_diff(old_lines, new_lines))[2:]
    ending = "\n\\ No newline at end of file\n"
    return header + "".join(line if line.endswith("\n") else line + ending for line in hunks)


def _lines(data: bytes) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", data.decode(errors="replace"))
