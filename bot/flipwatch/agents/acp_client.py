"""The editor's side of the Agent Client Protocol. Its library is slow to import, so do it late."""

import asyncio
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import acp
from acp import schema
from acp.core import ClientSideConnection
from pydantic import ValidationError

from flipwatch.agents.adapter import Job
from flipwatch.agents.events import Event
from flipwatch.model.errors import Cancelled, ErrorKind, NotJudged, TrialError
from flipwatch.sandbox import Process

if TYPE_CHECKING:
    from flipwatch.agents.acp import AcpReader

SECONDS_TO_START = 90
"""An agent may hang as it starts, and another launch then does better than a longer wait."""


class _Pipes:
    """The library's transport over a process.

    Reading blocks the loop, so it starts only when an answer is awaited and none is owed.
    """

    def __init__(self, process: Process, reader: "AcpReader") -> None:
        self._process, self._reader = process, reader
        self._messages = map(Event.parse, process.output())
        self._awaited: object = None
        self._owed: Event | None = None
        self._their_turn = asyncio.Event()

    async def send(self, message: dict[str, Any]) -> None:
        if "method" in message:
            self._awaited, self._reader.awaited = message["id"], message["method"]
        elif self._owed and "error" in message:
            self._reader.went_unanswered(self._owed)
        self._process.send(json.dumps(message).encode() + b"\n")
        if message.get("method") == "initialize":
            self._process.await_output(SECONDS_TO_START)
        self._their_turn.set()

    async def receive(self) -> dict[str, Any] | None:
        """Only requests and the awaited result. The reader has had every line already."""
        await self._their_turn.wait()
        self._their_turn.clear()
        try:
            for message in self._messages:
                if "jsonrpc" not in message.data or "id" not in message.data:
                    continue
                if self._reader.failure and message.text("method"):
                    break
                if message.text("method"):
                    self._owed = message
                    return message.data
                if message.data.get("error") is not None:
                    break
                if type(message.data["id"]) is int and message.data["id"] == self._awaited:
                    return {"id": self._awaited, "result": message.data.get("result")}
        except Cancelled:  # `Process.wait` raises it again, outside the library.
            pass
        return None

    async def close(self) -> None:
        """The process belongs to the caller."""


class _User:
    """It has no files and no terminal to lend, so the agent uses its own."""

    def __init__(self, *, allows: bool) -> None:
        # Never `allow_always`, which would hide the next prompt and may edit the settings.
        self._kinds = ("allow_once",) if allows else ("reject_once", "reject_always")

    async def request_permission(
        self, options: list[schema.PermissionOption], **_: object
    ) -> schema.RequestPermissionResponse:
        for option in (each for kind in self._kinds for each in options if each.kind == kind):
            chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
            return schema.RequestPermissionResponse(outcome=chosen)
        raise acp.RequestError.invalid_params()


class Editor:
    def __init__(self, job: Job, reader: "AcpReader", meta: Mapping[str, Any]) -> None:
        self._job, self._reader, self._meta = job, reader, meta

    def run(self, process: Process, mode: str | None) -> None:
        try:
            asyncio.run(self._talk(process, mode))
        except ConnectionError:  # The reader, or the way that the process ends, says why.
            pass
        except ValidationError as error:
            first = error.errors()[0]
            fault = f"{'.'.join(map(str, first['loc'])) or 'result'}: {first['msg']}"
            message = f"its answer to `{self._reader.awaited}` breaks the protocol ({fault})"
            if not self._reader.concluded:  # Nothing else would end an agent that stays on.
                raise NotJudged(ErrorKind.UNREADABLE, message) from None
            self._reader.failure = TrialError(kind=ErrorKind.UNREADABLE, message=message)

    async def _talk(self, process: Process, mode: str | None) -> None:
        job, reader = self._job, self._reader
        reader.user_denies = job.options.tests_permissions and job.options.on_ask != "allow"
        user = _User(allows=not reader.user_denies)
        async with acp.connect_to_agent(cast(acp.Client, user), _Pipes(process, reader)) as agent:
            session = await self._open(agent)
            if mode and mode != reader.transcript.permission_mode:
                await self._set_mode(agent, session, mode)
            for index, text in enumerate([job.prompt, *job.messages]):
                if index:
                    job.before_message()
                blocks: list[Any] = [schema.TextContentBlock(type="text", text=text)]
                blocks += [
                    schema.ImageContentBlock(type="image", mime_type=i.media_type, data=i.base64)
                    for i in ([] if index else job.images)
                ]
                reader.concluded, reader.awaits_message = False, index < len(job.messages)
                await agent.prompt(session_id=session, prompt=blocks)
                if not reader.concluded or reader.failure:
                    return

    async def _open(self, agent: ClientSideConnection) -> str:
        job = self._job
        hello = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        if hello.protocol_version != acp.PROTOCOL_VERSION:
            spoken = f"version {hello.protocol_version} of ACP, and not {acp.PROTOCOL_VERSION}"
            raise NotJudged(ErrorKind.UNREADABLE, f"it speaks {spoken}")
        can = Event(hello.model_dump(by_alias=True))["agentCapabilities"]
        if job.images and not (can["promptCapabilities"].flag("image") or self._reader.sees_images):
            raise NotJudged(ErrorKind.SETUP, "the agent takes no images over ACP")
        with_sessions = {k for k, v in can["sessionCapabilities"].data.items() if v is not None}
        servers: list[Any] = [
            schema.McpServerStdio(name=name, command=run[0], args=run[1:], env=[])
            for name, run in job.servers.items()
        ]
        place = {"cwd": str(job.cwd), "mcp_servers": servers, **self._meta}
        if not job.session:
            session = (await agent.new_session(**place)).session_id
            if "title" in with_sessions:  # It saves the request that would ask for one.
                await agent.set_session_title(session_id=session, title="flipwatch")
            return session
        if "resume" in with_sessions:
            await agent.resume_session(session_id=job.session, **place)
        elif can.flag("loadSession"):
            await agent.load_session(session_id=job.session, **place)
        else:
            reason = "the agent cannot resume a session over ACP, so it takes no `follow_ups`"
            raise NotJudged(ErrorKind.SETUP, reason)
        return job.session

    async def _set_mode(self, agent: ClientSideConnection, session: str, mode: str) -> None:
        reader = self._reader
        if mode not in reader.modes:
            has = ", ".join(reader.modes) or "none"
            raise NotJudged(ErrorKind.SETUP, f"the agent has no mode `{mode}`; it has {has}")
        if reader.mode_option:
            await agent.set_config_option(reader.mode_option, session, mode)
        else:
            await agent.set_session_mode(session_id=session, mode_id=mode)
        reader.transcript.permission_mode = mode
