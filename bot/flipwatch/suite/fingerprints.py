"""Digests that tell an edited experiment from a changed agent.

They are committed in baselines, so what goes into them must not change between releases.
"""

import codecs
import hashlib
import json
import os
import unicodedata
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from flipwatch.graders import parse_grader
from flipwatch.model.agent import AgentSpec
from flipwatch.model.case import Case, Variant
from flipwatch.model.setup import Source
from flipwatch.suite.overlays import overlay
from flipwatch.suite.sources import grader_files
from flipwatch.suite.suite import Suite

LENGTH = 12
LITTER = frozenset({".git", "__pycache__", ".DS_Store", ".flipwatch"})
# The release and the model are recorded under their own names. The rest changes no behaviour.
NOT_SETTINGS = {"model", "models", "version", "path", "version_command", "build", "jobs"}


def fingerprint(suite: Suite, case: Case) -> str:
    """Of a case as `SuiteCase.for_cli` gives it."""
    graders = [parse_grader(entry) for entry in case.graders]
    parts = _trial(suite.root, case) | {
        "ends": _written(case.ends) if isinstance(case.ends, BaseModel) else case.ends,
        "graders": [{type(grader).name: _written(grader)} for grader in graders],
        "grader_files": [_content(suite.root / path) for path in grader_files(suite.root, case)],
        "variants": {name: _arm(suite.root, case, each) for name, each in case.variants.items()},
        "control": case.control_variant,
    }
    if any(grader.needs_judge for grader in graders):
        parts["judge"] = _judge(suite)
    return _digest(parts)


def subject_digests(root: Path, case: Case) -> dict[str, str]:
    """A digest of each path that is under test, in any variant."""
    setups = [case.setup, *(variant.setup for variant in case.variants.values())]
    paths = sorted({source.source for setup in setups for source in setup.subject})
    return {path: _digest({"content": _content(root / path)}) for path in paths}


def settings_digest(spec: AgentSpec) -> str | None:
    """Of an agent's settings but for its release and model. None when it has no others."""
    settings = _written(spec, exclude={*NOT_SETTINGS, "cli"})
    return _digest(settings) if settings else None


def _digest(parts: dict[str, Any]) -> str:
    present = {key: value for key, value in parts.items() if value not in (None, "", [], {})}
    return hashlib.sha256(json.dumps(present, sort_keys=True).encode()).hexdigest()[:LENGTH]


def _written(model: BaseModel, exclude: set[str] | None = None) -> dict[str, Any]:
    """What a person wrote, less what says nothing. A default that a release adds is in neither."""
    return model.model_dump(
        mode="json", by_alias=True, exclude_unset=True, exclude_defaults=True, exclude=exclude
    )


def _trial(root: Path, case: Case) -> dict[str, Any]:
    setup = _written(case.setup, exclude={"copies", "subject"})
    if case.setup.copies:
        setup["copy"] = [_copied(root, source) for source in case.setup.copies]
    return {
        # `|`, `>-` and a file differ in the line end that they leave: that is layout.
        "prompt": case.prompt.strip(),
        "rules": (case.rules or "").strip(),
        "setup": setup,
        "script": None if case.script is None else {"steps": [_written(s) for s in case.script]},
        "options": _written(case.options),
    }


def _copied(root: Path, source: Source) -> list[Any]:
    return [source.destination, _content(root / source.source)]


def _arm(root: Path, case: Case, variant: Variant) -> str:
    """Which subject an arm gets is part of the experiment. What is in it is not."""
    subject = None
    if "subject" in variant.setup.model_fields_set:
        subject = {"paths": [source.destination for source in variant.setup.subject]}
    own = {"agent": _written(variant.agent), "subject": subject}
    return _digest(_trial(root, overlay(case, variant)) | own)


def _judge(suite: Suite) -> dict[str, Any] | None:
    judge = suite.config.judge
    if judge is None:
        return None
    written = _written(judge, exclude={"key_env", "timeout", "agent"})
    if judge.agent:
        agent = suite.agent(judge.agent)
        written["agent"] = [agent.cli or agent.command, agent.model, agent.chat and agent.chat.url]
    return written


def _content(path: Path) -> Any:
    """A file's digest, or those of a folder's files by name. A link in a folder is not followed."""
    if not path.is_dir():
        return _file_digest(path)
    return {
        unicodedata.normalize("NFC", each.name): content
        for each in path.iterdir()
        if each.name not in LITTER
        # Git keeps no empty folder.
        and (content := f"-> {os.readlink(each)}" if each.is_symlink() else _content(each))  # noqa: PTH115
    }


def _file_digest(path: Path) -> str | None:
    """Text reads the same in a checkout with CRLF. Like git, take a NUL to mean binary."""
    if not path.is_file():
        return None
    digest = hashlib.sha256()
    try:
        with path.open("rb") as file:
            chunk = file.read(1 << 20).removeprefix(codecs.BOM_UTF8)
            is_text = b"\0" not in chunk[:8000]
            while chunk:
                if chunk.endswith(b"\r"):
                    chunk += file.read(1)
                digest.update(chunk.replace(b"\r\n", b"\n") if is_text else chunk)
                chunk = file.read(1 << 20)
    except OSError:
        return None
    return digest.hexdigest()
