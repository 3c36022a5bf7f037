"""Compares the requests that two releases sent for one probe."""

import json
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from flipwatch.engine.releases.normalise import normalise
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.release_diff import ChangedPart, ReleaseDiff, Sent, TokenEstimate
from flipwatch.model.script import ModelRequest, OfferedTool
from flipwatch.model.timeline import Measurement
from flipwatch.scripted.exchange import Message
from flipwatch.scripted.wires import WIRES
from flipwatch.trial.evidence import read_evidence

CHARACTERS_A_TOKEN = 4
CONTEXT_LINES = 2
# These are compared as parts of their own, or only say which session is asking.
_NOT_SETTINGS = {
    *("model", "system", "instructions", "systemInstruction", "messages", "input", "contents"),
    *("tools", "metadata", "client_metadata", "prompt_cache_key", "user", "safety_identifier"),
}


@dataclass(frozen=True)
class SentRequests:
    """The requests of one trial."""

    agent: str
    version: str
    requests: list[ModelRequest]

    @classmethod
    def of(cls, agent: str, measurement: Measurement, root: Path) -> "SentRequests":
        """Raises NotJudged where there is no request to compare."""
        name = f"`{agent}@{measurement.version}`"
        if error := measurement.error:
            raise NotJudged(error.kind, f"{name}: {error.message}")
        evidence = read_evidence(root / measurement.evidence) if measurement.evidence else None
        requests = (evidence.requests or []) if evidence else []
        if not any(request.sender == "main" for request in requests):
            raise NotJudged(ErrorKind.UNREADABLE, f"{name} left no request to the model")
        return cls(agent, measurement.version, requests)

    def sent_by(self, subagent: str | None) -> list[ModelRequest]:
        return [r for r in self.requests if r.sender != "side" and r.subagent == subagent]

    def tidy(self, text: str) -> str:
        return normalise(text, self.version)

    def summary(self) -> Sent:
        first = self.sent_by(None)[0]
        texts = {
            "system": first.system,
            "tools": "".join(
                tool.name + tool.description + json.dumps(tool.parameters) for tool in first.tools
            ),
            "messages": "".join(message.text for message in _messages(first)),
        }
        sizes = {name: len(self.tidy(text)) // CHARACTERS_A_TOKEN for name, text in texts.items()}
        return Sent(
            agent=self.agent,
            version=self.version,
            model=first.model,
            tools=sorted(tool.name for tool in first.tools),
            estimated_tokens=TokenEstimate(**sizes, total=sum(sizes.values())),
        )

    def parts(self) -> dict[str, str]:
        """A sender's first request shows what it is given, and its last how the talk went."""
        parts: dict[str, str] = {}
        for child in [None, *sorted({r.subagent for r in self.requests if r.subagent})]:
            requests, prefix = self.sent_by(child), f"{child}: " if child else ""
            first, last = requests[0], requests[-1]
            own = {
                "model": first.model or "",
                "settings": _as_lines(
                    {k: v for k, v in first.body.items() if k not in _NOT_SETTINGS}
                ),
                "system prompt": last.system,
                "messages": "\n".join(f"[{each.role}]\n{each.text}" for each in _messages(last)),
                "tools": "\n".join(sorted(tool.name for tool in first.tools)),
            }
            parts |= {prefix + name: text for name, text in own.items()}
        parts |= {f"tool {tool.name}": _described(tool) for tool in self.sent_by(None)[0].tools}
        return {name: self.tidy(text) for name, text in parts.items()}


def compare(case: str, old: SentRequests, new: SentRequests) -> ReleaseDiff:
    before, after = old.parts(), new.parts()
    parts = [
        ChangedPart(name=name, hunks=changes)
        for name in dict.fromkeys([*after, *before])
        if (changes := hunks(before.get(name, ""), after.get(name, "")))
    ]
    was, now = old.summary(), new.summary()
    changed = {part.name for part in parts}
    return ReleaseDiff(
        case=case,
        old=was,
        new=now,
        tools_added=[name for name in now.tools if name not in was.tools],
        tools_removed=[name for name in was.tools if name not in now.tools],
        tools_changed=[n for n in now.tools if n in was.tools and f"tool {n}" in changed],
        parts=parts,
    )


def hunks(before: str, after: str) -> list[str]:
    old, new = before.splitlines(), after.splitlines()
    found = []
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT_LINES):
        lines = []
        for action, old_start, old_end, new_start, new_end in group:
            if action == "equal":
                lines += [f" {line}" for line in old[old_start:old_end]]
            else:
                lines += [f"-{line}" for line in old[old_start:old_end]]
                lines += [f"+{line}" for line in new[new_start:new_end]]
        found.append("\n".join(lines))
    return found


def _messages(request: ModelRequest) -> list[Message]:
    asked = WIRES[request.wire].read(request.path, request.body)
    return [message for message in asked.messages if message.role != "system"]


def _described(tool: OfferedTool) -> str:
    return f"{tool.description}\n{_as_lines(tool.parameters)}"


def _as_lines(value: Any) -> str:
    return json.dumps(value, indent=1, sort_keys=True, ensure_ascii=False)
