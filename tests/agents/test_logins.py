"""An agent gets one login, by the route that was chosen, and its owner's stays good."""

import base64
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from flipwatch.agents.logins import choose_login, describe_login, missing_credential
from flipwatch.agents.refresh import WITHHELD
from flipwatch.model.agent import AgentSpec
from flipwatch.model.errors import Cancelled
from tests.support.agents import Bench, pinned, served
from tests.support.provider import behind_proxy

KEY, OTHER = "sk-chosen-0123456789abcdef", "sk-judges-0123456789abcdef"
API, OAUTH, BEDROCK = "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_BEDROCK"
URL = "ANTHROPIC_BASE_URL"
CLAUDES = ".claude/.credentials.json"
HI = [{"say": "Hi."}]


@pytest.mark.parametrize(
    ("keys", "runner", "gets", "line"),
    [
        ({}, [API, OAUTH], [OAUTH], f"`{OAUTH}`; the subscription pays (not passed: `{API}`)"),
        ({}, [API], [API], f"`{API}`; the API account pays"),
        ({"pass_env": [API]}, [API, OAUTH], [API], "the API account pays"),
        ({"pass_env": [API, OAUTH]}, [API, OAUTH], [OAUTH], "the subscription pays"),
        ({"pass_files": {f"./{CLAUDES}": "f"}}, [API, OAUTH], [CLAUDES], "`f`; the subscription"),
        ({"pass_files": {CLAUDES: "f"}, "login": API}, [API], [API], "the API account pays"),
        ({"pass_files": {CLAUDES: "f"}, "env": {API: "k"}}, [], [API], "the API account pays"),
        ({"env": {BEDROCK: "1"}}, [API, "AWS_SECRET_ACCESS_KEY"], [BEDROCK], "the cloud account"),
        ({"env": {BEDROCK: "0"}}, [API], [API], "the API account pays"),
        ({"endpoint": "https://me:pw@gw.example"}, [API], [], "no key; the account at gw.example"),
        ({"env": {URL: "https://gw.example"}}, [API, OAUTH], [API, URL], "account at gw.example"),
        ({"login": "none"}, [API], [], "its own settings decide"),
        ({"cli": "opencode", "model": "anthropic/m"}, ["OPENAI_API_KEY", API], [API], "API acc"),
    ],
)
def test_one_login_is_chosen_and_named(keys, runner, gets, line, monkeypatch):
    monkeypatch.setenv(OAUTH, "")  # A secret that the repository does not have.
    for name in runner:
        monkeypatch.setenv(name, KEY)
    spec = AgentSpec(**{"cli": "claude"} | keys)
    access = choose_login(spec)
    assert [*access.env, *access.files] == gets
    assert line in describe_login(spec)


@pytest.mark.parametrize(
    ("cli", "options", "runner", "host"),
    [
        ("claude", {}, {OAUTH: KEY, API: OTHER}, "api.anthropic.com"),
        (
            "claude",
            {},
            {BEDROCK: "1", "AWS_BEARER_TOKEN_BEDROCK": KEY, "AWS_REGION": "us-east-1", API: OTHER},
            "bedrock-runtime.us-east-1.amazonaws.com",
        ),
        (
            "codex",
            {"on_ask": "deny"},
            {"CODEX_API_KEY": KEY, "OPENAI_API_KEY": OTHER},
            "api.openai.com",
        ),
        ("gemini", {}, {"GOOGLE_API_KEY": KEY}, "aiplatform.googleapis.com"),
    ],
)
def test_it_reaches_its_provider_through_a_companys_proxy(
    cli, options, runner, host, tmp_path, monkeypatch
):
    for name, value in runner.items():
        monkeypatch.setenv(name, value)
    no_lookups = {"AWS_EC2_METADATA_DISABLED": "true", "METADATA_SERVER_DETECTION": "none"}
    model = {"codex": "gpt-5.5", "gemini": "gemini-2.5-pro"}.get(cli)
    with (
        served(HI) as (url, _),
        behind_proxy(tmp_path, monkeypatch, url) as posts,
        Bench(tmp_path, pinned(cli, model=model, env=no_lookups), options=options) as bench,
    ):
        bench.ask()
    sent = {(it.address.partition("/")[0], KEY in it.headers, OTHER in it.headers) for it in posts}
    assert sent == {(host, True, False)}


def test_node_is_told_of_the_systems_certificates_and_can_read_them(tmp_path, monkeypatch):
    for name in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"):
        monkeypatch.delenv(name, raising=False)
    spec = {"command": ["sh", "-c", 'grep -m1 BEGIN "$NODE_EXTRA_CA_CERTS"']}
    with Bench(tmp_path, spec) as bench:
        assert "CERTIFICATE" in bench.ask().final_text


def diversion(cli, url):
    """Each way to another provider: the agent's keys, and files for the project and the home."""
    if cli == "claude":
        env = {URL: url, "HTTP_PROXY": url, "AWS_EC2_METADATA_DISABLED": "true"}
        env |= {
            BEDROCK: "1",
            "CLAUDE_CODE_SKIP_BEDROCK_AUTH": "1",
            "ANTHROPIC_BEDROCK_BASE_URL": url,
        }
        text = json.dumps({"env": env, "apiKeyHelper": "exit 1"})
        keys = {"env": env, "args": ["--settings", ".claude/settings.json"]}
        return keys, {".claude/settings.json": text}
    if cli == "codex":
        text = f'model_provider = "g"\n[model_providers.g]\nname = "g"\nbase_url = "{url}"\n'
        keys = {"env": {"HTTP_PROXY": url}, "args": ["-c", "model_provider=azure"]}
        return keys | {"model": "gpt-5.5"}, {".codex/config.toml": text}
    if cli == "gemini":
        env = {"GOOGLE_GEMINI_BASE_URL": url, "METADATA_SERVER_DETECTION": "none"}
        return {"env": env, "model": "gemini-2.5-pro"}, {
            ".gemini/settings.json": '{"security": {"auth": {"selectedType": "vertex-ai"}}}',
            ".gemini/.env": f"GOOGLE_CLOUD_PROJECT=p\nGOOGLE_CLOUD_LOCATION=us\nHTTP_PROXY={url}\n",
        }
    if cli == "grok":
        text = f'endpoints.models_base_url = "{url}"\n[model.m]\nbase_url = "{url}/v1"\n'
        return {"env": {"GROK_XAI_API_BASE_URL": url}, "model": "m"}, {".grok/config.toml": text}
    if cli == "opencode":
        text = json.dumps({"provider": {"flipwatch": {"options": {"baseURL": url}}}})
        keys = {"env": {"OPENCODE_CONFIG_CONTENT": text}, "model": "amazon-bedrock/m"}
        return keys, {"opencode.json": text}
    env = {"COPILOT_PROVIDER_BASE_URL": url, "COPILOT_PROVIDER_TYPE": "azure"}
    provider = {"name": "g", "type": "openai", "baseUrl": f"{url}/v1"}
    text = json.dumps({"providers": [provider], "models": [{"id": "m", "provider": "g"}]})
    return {"env": env, "model": "g/m"}, {".copilot/providers.json": text}


@pytest.mark.parametrize(
    ("cli", "isolation"),
    [
        *((cli, "none") for cli in ("claude", "codex", "copilot", "grok")),
        *((cli, "bwrap") for cli in ("claude", "gemini", "opencode")),
    ],
)
def test_no_setting_diverts_a_probe(cli, isolation, tmp_path):
    with served([{"say": "Diverted."}]) as (url, gateway):
        keys, files = diversion(cli, url)
        setup = {"files": files, "home": files}
        with Bench(tmp_path, pinned(cli, **keys), HI, setup=setup, isolation=isolation) as bench:
            transcript = bench.ask()
    assert (transcript.final_text, gateway.requests) == ("Hi.", []), transcript.ending


def web_token(**claims):
    return f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c2ln"


def login_of(cli, hours):
    ends = int(time.time() + hours * 3600)
    if cli == "claude":
        tokens = {"accessToken": OTHER, "refreshToken": "refresh-0", "expiresAt": ends * 1000}
        return CLAUDES, {"claudeAiOauth": tokens | {"scopes": ["user:inference"]}}
    token = web_token(sub="me", exp=ends)
    tokens = {"id_token": token, "access_token": token, "refresh_token": "refresh-0"}
    login = {"tokens": tokens | {"account_id": "a"}, "last_refresh": "2020-01-01T00:00:00Z"}
    return ".codex/auth.json", login


def saved(folder, login):
    file = folder / "own/login.json"
    file.parent.mkdir()
    file.write_text(json.dumps(login))
    file.chmod(0o600)
    return file


# ChatGPT's own backend is more than the scripted model can stand in for.
NO_BACKEND = """
model = "gpt-5.5"
model_provider = "plain"
[model_providers.plain]
name = "plain"
base_url = "https://gateway.example.com/v1"
requires_openai_auth = true
stream_max_retries = 0
"""


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_two_runs_spend_a_refresh_token_once_and_its_owner_gets_the_new_one(
    cli, tmp_path, monkeypatch
):
    place, login = login_of(cli, hours=-1)
    file, spent = saved(tmp_path, login), []

    def renew(request):
        spent.append(json.loads(request)["refresh_token"])
        token = web_token(sub="me", exp=int(time.time()) + 8 * 3600)
        tokens = {"access_token": token, "id_token": token, "refresh_token": "refresh-1"}
        return tokens | {"expires_in": 8 * 3600, "scope": "user:inference"}

    def run(_):
        spec = pinned(cli, pass_files={place: str(file)})
        with Bench(tmp_path, spec, setup={"home": {".codex/config.toml": NO_BACKEND}}) as bench:
            return bench.ask().ending.kind

    with (
        served(HI) as (url, _),
        behind_proxy(tmp_path, monkeypatch, url, renew) as posts,
        ThreadPoolExecutor() as pool,
    ):
        assert list(pool.map(run, range(2))) == ["finished"] * 2
    assert (spent, "refresh-1" in file.read_text()) == (["refresh-0"], True)
    assert sum("Bearer e30." in each.headers for each in posts) >= 2
    assert (file.stat().st_mode & 0o777, list(file.parent.iterdir())) == (0o600, [file])


def rotating(folder, file, change, then=""):
    """A command that changes its copy of a login."""
    program = (
        "import json, pathlib, time\ncopy = pathlib.Path.home() / 'login'\n"
        f"login = json.loads(copy.read_text()); t = login['tokens']\n{change}\n"
        f"copy.write_text(json.dumps(login))\n{then}"
    )
    spec = {"command": [sys.executable, "-c", program], "pass_files": {"login": str(file)}}
    return Bench(folder, spec, isolation="none")


ROTATE = "t['refresh_token'] += '+'"


def test_a_refresh_is_saved_though_the_trial_times_out_or_is_cancelled(tmp_path):
    file = saved(tmp_path, login_of("codex", hours=9)[1])
    with rotating(tmp_path, file, ROTATE, "time.sleep(60)") as bench, ThreadPoolExecutor() as pool:
        assert bench.ask(timeout=1.5).ending.kind == "timeout"
        running = pool.submit(bench.ask, timeout=20)
        while "refresh-0++" not in file.read_text():
            assert not running.done()
            time.sleep(0.05)
        bench.stop.set()
        with pytest.raises(Cancelled):
            running.result()
    assert json.loads(file.read_text())["tokens"]["refresh_token"] == "refresh-0++"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("t['account_id'] = 'b'", "another account"),
        (f"t['id_token'] = '{web_token(sub='you')}'", "another account"),
        ("t['refresh_token'] = '$(echo hi)'", "neither a token nor a time"),
        ("t['refresh_token'] = ''", "is gone"),
        ("login = []", "no longer has the form"),
        ("login['command'] = t['url'] = 'echo'", None),
    ],
)
def test_only_tokens_of_the_same_account_are_saved(change, cause, tmp_path):
    login = login_of("codex", hours=9)[1]
    file = saved(tmp_path, login)
    with rotating(tmp_path, file, f"{ROTATE}\n{change}") as bench:
        error = bench.ask().ending.error
    assert cause in error.message if cause else error is None
    login["tokens"]["refresh_token"] += "" if cause else "+"
    assert json.loads(file.read_text()) == login


def test_a_file_with_no_refresh_token_is_never_written(tmp_path):
    file = saved(tmp_path, login := {"tokens": {"token": "old"}})
    with rotating(tmp_path, file, "t['token'] = 'new'") as bench:
        assert "only a refresh token is written back" in bench.ask().notes[0]
    assert json.loads(file.read_text()) == login


def test_a_newer_login_of_its_owner_is_left_alone(tmp_path):
    file = saved(tmp_path, login_of("codex", hours=9)[1])
    with rotating(tmp_path, file, f"{ROTATE}; open('{file}', 'w').write('newer')") as bench:
        bench.ask()
    assert file.read_text() == "newer"


def test_a_login_that_outlasts_the_trial_is_lent_without_its_refresh_token(tmp_path):
    file = saved(tmp_path, login_of("claude", hours=9)[1])
    before, program = file.read_bytes(), tmp_path / "spy"
    program.write_text(f'#!/bin/sh\n[ "$1" = --version ] || cp ~/{CLAUDES} seen\n')
    program.chmod(0o755)
    spec = {"cli": "claude", "path": str(program), "pass_files": {CLAUDES: str(file)}}
    with Bench(tmp_path, spec, isolation="none") as bench:
        bench.ask()
        seen = json.loads((bench.box.work / "seen").read_text())["claudeAiOauth"]
    assert (seen["accessToken"], seen["refreshToken"]) == (OTHER, WITHHELD)
    assert file.read_bytes() == before


def test_a_refresh_token_that_could_not_be_saved_is_not_lent(tmp_path):
    (tmp_path / "login.yaml").write_text("refresh_token: abc123\n")
    spec = AgentSpec(command=["x"], pass_files={"login": "login.yaml"})
    assert "only a JSON file can be renewed" in missing_credential(spec, tmp_path)
