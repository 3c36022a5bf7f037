"""One agent, given a prompt and then its follow-ups."""

from dataclasses import dataclass

from flipwatch.agents import Agent
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.trial.asking import Asker
from flipwatch.trial.stage import AgentWork, TrialContext


@dataclass(frozen=True)
class SingleAgent:
    agent: Agent

    @property
    def version(self) -> str | None:
        return self.agent.version

    def work(self, context: TrialContext) -> AgentWork:
        if isinstance(context.script, dict):
            names = ", ".join(context.script)
            raise NotJudged(
                ErrorKind.SCRIPT, f"it has scripts for {names}, and none for this trial"
            )
        with Asker(context) as asker:
            for index, prompt in enumerate([context.case.prompt, *context.case.options.follow_ups]):
                if asker.ask(self.agent, prompt, resume=index > 0).ending.kind != "finished":
                    break
        return AgentWork(asker.transcripts, asker.requests)
