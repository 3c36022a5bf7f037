"""Changes to flipwatch.yaml that leave the rest of its text alone."""

from pathlib import Path

from ruamel.yaml import YAML, MappingNode, ScalarNode

from flipwatch.model.config import Ignored
from flipwatch.model.errors import Problem, UsageError
from flipwatch.suite.baseline_edit import NotInLines, YamlLines, dump, loaded, styled
from flipwatch.suite.config import find_config, read_config
from flipwatch.util.text import read_file


def move_pin(root: Path, agent: str, version: str) -> Path:
    """Raises UsageError where the pin is not the agent's own line to change."""
    path = find_config(root)
    file = read_file(path)
    text = file.text
    node = YAML(typ="safe", pure=True).compose(text)
    for key in ("agents", agent, "version"):
        entries = node.value if isinstance(node, MappingNode) else []
        node = next((value for name, value in entries if name.value == key), None)
    # An anchor would move other agents' pins too.
    if not isinstance(node, ScalarNode) or node.anchor:
        raise UsageError(Problem(f"`{agent}` has no `version` of its own to change", path.name))
    start, end = node.start_mark.index, node.end_mark.index
    quote = node.style or ("" if version.count(".") > 1 else '"')
    path.write_bytes(file.encode(f"{text[:start]}{quote}{version}{quote}{text[end:]}"))
    return path


def add_ignored(root: Path, entries: list[Ignored]) -> Path:
    path = find_config(root)
    file = read_file(path)
    document = loaded(file.text)
    github = document.get("github") or {}
    added = [styled(each.model_dump(exclude_none=True)) for each in entries]
    github["ignore"] = [*(github.get("ignore") or []), *added]
    lines = YamlLines(file.text, file.newline)
    try:
        if lines.is_block(("github",)):
            lines.put(("github",), "ignore", github["ignore"])
        else:
            lines.put((), "github", github)
    except NotInLines:
        document["github"] = github
        lines.text = dump(document)
    path.write_bytes(file.encode(lines.text))
    if problems := read_config(path, path.name, None).document.problems:
        raise UsageError(*problems)
    return path
