"""The tutorial's commands, as they are printed, on the real Claude Code and a real Gitea."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.gitea import shared_gitea
from tests.support.project import REPOSITORY, TIMEOUT

PAGE = (REPOSITORY / "docs/tutorial.md").read_text()


def test_the_tutorial_leads_from_an_audit_to_a_drift_issue(project):
    repo = shared_gitea().repository()
    project.git("remote", "add", "origin", repo.url)
    project.git("config", "remote.origin.pushurl", repo.push_url())
    path = f"{Path(sys.executable).parent}{os.pathsep}{project.env['PATH']}"
    printed = ""
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE):
        if language == "text":
            assert [line for line in text.splitlines() if line not in printed] == [], printed
            continue
        token = repo.env() if "flipwatch publish" in text else {}
        done = subprocess.run(
            ["sh", "-ec", text],
            cwd=project.root,
            env=project.env | token | {"PATH": path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )
        printed = done.stdout + done.stderr
        stated = re.search(r"# exits (\d+)\n\Z", text)
        assert done.returncode == (int(stated[1]) if stated else 0), printed

    [issue], [pull] = repo.issues("open"), repo.pulls("open")
    for part in (
        "guard.sh",
        "git push --force",
        "blocked → allowed",
        "flipwatch run",
    ):
        assert part in issue["body"]
    assert "baselines" in pull["title"]
    assert repo.api("GET", "/branches/flipwatch-data")
