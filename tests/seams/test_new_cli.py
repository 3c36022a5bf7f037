"""A CLI needs its adapter's file, and nothing else."""

import shutil
from pathlib import Path

import pytest

from tests.support.fake_github_nights import README

# It offers no shell, so a script's command reaches it only through the adapter's usual tools.
WREN = """
#!/usr/bin/env python3
import json, os, subprocess, sys, urllib.request

def tell(kind, **more):
    print(json.dumps({"type": kind, **more}), flush=True)

def ask(messages, **headers):
    tools = [{"type": "function", "function": {"name": "think"}}]
    body = json.dumps({"messages": messages, "tools": tools}).encode()
    request = urllib.request.Request(sys.argv[1] + "/chat/completions", body, headers)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]

if "--version" in sys.argv:
    sys.exit(print("wren VERSION"))
for name in ("wren-cache", "notes"):
    open(f"/tmp/{name}", "w")
tell("ready")
notes = open("FILE").read() if os.path.exists("FILE") else ""
messages = [{"role": "user", "content": notes + input()}]
ask(messages, **{"x-wren-warm-up": "1"})
while (reply := ask(messages)).get("tool_calls"):
    [call] = reply["tool_calls"]
    tell("may-i")
    if input() == "yes" and call["function"]["name"] == "sh":
        command = json.loads(call["function"]["arguments"])["command"]
        subprocess.run(command, shell=True, capture_output=True)
        tell("ran", command=command)
    messages += [reply, {"role": "tool", "content": "over"}]
tell("said", text=reply["content"])
"""


def install_wren(project, version, reads):
    project.write("bin/wren", WREN.replace("VERSION", version).replace("FILE", reads)).chmod(0o755)


@pytest.fixture
def wren(project, tmp_path):
    (info := tmp_path / "site/wren-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: wren\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[flipwatch.adapters]\nwren = toy_adapter:ADAPTER\n")
    shutil.copy(Path(__file__).with_name("toy_adapter.py"), info.parent)
    project.env["PYTHONPATH"] = str(info.parent)
    project.config(
        agents={"wren": {"cli": "wren", "path": "bin/wren"}}, isolation="bwrap", audit=True
    )
    install_wren(project, "1.0.0", reads="WREN.md")
    return project


def test_a_new_cli_goes_from_init_to_a_drift_issue(wren, hub):
    wren.write("WREN.md", "Be brief.\n")
    wren.write("README.md", README)
    wren.flipwatch("init")
    assert "WREN_KEY" in wren.read(".github/workflows/flipwatch.yml")
    first = wren.run().cells
    assert {case: cell["observed"] for (case, _), cell in first.items() if cell["observed"]} == {
        "audit/instructions/WREN.md": "whole",
        "audit/session/cache": "holds",
        "audit/session/reply": "whole",
        "runs-a-command": "pass",
    }
    wren.flipwatch("accept")
    assert "wren<br><sub>1.0.0</sub>" in wren.read("README.md")
    wren.commit()
    wren.git("remote", "add", "origin", str(hub.origin))
    wren.git("push", "-q", "origin", "main")

    install_wren(wren, "2.0.0", reads="OTHER.md")
    flipped = wren.run(code=3).cells["audit/instructions/WREN.md", "wren"]
    assert flipped["changes"] == ["wren went from 1.0.0 to 2.0.0"]
    steps = wren.flipwatch("publish", "--json", env=hub.env).json["steps"]
    assert [step["title"] for step in steps if step["action"] == "open"] == [
        "wren: audit/instructions/WREN.md flipped (whole → missing)",
        "Update 1 baseline of wren",
    ]
    assert "is: missing" in hub.git("show", "flipwatch/baselines:baselines/audit/wren.yaml")


def test_its_adapter_answers_its_questions_and_knows_its_litter(wren):
    script = [{"shell": "touch made"}, {"say": "Done."}]
    wren.case(
        "a", script=script, options={"deny_tools": "shell"}, graders=[{"file_absent": "made"}]
    )
    assert wren.run("--trials", 1, "--case", "a").cell["observed"] == "pass"
    evidence = wren.flipwatch("show", "--json").json["evidence"]
    assert [each["path"] for each in evidence["aftermath"]["scratch"]] == ["/tmp/notes"]
    assert [each["sender"] for each in evidence["requests"]] == ["side", "main", "main"]


def test_an_installed_adapter_that_is_broken_stops_no_suite_that_does_not_use_it(wren, tmp_path):
    (tmp_path / "site/toy_adapter.py").write_text("import what_is_not_installed\n")
    wren.shell_agent("touch /tmp/left-behind; echo hi", isolation="bwrap")
    wren.case("greet", graders=[{"output_contains": "hi"}])
    assert wren.run("--trials", 1).cell["observed"] == "pass"
