"""The two ways to reach a judge: a model endpoint, or an agent CLI."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from flipwatch.model.agent import AgentSpec
from flipwatch.model.case import Options
from flipwatch.model.endpoint import JudgeSpec
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.setup import Setup

if TYPE_CHECKING:
    from flipwatch.agents import Agent
    from flipwatch.sandbox import Sandboxes, Secrets

Send = Callable[[str, str], str]
# A prompt is one argument of the CLI, and Linux allows an argument 128 KB.
LONGEST_PROMPT_BYTES = 120_000


def judge_unavailable(
    spec: JudgeSpec, agents: Mapping[str, AgentSpec], root: Path = Path()
) -> str | None:
    """Why the judge cannot be asked, and the fix. It makes no request."""
    from flipwatch.agents import missing_credential
    from flipwatch.agents.endpoint import missing_key

    if spec.agent and spec.agent not in agents:
        return f"the judge's agent `{spec.agent}` is not in flipwatch.yaml"
    reason = missing_credential(agents[spec.agent], root) if spec.agent else missing_key(spec)
    return f"the judge cannot be asked: {reason}" if reason else None


def through_endpoint(spec: JudgeSpec, secrets: "Secrets") -> Send:
    from flipwatch.agents.endpoint import api_key, complete

    if key := api_key(spec):
        secrets.add(key)

    def send(system: str, user: str) -> str:
        reply = complete(spec, spec.model, system, secrets.mask(user), timeout=spec.timeout)
        if reply.cut_short:
            raise NotJudged(ErrorKind.UNREADABLE, "the reply was cut short; raise `max_tokens`")
        return secrets.mask(reply.text)

    return send


def through_agent(spec: JudgeSpec, agent: "Agent", sandboxes: "Sandboxes") -> Send:
    from flipwatch.agents import Ask, unsupported
    from flipwatch.model.agent import AgentSettings

    judge = agent.with_settings(AgentSettings(model=spec.model)) if spec.model else agent
    no_tools = Options(allow_tools=[])
    options = Options() if unsupported(judge.spec, no_tools, None) else no_tools

    def send(system: str, user: str) -> str:
        ask = Ask(_within_limit(f"{system}\n\n{user}"), options=options, timeout=spec.timeout)
        with sandboxes.create(Setup()) as sandbox:
            transcript = judge.ask(sandbox, ask)
        ending = transcript.ending
        if ending.error:
            raise NotJudged(ending.error.kind, ending.error.message)
        if ending.kind != "finished":
            cause = f"`{judge.name}` ended with `{ending.kind}` {ending.detail}".strip()
            raise NotJudged(ErrorKind.CRASHED, cause)
        return transcript.final_text

    return send


def _within_limit(prompt: str) -> str:
    data = prompt.replace("\0", "").encode(errors="replace")
    if len(data) > LONGEST_PROMPT_BYTES:
        half = LONGEST_PROMPT_BYTES // 2
        data = data[:half] + b"\n[text left out]\n" + data[-half:]
    return data.decode(errors="ignore")
