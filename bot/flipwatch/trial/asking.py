"""Puts prompts to agents, with a scripted model behind them where there is a script."""

from contextlib import ExitStack
from typing import TYPE_CHECKING, Self

from flipwatch.agents import Agent, Ask
from flipwatch.graders import stream_path
from flipwatch.model.script import ModelRequest, Step
from flipwatch.model.transcript import Ending, Transcript
from flipwatch.sandbox import Port
from flipwatch.trial.stage import TrialContext

if TYPE_CHECKING:
    from flipwatch.scripted import ScriptedModel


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
        self, agent: Agent, prompt: str, *, role: str | None = None, resume: bool = False
    ) -> Transcript:
        """What came of the prompt, as one transcript, though an orchestrator gives several."""
        context, case = self._context, self._context.case
        model, port = self._model_for(role)
        earlier = len(model.requests) if model else 0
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
        )
        self._resources.enter_context(model)
        return model, sandbox.open_port(model.serve)
