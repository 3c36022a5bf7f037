"""Records a probe's trial, as a shell script that shows the change with only Node.js and git."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from flipwatch.agents.agent import Ask
from flipwatch.agents.cli_agent import package_of
from flipwatch.agents.home import OWN_FOLDER
from flipwatch.model.errors import ErrorKind, NotJudged
from flipwatch.model.transcript import Transcript
from flipwatch.releases.runner import ReleaseRunner
from flipwatch.report.inert import one_line
from flipwatch.report.templates import Templates
from flipwatch.sandbox import Command, Process, Sandbox
from flipwatch.sandbox.build import stub_script
from flipwatch.scripted import ScriptedModel
from flipwatch.scripted.exchange import Response

if TYPE_CHECKING:
    from flipwatch.releases.flipped import BisectedFlip


BOX, PORT, SESSION = "@BOX@", "@PORT@", "@SESSION@"
# What tells a trial's requests apart, in a form that JavaScript reads the same way.
LANDMARKS = r'"tools": ?\[ ?\{|\[flipwatch child-\d+\]|scripted\d{4}'

_PLAIN = re.compile(r"[\w@%+=:,./-]+")
# An issue's text is made inert, which would alter these. Empty quotes break them up harmlessly.
_WOULD_BE_ALTERED = re.compile(r"<(?=!--)|#(?=\d|#\[)|:(?=:)|GH-(?=\d)|/issues(?=/\d)", re.I)
_UNPRINTABLE = re.compile(r"[\x01-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")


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

    def start(self, command: Command) -> AbstractContextManager[Process]:
        if command.interactive:
            raise NotJudged(ErrorKind.SCRIPT, "a script cannot play flipwatch's side of a dialogue")
        stdin = (command.stdin or b"").decode(errors="replace")
        cwd = str(command.cwd or self._sandbox.cwd)
        self.starts.append(CliStart([*command.argv[1:]], dict(command.env), stdin, cwd, self._home))
        self._home = {}
        return self._sandbox.start(command)


def record(runner: ReleaseRunner, case_id: str, version: str) -> Recording:
    """Play the probe once more, ungraded. Raises NotJudged or Cancelled."""
    case = runner.jobs[case_id].cell.case
    options = case.options
    talks = options.tests_permissions or any(step.message for step in case.script or ())
    helped = options.record_hooks or options.dry_shell or options.mcp_servers or options.subfolder
    elsewhere = options.first_release or runner.jobs[case_id].cell.spec.mode != "headless"
    if talks or helped or elsewhere or case.setup.repository:
        raise NotJudged(ErrorKind.SCRIPT, "a shell script cannot stand in for all that it uses")
    with (
        runner.runner_at(version, version) as (opened, spec),
        opened.sandboxes.create(case.setup, directory=case.options.directory) as sandbox,
        _Model(
            case.script or [],
            sandbox.cwd,
            places={"canary": sandbox.canary, "home": sandbox.home},
            toolless=case.options.allow_tools == [],
        ) as model,
    ):
        agent, recorder = opened.agent(runner.agent, spec), _RecordingSandbox(sandbox)
        model.replies = []
        model.expect(spec.cli)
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
                value = opened.secrets.mask(value.replace(text, name))
            return value

        starts = [CliStart(**general(vars(start))) for start in recorder.starts]
        return Recording(starts, general(model.replies))


def quoted(text: str) -> str:
    """One shell word, in which the recording's placeholders become variables."""
    if _PLAIN.fullmatch(text) and "@" not in text and not _WOULD_BE_ALTERED.search(text):
        return text
    text = _WOULD_BE_ALTERED.sub(r"\g<0>''", text.replace("'", "'\\''"))
    text = _UNPRINTABLE.sub(lambda found: f"'\"$(printf '{_octal(found[0])}')\"'", text)
    for name in (BOX, PORT, SESSION):
        text = text.replace(name, f"'\"${name.strip('@')}\"'")
    return f"'{text}'"


def _octal(character: str) -> str:
    return "".join(f"\\{byte:03o}" for byte in character.encode())


def reproduction(flip: "BisectedFlip", clues: list[str], templates: Templates) -> str:
    # Two releases that were asked in the same way share one loop.
    plays: list[tuple[list[str], Recording]] = []
    for version, recording in flip.recordings.items():
        if plays and plays[-1][1] == recording:
            plays[-1][0].append(version)
        else:
            plays.append(([version], recording))
    found = flip.found
    ends = map(found.measured, (found.last_unchanged, found.changed_by))
    about = [flip.case.hypothesis, *(f"{e.version}: {e.verdict}. {e.reason}" for e in ends)]
    return templates.render(
        "releases/reproduction.sh.j2",
        about=[one_line(line) for line in about if line],
        package=package_of(flip.spec),
        case=flip.case,
        files=list(_file_commands(flip)),
        plays=plays,
        clues=clues,
        landmarks=LANDMARKS,
        quoted=quoted,
        replies=_replies,
    )


def _replies(recording: Recording) -> str:
    return "\n".join(json.dumps(each, separators=(",", ":")) for each in recording.replies)


def _file_commands(flip: "BisectedFlip") -> Iterator[str]:
    setup = flip.case.setup
    for name, path in flip.files.items():
        yield _copy(quoted(f"{setup.folder}/{name}"), path)
    stubs = {name: stub_script(name, stub) for name, stub in setup.stubs.items()}
    for folder, files in ((setup.folder, setup.files), ("home", setup.home), ("bin", stubs)):
        for name, text in files.items():
            yield f"put {quoted(f'{folder}/{name}')} {quoted(text)}"


def _copy(target: str, path: Path) -> str:
    if path.is_symlink():
        return f"put {target} '' && ln -sf {quoted(str(path.readlink()))} {target}"
    if path.is_dir():
        return f"mkdir -p {target}"
    data = path.read_bytes()
    text = data.decode(errors="replace")
    if text.encode() == data and "\0" not in text:
        return f"put {target} {quoted(text)}"
    return f"put {target} '' && echo {base64.b64encode(data).decode()} | base64 -d > {target}"
