"""A real Gitea on loopback, standing in for GitHub. `shared_gitea()` starts one per process."""

import atexit
import functools
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.support.gitea_proxy import GiteaProxy

NOBODY = 65534
PASSWORD = "dummy-pass-1"
CONFIG = """\
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = {url}/
LOCAL_ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
; In the background, a first push leaves the repository "empty", and closed to pulls, for a while.
[queue.push_update]
TYPE = immediate
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1000$16
[oauth2]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
[cron.update_checker]
ENABLED = false
"""


@dataclass(frozen=True)
class User:
    login: str
    token: str


@functools.cache
def shared_gitea():
    gitea = Gitea()
    atexit.register(gitea.close)
    return gitea


class Gitea:
    def __init__(self):
        # Not under pytest's own folder, which only its owner may enter.
        self._home = Path(tempfile.mkdtemp(prefix="flipwatch-gitea-"))
        self._users = {}
        self._numbers = itertools.count(1)
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
            self.proxy = GiteaProxy(port)
        self.url = self.proxy.url
        self.direct_url = f"http://127.0.0.1:{port}"
        self._http = httpx.Client(base_url=self.direct_url, trust_env=False, timeout=120)
        self._start(CONFIG.format(port=port, url=self.url))
        self.bot = self.user("bot")

    def user(self, login):
        """The user of that name, made on first use."""
        if login not in self._users:
            account = {"username": login, "password": PASSWORD, "must_change_password": False}
            account["email"] = f"{login}@example.invalid"
            self._call("POST", "/admin/users", account, auth=("chief", PASSWORD))
            wish = {"name": "test", "scopes": ["all"]}
            token = self._call("POST", f"/users/{login}/tokens", wish, auth=(login, PASSWORD))
            self._users[login] = User(login, token["sha1"])
        return self._users[login]

    def repository(self, *, private=False):
        """A new, empty repository that `bot` owns. Its default branch is `main`."""
        wish = {"name": f"r{next(self._numbers)}", "default_branch": "main", "private": private}
        return Repository(self, self.api("POST", "/user/repos", wish)["full_name"])

    def api(self, method, path, body=None, *, user=None):
        """Gitea's own API, past the proxy and its log."""
        token = (user or self.bot).token
        return self._call(method, path, body, headers={"Authorization": f"token {token}"})

    def close(self):
        self._process.kill()
        self._process.wait()
        self.proxy.close()
        self._http.close()
        shutil.rmtree(self._home, ignore_errors=True)

    def _call(self, method, path, body, **options):
        reply = self._http.request(method, f"/api/v1{path}", json=body, **options)
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None

    def _start(self, config):
        program = shutil.which("gitea")
        assert program, "gitea is not on PATH: `make test` installs it"
        home = self._home
        (home / "app.ini").write_text(config)
        environment = {"PATH": os.environ["PATH"], "HOME": str(home), "USER": "gitea"}
        environment["GOGC"] = "800"  # Each push starts it three more times, as git's hooks.
        options = {"cwd": home, "env": environment, "stdin": subprocess.DEVNULL}
        program = Path(program).resolve()
        if os.geteuid() == 0:  # Gitea refuses to run as root.
            if not all(folder.stat().st_mode & 0o001 for folder in program.parents):
                program = shutil.copy(program, home / "gitea")
            for path in (home, home / "app.ini"):
                os.chown(path, NOBODY, NOBODY)
            options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        gitea = [program, "-w", home, "-c", home / "app.ini"]
        with (home / "log").open("w") as log:
            options |= {"stdout": log, "stderr": log}
            self._process = subprocess.Popen([*gitea, "web"], **options)
            self._wait_until_healthy()
            admin = f"admin user create --admin --username chief --password {PASSWORD}"
            admin += " --email chief@example.invalid --must-change-password=false"
            subprocess.run([*gitea, *admin.split()], check=True, **options)

    def _wait_until_healthy(self):
        deadline = time.monotonic() + 180
        while self._process.poll() is None and time.monotonic() < deadline:
            try:
                if self._http.get("/api/healthz").is_success:
                    return
            except httpx.TransportError:
                pass
            time.sleep(0.2)
        log = (self._home / "log").read_text()
        self.close()
        raise AssertionError(f"Gitea did not start:\n{log}")


@dataclass(frozen=True)
class Repository:
    gitea: Gitea
    name: str
    """OWNER/NAME"""

    @property
    def url(self):
        """For git, with no credentials in it."""
        return f"{self.gitea.url}/{self.name}.git"

    def push_url(self, user=None):
        user = user or self.gitea.bot
        return self.url.replace("://", f"://{user.login}:{user.token}@")

    def env(self, user=None):
        return {
            "GITHUB_TOKEN": (user or self.gitea.bot).token,
            "GITHUB_REPOSITORY": self.name,
            "GITHUB_SERVER_URL": self.gitea.url,
            "GITHUB_API_URL": f"{self.gitea.url}/api/v1",
        }

    @property
    def requests(self):
        """What came through the proxy for this repository, and for none in particular."""
        own = f"/repos/{self.name}/"
        log = self.gitea.proxy.requests
        return [each for each in log if own in f"{each.path}/" or "/repos/" not in each.path]

    def forget_requests(self):
        self.gitea.proxy.requests.clear()

    def api(self, method, path, body=None, *, user=None):
        return self.gitea.api(method, f"/repos/{self.name}{path}", body, user=user)

    def collaborator(self, login, permission="write"):
        user = self.gitea.user(login)
        self.api("PUT", f"/collaborators/{login}", {"permission": permission})
        return user

    def fork(self, user):
        return Repository(self.gitea, self.api("POST", "/forks", {}, user=user)["full_name"])

    def issues(self, state="all"):
        return self._oldest_first(f"/issues?type=issues&state={state}&limit=50")

    def pulls(self, state="all"):
        return self._oldest_first(f"/pulls?state={state}&limit=50")

    def comments(self, number):
        return self.api("GET", f"/issues/{number}/comments")

    def comment(self, number, body, *, user=None):
        return self.api("POST", f"/issues/{number}/comments", {"body": body}, user=user)

    def reactions(self, comment_id):
        reactions = self.api("GET", f"/issues/comments/{comment_id}/reactions")
        return [each["content"] for each in reactions or []]

    def open_pull(self, head, *, title="A change", user=None):
        """`head` is a branch, or OWNER:BRANCH in a fork."""
        return self.api("POST", "/pulls", {"head": head, "base": "main", "title": title}, user=user)

    def merge(self, number):
        """Gitea works out in the background whether a pull request can be merged."""
        for _ in range(120):
            try:
                return self.api("POST", f"/pulls/{number}/merge", {"Do": "merge"})
            except AssertionError as refusal:
                if ": 405 " not in str(refusal):
                    raise
                time.sleep(0.5)
        raise AssertionError(f"pull request {number} never became mergeable")

    def _oldest_first(self, path):
        return sorted(self.api("GET", path), key=lambda each: each["number"])
