import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from flipwatch.agents.endpoint import complete
from flipwatch.model.agent import Endpoint
from flipwatch.model.errors import Cancelled, NotJudged
from flipwatch.model.transcript import Usage
from tests.support.agents import FAULT_KINDS, Bench, answering, dead_url, served

both_apis = pytest.mark.parametrize("api", ["openai", "anthropic"])
REPLY = {"choices": [{"message": {"content": "Hi."}}], "content": [{"text": "Hi."}]}


@pytest.fixture(autouse=True)
def no_settings_of_the_machine(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)


def ask(url, **keys):
    return complete(Endpoint(url=url, **keys), "m", "", "Hi.", timeout=30)


def error_of(url, **keys):
    with pytest.raises(NotJudged) as caught:
        ask(url, **keys)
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
    with answering(401, "") as (url, asked):
        error_of(url, api=api)
    assert "sk-secret-1" not in str(asked[0].headers)
    with answering(401, json.dumps({"error": {"message": "bad sk-secret-1"}})) as (url, asked):
        assert error_of(url, api=api, key_env=variable).message.endswith("401: bad ***")
    assert "sk-secret-1" in str(asked[0].headers)


def test_a_silent_endpoint_is_the_providers_fault_and_a_stop_ends_the_wait(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        spec = {"chat": {"url": f"http://127.0.0.1:{silent.getsockname()[1]}"}, "model": "m"}
        with Bench(tmp_path, spec, isolation="none") as bench:
            assert bench.ask(timeout=0.3).ending.error.kind == "provider_down"
            bench.stop.set()
            with pytest.raises(Cancelled):
                bench.ask(timeout=600)


@both_apis
@pytest.mark.parametrize("name", FAULT_KINDS)
def test_a_providers_own_error_is_classed(api, name):
    with served([{"fault": {"name": name}}], toolless=True) as (url, _):
        assert error_of(url, api=api).kind == FAULT_KINDS[name]


@pytest.mark.parametrize(
    ("headers", "body", "kind", "wait"),
    [
        ({"Retry-After": "20"}, "", "rate_limit", 20),
        ({"Retry-After": "2", "retry-after-ms": "1500"}, "", "rate_limit", 1.5),
        ({"Retry-After": "86400"}, "", "quota", 86400),
        ({"Retry-After": "soon"}, "", "rate_limit", None),
        ({}, [{"error": {"details": [{"retryDelay": "7s"}]}}], "rate_limit", 7),
        ({}, [{"error": {"details": [{"quotaId": "GenerateRequestsPerDay"}]}}], "quota", None),
    ],
)
def test_the_wait_that_a_provider_asks_for_is_kept(headers, body, kind, wait):
    with answering(429, body, headers) as (url, _):
        error = error_of(url)
    assert (error.kind, error.retry_after) == (kind, wait)


@pytest.mark.parametrize(
    ("total", "reasoning", "usage"),
    [
        (315, 300, Usage(input=10, output=5, reasoning=300)),
        (315, None, Usage(input=10, output=5, reasoning=300)),
        (18, 3, Usage(input=10, output=5, reasoning=3)),
        (15, 3, Usage(input=10, output=2, reasoning=3)),
        (None, None, Usage(input=10, output=5)),
    ],
)
def test_reasoning_is_counted_once_wherever_a_provider_puts_it(total, reasoning, usage):
    counts = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": total}
    counts["completion_tokens_details"] = {"reasoning_tokens": reasoning}
    with answering(200, REPLY | {"usage": counts}) as (url, _):
        assert ask(url).usage == usage


def test_a_refusals_tokens_are_counted(tmp_path):
    refusal = {"content": [], "stop_reason": "refusal", "usage": {"input_tokens": 1000}}
    with answering(200, refusal) as (url, _):
        spec = {"chat": {"url": url, "api": "anthropic"}, "model": "claude-sonnet-4-6"}
        with Bench(tmp_path, spec, isolation="none") as bench:
            transcript = bench.ask()
    assert (transcript.ending.error.kind, transcript.dollars) == ("request", 0.003)


@pytest.mark.parametrize(
    ("choice", "kind"),
    [({"message": {"content": ""}}, "unreadable"), ({"error": {"code": 502}}, "provider_down")],
)
def test_a_reply_that_is_empty_or_breaks_off_is_paid_for(choice, kind, tmp_path):
    with answering(200, {"choices": [choice], "usage": {"prompt_tokens": 1000}}) as (url, _):
        spec = {"chat": {"url": url}, "model": "claude-sonnet-4-6"}
        with Bench(tmp_path, spec, isolation="none") as bench:
            transcript = bench.ask()
    assert (transcript.ending.error.kind, transcript.dollars) == (kind, 0.003)


@pytest.mark.parametrize(
    ("api", "given", "path"),
    [
        ("openai", "/d/chat/completions?api-version=V", "/d/chat/completions?api-version=V"),
        ("openai", "/d/?api-version=V", "/d/chat/completions?api-version=V"),
        ("openai", "/chat", "/chat/chat/completions"),
        ("anthropic", "/v1/?a=b/c", "/v1/messages?a=b/c"),
        ("anthropic", "/v1/messages", "/v1/messages"),
        ("anthropic", "", "/v1/messages"),
    ],
)
def test_the_route_goes_before_the_query(api, given, path):
    with answering(200, REPLY) as (url, asked):
        ask(url + given, api=api)
    assert asked[0].path == path


@pytest.mark.parametrize(
    ("query", "key", "sent"),
    [
        ("?api-version=V", "key-0123", ("key-0123", None)),
        ("?api-version=V", "eyJ.token", (None, "Bearer eyJ.token")),
        ("", "key-0123", (None, "Bearer key-0123")),
    ],
)
def test_azure_gets_its_key_in_its_own_header(query, key, sent, monkeypatch):
    monkeypatch.setenv("KEY", key)
    with answering(200, REPLY) as (url, asked):
        ask(url + query, key_env="KEY")
    assert (asked[0].headers["api-key"], asked[0].headers["authorization"]) == sent


def test_the_environments_proxy_is_used_and_a_bad_one_is_named(monkeypatch):
    with dead_url() as url, answering(200, REPLY) as (proxy, asked):
        monkeypatch.setenv("HTTP_PROXY", proxy)
        assert ask(url).text == "Hi."
        assert asked[0].path == f"{url}/chat/completions"
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert error_of(url).kind == "provider_down"
        monkeypatch.setenv("HTTP_PROXY", "ftp://me:hunter2@127.0.0.1")
        error = error_of(url)
    assert error.kind == "setup"
    assert "HTTP_PROXY" in error.message and "hunter2" not in error.message


@pytest.fixture
def private_server(tmp_path):
    """An HTTPS endpoint whose certificate is its own authority, and the file that holds that."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    days = (now - timedelta(1), now + timedelta(1))
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *days)
    signed = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    public, private = tmp_path / "ca.pem", tmp_path / "key.pem"
    public.write_bytes(signed.public_bytes(pem))
    private.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(public, private)
    with answering(200, REPLY, tls=context) as (url, _):
        yield url, public


def test_an_unknown_authority_is_explained_and_can_be_named(private_server, monkeypatch):
    url, authority = private_server
    assert error_of(url).kind == "setup"
    assert "SSL_CERT_FILE" in error_of(url).message
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    assert ask(url).text == "Hi."
    authority.unlink()
    assert error_of(url).kind == "setup"


def test_an_authority_in_the_systems_store_is_trusted(private_server):
    url, authority = private_server
    store = Path(ssl.get_default_verify_paths().openssl_cafile).resolve()
    if not (shutil.which("bwrap") and store.exists()):
        pytest.skip("it needs bubblewrap, and a store to cover with a private mount")
    code = f"""
from flipwatch.agents.endpoint import Endpoint, complete
print(complete(Endpoint(url="{url}"), "m", "", "Hi.", timeout=30).text)
"""
    mount = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", authority, store]
    assert subprocess.check_output([*mount, sys.executable, "-c", code], text=True) == "Hi.\n"
