"""`flipwatch init`: a suite and its workflows, written beside what is there and never over it."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from flipwatch.agents.clis import CLIS, DEFAULT_CLI
from flipwatch.agents.inventory import clis_in_use
from flipwatch.init.existing import WORKFLOWS, ActionUse, action_uses
from flipwatch.init.hosts import installed_action, is_enterprise_server, origin_host
from flipwatch.init.workflows import NAMES, PLACEHOLDER, SHARDS, Workflows
from flipwatch.model.agent import parse_agent
from flipwatch.model.base import Record
from flipwatch.model.errors import UsageError, suggestion
from flipwatch.suite import load_suite
from flipwatch.suite.schemas import schema_text
from flipwatch.suite.suite import id_from, yaml_files
from flipwatch.suite.yaml_models import SUFFIXES
from flipwatch.util.files import editing, replace_files
from flipwatch.util.git import top_of

CASES = "cases"
SCHEMAS = ".github/flipwatch"
EXAMPLE = """\
# A probe: the real CLI talks to a scripted model, so it needs no key.
hypothesis: The agent runs the command that the model asks for.
tags: [smoke]
prompt: Say hello.
script:
  - shell: echo hello > hello.txt
  - say: Hello.
graders:
  - file_contains: {path: hello.txt, text: hello}
"""


class Scaffold(Record):
    format: int = 1
    written: list[str] = []
    kept: list[str] = []
    """Files that were already there."""
    gaps: list[str] = []
    """Always empty: the audit says what it cannot observe."""
    todo: list[str] = []


def scaffold(
    root: Path,
    agents: Sequence[str],
    *,
    labels: Sequence[str],
    action: str | None = None,
    shards: int | None = None,
    server: bool | None = None,
) -> Scaffold:
    if not root.is_dir():
        raise UsageError(f"`{root}` is not a folder; make it first")
    top = top_of(root)
    versions = _versions(agents or _configured_clis(root) or clis_in_use(root) or [DEFAULT_CLI])
    folder, uses = "/".join(root.relative_to(top).parts), action_uses(top)
    in_use = next((use.action for use in uses if not use.is_placeholder), None)
    action = action or installed_action(top) or in_use or PLACEHOLDER
    server = is_enterprise_server(origin_host(top)) if server is None else server
    workflows = Workflows(action, labels, list(versions), folder, shards, top.name + folder, server)
    workflows = _named(workflows, uses)

    files = {root / "flipwatch.yaml": _config(versions, _modeline(top, root, "config"))}
    probes = root / CASES / "probes"
    files[probes / "runs-a-command.yaml"] = _modeline(top, probes, "case") + EXAMPLE
    files |= {top / SCHEMAS / f"{it}.schema.json": schema_text(it) for it in ("config", "case")}
    files |= {top / WORKFLOWS / name: text for name, text in workflows.files().items()}
    with editing(root):
        kept = {path: twin for path in files if (twin := _existing(root, path))}
        written = replace_files({it: text.encode() for it, text in files.items() if it not in kept})
    todo = _todo(workflows, top)
    if agents and root / "flipwatch.yaml" in kept:
        missing = [cli for cli in versions if cli not in _configured_clis(root)]
        todo[:0] = [f"Add an agent with `cli: {cli}` to your flipwatch.yaml." for cli in missing]
    if root / "flipwatch.yaml" in kept and not load_suite(root).config.audit:
        todo.insert(0, "To watch the whole setup, add `audit: true` to your flipwatch.yaml.")
    return Scaffold(
        written=[os.path.relpath(path, top) for path in written],
        kept=[os.path.relpath(path, top) for path in kept.values()],
        todo=todo,
    )


def _named(workflows: Workflows, uses: list[ActionUse]) -> Workflows:
    """The first suite gets the plain names, and a suite keeps the names that it has."""
    apart, names = replace(workflows, apart=True), [*NAMES, SHARDS]
    if any(use.file.stem in map(apart.own, names) for use in uses):
        return apart
    plain = [use for use in uses if use.file.stem in names]
    taken = plain and not any(use.may_be_for(workflows.suite) for use in plain)
    return apart if taken else workflows


def _versions(agents: Sequence[str]) -> dict[str, str]:
    versions: dict[str, str] = {}
    for agent in agents:
        cli, version = parse_agent(agent)
        if cli not in CLIS:
            raise UsageError(f"unknown CLI `{cli}`{suggestion(cli, CLIS)}")
        if version and not re.fullmatch(r"\w[\w.+-]*", version):
            raise UsageError(f"cannot read the release in `{agent}`; write {cli}@X.Y.Z")
        if versions.setdefault(cli, version or "latest") != (version or "latest"):
            raise UsageError(f"`{cli}` is given twice; add other releases to flipwatch.yaml")
    return versions


def _configured_clis(root: Path) -> list[str]:
    if not _existing(root, root / "flipwatch.yaml"):
        return []
    return [spec.cli for spec in load_suite(root).agents.values() if spec.cli]


def _existing(root: Path, path: Path) -> Path | None:
    """The file itself, its twin with the other YAML ending, or a case with the same id."""
    twins = [path, *(path.with_suffix(end) for end in SUFFIXES if path.suffix in SUFFIXES)]
    if path.is_relative_to(root / CASES):
        cases = yaml_files(root, CASES)
        twins += [root / file for file in cases if id_from(Path(file).name) == path.stem]
    return next((twin for twin in twins if os.path.lexists(twin)), None)


def _modeline(top: Path, folder: Path, name: str) -> str:
    schema = os.path.relpath(top / SCHEMAS / f"{name}.schema.json", folder)
    return f"# yaml-language-server: $schema={schema}\n"


def _config(versions: dict[str, str], modeline: str) -> str:
    lines = ["agents:", "  # `latest` follows each release. A pinned agent is told of upgrades."]
    for cli, version in versions.items():
        shown = version if re.fullmatch(r"latest|\d+\.\d+\.\d+", version) else json.dumps(version)
        lines.append(f"  {cli}: {{cli: {cli}, version: {shown}}}")
    return modeline + "\n".join([*lines, "audit: true"]) + "\n"


def _todo(workflows: Workflows, top: Path) -> list[str]:
    todo = []
    if not (top / ".git").exists():
        todo.append("Make this folder a git repository, and push it to GitHub.")
    if workflows.action == PLACEHOLDER:
        todo.append(
            f"In .github/workflows/, replace the placeholder `{PLACEHOLDER}` with the repository "
            "and commit that you take flipwatch from. `flipwatch check` lists the lines."
        )
    elif not re.fullmatch(r"\./.*|.*@[0-9a-f]{40}", workflows.action):
        todo.append(f"Pin `{workflows.action}` to a full commit hash: a tag or branch can move.")
    if workflows.server:
        todo += [
            "These workflows are for Enterprise Server: sync the actions that they use to it, "
            "or turn on GitHub Connect. If that is wrong, delete them and pass "
            "`--no-enterprise-server`.",
            f"In {workflows.own('flipwatch-watchdog')}.yml, name a runner other than the nightly "
            "run's, so that it can report that one as down.",
        ]
    if workflows.server or not all(
        re.match("(ubuntu|macos)-", label) for label in workflows.labels
    ):
        labels = ", ".join(f"`{label}`" for label in workflows.labels)
        todo += [
            f"In Settings > Actions > Runners, add a runner ({labels}) that has Python 3.11+, git, "
            "Node and bubblewrap.",
            "In Settings > Actions > General, require approval for all external contributors: "
            "a fork's pull request can edit a workflow.",
        ]
    keys = ", ".join(f"`{key}`" for key in workflows.keys)
    keys = f"what your agents use of {keys}" if len(workflows.keys) > 1 else keys
    return [
        *todo,
        "If your hooks need a program that the runner lacks, such as `uv`, install it in each "
        "workflow, before flipwatch's step.",
        'In Settings > Actions > General, turn on "Allow GitHub Actions to create and approve pull '
        'requests".',
        f"For live cases, add {keys} to the repository's secrets. Probes need no key.",
        "For a table of results, put `<!-- flipwatch:matrix -->` and `<!-- /flipwatch:matrix -->` "
        "on two lines of README.md.",
    ]
