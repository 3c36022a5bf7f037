"""A GitHub that fails on demand. Its git side is a bare repository on disk.

The token behaves as a workflow's does: it posts as `github-actions[bot]` and may not ask who it is.
"""

import re
import subprocess
import threading

from tests.support.fake_github_http import LoopbackServer, Reply
from tests.support.fake_github_shapes import check_request, full_reply

BOT = "github-actions[bot]"
TOKEN = "ghs_dummy0token0for0tests"
NAME = "acme/widgets"
BODY_LIMIT = 65_536
NO_ACCESS = {"message": "Resource not accessible by integration"}
NO_PULLS = {"message": "GitHub Actions is not permitted to create or approve pull requests."}
LIMITED = {"message": "You have exceeded a secondary rate limit."}
# What the client sees, and whether the request was carried out first.
FAULTS = {
    "502-after": (Reply(502, b"<h1>Bad Gateway</h1>"), True),
    "502-before": (Reply(502, b"<h1>Bad Gateway</h1>"), False),
    "dropped-after": (None, True),
    "403": (Reply(403, NO_ACCESS), False),
    "403-limit": (Reply(403, LIMITED), False),
    "429": (Reply(429, LIMITED, {"retry-after": "1"}), False),
}
REPO = "/repos/{owner}/{repo}"
ISSUE, PULL = REPO + "/issues/{issue_number}", REPO + "/pulls/{pull_number}"
COMMENT = REPO + "/issues/comments/{comment_id}"
ROUTES = {
    ("GET", "/user"): "_whoami",
    ("GET", REPO): "_repository",
    ("GET", REPO + "/collaborators/{username}/permission"): "_permission",
    ("GET", REPO + "/issues"): "_list_issues",
    ("POST", REPO + "/issues"): "_open_issue",
    ("PATCH", COMMENT): "_edit_comment",
    ("POST", COMMENT + "/reactions"): "_react",
    ("GET", ISSUE): "_get_issue",
    ("PATCH", ISSUE): "_edit_issue",
    ("GET", ISSUE + "/comments"): "_list_comments",
    ("POST", ISSUE + "/comments"): "_comment",
    ("POST", ISSUE + "/labels"): "_label",
    ("GET", REPO + "/pulls"): "_list_pulls",
    ("POST", REPO + "/pulls"): "_open_pull",
    ("GET", PULL): "_get_pull",
    ("PATCH", PULL): "_edit_pull",
    ("GET", PULL + "/files"): "_list_files",
    ("POST", REPO + "/statuses/{sha}"): "_set_status",
    ("POST", REPO + "/git/commits"): "_make_commit",
    ("GET", REPO + "/actions/runs"): "_list_runs",
    ("GET", REPO + "/actions/runs/{run_id}/jobs"): "_list_jobs",
}


class FakeGitHub:
    _check_request = staticmethod(check_request)
    _full_reply = staticmethod(full_reply)

    def __init__(self, origin, server=LoopbackServer):
        self.origin = origin
        self.posts, self.comments, self.requests, self.reactions = {}, {}, [], []
        self.permissions, self.statuses, self.runs = {}, [], []
        self.read_only, self.may_open_pulls = False, True
        self.fault = lambda request: None
        """Returns a key of FAULTS, or None. The request is already the last of `requests`."""
        self._broken = []
        self._lock = threading.Lock()
        self._server = server(self._respond)
        self.env = {"GITHUB_TOKEN": TOKEN, "GITHUB_REPOSITORY": NAME}
        self.env["GITHUB_API_URL"] = self._server.url

    def close(self):
        self._server.close()
        assert not self._broken, self._broken[0]

    @property
    def issues(self):
        return [post for post in self.posts.values() if "head" not in post]

    @property
    def pulls(self):
        return [post for post in self.posts.values() if "head" in post]

    @property
    def writes(self):
        return [request for request in self.requests if request.is_write]

    def comments_on(self, number):
        return [each for each in self.comments.values() if each["on"] == number]

    def add_post(self, *, user="someone", **fields):
        """An issue, or with `head` a pull request."""
        number = max(self.posts, default=0) + 1
        usual = {"title": "Something", "body": "", "state": "open", "labels": [], "base": "main"}
        self.posts[number] = usual | fields | {"number": number, "user": user}
        return self.posts[number]

    def add_comment(self, number, body, *, user="someone"):
        key = len(self.comments) + 1
        self.comments[key] = {"id": key, "on": number, "body": body, "user": user}
        return self.comments[key]

    def git(self, *args):
        command = ["git", "--git-dir", self.origin, *args]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    def _tip(self, branch):
        return self.git("rev-parse", "--verify", "-q", f"refs/heads/{branch}")

    def _is_ahead(self, head, base):
        return bool(self.git("rev-list", f"{base}..{head}"))

    def _respond(self, request):
        with self._lock:
            self.requests.append(request)
            fault = self.fault(request)
            reply, carried_out = FAULTS[fault] if fault else (None, True)
            try:
                real = self._route(request) if carried_out else None
            except Exception as error:
                self._broken.append(f"{request}: {error!r} {getattr(error, 'json_path', '')}")
                return Reply(400, {"message": "the fake GitHub broke"})
            return reply if fault else real

    def _route(self, request):
        if request.headers.get("authorization", "").split()[-1:] != [TOKEN]:
            return Reply(401, {"message": "Bad credentials"})
        if self.read_only and request.is_write:
            return Reply(403, NO_ACCESS)
        if request.is_write and len(request.json.get("body", "")) > BODY_LIMIT:
            return Reply(422, {"message": "Validation Failed: body is too long"})
        for (method, route), handler in ROUTES.items():
            pattern = re.sub(r"{\w+}", "([^/]+)", route.replace(REPO, f"/repos/{NAME}"))
            if method == request.method and (found := re.fullmatch(pattern, request.path)):
                self._check_request(method, route, request)
                keys = [int(key) if key.isdigit() else key for key in found.groups()]
                if "_number}" in route and keys[0] not in self.posts:
                    return Reply(404, {"message": "Not Found"})
                reply = getattr(self, handler)(request, *keys)
                reply.data = self._full_reply(method, route, reply.status, reply.data)
                return reply
        raise AssertionError("no such route")

    def _page(self, request, items, shape):
        size = min(int(request.query.get("per_page", 30)), 100)
        page = int(request.query.get("page", 1))
        following = f'<{self._server.url}{request.path}?page={page + 1}>; rel="next"'
        headers = {"link": following} if page * size < len(items) else {}
        return Reply(200, list(map(shape, items[(page - 1) * size : page * size])), headers)

    def _common(self, post):
        kind = "pull" if "head" in post else "issues"
        return {key: post[key] for key in ("number", "title", "body", "state")} | {
            "user": {"login": post["user"]},
            "labels": [{"name": name} for name in post["labels"]],
            "html_url": f"https://github.example/{NAME}/{kind}/{post['number']}",
        }

    def _as_issue(self, post):
        extra = {"pull_request": {}} if "head" in post else {}
        return (
            self._common(post) | extra | {key: post[key] for key in post.keys() & {"state_reason"}}
        )

    def _as_pull(self, post):
        if post["state"] == "open" or "sha" not in post:
            post["sha"] = self._tip(post["head"])
        head = {"ref": post["head"], "sha": post["sha"]}
        head["repo"] = {"full_name": post.get("fork", NAME)}
        base = {"ref": post["base"], "repo": {"full_name": NAME}}
        return self._common(post) | {"head": head, "base": base}

    def _as_comment(self, comment):
        return {"id": comment["id"], "body": comment["body"], "user": {"login": comment["user"]}}

    def _in_state(self, request, posts):
        wanted = request.query.get("state", "open")
        return [post for post in reversed(list(posts)) if wanted in ("all", post["state"])]

    def _whoami(self, request):
        return Reply(403, NO_ACCESS)

    def _repository(self, request):
        return Reply(200, {"default_branch": "main"})

    def _permission(self, request, login):
        return Reply(200, {"permission": self.permissions.get(login, "none")})

    def _list_issues(self, request):
        label = request.query.get("labels")
        posts = [post for post in self.posts.values() if not label or label in post["labels"]]
        if request.query.get("sort") == "updated":
            posts.sort(key=lambda post: post.get("updated", 0))
        return self._page(request, self._in_state(request, posts), self._as_issue)

    def _open_issue(self, request):
        if any(name not in self.permissions for name in request.json.get("assignees", [])):
            errors = [{"field": "assignees", "code": "invalid"}]
            return Reply(422, {"message": "Validation Failed", "errors": errors})
        return Reply(201, self._as_issue(self.add_post(user=BOT, **request.json)))

    def _set_status(self, request, commit):
        self.statuses.append({"commit": str(commit), **request.json})
        return Reply(201, {"state": request.json["state"]})

    def _make_commit(self, request):
        """GitHub would sign it. Its committer shows here that it came this way."""
        sent = request.json
        identity = ("-c", "user.name=GitHub", "-c", "user.email=web@example.invalid")
        parts = ("-p", *sent["parents"], "-m", sent["message"], sent["tree"])
        return Reply(201, {"sha": self.git(*identity, "commit-tree", *parts)})

    def _list_runs(self, request):
        return Reply(200, {"workflow_runs": [run for run, _ in self.runs]})

    def _list_jobs(self, request, key):
        return Reply(
            200, {"jobs": [{"steps": steps} for run, steps in self.runs if run["id"] == key]}
        )

    def _get_issue(self, request, number):
        if moved := self.posts[number].get("transferred"):  # after the redirect
            return Reply(200, self._as_issue(self.posts[number]) | moved)
        return Reply(200, self._as_issue(self.posts[number]))

    def _edit_issue(self, request, number):
        self.posts[number].update(request.json)
        return self._get_issue(request, number)

    def _label(self, request, number):
        labels = self.posts[number]["labels"]
        labels += [name for name in request.json["labels"] if name not in labels]
        return Reply(200, [{"name": name} for name in labels])

    def _list_comments(self, request, number):
        return self._page(request, self.comments_on(number), self._as_comment)

    def _comment(self, request, number):
        comment = self.add_comment(number, request.json["body"], user=BOT)
        return Reply(201, self._as_comment(comment))

    def _edit_comment(self, request, key):
        self.comments[key].update(request.json)
        return Reply(200, self._as_comment(self.comments[key]))

    def _react(self, request, key):
        self.reactions.append((key, request.json["content"]))
        return Reply(201, request.json)

    def _list_pulls(self, request):
        head = request.query.get("head", "").partition(":")[2]
        pulls = [each for each in self.pulls if head in ("", each["head"])]
        return self._page(request, self._in_state(request, pulls), self._as_pull)

    def _open_pull(self, request):
        head = request.json["head"]
        if not self.may_open_pulls:
            return Reply(403, NO_PULLS)
        taken = any(each["head"] == head and each["state"] == "open" for each in self.pulls)
        if taken or not self._is_ahead(head, request.json["base"]):
            return Reply(422, {"message": "Validation Failed"})
        return Reply(201, self._as_pull(self.add_post(user=BOT, **request.json)))

    def _get_pull(self, request, number):
        return Reply(200, self._as_pull(self.posts[number]))

    def _edit_pull(self, request, number):
        self.posts[number].update(request.json)
        return self._get_pull(request, number)

    def _list_files(self, request, number):
        pull = self.posts[number]
        names = self.git("diff", "--name-only", f"{pull['base']}...{pull['head']}").splitlines()
        return self._page(request, names, lambda name: {"filename": name})
