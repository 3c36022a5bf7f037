"""Runs one agent in a real sandbox, with no engine in between."""

import json
import os
import socket
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import patch

from flipwatch.agents.agent import Ask
from flipwatch.agents.clis import CLIS
from flipwatch.agents.install import Releases
from flipwatch.agents.prepare import prepare
from flipwatch.agents.sessions import SessionFiles
from flipwatch.model.agent import AgentSpec
from flipwatch.model.case import Options
from flipwatch.model.script import Step
from flipwatch.model.setup import Setup
from flipwatch.sandbox import Sandboxes, Secrets, Stop
from flipwatch.scripted import ScriptedModel
from tests.support.project import CACHE
from tests.support.releases import PINNED

FAULT_KINDS = {
    "rate_limit": "rate_limit",
    "overloaded": "provider_down",
    "bad_key": "auth",
    "no_model": "model_missing",
    "no_credit": "quota",
    "usage_limit": "quota",
    "too_long": "request",
    "refusal": "request",
}


def pinned(cli, **keys):
    return {"cli": cli, "version": PINNED[cli], **keys}


def steps(script):
    return [Step.model_validate(step) for step in script]


class Bench(ExitStack):
    """With a script, a probe. Without one, a live trial, which must only be aimed at loopback."""

    def __init__(self, root, spec, script=None, *, setup=None, options=None, isolation="bwrap"):
        super().__init__()
        self.options = Options(**options or {})
        self.secrets, self.stop = Secrets(), Stop()
        self.agent = self.enter_context(
            prepare(
                "it",
                AgentSpec(**spec),
                root=root,
                releases=Releases(Path(CACHE), cap_gb=1000),
                secrets=self.secrets,
            )
        )
        sandboxes = Sandboxes(root, isolation=isolation, stop=self.stop, secrets=self.secrets)
        self.box = self.enter_context(
            self.enter_context(sandboxes).create(
                Setup(**setup or {}), directory=self.options.directory
            )
        )
        self.model = self.port = None
        if script is not None:
            toolless = self.options.allow_tools == []
            self.model = self.enter_context(
                ScriptedModel(steps(script), self.box.cwd, toolless=toolless)
            )
            self.port = self.box.open_port(self.model.serve)

    def ask(self, prompt="Do it.", **keys):
        return self.agent.ask(self.box, self.question(prompt, **keys))

    def question(self, prompt="Do it.", *, timeout=180, resume=None, **keys):
        if self.model:
            keys |= {"port": self.port, "requests": lambda: self.model.requests}
            keys["before_refusal"] = self.model.next_prompt
            if resume:
                self.model.next_prompt()
        return Ask(prompt, timeout=timeout, options=self.options, resume=resume, **keys)


@contextmanager
def served(script, *, toolless=False):
    """A scripted model that stands in for a provider: its URL, and the model."""
    with ScriptedModel(steps(script), Path("/"), toolless=toolless) as model:
        listener = socket.create_server(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        model.serve(listener)
        yield url, model


@contextmanager
def answering(status, body, headers=None, *, tls=None):
    """A server that gives every POST the same answer: its URL, and the requests."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            asked.append(self)
            self.send_response(status)
            for header in {"content-type": "application/json", **(headers or {})}.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


@contextmanager
def dead_url():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def saved_session(cli, home):
    """The one session that a real CLI has left in this home, as `evaluate` finds and reads it."""
    files, store = SessionFiles(), resolve_name(CLIS[cli].saved_sessions)
    with patch.dict(os.environ, {"HOME": str(home)}, clear=True):
        [file] = (each for each in map(files.recognise, store.in_home()) if not each.header.parent)
    session = files.read(file)
    assert (session.unfinished, session.transcript.gaps) == (None, [])
    return Path(file.header.cwd), session.transcript
