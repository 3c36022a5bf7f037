"""A proxy that makes Gitea's API answer as GitHub's does, and logs the requests."""

import http.client
import json
import re

from tests.support.fake_github_http import LoopbackServer, Reply, Request

HOP_BY_HOP = {"connection", "content-length", "transfer-encoding", "accept-encoding"}
REPOSITORY_ROUTE = re.compile(r"(/api/v1/repos/[^/]+/[^/]+)/(.*)")


class GiteaProxy:
    def __init__(self, port):
        self._port = port
        self.requests = []
        """API requests only: git's own are left out."""
        self._server = LoopbackServer(self._respond)
        self.url = self._server.url
        self.close = self._server.close

    def _respond(self, request):
        if request.path.startswith("/api/"):
            self.requests.append(request)
        if not (route := REPOSITORY_ROUTE.fullmatch(request.path)):
            return self._forward(request)
        repo, rest = route.groups()
        reply = self._forward(self._for_gitea(request, repo, rest))
        if "link" in reply.headers:
            reply.headers["link"] = reply.headers["link"].replace(",<", ", <")
        if reply.status < 300 and reply.data and "json" in reply.headers.get("content-type", ""):
            reply.data = json.loads(reply.data)
            for item in reply.data if isinstance(reply.data, list) else [reply.data]:
                _add_urls(item, self.url + repo, rest)
        return reply

    def _for_gitea(self, request, repo, rest):
        target, body = request.target, request.body
        if request.method == "POST" and rest == "issues":
            labels = [self._label(request, repo, name) for name in request.json.get("labels", [])]
            body = json.dumps(request.json | {"labels": labels}).encode()
        elif request.method == "POST" and re.fullmatch(r"issues/\d+/labels", rest):
            names = request.json if isinstance(request.json, list) else request.json["labels"]
            labels = [self._label(request, repo, name) for name in names]
            body = json.dumps({"labels": labels}).encode()
        elif request.method == "DELETE" and (m := re.fullmatch(r"(issues/\d+/labels)/(.+)", rest)):
            target = f"{repo}/{m[1]}/{self._label(request, repo, m[2])}"
        return Request(request.method, target, request.headers, body)

    def _label(self, request, repo, name):
        """The label's id. Like GitHub, this makes a label that is missing."""
        listed = self._forward(Request("GET", f"{repo}/labels", request.headers, b""))
        for label in json.loads(listed.data) if listed.status == 200 else []:
            if label["name"] == name:
                return label["id"]
        new = json.dumps({"name": name, "color": "#ededed"}).encode()
        made = self._forward(Request("POST", f"{repo}/labels", request.headers, new))
        return json.loads(made.data).get("id", 0)

    def _forward(self, request):
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=120)
        try:
            headers = _end_to_end(request.headers.items())
            connection.request(request.method, request.target, request.body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.read(), _end_to_end(response.getheaders()))
        finally:
            connection.close()


def _end_to_end(headers):
    return {name.lower(): value for name, value in headers if name.lower() not in HOP_BY_HOP}


def _add_urls(item, repo, rest):
    if re.fullmatch(r"issues/(\d+/comments|comments(/\d+)?)", rest):
        item["url"] = f"{repo}/issues/comments/{item['id']}"
    elif re.fullmatch(r"pulls(/\d+)?", rest):
        item["url"] = f"{repo}/pulls/{item['number']}"
        item["issue_url"] = f"{repo}/issues/{item['number']}"
