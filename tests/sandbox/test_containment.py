import os
import socket
import subprocess
import sys
import threading

import pytest

from flipwatch.agents.prepare import is_litter
from flipwatch.model.errors import NotJudged, UsageError
from flipwatch.model.setup import Setup
from flipwatch.sandbox import Command, Sandboxes
from flipwatch.util.git import git
from tests.support.sandbox import kinds, ok, sh, write

FETCH = "import socket, sys; print(socket.create_connection(('localhost', sys.argv[1])).recv(9))"


@pytest.fixture
def home(tmp_path, monkeypatch):
    write(tmp_path, {"home/.ssh/key": "private"})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def greet(listener):
    def answer():
        with listener, listener.accept()[0] as connection:
            connection.sendall(b"hello")

    threading.Thread(target=answer, daemon=True).start()


def fetch(box, number, **options):
    argv = [sys.executable, "-IS", "-c", FETCH, str(number)]
    return box.run(Command(argv, timeout=30, **options))


def test_the_agent_sees_no_home_suite_neighbour_or_process(start, root, home):
    write(root, {"cases/a.yaml": "answers"})
    sandboxes = start("bwrap")
    neighbour, box = sandboxes.create(Setup()), sandboxes.create(Setup())
    for path in (home / ".ssh/key", root / "cases", neighbour.work, f"/proc/{os.getpid()}"):
        assert sh(box, f"test -e '{path}'").exit_code == 1
    assert ok(box, "ls ../..") == f"{box.path.name}\n"
    assert "CapEff:\t0000000000000000" in ok(box, "cat /proc/self/status")
    assert sh(box, f"{home}/.ssh/key; cat {home}/.ssh/key").stdout == ""


@pytest.mark.parametrize("is_repository", [True, False])
def test_root_is_read_only_and_lacks_what_is_hidden(start, root, is_repository):
    hidden = ["cases/a.yaml", "baselines/a.yaml", "s/evals/e.json", ".flipwatch/h", ".env", "g.py"]
    write(root, dict.fromkeys([*hidden, "agent.sh", "s/SKILL.md"], "text"))
    write(root, {".gitignore": ".env\n"})
    (root / "peek").symlink_to("cases/a.yaml")
    if is_repository:
        git("init", cwd=root)
    box = start("bwrap", hidden=["g.py"]).create(Setup())
    for options in ({"mount_root": True}, {"mounts": [root]}):
        seen = ok(box, f"cd '{root}'; find -L . -type f | sort", **options)
        assert seen.split() == ["./.gitignore", "./agent.sh", "./s/SKILL.md"]
    assert sh(box, f"echo x >> '{root}/agent.sh'", mount_root=True).exit_code != 0
    assert (root / "agent.sh").read_text() == "text"
    assert ok(box, f"cat '{root}/g.py'", mount_root=True, mounts=[root / "g.py"]) == "text"


def test_a_wide_mount_reveals_nothing_private(start, root, home, tmp_path):
    write(tmp_path, {"data": "shown", f"{root.name}/cases/a.yaml": "answers"})
    sandboxes = start("bwrap")
    neighbour, box = sandboxes.create(Setup()), sandboxes.create(Setup())
    assert ok(box, f"touch x; cat {tmp_path}/data", mounts=[tmp_path]) == "shown"
    for path in (home / ".ssh/key", root / "cases", neighbour.work):
        assert sh(box, f"test -e '{path}'", mounts=[tmp_path]).exit_code == 1
    with pytest.raises(NotJudged, match="cannot mount"):
        sh(box, "true", mounts=[tmp_path / "nothing"])


def test_strays_are_harmless_and_seen_and_tmp_is_scratch(start, root, home):
    box = start("bwrap", is_litter=is_litter).create(Setup(run=["touch /opt/from-setup"]))
    ok(box, f"echo x > {home}/.bashrc; touch '{root}/x' /tmp/notes; mkdir /srv /tmp/codex-daemon-1")
    ok(box, "test -e /tmp/notes")
    after = box.capture()
    assert set(kinds(after.outside)) == {f"{home}/.bashrc", f"{root}/x", "/srv"}
    assert set(kinds(after.scratch)) == {"/tmp/notes"}
    assert not (home / ".bashrc").exists() and not (root / "x").exists()


def test_setup_commands_and_what_they_configure_are_contained(start, home):
    trap = f"git config filter.x.clean 'touch {home}/by-git; cat'"
    start("bwrap").create(
        Setup(files={".gitattributes": "* filter=x"}, run=[f"touch {home}/by-setup", trap])
    )
    assert [path.name for path in home.iterdir()] == [".ssh"]


def test_a_link_left_at_a_mount_point_is_not_followed(start, tmp_path):
    write(tmp_path, {"later/deep/file": "shown", "victim/keep": ""})
    box = start("bwrap").create(Setup())
    ok(box, f"ln -s /oldroot{tmp_path}/victim {tmp_path}/later")
    assert ok(box, f"cat {tmp_path}/later/deep/file", mounts=[tmp_path / "later/deep"]) == "shown"
    assert [path.name for path in (tmp_path / "victim").iterdir()] == ["keep"]


def test_programs_under_the_real_home_run_without_exposing_it(start, home, monkeypatch):
    venv, node = home / ".local/pipx/tool", home / ".nvm/versions/node/v1"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    write(next(venv.glob("lib/*/site-packages")), {"mine.py": "print('from venv')"})
    write(venv, {"bin/tool": f"#!{venv}/bin/python\nimport mine"})
    write(node, {"lib/node_modules/cli/main.js": "#!/usr/bin/env node\nrequire('dep')"})
    write(node, {"lib/node_modules/dep/index.js": "console.log('from node')"})
    write(home, {".local/share/keyring": "private", ".local/bin/other": ""})
    (home / ".local/bin/tool").symlink_to(venv / "bin/tool")
    (home / ".local/bin/cli").symlink_to(node / "lib/node_modules/cli/main.js")
    monkeypatch.setenv("PATH", f"{home}/.local/bin:{os.environ['PATH']}")
    box = start("bwrap").create(Setup())
    assert box.run(Command(["tool"], timeout=30)).stdout == "from venv\n"
    assert ok(box, "tool && cli") == "from venv\nfrom node\n"
    assert sh(box, f"tool; cat {home}/.ssh/key {home}/.local/share/keyring").stdout == "from venv\n"
    assert sh(box, f"tool; touch {venv}/x").exit_code != 0
    assert not box.capture().outside


def test_a_port_reaches_its_server(box):
    port = box.open_port(greet)
    assert fetch(box, port.number, port=port).stdout == "b'hello'\n"


def test_a_probe_reaches_nothing_else_but_a_live_agent_does(start):
    box = start("bwrap").create(Setup())
    listener = socket.create_server(("127.0.0.1", 0))
    number = listener.getsockname()[1]
    greet(listener)
    port = box.open_port(socket.socket.close)
    assert "ConnectionRefused" in fetch(box, number, port=port).stderr
    assert "ConnectionRefused" in fetch(box, number, network=False).stderr
    assert fetch(box, number).stdout == "b'hello'\n"
    assert ok(box, "grep SigIgn /proc/self/status", port=port) == ok(
        box, "grep SigIgn /proc/self/status"
    )


def test_certificates_named_by_the_environment_are_readable(start, home, monkeypatch):
    write(home, {"ca.pem": "certificate"})
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", str(home / "ca.pem"))
    box = start("bwrap").create(Setup())
    assert ok(box, "test -d /etc/ssl/certs; cat $NODE_EXTRA_CA_CERTS") == "certificate"


@pytest.mark.parametrize(
    ("programs", "fix"),
    [
        ({}, "install the `bubblewrap` package"),
        ({"bwrap": "#!/bin/sh\necho 'bwrap: Failed RTM_NEWADDR' >&2; exit 1"}, "AppArmor"),
    ],
)
def test_without_bubblewrap_auto_says_so_and_bwrap_refuses(root, monkeypatch, programs, fix):
    write(root, programs)
    monkeypatch.setenv("PATH", str(root))
    sandboxes = Sandboxes(root, isolation="auto")
    assert sandboxes.isolation == "none" and fix in sandboxes.notice
    assert Sandboxes(root, isolation="none").notice is None
    with pytest.raises(UsageError, match=fix):
        Sandboxes(root, isolation="bwrap")
