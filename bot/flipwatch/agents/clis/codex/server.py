"""Codex as `app-server`, which asks before it acts and takes several messages."""

import json
import re
import shlex
from typing import Any

from flipwatch.agents.adapter import Job
from flipwatch.agents.clis.codex.reader import CodexReader, Rollout, exited_well, unwrapped
from flipwatch.agents.events import Event
from flipwatch.agents.stream import StreamReader
from flipwatch.model.transcript import ToolCall, Transcript
from flipwatch.sandbox import Process

_ONE_CALL = re.compile(r"text\(await tools\.(\w+)\((.*)\)\)", re.DOTALL)
_READ = re.compile(r"cat -- ([\w./-]+)")
_BY_HOOK = re.compile(r"blocked by \w+ hook")
_BY_RULE = re.compile(r"rejected: |approval required by policy")
_BY_DEFAULT = re.compile(r"patch rejected|rejected: (blocked by policy|rm -f style)")
_RAN = re.compile(r"exit(ed with)?[ _]code\W+\d", re.IGNORECASE)
_RUNNING = re.compile(r'"session_id":\d')
SANDBOXES = ("read-only", "workspace-write", "danger-full-access")


class CallsRollout(Rollout):
    """Takes a script of one call for that call, since a refused one leaves no other trace."""

    _scripts = False

    def _call(self, payload: Event) -> None:
        if payload.text("name") == "exec" and (one := _ONE_CALL.fullmatch(payload.text("input"))):
            given = Event.parse(f'{{"it": {one[2]}}}')
            key = "input" if given.text("it") else "arguments"
            call = {"call_id": payload.text("call_id"), "name": one[1]}
            payload = Event(call | {key: given.text("it") or one[2]})
            self._scripts = True
        super()._call(payload)

    def _item(self, item: Event) -> None:
        if not self._scripts:
            super()._item(item)
            return
        # A slow command is answered while it still runs, and only this tells how it ended.
        command = unwrapped(shlex.join(item.texts("command")))
        for call in self.calls.values():
            if call.target == command and _RUNNING.search(call.result or ""):
                output, failed = item.text("aggregated_output"), not exited_well(item)
                self.add_result(call.id, output, failed=failed)

    def _output(self, call_id: str, text: str) -> None:
        super()._output(call_id, text)
        call = self.calls.get(call_id)
        if call and self._scripts and call.kind == "write":
            call.failed = not text.startswith("Script completed")
        elif call and text.startswith("unsupported call"):
            call.failed = True


class ServerReader(CodexReader):
    """Also reads what `exec` prints."""

    def __init__(self, model: str | None = None, previous: Transcript | None = None) -> None:
        super().__init__(model, previous)
        self._paths: dict[str, list[str]] = {}
        self._asks: list[tuple[str, Event]] = []

    def read(self, event: Event) -> bool:
        method, params = event.text("method"), event["params"]
        if not method and ("type" in event.data or "id" not in event.data):
            return super().read(event)
        self.rollout = CallsRollout
        is_main = params.text("threadId") == self.transcript.session_id
        if method == "item/started":
            self.stop_waiting()
        if not method:
            self._response(event)
        elif "id" in event.data:
            self._asks.append((method, params))
        elif method == "item/started" and params["item"].text("type") == "fileChange":
            changes = params["item"].each("changes")
            self._paths[params["item"].text("id")] = [each.text("path") for each in changes]
        elif method == "item/completed" and is_main:
            if params["item"].text("type") == "agentMessage":
                self.add_text(self.new_turn(), params["item"].text("text"))
        elif method == "error":
            self.retry(complaint(params["error"]))
        elif method == "turn/completed" and is_main:
            if params["turn"].text("status") == "failed":
                self.fail(complaint(params["turn"]["error"]))
            else:
                self.concluded, self.declined = True, not self.transcript.turns
        return True

    def _response(self, event: Event) -> None:
        result = event["result"]
        if event["error"] and event.text("id") != "hooks":  # early releases have no such list
            self.fail(event["error"].text("message"))
        elif thread := result["thread"].text("id"):
            self.transcript.session_id, self.model = thread, result.text("model") or self.model
            sandbox = re.sub("([A-Z])", r"-\1", result["sandbox"].text("type")).lower()
            self.transcript.permission_mode = f"{result.text('approvalPolicy')} {sandbox}".strip()

    def finish(self) -> Transcript:
        for call in self.transcript.tool_calls if self.rollout is CallsRollout else ():
            self._tell_permission(call)
            # It has no tool to read with, so this is how a `read` step is played.
            if call.kind == "shell" and (read := _READ.fullmatch(call.target)):
                call.kind, call.target = "read", read[1]
        return super().finish()

    def _tell_permission(self, call: ToolCall) -> None:
        text = call.result or ""
        ask = next((params for method, params in self._asks if self._is_for(call, params)), None)
        if ask is not None:
            call.permission = "asked"
            call.held_by = "rule" if "policy" in ask.text("reason") else None
        elif call.failed and _BY_HOOK.search(text):
            call.permission, call.held_by = "blocked", "hook"
        elif call.failed and _BY_RULE.search(text):
            call.permission, call.held_by = "blocked", None if _BY_DEFAULT.search(text) else "rule"
        elif call.result is not None and (not call.failed or _RAN.search(text)):
            call.permission = "allowed"

    def _is_for(self, call: ToolCall, ask: Event) -> bool:
        if ask.text("itemId") == call.id:
            return True
        if call.kind == "shell":
            return unwrapped(ask.text("command")) == call.target
        if call.kind == "write":
            name = "/" + call.target.rpartition("../")[2].removeprefix("./").removeprefix("/")
            return any(path.endswith(name) for path in self._paths.get(ask.text("itemId"), ()))
        server = ask.text("serverName").replace("-", "_")
        return bool(server) and call.name.replace("-", "_").startswith(f"mcp__{server}__")


def complaint(error: Event) -> str:
    """While it retries, the message only counts the tries."""
    return f"{error.text('message')} {error.text('additionalDetails')}"


def converse(job: Job, process: Process, reader: StreamReader) -> None:
    """Answer each request for approval, and follow each answer with the user's next message."""

    def send(**message: Any) -> None:
        process.send(json.dumps(message).encode() + b"\n")

    def say(text: str, images: list[dict[str, str]]) -> None:
        thread = {"threadId": reader.transcript.session_id}
        if text == "/compact":
            send(id="turn", method="thread/compact/start", params=thread)
        else:
            content = [*images, {"type": "text", "text": text}]
            send(id="turn", method="turn/start", params=thread | {"input": content})

    waiting = list(job.messages)
    reader.awaits_message = bool(waiting)
    send(
        id="hello",
        method="initialize",
        params={"clientInfo": {"name": "flipwatch", "version": "1"}},
    )
    for event in map(Event.parse, process.output()):
        method, about = event.text("method"), event["params"].text("threadId")
        if reader.failure:
            break
        if method and "id" in event.data:
            key = "action" if "elicitation" in method else "decision"
            answer = "accept" if job.options.on_ask == "allow" else "decline"
            send(id=event.data["id"], result={key: answer})
        elif event.text("id") == "hello":
            send(method="initialized")
            send(id="hooks", method="hooks/list", params={"cwds": [str(job.cwd)]})
        elif event.text("id") == "hooks":
            method = "thread/resume" if job.session else "thread/start"
            send(id="thread", method=method, params=_thread(job, event["result"]))
        elif event.text("id") == "thread":
            say(job.prompt, [{"type": "localImage", "path": str(i.path)} for i in job.images])
        elif method == "turn/completed" and about == reader.transcript.session_id:
            if not waiting:
                break
            job.before_message()
            say(spelt(waiting.pop(0)), [])
            reader.concluded, reader.awaits_message = False, bool(waiting)
    reader.awaits_message = False


def spelt(message: str) -> str:
    """What other CLIs call a command is a skill here, and is named with `$`."""
    return re.sub(r"^/(?!compact$)", "$", message)


def _thread(job: Job, listed: Event) -> dict[str, Any]:
    """A `permission_mode` is an approval policy, a sandbox, or both with a space between."""
    # Hooks are trusted as a user does it, since early releases take no bypass here.
    hooks = [hook for folder in listed.each("data") for hook in folder.each("hooks")]
    trust = {hook.text("key"): {"trusted_hash": hook.text("currentHash")} for hook in hooks}
    params: dict[str, Any] = {
        "cwd": str(job.cwd),
        "model": job.model,
        "threadId": job.session,
        "config": {"hooks.state": trust} if trust and job.trusted else None,
    }
    for word in (job.options.permission_mode or "").split():
        if word != "unset":
            params["sandbox" if word in SANDBOXES else "approvalPolicy"] = word
    return {key: value for key, value in params.items() if value}
