import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from flipwatch.agents.endpoint import complete
from flipwatch.model.agent import Endpoint
from flipwatch.model.errors import Cancelled, NotJudged
from tests.support.agents import Bench, dead_url, served

both_apis = pytest.mark.parametrize("api", ["openai", "anthropic"])


@contextmanager
def answering(status, body):
    headers = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            headers.append(str(self.headers))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", headers


def error_of(url, **keys):
    with pytest.raises(NotJudged) as caught:
        complete(Endpoint(url=url, **keys), "m", "", "Hi.", timeout=30)
    return caught.value.error


@both_apis
def test_a_chat_gets_the_rules_instructions_and_skills_and_can_go_on(api, tmp_path):
    usage = {"input": 100, "cache_read": 20, "output": 7, "reasoning": 3}
    skills = {f"{folder}/skills/a/SKILL.md": "SKILL\r\n" for folder in (".claude", ".agents")}
    setup = {"files": {"AGENTS.md": "\ufeffINSTRUCTIONS\n", "other.md": "OTHER", **skills}}
    with served([{"say": "One.", "usage": usage}, {"say": "Two."}], toolless=True) as (url, model):
        spec = {"chat": {"url": f"{url}/v1", "api": api, "temperature": 0}, "model": "gpt-5.5"}
        with Bench(tmp_path, spec, setup=setup, isolation="none") as bench:
            first = bench.ask("First?", rules="RULES")
            second = bench.ask("Second?", resume=first)
    opening, follow_up = model.requests
    assert opening.system == "RULES\n\nINSTRUCTIONS\n\nSKILL"
    assert (opening.body["temperature"], opening.model) == (0, "gpt-5.5")
    assert (first.final_text, first.usage, second.final_text) == ("One.", opening.usage, "Two.")
    assert first.dollars > 0
    said = [message["content"] for message in follow_up.body["messages"]]
    assert said[-3:] == ["First?", "One.", "Second?"]


@both_apis
@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (401, "no", "auth"),
        (404, "{}", "model_missing"),
        (429, "", "rate_limit"),
        (503, "<html>", "provider_down"),
        (400, '{"error": {"message": "too long"}}', "setup"),
        (200, "<html>", "unreadable"),
        (200, '{"choices": []}', "unreadable"),
        (200, '{"error": {"message": "busy", "code": 502}}', "provider_down"),
    ],
)
def test_a_bad_reply_is_a_typed_error(api, status, body, kind):
    with answering(status, body) as (url, _):
        assert error_of(url, api=api).kind == kind


def test_a_dead_or_mistyped_url():
    with dead_url() as url:
        assert error_of(url).kind == "provider_down"
        assert error_of(url.removeprefix("http://")).kind == "setup"


@both_apis
def test_a_key_goes_only_where_it_was_asked_to_and_is_never_shown(api, monkeypatch):
    variable = f"{api.upper()}_API_KEY"
    with dead_url() as url:
        assert error_of(url, key_env=variable).message == f"no key: set `{variable}`"
    monkeypatch.setenv(variable, "sk-secret-1")
    with answering(401, "") as (url, headers):
        error_of(url, api=api)
    assert "sk-secret-1" not in headers[0]
    with answering(401, json.dumps({"error": {"message": "bad sk-secret-1"}})) as (url, headers):
        assert error_of(url, api=api, key_env=variable).message.endswith("401: bad ***")
    assert "sk-secret-1" in headers[0]


def test_a_silent_endpoint_is_the_providers_fault_and_a_stop_ends_the_wait(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        spec = {"chat": {"url": f"http://127.0.0.1:{silent.getsockname()[1]}"}, "model": "m"}
        with Bench(tmp_path, spec, isolation="none") as bench:
            assert bench.ask(timeout=0.3).ending.error.kind == "provider_down"
            bench.stop.set()
            with pytest.raises(Cancelled):
                bench.ask(timeout=600)
