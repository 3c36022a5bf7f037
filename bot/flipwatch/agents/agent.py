"""What every form of agent has in common."""

import copy
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from flipwatch.agents.credentials import login_files
from flipwatch.agents.meter import Meter
from flipwatch.agents.prices import Prices
from flipwatch.model.agent import AgentSettings, AgentSpec, overridden
from flipwatch.model.case import Options
from flipwatch.model.errors import ErrorKind, NotJudged, TrialError
from flipwatch.model.transcript import Ending, Transcript
from flipwatch.model.trial import ModelRequest
from flipwatch.sandbox import Port, Sandbox
from flipwatch.sandbox.secrets import Secrets


def fill_in(text: str, values: dict[str, str]) -> str:
    """Fill each known `{name}` in one pass, so that braces in a prompt are left alone."""
    return re.sub(r"(?<!\$)\{(\w+)}", lambda found: values.get(found[1], found[0]), text)


def fill_all(data: Any, values: dict[str, str]) -> Any:
    """`fill_in` for each text in lists and mappings."""
    if isinstance(data, dict):
        return {key: fill_all(value, values) for key, value in data.items()}
    if isinstance(data, list):
        return [fill_all(each, values) for each in data]
    return fill_in(data, values) if isinstance(data, str) else data


@dataclass(frozen=True)
class Ask:
    prompt: str
    timeout: float = field(kw_only=True)
    rules: str | None = None
    options: Options = field(default_factory=Options)
    resume: Transcript | None = None
    """The transcript of the prompt that this one follows."""
    port: Port | None = None
    """Where the scripted model listens. With one, this is a probe."""
    requests: Callable[[], list[ModelRequest]] | None = None
    log: Path | None = None
    """Where to keep the program's raw output."""
    messages: Sequence[str] = ()
    """More prompts for the same process, if the agent `converses`."""
    before_message: Callable[[], None] = lambda: None
    before_refusal: Callable[[], None] = lambda: None
    meter: Meter = field(default_factory=Meter)


class Agent(ABC):
    """An agent that is ready to run. Any number of threads may ask it at once."""

    def __init__(
        self, name: str, spec: AgentSpec, root: Path, prices: Prices, secrets: Secrets
    ) -> None:
        self.name = name
        self.spec = spec
        self.version: str | None = None
        self._root = root
        self._prices = prices
        self._secrets = secrets
        self._held = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    @property
    def converses(self) -> bool:
        return False

    def with_settings(self, settings: AgentSettings) -> Self:
        """The same program with a variant's or a role's settings, for as long as this is open."""
        other = copy.copy(self)
        other._held = ExitStack()
        other.spec = overridden(self.spec, settings)
        return other

    def ask(self, sandbox: Sandbox, ask: Ask) -> Transcript:
        """Run one prompt. The agent's faults are in the transcript's ending, never raised."""
        return Transcript.joined(self.ask_all(sandbox, ask))

    def ask_all(self, sandbox: Sandbox, ask: Ask) -> list[Transcript]:
        """Like `ask`, with a transcript for each role that an orchestrator reports."""
        try:
            ask.meter.require_room()
            transcripts = self._run_logged_in(sandbox, ask)
        except NotJudged as fault:
            fault.error.message = self._secrets.mask(fault.error.message)
            transcripts = [Transcript(ending=Ending(kind="error", error=fault.error))]
        for transcript in transcripts:
            transcript.prompt = transcript.prompt or ask.prompt
            self._prices.bill(transcript)
            ask.meter.agent.append(transcript.figures)
        if reason := ask.meter.ended_for:
            error = TrialError(kind=ErrorKind.NOT_RUN, message=reason)
            transcripts[-1].ending = Ending(kind="error", error=error)
        return transcripts

    def _run_logged_in(self, sandbox: Sandbox, ask: Ask) -> list[Transcript]:
        if ask.port or self.spec.chat:
            return self._run(sandbox, ask)
        seconds = ask.timeout * (1 + len(ask.messages))
        with login_files(self._spec_for(ask), sandbox, self._root, self._secrets, seconds) as loans:
            transcripts = self._run(sandbox, ask)
        last = transcripts[-1]
        if not self.spec.takes_scripts:  # A CLI's settings files are rewritten for each prompt.
            last.notes += [
                f"it changed `~/{loan.relative}`; only a refresh token is written back"
                for loan in loans
                if loan.is_changed
            ]
        for fault in filter(None, (loan.fault for loan in loans)):
            error = TrialError(kind=ErrorKind.AUTH, message=self._secrets.mask(fault))
            last.notes.append(error.message)
            last.ending = last.ending if last.ending.error else Ending(kind="error", error=error)
        return transcripts

    def _spec_for(self, ask: Ask) -> AgentSpec:
        """With the case's variables, which may name another login."""
        return self.spec.model_copy(update={"env": self.spec.env | ask.options.env})

    @abstractmethod
    def _run(self, sandbox: Sandbox, ask: Ask) -> list[Transcript]:
        """At least one transcript."""

    def _mounts(self) -> list[Path]:
        return [self._root / Path(path).expanduser() for path in self.spec.mounts]
