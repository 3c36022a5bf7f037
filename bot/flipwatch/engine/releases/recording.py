"""Records a probe's trial so fully that it can be played again without flipwatch."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, cast

from flipwatch.agents import Ask
from flipwatch.agents.home import OWN_FOLDER
from flipwatch.engine.releases.lab import ReleaseRunner
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.transcript import Transcript
from flipwatch.sandbox import Command, Finished, Sandbox
from flipwatch.scripted import ScriptedModel
from flipwatch.scripted.exchange import Response

BOX, PORT, SESSION = "@BOX@", "@PORT@", "@SESSION@"
# What tells a trial's requests apart, in a form that JavaScript reads the same way.
LANDMARKS = r'"tools": ?\[ ?\{|\[flipwatch child-\d+\]|scripted\d{4}'


@dataclass
class CliStart:
    """One start of the CLI."""

    args: list[str]
    env: dict[str, str]
    stdin: str
    cwd: str
    home: dict[str, str]
    """The files that the adapter wrote first."""


@dataclass
class Recording:
    """`BOX`, `PORT` and `SESSION` stand for what is different each time."""

    starts: list[CliStart] = field(default_factory=list)
    replies: list[dict[str, Any]] = field(default_factory=list)


class _Model(ScriptedModel):
    replies: list[dict[str, Any]]

    def respond(self, target: str, headers: Mapping[str, str], data: bytes | None) -> Response:
        response = super().respond(target, headers, data)
        marks = sorted(set(re.findall(LANDMARKS, (data or b"").decode(errors="replace"))))
        self.replies.append(
            {
                "to": target.partition("?")[0],
                "when": marks,
                "status": response.status,
                "type": response.content_type,
                "body": response.body.decode(),
            }
        )
        return response


class _RecordingSandbox:
    """Stands in for a sandbox, and notes what an adapter asks of it."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._home: dict[str, str] = {}
        self.starts: list[CliStart] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._sandbox, name)

    def write_home(self, relative: str, data: bytes) -> None:
        if not relative.startswith(f"{OWN_FOLDER}/original/"):
            self._home[relative] = data.decode(errors="replace")
        self._sandbox.write_home(relative, data)

    def run(self, command: Command) -> Finished:
        stdin = (command.stdin or b"").decode(errors="replace")
        cwd = str(command.cwd or self._sandbox.cwd)
        self.starts.append(CliStart([*command.argv[1:]], dict(command.env), stdin, cwd, self._home))
        self._home = {}
        return self._sandbox.run(command)


def record(runner: ReleaseRunner, case_id: str, version: str) -> Recording:
    """Play the probe once more, ungraded. Raises NotJudged or Cancelled."""
    case = runner.jobs[case_id].cell.case
    with (
        runner.runner_at(version, version) as (trials, spec),
        trials.sandboxes.create(case.setup, directory=case.options.directory) as sandbox,
        _Model(
            case.script or [],
            sandbox.cwd,
            places={"canary": sandbox.canary, "home": sandbox.home},
            toolless=case.options.allow_tools == [],
        ) as model,
    ):
        agent, recorder = trials.agent(runner.agent, spec), _RecordingSandbox(sandbox)
        model.replies = []
        port = sandbox.open_port(model.serve)
        varying = {str(sandbox.path): BOX, f"127.0.0.1:{port.number}": f"127.0.0.1:{PORT}"}
        last: Transcript | None = None
        for prompt in [case.prompt, *case.options.follow_ups]:
            if last:
                model.next_prompt()
                varying[last.session_id or SESSION] = SESSION
            ask = Ask(prompt, case.rules, case.options, last, port, timeout=case.timeout)
            last = agent.ask(cast(Sandbox, recorder), ask)
            if last.ending.kind != "finished":
                break
        if model.error or not recorder.starts:
            raise NotJudged(ErrorKind.SCRIPT, f"`{case_id}` could not be played on {version}")

        def general(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: general(item) for key, item in value.items()}
            if isinstance(value, list):
                return [general(item) for item in value]
            for text, name in varying.items() if isinstance(value, str) else ():
                value = trials.secrets.mask(value.replace(text, name))
            return value

        starts = [CliStart(**general(vars(start))) for start in recorder.starts]
        return Recording(starts, general(model.replies))
