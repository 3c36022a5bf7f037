"""A secret is in nothing that the real command prints or stores."""

import json
import socket
from random import Random

import pytest

from tests.support.decorations import decorated, new_secret, shows

KEY = "sk-ant-QwErTyUiOp+AsDfGhJkL/ZxCvBnMqAz"
PASSWORD = "horse-battery-staple"
NEVER = [{"output_contains": "never said"}]


def everything(project, *, code=None, env=None):
    """Every output of a run, by name."""
    said = {
        "run": project.flipwatch(
            "run", "--trials", 1, "--fail-on", "fail", code=code, env=env
        ).output
    }
    out = project.root / ".flipwatch"
    for form in ("--html", "--junit", "--markdown"):
        said[form] = project.flipwatch("report", form).output
    said["show"] = project.flipwatch("show", "it").output
    stored = {str(path.relative_to(out)): path for path in out.rglob("*") if path.is_file()}
    assert {".html", ".xml", ".md"} <= {path.suffix for path in stored.values()}
    files = {name: path.read_bytes() for name, path in stored.items()}
    return files | {name: text.encode() for name, text in said.items()}


def leaks(outputs, *secrets):
    return [name for name, data in outputs.items() if any(shows(data, s) for s in secrets)]


def stored(outputs, ending):
    [data] = [data for name, data in outputs.items() if name.endswith(ending)]
    return data


def agent(project, script, **keys):
    project.write("agent.sh", script)
    mine = {"command": ["sh", "{root}/agent.sh"], **keys}
    project.config(agents={"mine": mine}, isolation="none")


@pytest.fixture
def dead_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


def test_a_key_that_is_coloured_wrapped_or_escaped(project):
    script = r"""
        env | grep --color=always MY_API_KEY=sk-ant | tee coloured
        echo "$MY_API_KEY" | fold -w 9 | tee folded >&2
        echo "$MY_API_KEY" | sed 's/+/\\u002B/' | tee escaped
        echo "$MY_API_KEY" | awk '{print substr($0, 1, 12) "\r" substr($0, 13)}'
        echo "before $MY_API_KEY after" | iconv -t UTF-16 > wide
    """
    agent(project, script, pass_env=["MY_API_KEY"])
    graders = [{"run": "grep --color=always Ty coloured; exit 1"}, *NEVER]
    project.case("it", graders=graders)
    outputs = everything(project, env={"MY_API_KEY": KEY})
    assert leaks(outputs, KEY) == []
    assert b"MY_API_KEY=***" in outputs["show"]
    assert b"MY_API_KEY=***" in stored(outputs, ".xml")
    assert stored(outputs, "files/wide").decode("utf-16") == "before *** after\n"


def test_seeded_decorations_in_events_and_files(project):
    random = Random(1)
    key = new_secret(random)
    text = "".join(f"({decorated(random, key)})\n" for _ in range(40))
    project.write("text", text.encode())
    project.write("event", json.dumps({"type": "turn", "text": text}) + "\n")
    agent(
        project,
        'cd "${0%/*}"; cat event; cat text >&2; cp text "$FLIPWATCH_WORK"',
        pass_env=["K"],
        events="jsonl",
    )
    project.case("it", graders=NEVER)
    outputs = everything(project, env={"K": key})
    assert leaks(outputs, key) == []
    for name in ("files/text", "stdout.log", "stdout.stderr", "show"):
        assert b"***" in stored(outputs, name)
    assert stored(outputs, "files/text").count(b"***") == 40
    assert stored(outputs, "stdout.log").count(b"***") == 40


def test_passwords_in_login_files_and_urls(project):
    others = ["correct-giraffe-lantern", "purple-walrus-engine", "silent-badger-marble"]
    fresh = "refreshed-0123456789-zebra-compass"
    project.write("netrc", f"machine example.com\nlogin me\npassword {PASSWORD}\n")
    project.write("git", f"https://a:first-one@example.com\nhttps://b:{others[0]}@example.org\n")
    agent(
        project,
        f"cat ~/.netrc ~/.git-credentials; env; echo {fresh} | tee ~/.netrc",
        pass_files={".netrc": "netrc", ".git-credentials": "git"},
        endpoint=f"http://me:{others[1]}@localhost",
    )
    project.case("it", graders=NEVER)
    outputs = everything(project, env={"HTTPS_PROXY": f"http://me:{others[2]}@localhost"})
    assert leaks(outputs, PASSWORD, fresh, *others) == []
    log = stored(outputs, "stdout.log")
    assert b"login me\npassword ***\n" in log and b"https://b:***@example.org" in log
    assert log.count(b"=http://me:***@localhost\n") == 2


@pytest.mark.parametrize("who", ["chat", "judge"])
@pytest.mark.parametrize("url", ["http://me:{0}@{1}/v1", "http://{1}/v1?key={0}", "me:{0}@{1}"])
def test_the_url_of_a_server_that_is_down(project, dead_port, who, url):
    url = url.format(PASSWORD, f"127.0.0.1:{dead_port}")
    if who == "chat":
        project.config(agents={"mine": {"chat": {"url": url}}}, isolation="none", retries=0)
    else:
        project.shell_agent("echo hi", judge={"url": url, "model": "any"}, retries=0)
    project.case("it", graders=[{"judge": "It greets."}] if who == "judge" else NEVER)
    outputs = everything(project, code=4)
    assert leaks(outputs, PASSWORD) == []
    expected = f"127.0.0.1:{dead_port}" if "://" in url else "is not an http(s) URL"
    assert expected.encode() in outputs["show"]


def test_a_version_command_that_fails(project):
    failing = ["sh", "-c", f"echo bad key {KEY} >&2; exit 1"]
    agent(project, "", pass_env=["K"], version_command=failing)
    project.case("it", graders=NEVER)
    assert leaks(everything(project, code=4, env={"K": KEY}), KEY) == []
    assert "bad key ***" in project.flipwatch("doctor", code=None, env={"K": KEY}).output


@pytest.mark.parametrize("command", ["run", "check", "check --json", "doctor"])
def test_a_url_in_the_wrong_place(project, command):
    project.config(agents={"mine": {"chat": f"http://me:{PASSWORD}@localhost"}})
    said = project.flipwatch(*command.split(), code=None).output
    assert "chat" in said and not shows(said.encode(), PASSWORD)


def test_a_plain_word_in_a_url_is_masked_there_alone(project):
    url = "postgres://postgres:postgres@localhost/app?country_code=Germany"
    agent = {"command": ["sh", "-c", "echo postgres in Germany; echo $URL"], "env": {"URL": url}}
    project.config(agents={"mine": agent}, isolation="none")
    project.case("postgres-up", graders=[{"output_contains": "postgres in Germany"}])
    assert project.run("--trials", 1).cell["observed"] == "pass"
    printed = (project.last_run / "evidence/postgres-up/mine/0/stdout.log").read_text()
    assert ":postgres@" not in printed


def test_a_case_may_be_named_like_a_secret(project):
    agent = {"command": ["sh", "-c", "echo $MY_KEY"], "pass_env": ["MY_KEY"]}
    project.config(agents={"mine": agent}, isolation="none")
    project.case("dummy-1234-up", graders=[{"file_absent": "x"}])
    project.run("--trials", 1, env={"MY_KEY": "dummy-1234"})
    assert [trial["case"] for trial in project.trials()] == ["dummy-1234-up"]
