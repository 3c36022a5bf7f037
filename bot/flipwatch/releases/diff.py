"""What two releases send differently for one probe."""

import json
import re
import tempfile
from dataclasses import dataclass
from difflib import unified_diff
from functools import cache
from itertools import groupby, islice
from pathlib import Path
from typing import Any

from pydantic import computed_field

from flipwatch.agents.clis import CLIS, DEFAULT_CLI
from flipwatch.agents.install import Releases
from flipwatch.engine.job import Observer
from flipwatch.engine.store import read_evidence
from flipwatch.model.agent import AgentSpec, family, parse_agent
from flipwatch.model.base import Record
from flipwatch.model.case import Case
from flipwatch.model.errors import Cancelled, ErrorKind, NotJudged, UsageError, suggestion
from flipwatch.model.report import RunOptions
from flipwatch.model.trial import ModelRequest, OfferedTool
from flipwatch.releases.measurement import Measurement
from flipwatch.releases.runner import Halted, ReleaseRunner, at_least
from flipwatch.releases.versions import one_agent
from flipwatch.sandbox import Stop
from flipwatch.scripted.exchange import Message
from flipwatch.scripted.wires import WIRES
from flipwatch.suite import Suite, SuiteCase

DIFF_FORMAT = 1

_DAYS = "Mon|Tue|Wed|Thu|Fri|Sat|Sun"
_MONTHS = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_NOISE = (
    (r"(?<![\w.-])(?:/[^\s/\"'<>]+)*?/flipwatch-[\w-]+/\d+\b", "<sandbox>"),
    # Some CLIs name a folder after the working directory.
    (r"(?<=/)[\w%.-]*?flipwatch-(?:run|kept)-[\w-]{8}(?:-|%2F)\d+(?=-|%2F)", "<sandbox>"),
    (r"(?<![\w.-])(?:/[^\s/\"'<>]+)*/releases/[\w.+-]+@[\w.+-]+", "<release>"),
    (r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "<id>"),
    (r"\b(?:ses|msg|prt|call|toolu)_(?=[A-Za-z]*\d)[0-9A-Za-z]{12,}\b", "<id>"),
    (r"scripted\d{4}\b", "<id>"),
    (r"(?<![0-9A-Za-z])(?=[a-f]*\d)[0-9a-f]{12,}\b", "<id>"),
    (
        r"\b\d{4}-\d\d-\d\d(?:[T ]\d\d[:-]\d\d(?:[:-]\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?",
        "<date>",
    ),
    (rf"\b(?:(?:{_DAYS})[a-z]*,? )?(?:{_MONTHS})[a-z]* (?:\d\d?,? )?20\d\d\b", "<date>"),
    (r"(?<=127\.0\.0\.1:)\d+|(?<=localhost:)\d+", "<port>"),
    (r"((?:duration|elapsed|[Ww]all[ _]time)\w*\"?[:=]? ?)\d[\d.e-]*", r"\1<time>"),
)

CHARACTERS_A_TOKEN = 4
CONTEXT_LINES = 2
# These are compared as parts of their own, or only say which session is asking.
_NOT_SETTINGS = {
    *("model", "system", "instructions", "systemInstruction", "messages", "input", "contents"),
    *("tools", "metadata", "client_metadata", "prompt_cache_key", "user", "safety_identifier"),
}

BUILT_IN = "(built in)"
_GREETING = {
    "setup": {"files": {"AGENTS.md": "Answer briefly.\n"}},
    "prompt": "Say hi.",
    "script": [{"say": "Hi."}],
}


class TokenEstimate(Record):
    """Of the first request, at four characters a token. No tokenizer is used."""

    system: int
    tools: int
    messages: int
    total: int


class Sent(Record):
    agent: str
    version: str
    model: str | None = None
    tools: list[str] = []
    estimated_tokens: TokenEstimate


class ChangedPart(Record):
    name: str
    """Such as `system prompt`, `messages` or `tool Bash`."""
    hunks: list[str]
    """In unified form, without line numbers."""


class ReleaseDiff(Record):
    format: int = DIFF_FORMAT
    case: str
    old: Sent
    new: Sent
    tools_added: list[str] = []
    tools_removed: list[str] = []
    tools_changed: list[str] = []
    parts: list[ChangedPart] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def same(self) -> bool:
        return not self.parts


@cache
def _cli_noise() -> list[tuple[str, str]]:
    return [(pattern, "<id>") for cli in CLIS.at_hand().values() for pattern in cli.varying]


def normalise(text: str, version: str | None = None) -> str:
    """With `version`, the release's own number goes too."""
    for pattern, name in (*_NOISE, *_cli_noise()):
        text = re.sub(pattern, name, text)
    if version:
        text = re.sub(rf"(?<![\d.]){re.escape(version)}(?:\.[0-9a-f]{{3}})?\b", "<version>", text)
    return text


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
    lines = unified_diff(before.splitlines(), after.splitlines(), n=CONTEXT_LINES, lineterm="")
    # The first two lines name the files, and each `@@` line starts a hunk.
    runs = groupby(islice(lines, 2, None), lambda line: line.startswith("@@"))
    return ["\n".join(run) for is_heading, run in runs if not is_heading]


def _messages(request: ModelRequest) -> list[Message]:
    asked = WIRES[request.wire].read(request.path, request.body)
    return [message for message in asked.messages if message.role != "system"]


def _described(tool: OfferedTool) -> str:
    return f"{tool.description}\n{_as_lines(tool.parameters)}"


def _as_lines(value: Any) -> str:
    return json.dumps(value, indent=1, sort_keys=True, ensure_ascii=False)


def with_default_probe(suite: Suite) -> Suite:
    return suite.with_cases([SuiteCase(BUILT_IN, Case.model_validate(_GREETING))])


def with_every_cli(suite: Suite) -> Suite:
    """A CLI's own name serves as an agent, unless the suite gives that name to another."""
    taken = set(map(family, suite.agents))
    plain = {name: AgentSpec(cli=name) for name in CLIS if name not in taken}
    return suite.with_agents(suite.agents | plain)


def parse_release(suite: Suite, text: str, case: str) -> tuple[str, str]:
    """`AGENT@VERSION` as a column and its version, checked as far as can be without a download."""
    name, version = parse_agent(text, suite.agents)
    if not (name and version):
        raise UsageError(f"`{text}` is not AGENT@VERSION, as in `{DEFAULT_CLI}@latest`")
    agent = one_agent(suite, name)
    if case not in suite.cases:
        raise UsageError(
            f"unknown case `{case}`{suggestion(case, suite.cases.keys() - {BUILT_IN})}"
        )
    if not suite.agents[agent].cli:
        raise UsageError(f"`{agent}` has no `cli`, so its requests cannot be seen")
    if not suite.cases[case].case.is_probe:
        raise UsageError(f"`{case}` has no `script`, so its requests cannot be seen")
    if agent not in suite.agents_for(case):
        raise UsageError(f"`{case}` does not run on `{agent}`")
    return agent, version


def capture(
    suite: Suite, agent: str, version: str, case: str, stop: Stop, observer: Observer
) -> SentRequests:
    """Always a new trial, so that a release against itself is a real comparison."""
    with tempfile.TemporaryDirectory(prefix="flipwatch-diff-") as folder:
        options = RunOptions(cells=[(case, agent)])
        runner = ReleaseRunner(
            suite, agent, options, stop=stop, observer=observer, folder=Path(folder)
        )
        if skipped := runner.jobs[case].skipped:
            raise UsageError(f"`{case}` is skipped on `{agent}`: {skipped}")
        # An exact release that is cached needs no network, so the registry's list is not asked for.
        package = runner.source.package
        resolve = Releases(stop=stop).resolve
        version = resolve(package, version) if package else runner.source.resolve(version)
        try:
            return SentRequests.of(
                agent, runner.measure(version, {case: at_least(1)})[case], suite.root
            )
        except Halted:
            raise Cancelled from None
