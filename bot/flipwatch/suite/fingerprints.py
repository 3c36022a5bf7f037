"""Digests that tell an edited experiment from a changed agent.

They are committed in baselines, so what goes into them must not change between releases.
"""

import codecs
import hashlib
import json
import os
import unicodedata
from collections.abc import Iterable, Set
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from flipwatch.graders import Grader, parse_grader
from flipwatch.model.agent import AgentSpec
from flipwatch.model.case import Case, Variant
from flipwatch.model.errors import NotJudged
from flipwatch.model.setup import Setup, Source
from flipwatch.suite.suite import Digests, Suite, grader_files, overlay
from flipwatch.util.git import git

LENGTH = 12
LITTER = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".DS_Store"})
# The release and the model are recorded under their own names. The rest changes no behaviour.
NOT_SETTINGS = {
    *("model", "models", "version", "path"),
    *("version_command", "build", "jobs", "only_tags"),
}


def fingerprint(suite: Suite, case: Case, *, with_ignored: bool = False) -> str:
    """Of a case as `SuiteCase.for_cli` gives it.

    A folder's files that git ignores come and go. Baselines exist that were made `with_ignored`.
    """
    known, key = suite.digests.cases, (id(case), with_ignored)
    if key not in known:
        known[key] = case, _fingerprint(_Files(suite, with_ignored), case)
    return known[key][1]


def ungraded(case: Case) -> Case:
    return case.model_copy(update={"graders": [], "ends": None})


def experiment_fingerprint(suite: Suite, case: Case) -> str:
    """Of what the agent is given: the case without its graders."""
    return _fingerprint(_Files(suite, with_ignored=False), ungraded(case))


def _fingerprint(files: "_Files", case: Case) -> str:
    suite = files.suite
    graders = [parse_grader(entry) for entry in case.graders]
    parts = _trial(files, case) | {
        "ends": _written(case.ends) if isinstance(case.ends, BaseModel) else case.ends,
        "graders": [_grader(grader) for grader in graders],
        "grader_files": [files.content(_at_top(path)) for path in grader_files(suite.root, case)],
        "variants": {name: _arm(files, case, each) for name, each in case.variants.items()},
        "control": case.control_variant,
    }
    if any(grader.needs_judge for grader in graders):
        parts["judge"] = _judge(suite)
    return _digest(parts)


def former_fingerprint(suite: Suite, case: Case) -> str | None:
    """What older baselines and runs may hold for the same experiment, where that can differ."""
    setups = [case.setup, *(variant.setup for variant in case.variants.values())]
    paths = [source.source for setup in setups for source in setup.copies]
    if any(_ignored_in(suite, path) for path in paths + grader_files(suite.root, case)):
        return fingerprint(suite, case, with_ignored=True)
    return None


def _ignored_in(suite: Suite, source: str) -> Set[Path]:
    """Never the source itself: what a case names is its experiment, whatever git thinks of it."""
    folder = os.path.realpath(suite.root / source)
    if not os.path.isdir(folder):  # noqa: PTH112 - Path.is_dir raises on a long name
        return frozenset()
    return {path for path in suite.ignored if str(path).startswith(f"{folder}/")}


def is_fingerprint_of(suite: Suite, case: Case, recorded: str) -> bool:
    return recorded == fingerprint(suite, case) or recorded == former_fingerprint(suite, case)


@dataclass(frozen=True)
class _Files:
    suite: Suite
    with_ignored: bool

    def content(self, sources: Iterable[Source]) -> dict[str, str | None]:
        digests: dict[str, str | None] = {}
        for source in sources:
            known, key = self.suite.digests.sources, (source.model_dump_json(), self.with_ignored)
            if key not in known:
                ignored = set() if self.with_ignored else _ignored_in(self.suite, source.source)
                known[key] = _content(self.suite.root, [source], ignored=ignored)
            digests |= known[key]
        return digests


def subject_digests(root: Path, case: Case, known: Digests | None = None) -> dict[str, str]:
    """A digest of each path that is under test, in any variant."""
    known = known or Digests()
    setups = [case.setup, *(variant.setup for variant in case.variants.values())]
    paths = sorted({source.source for setup in setups for source in setup.subject})
    for path in paths:
        if path not in known.subjects:
            known.subjects[path] = _digest({"files": _content(root, _at_top(path), "subject")})
    digests = {path: known.subjects[path] for path in paths}
    if any(setup.repository for setup in setups):
        known.repository = digests["the repository"] = known.repository or _repository_digest(root)
    return digests


def _repository_digest(root: Path) -> str:
    """From what git has hashed already, so that a large repository costs little."""
    others = ("--", ".", ":!baselines", ":!cases")
    asked = (
        ("ls-files", "--stage"),
        ("diff", "--no-ext-diff"),
        ("ls-files", "-o", "--exclude-standard"),
    )
    return _digest({"git": [git(*words, *others, cwd=root, check=False) for words in asked]})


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


def _grader(grader: Grader) -> dict[str, Any]:
    """The same for a short form and a long one."""
    if grader.parts:
        own = _written(grader, exclude={grader.shorthand or ""})
        return {grader.key: own, "parts": [_grader(part) for part in grader.parts]}
    # Where any JSON value is taken, as by `equals`, a null is one of them and not a default.
    fields = type(grader).model_fields
    nulls = {
        fields[name].alias or name: None
        for name in grader.model_fields_set
        if fields[name].annotation is Any
    }
    return {grader.key: nulls | _written(grader)}


def _trial(files: _Files, case: Case) -> dict[str, Any]:
    setup = _written(case.setup, exclude={"copies", "subject"})
    if copied := files.content(case.setup.copies):
        setup["copy"] = copied
    return {
        # `|`, `>-` and a file differ in the line end that they leave: that is layout.
        "prompt": case.prompt.strip(),
        "rules": (case.rules or "").strip(),
        "setup": setup,
        "script": None if case.script is None else {"steps": [_written(s) for s in case.script]},
        "options": _written(case.options),
    }


def _arm(files: _Files, case: Case, variant: Variant) -> str:
    """Which subject an arm gets is part of the experiment. What is in it is not."""
    subject = None
    if "subject" in variant.setup.model_fields_set:
        subject = {
            "paths": sorted(each.destination(subject=True) for each in variant.setup.subject)
        }
    own = {"agent": _written(variant.agent), "subject": subject}
    return _digest(_trial(files, overlay(case, variant)) | own)


def _judge(suite: Suite) -> dict[str, Any] | None:
    judge = suite.config.judge
    if judge is None:
        return None
    written = _written(judge, exclude={"key_env", "timeout", "agent"})
    if judge.agent:
        agent = suite.agent(judge.agent)
        written["agent"] = [agent.cli or agent.command, agent.model, agent.chat and agent.chat.url]
    return written


def _content(
    root: Path, sources: Iterable[Source], key: str = "copy", ignored: Set[Path] = frozenset()
) -> dict[str, str | None]:
    """A digest of each file that these sources bring into work/, by its path there."""
    from flipwatch.sandbox.build import source_files

    digests = {}
    # What cannot be copied makes its trial an error, which says more than a digest could.
    with suppress(NotJudged, OSError):
        for file, target in source_files(root, Setup.model_validate({key: list(sources)})):
            if ignored and not ignored.isdisjoint([file, *file.parents]):
                continue
            # Git keeps no empty folder, so a checkout may lack it.
            if LITTER.isdisjoint(target.split("/")) and (file.is_symlink() or file.is_file()):
                digest = f"-> {file.readlink()}" if file.is_symlink() else _file_digest(file)
                digests[unicodedata.normalize("NFC", target)] = digest
    return digests


def _at_top(path: str) -> list[Source]:
    return [Source.model_validate({"from": path, "to": "."})]


def _file_digest(path: Path) -> str | None:
    """Text reads the same in a checkout with CRLF. Like git, take a NUL to mean binary."""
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
