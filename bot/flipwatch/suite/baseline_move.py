"""Moves baselines to the names that their case and agents have now."""

from collections.abc import Mapping
from dataclasses import replace

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from flipwatch.model.baseline import BASELINE_FORMAT
from flipwatch.model.errors import Problem, UsageError
from flipwatch.suite.baseline_edit import dump, loaded, styled
from flipwatch.util.text import TextFile, with_newlines


def move_cells(
    source: TextFile, name: str, agents: Mapping[str, str], target: TextFile | None
) -> tuple[TextFile, TextFile | None]:
    """Both files afterwards. `agents` has each cell's new name, and no `target` means in place."""
    text = source.text
    for old, new in agents.items():
        text = _rename(text, name, old, new)
    source = replace(source, text=text)
    if target is None:
        return source, None
    here = loaded(text)
    if not target.text and len(here["agents"]) == len(agents):
        return TextFile(), source
    there = loaded(target.text or f"format: {BASELINE_FORMAT}\n")
    cells = there["agents"] = there.get("agents") or CommentedMap()
    for key in [key for key in here["agents"] if str(key) in agents.values()]:
        cells[key] = here["agents"].pop(key)
    # What people wrote beside the cells stays, even in a file that has none left.
    is_needed = here["agents"] or here.keys() - {"format", "agents"} or "#" in dump(here)
    return _written(source, here) if is_needed else TextFile(), _written(target, there)


def _written(file: TextFile, document: CommentedMap) -> TextFile:
    return replace(file, text=with_newlines(dump(document), file.newline))


def _rename(text: str, name: str, old: str, new: str) -> str:
    """Only the key's own characters are replaced."""
    top = YAML(typ="safe", pure=True).compose(text)
    cells = [cell for key, value in top.value if key.value == "agents" for cell in value.value]
    key = next((key for key, _ in cells if key.value == old), None)
    if key is None:
        raise UsageError(Problem(f"the cell of `{old}` comes from a merge; write it out", name))
    if old == new:
        return text
    written = dump({styled(new): 0}).removesuffix(": 0\n")
    return text[: key.start_mark.index] + written + text[key.end_mark.index :]
