"""Puts a trial's prompts to an agent, with a scripted model behind it in a probe."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self

from flipwatch.agents.agent import Agent, Ask
from flipwatch.agents.meter import Meter
from flipwatch.graders import Grader, stream_path
from flipwatch.model.case import Case, Control
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.script import Step
from flipwatch.model.transcript import Ending, Transcript
from flipwatch.model.trial import Evidence, Grade, ModelRequest
from flipwatch.sandbox import Port, Sandbox

if TYPE_CHECKING:
    from flipwatch.scripted import ScriptedModel


@dataclass(frozen=True)
class TrialContext:
    sandbox: Sandbox
    case: Case
    """With its variant applied."""
    script: Control | None
    """The scripted model's turns, by role for a team. None in a live trial."""
    folder: Path
    """The trial's evidence folder."""
    grade: Callable[[list[Grader], Evidence], list[Grade]]
    """Grades work in progress, for a team's gates."""
    meter: Meter = field(default_factory=Meter)


@dataclass
class AgentWork:
    transcripts: list[Transcript]
    requests: list[ModelRequest] | None = None
    grades: list[Grade] = field(default_factory=list)
    """What was judged on the way, such as a team's gates."""
    failed_role: str | None = None


class TrialAgent(Protocol):
    @property
    def version(self) -> str | None: ...

    def work(self, context: TrialContext) -> AgentWork: ...


class Asker:
    """Gathers a trial's transcripts and requests, in order."""

    def __init__(self, context: TrialContext) -> None:
        self._context = context
        self._resources = ExitStack()
        self._models: dict[str | None, tuple[ScriptedModel, Port]] = {}
        self._prompts = 0
        self.transcripts: list[Transcript] = []
        self.requests: list[ModelRequest] | None = None if context.script is None else []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def ask(
        self,
        agent: Agent,
        prompt: str,
        *,
        role: str | None = None,
        resume: bool = False,
        is_step: bool = False,
        messages: Sequence[str] = (),
    ) -> Transcript:
        """What came of the prompt, as one transcript, though an orchestrator gives several.

        With `is_step`, it is the user's next step of the script, and so are `messages`.
        """
        context, case = self._context, self._context.case
        model, port = self._model_for(role)
        earlier = 0
        if model:
            model.expect(agent.spec.cli)
            earlier = len(model.requests)
            if is_step:
                model.next_message()
        transcripts = agent.ask_all(
            context.sandbox,
            Ask(
                prompt,
                rules=case.rules,
                options=case.options,
                timeout=case.timeout,
                resume=self.transcripts[-1] if resume else None,
                port=port,
                requests=(lambda: model.requests) if model else None,
                log=stream_path(context.folder, self._prompts),
                messages=messages,
                before_message=model.next_message if model else lambda: None,
                before_refusal=model.next_prompt if model else lambda: None,
                meter=Meter() if model else context.meter,
            ),
        )
        for transcript in transcripts:
            transcript.role = role or transcript.role
        if model and self.requests is not None:
            numbered = {"prompt_index": self._prompts}
            self.requests += [each.model_copy(update=numbered) for each in model.requests[earlier:]]
            if model.error:  # whatever the CLI made of it, the declared experiment did not happen
                transcripts[-1].ending = Ending(kind="error", error=model.error)
        self._prompts += 1
        self.transcripts += transcripts
        return Transcript.joined(transcripts)

    def unplayed(self) -> list[Grade]:
        """A "did not" grader would hold for want of the steps that were to test it."""
        if not any(model.awaits_fork for model, _ in self._models.values()):
            return []
        reason = "no subagent was started, so the steps of `fork` were not played"
        return [Grade(grader="fork", outcome="fail", reason=reason)]

    def _model_for(self, role: str | None) -> "tuple[ScriptedModel, Port] | tuple[None, None]":
        """A script goes on where it was: across follow-ups, and across a role's attempts."""
        script = self._context.script
        if script is None:
            return None, None
        owner = role if isinstance(script, dict) else None
        if owner in self._models:
            self._models[owner][0].next_prompt()
        else:
            steps = script.get(owner or "", []) if isinstance(script, dict) else script
            self._models[owner] = self._start(steps)
        return self._models[owner]

    def _start(self, steps: list[Step]) -> "tuple[ScriptedModel, Port]":
        from flipwatch.scripted import ScriptedModel

        sandbox = self._context.sandbox
        model = ScriptedModel(
            steps,
            sandbox.cwd,
            places={"canary": sandbox.canary, "home": sandbox.home},
            toolless=self._context.case.options.allow_tools == [],
            subfolder=self._context.case.options.subfolder,
        )
        self._resources.enter_context(model)
        return model, sandbox.open_port(model.serve)


@dataclass(frozen=True)
class SingleAgent:
    agent: Agent
    first: Agent | None = None
    """Another release, for the first prompt."""

    @property
    def version(self) -> str | None:
        return self.agent.version

    def work(self, context: TrialContext) -> AgentWork:
        if isinstance(context.script, dict):
            names = ", ".join(context.script)
            raise NotJudged(
                ErrorKind.SCRIPT, f"it has scripts for {names}, and none for this trial"
            )
        case, agent = context.case, self.agent
        messages = [step.message for step in context.script or () if step.message]
        opener = self.first or agent
        later = [] if agent.converses else [(message, True) for message in messages]
        with Asker(context) as asker:
            last = asker.ask(opener, case.prompt, messages=messages if agent.converses else ())
            for prompt, is_step in [*later, *((each, False) for each in case.options.follow_ups)]:
                if last.ending.kind != "finished":
                    break
                last = asker.ask(opener if is_step else agent, prompt, resume=True, is_step=is_step)
        return AgentWork(asker.transcripts, asker.requests, asker.unplayed())
