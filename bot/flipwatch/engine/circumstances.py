"""What was different about a run from the one that its baseline came from."""

from flipwatch.engine.cell import Cell

MOST_NAMED_PATHS = 5


def describe_changes(cell: Cell, model: str | None) -> list[str]:
    """Sentences such as "AGENTS.md changed" and "the CLI did not change (2.1.328)"."""
    baseline = cell.baseline
    if baseline is None or (baseline.fingerprint is None and baseline.version is None):
        return []
    changes = []
    program = cell.spec.cli or "the agent"
    if baseline.version and cell.version and baseline.version != cell.version:
        changes.append(f"{program} went from {baseline.version} to {cell.version}")
    if baseline.model and model and baseline.model != model:
        changes.append(f"the model went from {baseline.model} to {model}")
    if baseline.run and baseline.settings != cell.settings:
        changes.append("the agent's settings changed")
    if baseline.run or baseline.subject:
        changes += _subject_changes(baseline.subject, cell.subject)
    if cell.version and baseline.version == cell.version:
        name = "the CLI" if cell.spec.cli else "the agent's version"
        verb = "did not" if changes else "did not change"
        changes.append(f"{name} {verb} ({cell.version})")
    return changes


def _subject_changes(before: dict[str, str], now: dict[str, str]) -> list[str]:
    verbs = {(True, True): "changed", (False, True): "was added", (True, False): "was removed"}
    changes = [
        f"{path} {verbs[path in before, path in now]}"
        for path in sorted(before.keys() | now.keys())
        if before.get(path) != now.get(path)
    ]
    if len(changes) > MOST_NAMED_PATHS:
        return [
            *changes[:MOST_NAMED_PATHS],
            f"{len(changes) - MOST_NAMED_PATHS} more paths changed",
        ]
    return changes
