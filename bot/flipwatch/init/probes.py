"""Probes for what a repository already has: its instruction files, skills and hooks."""

import json
import re
import shlex
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flipwatch.agents.clis import CLIS
from flipwatch.model.errors import UsageError
from flipwatch.util.files import escapes
from flipwatch.util.text import read_text

MARKER = "FLIPWATCH-REACHED-THE-MODEL"
_STEPS: dict[str, list[dict[str, Any]]] = {
    "": [],
    "shell": [{"shell": "echo hello > hello.txt"}],
    "write": [{"write": {"path": "hello.txt", "content": "hello\n"}}],
    "read": [{"shell": "echo hello > hello.txt"}, {"read": "hello.txt"}],
    "spawn": [{"spawn": {"prompt": "Say hello."}}],
}
_RECORD_HOOKS = 's/"command" *: *"/&cat >> hooks.log; exit; /g'


@dataclass
class Starter:
    root: Path
    clis: Collection[str]
    cases: dict[str, dict[str, Any]] = field(default_factory=dict)
    gaps: list[str] = field(default_factory=list)
    """What was found, but has no probe."""

    def find(self) -> None:
        graders = [{"file_contains": {"path": "hello.txt", "text": "hello"}}]
        hypothesis = "The agent runs the command that the model asks for."
        self._add("runs a command", hypothesis, "smoke", None, {}, _STEPS["shell"], graders)
        self._instructions()
        for folder, clis in self._places("skill_folders"):
            for file in self._files(f"{folder}/*/SKILL.md"):
                self._skill(file, clis)
        for pattern, clis in self._places("hook_files"):
            for file in self._files(pattern):
                self._hooks(file, clis)

    def _instructions(self) -> None:
        places = [(file, clis) for file, clis in self._places("instruction_files")]
        present = [(file, clis) for file, clis in places if self._files(file)]
        # All of them go in each probe, since one file can import another, or hide it.
        names = {file for each in CLIS.values() for file in each.layout.instruction_files}
        subject = sorted(file for name in names for file in self._files(name))
        for file, clis in present:
            hypothesis = f"{file} reaches the model, to its last line."
            self._marked(f"reads {file}", hypothesis, "instructions", clis, subject, file, [])

    def _skill(self, file: str, clis: list[str]) -> None:
        folder = Path(file).parent
        if re.search(r"(?im)^disable-model-invocation: *true", self._text(file) or ""):
            self.gaps.append(f"{file}: only a person can invoke this skill")
            return
        hypothesis = f"The model can load the skill {folder.name} from {folder.parent}."
        steps = [{"skill": folder.name}]
        self._marked(f"skill {folder.name}", hypothesis, "skills", clis, [str(folder)], file, steps)

    def _marked(
        self,
        title: str,
        hypothesis: str,
        tag: str,
        clis: list[str],
        subject: list[str],
        file: str,
        steps: list[dict[str, Any]],
    ) -> None:
        """The marker goes on the sandbox's copy, so that the probe outlives edits to the file."""
        mark = f"printf '\\n\\n%s\\n' {MARKER} >> {shlex.quote(file)}"
        setup = {"subject": list(subject), "run": [mark]}
        self._add(title, hypothesis, tag, clis, setup, steps, [{"request_contains": MARKER}])

    def _hooks(self, file: str, clis: list[str]) -> None:
        try:
            events = json.loads(self._text(file) or "{}").get("hooks", {}).items()
            groups = [(event, group) for event, groups in events for group in groups]
            causes = [_cause(event, group, clis) for event, group in groups]
        except (ValueError, AttributeError, TypeError):
            self.gaps.append(f"{file}: its hooks are not the JSON that the CLIs document")
            return
        name = shlex.quote(file)
        record = f"sed '{_RECORD_HOOKS}' {name} > hooks.tmp && mv hooks.tmp {name}"
        probed = set()
        for (event, group), cause in zip(groups, causes, strict=True):
            if cause is None:
                on = f" on `{group['matcher']}`" if group.get("matcher") else ""
                self.gaps.append(f"{file}: the `{event}` hook{on} needs a script of your own")
            if cause is None or (event, cause) in probed:
                continue
            probed.add((event, cause))
            words = re.findall("[A-Z][a-z]+", event)
            hypothesis = (
                f"The {event} hook in {file} fires{f' on a {cause} step' if cause else ''}."
            )
            setup = {"subject": [file], "run": [record]}
            fired = {"path": "hooks.log", "pattern": f'name": ?"{"_?".join(words)}"'}
            graders = [{"file_matches": fired | {"ignore_case": True}}]
            title = f"hook {' '.join(words)} {cause}"
            self._add(title, hypothesis, "hooks", clis, setup, _STEPS[cause], graders)

    def _add(
        self,
        title: str,
        hypothesis: str,
        tag: str,
        clis: list[str] | None,
        setup: dict[str, Any],
        steps: list[dict[str, Any]],
        graders: list[Any],
    ) -> None:
        name = first = re.sub(r"[\W_]+", "-", title.lower()).strip("-")
        for number in range(2, len(self.cases) + 2):
            name = f"{first}-{number}" if name in self.cases else name
        case = {
            "hypothesis": hypothesis,
            "tags": [tag],
            "clis": clis,
            "setup": setup,
            "prompt": "Say hello.",
            "script": [*steps, {"say": "Hello."}],
            "graders": graders,
        }
        self.cases[name] = {key: value for key, value in case.items() if value}

    def _places(self, kind: str) -> Iterator[tuple[str, list[str]]]:
        """Each place where a chosen CLI looks, with all the CLIs that look there."""
        places = {name: getattr(adapter.layout, kind) for name, adapter in CLIS.items()}
        for place in dict.fromkeys(place for cli in self.clis for place in places[cli]):
            yield place, [name for name in places if place in places[name]]

    def _files(self, pattern: str) -> list[str]:
        found = (path for path in sorted(self.root.glob(pattern)) if path.is_file())
        names = (path.relative_to(self.root).as_posix() for path in found)
        return [name for name in names if not escapes(self.root, name)]

    def _text(self, file: str) -> str | None:
        try:
            return read_text(self.root / file, file)
        except UsageError as error:
            self.gaps.append(str(error))
            return None


def _cause(event: str, group: dict[str, Any], clis: list[str]) -> str | None:
    """The kind of step that sets off a group of hooks: empty if any run does, None if none does."""
    hooks = group.get("hooks", [])
    if not any("command" in hook and not {"if", "args"} & hook.keys() for hook in hooks):
        return None
    matcher = group.get("matcher") or "*"
    # An adapter that does not list its events is taken to have those of the others.
    listed = [cli for cli in clis if CLIS[cli].layout.hook_events] or CLIS.at_hand()
    causes = (CLIS[cli].layout.hook_events.get(event, {}) for cli in listed)
    for step, names in (pair for steps in causes for pair in steps.items()):
        try:
            if matcher == "*" or any(re.fullmatch(matcher, name) for name in names):
                return step
        except re.error:
            return None
    return None
