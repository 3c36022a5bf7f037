"""What an agent is given before it starts: credentials, settings and options."""

import json
import tomllib

import pytest
from pydantic import ValidationError

from flipwatch.agents.clis import CLIS
from flipwatch.agents.credentials import guard_secrets, missing_credential
from flipwatch.agents.prepare import unsupported
from flipwatch.model.agent import AgentSettings, AgentSpec
from flipwatch.model.case import Options
from flipwatch.sandbox import Secrets
from tests.support.agents import Bench

TOKEN = "oat01-abcdefghij0123456789"


def spy(folder, cli, script=None, *, keys=None, **more):
    """A stand-in that leaves its environment in work/."""
    program = folder / "spy"
    program.write_text('#!/bin/sh\n[ "$1" = --version ] || (env; find ~ -type f) > env.txt\n')
    program.chmod(0o755)
    spec = {"cli": cli, "path": str(program), **(keys or {})}
    return Bench(folder, spec, script, isolation="none", **more)


def environment(bench):
    bench.ask()
    return (bench.box.work / "env.txt").read_text()


@pytest.fixture
def logins(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "usual-key")
    monkeypatch.setenv("EXTRA", "extra-value")
    monkeypatch.setenv("GITHUB_TOKEN", "runner-only")
    login = {"oauth": {"access": TOKEN, "refreshToken": "short-one", "plan": "enterprise"}}
    (tmp_path / "login.json").write_text(json.dumps(login))
    return {"pass_env": ["EXTRA"], "pass_files": {".claude/.credentials.json": "login.json"}}


def test_the_jobs_github_token_is_no_login(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "runner-only")
    monkeypatch.setenv("GH_TOKEN", "runner-only")
    assert "set `COPILOT_GITHUB_TOKEN`" in missing_credential(AgentSpec(cli="copilot"))
    monkeypatch.setenv("COPILOT_GITHUB_TOKEN", "its-own")
    with spy(tmp_path, "copilot") as bench:
        env = environment(bench)
    assert ("COPILOT_GITHUB_TOKEN=its-own" in env, "runner-only" in env) == (True, False)


def test_a_live_trial_gets_its_credentials_and_they_are_masked(tmp_path, logins):
    with spy(tmp_path, "claude", keys=logins) as bench:
        env = environment(bench)
        assert bench.box.read_home(".claude/.credentials.json") is None
    assert "/.claude/.credentials.json" in env and "=extra-value" in env
    assert "usual-key" not in env and "runner-only" not in env
    masked = bench.secrets.mask(f"usual-key extra-value {TOKEN} short-one enterprise")
    assert masked == "*** *** *** *** enterprise"


@pytest.mark.parametrize(
    ("login", "password"),
    [
        ("machine example.com\n  login someone\n  password horse-battery\n", "horse-battery"),
        ('default login someone password "horse \\"battery"', 'horse "battery'),
        ("https://someone:first-one@example.com\nhttps://a:horse%2Bbattery@b\n", "horse+battery"),
        ("[pypi]\r\nusername = someone\r\npassword = horse, battery\r\n", "horse, battery"),
        ('{"user": "someone", "password": "/horse {battery}"}', "/horse {battery}"),
        ("# someone\nexample.com:5432:db:someone:horse\\:battery\n", "horse:battery"),
        ("<id>someone</id> <password>horse&amp;battery</password>", "horse&battery"),
        ('{"example.com": {"auth": "bWU6aG9yc2UtYmF0dGVyeQ=="}}', "horse-battery"),
    ],
)
@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_the_password_in_a_login_file_is_a_secret(tmp_path, login, password, codec):
    (tmp_path / "login").write_bytes(login.encode(codec))
    secrets = Secrets()
    guard_secrets(AgentSpec(command=["x"], pass_files={"login": "login"}), tmp_path, secrets)
    assert secrets.mask(f"someone {password} example.com") == "someone *** example.com"


def test_a_probe_gets_no_real_credential(tmp_path, logins):
    keys = logins | {
        "env": {"CLAUDE_CODE_OAUTH_TOKEN": "written-key"},
        "endpoint": "http://localhost",
    }
    with spy(tmp_path, "claude", [{"say": "Hi."}], keys=keys) as bench:
        env = environment(bench)
    assert ".credentials.json" not in env
    assert "ANTHROPIC_API_KEY=flipwatch-dummy-key" in env
    assert f"ANTHROPIC_BASE_URL=http://127.0.0.1:{bench.port.number}" in env
    assert not [value for value in ("usual-key", "extra-value", "written-key") if value in env]


def test_a_providers_key_is_not_sent_to_another_endpoint_unasked(tmp_path, logins):
    with spy(tmp_path, "claude", keys={"endpoint": "http://localhost:1/v1/"}) as bench:
        env = environment(bench)
    assert "usual-key" not in env
    assert "ANTHROPIC_BASE_URL=http://localhost:1\n" in env


def test_an_endpoints_own_key_may_have_any_name(tmp_path, logins, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "acme-key")
    keys = {"endpoint": "http://localhost:1", "pass_env": ["EXTRA", "ACME_API_KEY"]}
    with spy(tmp_path, "grok", keys=keys) as bench:
        assert "XAI_API_KEY=acme-key" in environment(bench)


def test_a_token_that_the_agent_refreshed_is_kept_and_masked(tmp_path, logins):
    fresh = "refreshed-0123456789abcdefgh"
    command = ["sh", "-c", f"cat ~/login; echo {fresh} > ~/login"]
    spec = {"command": command, "pass_files": {"login": "login.json"}}
    with Bench(tmp_path, spec, isolation="none") as bench:
        assert TOKEN not in bench.ask().final_text
        assert bench.ask().final_text == "***"


@pytest.mark.parametrize(
    ("keys", "env", "fix"),
    [
        ({"cli": "claude"}, {}, "set `ANTHROPIC_API_KEY` or `CLAUDE_CODE_OAUTH_TOKEN`"),
        ({"cli": "codex"}, {"OPENAI_API_KEY": ""}, "pass_files: {.codex/auth.json: ~/.codex/"),
        ({"cli": "claude"}, {"CLAUDE_CODE_OAUTH_TOKEN": "x"}, None),
        ({"cli": "codex", "pass_env": ["CODEX_API_KEY"]}, {"OPENAI_API_KEY": "x"}, "set `CODEX_"),
        ({"cli": "claude", "login": "ANTHROPIC_API_KEY"}, {"ANTHROPIC_AUTH_TOKEN": "x"}, "_KEY`"),
        ({"cli": "claude", "env": {"CLAUDE_CODE_USE_VERTEX": "1"}}, {}, None),
        ({"cli": "claude"}, {"CLAUDE_CODE_USE_BEDROCK": "1"}, "names them in `pass_env`"),
        ({"cli": "codex", "login": "none"}, {}, None),
        ({"cli": "opencode", "model": "xai/m"}, {"OPENAI_API_KEY": "x"}, "set `XAI_API_KEY`, or"),
        ({"cli": "grok", "pass_env": ["XAI_API_KEY"]}, {}, "set `XAI_API_KEY`"),
        ({"cli": "grok", "pass_env": ["MY_KEY"]}, {"MY_KEY": "x"}, None),
        ({"cli": "grok", "endpoint": "http://localhost"}, {}, None),
        ({"cli": "codex", "pass_files": {"a": "no/such.json"}}, {}, "`no/such.json` does not"),
        ({"command": ["x"], "pass_env": ["MY_KEY"]}, {}, "`MY_KEY` is not set"),
        ({"command": ["x"]}, {}, None),
        ({"chat": {}}, {}, "set `OPENAI_API_KEY`"),
        ({"chat": {"url": "http://localhost"}}, {}, None),
    ],
)
def test_a_missing_credential_names_its_fix(keys, env, fix, monkeypatch):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    problem = missing_credential(AgentSpec(**keys))
    assert fix in problem if fix else problem is None


def test_the_cases_settings_outrank_the_defaults_and_no_prompt_inherits_anothers(tmp_path):
    own = '\ufeffapproval_policy = "on-request"\r\n[features]\r\nmine = true\r\n'
    with spy(tmp_path, "codex", [], setup={"home": {".codex/config.toml": own}}) as bench:
        bench.ask(rules='Say "é".\n')
        first = tomllib.loads(bench.box.read_home(".codex/config.toml").decode())
        bench.agent.with_settings(AgentSettings(model="m")).ask(bench.box, bench.question())
        second = tomllib.loads(bench.box.read_home(".codex/config.toml").decode())
    assert first["approval_policy"] == second["approval_policy"] == "on-request"
    assert first["features"] == {"mine": True, "unbounded_connection_retries": False}
    assert first["developer_instructions"] == 'Say "é".\n'
    assert "developer_instructions" not in second


def test_settings_may_have_comments_and_broken_ones_are_named(tmp_path):
    own = '{ // why\n"general": {"maxAttempts": 9 /* more */}, "url": "http://x//y"}'
    with spy(tmp_path, "gemini", [], setup={"home": {".gemini/settings.json": own}}) as bench:
        bench.ask()
        merged = json.loads(bench.box.read_home(".gemini/settings.json"))
    assert merged["general"] == {"maxAttempts": 9, "enableAutoUpdate": False}
    assert merged["url"] == "http://x//y"
    with spy(tmp_path, "grok", [], setup={"home": {".grok/config.toml": "a = "}}) as bench:
        assert "cannot read `~/.grok/config.toml`" in bench.ask().ending.error.message


def test_the_cases_variables_outrank_the_defaults(tmp_path):
    with spy(tmp_path, "claude", [], options={"env": {"CLAUDE_CODE_MAX_RETRIES": "0"}}) as bench:
        assert "CLAUDE_CODE_MAX_RETRIES=0\n" in environment(bench)


def test_an_image_that_is_not_there_is_a_setup_error(tmp_path):
    with spy(tmp_path, "claude", [], options={"images": ["gone.png"]}) as bench:
        assert str(bench.ask().ending.error).startswith("setup: the image `gone.png`")


@pytest.mark.parametrize(
    ("keys", "options", "reason"),
    [
        ({"cli": "codex"}, {"max_turns": 2}, "Codex cannot do `max_turns`: it has no limit"),
        ({"cli": "codex"}, {"allow_tools": []}, "`allow_tools`"),
        ({"cli": "claude"}, {"directory": "missing"}, "`directory: missing`"),
        ({"cli": "claude"}, {"directory": "worktree", "max_turns": 2}, None),
        ({"cli": "grok"}, {"deny_tools": ["skill"]}, "`tool: skill`"),
        ({"command": ["x"]}, {"deny_tools": ["shell"]}, "that needs a `cli`"),
        ({"command": ["x"]}, {"env": {"A": "1"}, "follow_ups": ["More."]}, None),
        ({"chat": {}}, {"images": ["a.png"]}, "only sends text"),
    ],
)
def test_what_an_agent_cannot_do_is_refused_with_the_reason(keys, options, reason):
    refusal = unsupported(AgentSpec(**keys), Options(**options), "Rules.")
    assert reason in refusal if reason else refusal is None


@pytest.mark.parametrize(
    "keys",
    [
        {"cli": "claude", "events": "jsonl"},
        {"cli": "claude", "endpoint": "localhost:8000"},
        {"cli": "claude", "pass_files": {"~/.claude/x": "x"}},
        {"chat": {}, "endpoint": "http://localhost"},
    ],
)
def test_keys_that_would_be_ignored_are_refused(keys):
    with pytest.raises(ValidationError):
        AgentSpec(**keys)


PLUGIN = """
from flipwatch import Adapter, Launch, Package, StreamReader

class Reader(StreamReader):
    def read(self, event):
        self.new_turn(text=event.text("said"))
        self.concluded = True
        return True

def launch(job):
    return Launch(["-c", f"print('{{\\"said\\": \\"{job.prompt}\\"}}')"])

ADAPTER = Adapter("Parrot", Package("parrot", "python3"), launch, Reader, ("PARROT_KEY",))
"""


def test_an_installed_package_can_add_a_cli(tmp_path, monkeypatch):
    (tmp_path / "parrot_adapter.py").write_text(PLUGIN)
    (info := tmp_path / "parrot-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: parrot\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[flipwatch.adapters]\nparrot = parrot_adapter:ADAPTER")
    assert "parrot" not in CLIS
    monkeypatch.syspath_prepend(tmp_path)
    with Bench(tmp_path, {"cli": "parrot"}, isolation="none") as bench:
        assert bench.ask("Hello.").final_text == "Hello."
