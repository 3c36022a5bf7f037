"""The fake GitHub with no socket, git or OpenAPI description, for tests of a few milliseconds."""

import json
from urllib.parse import urlencode

from flipwatch.github.api.client import Client, GitHubError, Transport
from flipwatch.github.api.remote import SEAL, Remote
from tests.support.fake_github import FakeGitHub
from tests.support.fake_github_http import Request


class DirectGitHub(FakeGitHub):
    def __init__(self):
        super().__init__(MemoryRemote(), _NoServer)

    def client(self, context, login=None):
        client = Client(context, login)
        client._api = _DirectTransport(self._respond, context.token)
        return client

    def _check_request(self, method, route, request):
        pass

    def _full_reply(self, method, route, status, data):
        return data

    def _tip(self, branch):
        return self.origin.fetch(branch) or ""

    def _is_ahead(self, head, base):
        return head in self.origin.branches


class MemoryRemote(Remote):
    def __init__(self):
        self.prefix = ""
        self.branches, self._commits = {}, {}

    def __exit__(self, *_):
        pass

    def commit(self, tree, message, *, seal=False):
        """As in git, the same files and message make another commit each time."""
        name = f"commit-{len(self._commits)}"
        self._commits[name] = f"tree {tree}\n\n{message}" + (f"\n{SEAL}: {tree}" if seal else "")
        return name

    def fetch(self, branch):
        assert isinstance(branch, str)
        return self.branches.get(branch)

    def push(self, commit, branch, *, over):
        if self.fetch(branch) != over:
            raise GitHubError("git: stale info")
        if commit:
            self.branches[branch] = commit
        else:
            del self.branches[branch]

    def git(self, *args):
        if args[0] == "diff-tree":
            old, new = (self._commits[name].splitlines()[0] for name in args[-2:])
            return "" if old == new else "baselines/a.yaml\0"
        assert args[:2] == ("cat-file", "commit")
        return self._commits[args[2]]


class _NoServer:
    url = "http://github.invalid"

    def __init__(self, respond):
        pass

    def close(self):
        pass


class _DirectTransport(Transport):
    def __init__(self, respond, token):
        self._respond, self._headers = respond, {"authorization": f"token {token}"}

    def _send(self, method, path, query, body):
        target = f"{path}?{urlencode(query or {})}"
        sent = json.dumps(body).encode() if body is not None else b""
        reply = self._respond(Request(method, target, self._headers, sent))
        if reply is None:
            raise GitHubError(f"{method} {path}: no reply")
        if reply.status >= 400:
            raise GitHubError(f"{method} {path}: {reply.status} {reply.data}", reply.status)
        return reply.headers, reply.data
