"""Real workflows under real act, through this checkout's action, against a repository on Gitea."""

import json
import re
import shutil
import subprocess
from dataclasses import dataclass

from flipwatch.init.workflows import Workflows
from tests.support.project import REPOSITORY

ACTION = f"example/flipwatch@{'1' * 40}"
NO_SUDO = "sudo-was-called"
SOURCES = ["bot", "templates", "scripts", "requirements"]
SOURCES += ["action.yml", "pyproject.toml", "README.md", "LICENSE"]
# pip finds everything in the wheels that `make test` has kept.
OFFLINE_PIP = {
    "PIP_CONFIG_FILE": "/dev/null",
    "PIP_NO_INDEX": "1",
    "PIP_FIND_LINKS": str(REPOSITORY / ".tools" / "wheels"),
}
OFFLINE_ACT = ["--action-offline-mode", "--no-cache-server", "--container-daemon-socket", "-"]
OFFLINE_ACT += ["--env-file", "/dev/null", "--secret-file", "/dev/null", "--json"]
ON_THIS_MACHINE = ["-P", "self-hosted=-self-hosted", "-P", "ubuntu-latest=-self-hosted"]
# act's artifact server cannot serve current releases of these two actions, so they copy folders.
ARTIFACTS = {
    "upload": (
        ["name", "path", "include-hidden-files", "overwrite", "retention-days"],
        'rm -rf "${STORE:?}/$INPUT_NAME"; cp -r "$INPUT_PATH" "$STORE/$INPUT_NAME"',
    ),
    "download": (
        ["pattern", "path"],
        'mkdir "$INPUT_PATH"; cp -r "$STORE"/${INPUT_PATTERN:-*} "$INPUT_PATH"',
    ),
}


def copy_sources(folder):
    """The checkout without its tools, which act would copy on every run."""
    folder.mkdir(exist_ok=True)
    for name in SOURCES:
        source = REPOSITORY / name
        if source.is_dir():
            shutil.copytree(source, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(source, folder)
    return folder


@dataclass
class Job:
    code: int
    entries: list

    @property
    def log(self):
        return "\n".join(entry["msg"].rstrip("\n") for entry in self.entries)

    @property
    def outputs(self):
        """The last value that any step gave to each name."""
        return {each["name"]: each["arg"] for each in self._commands("set-output") if each["arg"]}

    @property
    def summary(self):
        return "\n".join(each["content"] for each in self._commands("summary"))

    def annotations(self, level):
        return [{**each["kvPairs"], "message": each["arg"]} for each in self._commands(level)]

    def _commands(self, name):
        return [entry for entry in self.entries if entry.get("command") == name]


class Hosted:
    """A project with the workflows of `init`, whose `origin` is a Gitea repository."""

    def __init__(self, project, repo, action):
        self.project = project
        self.repo = repo
        self.actions = {ACTION: action}
        self.artifacts = project.tmp / "artifacts"
        """Holds a folder for each upload, by its name."""
        self.artifacts.mkdir()
        # Whatever a workflow's condition comes to, no step may change this machine.
        (tools := project.tmp / "stand-ins").mkdir()
        (tools / "sudo").write_text(f"#!/bin/sh\necho {NO_SUDO}\nexit 1\n")
        (tools / "sudo").chmod(0o755)
        self._path = f"{tools}:{project.env['PATH']}"
        project.git("remote", "add", "origin", repo.url)
        self.write_workflows()

    def write_workflows(self, **options):
        for name, text in Workflows(ACTION, ["self-hosted"], ["claude"], **options).files().items():
            self.project.write(f".github/workflows/{name}", text)
            for action, kind in re.findall(r"(actions/(\w+)-artifact@\w+)", text):
                self.actions[action] = self._stand_in(kind)

    def _stand_in(self, kind):
        inputs, script = ARTIFACTS[kind]
        step = {"shell": "bash", "run": script, "env": {"STORE": str(self.artifacts)}}
        action = {"name": kind, "inputs": {each: {} for each in inputs}}
        (folder := self.project.tmp / kind).mkdir(exist_ok=True)
        runs = {"using": "composite", "steps": [step]}
        (folder / "action.yml").write_text(json.dumps({**action, "runs": runs}))
        return folder

    def edit(self, workflow, old, new):
        path = f".github/workflows/{workflow}.yml"
        assert old in self.project.read(path)
        self.project.write(path, self.project.read(path).replace(old, new))

    def push(self, branch="main", *, to=None):
        commit = self.project.commit()
        self.project.git("push", "-q", to or self.repo.push_url(), f"HEAD:refs/heads/{branch}")
        return commit

    def check_out(self, branch):
        self.project.git("fetch", "-q", self.repo.push_url(), branch)
        self.project.git("checkout", "-q", "-f", "-B", branch, "FETCH_HEAD")

    def act(self, event, workflow, payload=None, *, status, passes, args=(), env=None, user=None):
        """Run a workflow, and assert the action's `status` and whether the job passes."""
        payload = {"repository": {"default_branch": "main"}, **(payload or {})}
        (path := self.project.tmp / "event.json").write_text(json.dumps(payload))
        variables = self.repo.env(user) | (env or {})
        command = ["act", event, "-W", f".github/workflows/{workflow}.yml", "-e", path]
        command += ["-s", f"GITHUB_TOKEN={variables.pop('GITHUB_TOKEN')}", *ON_THIS_MACHINE, *args]
        job = self.run([*command, *(f"--env={name}={it}" for name, it in variables.items())])
        # act exits 0 when it skips a job, so the status is what shows that the action ran.
        assert (job.outputs.get("status"), job.code == 0) == (status, passes), job.log
        return job

    def run(self, command):
        assert shutil.which("act"), "act is not on PATH: `make test` installs it"
        local = [f"--local-repository={ref}={folder}" for ref, folder in self.actions.items()]
        done = subprocess.run(
            [*command, *OFFLINE_ACT, *local],
            cwd=self.project.root,
            env={
                **self.project.env,
                **OFFLINE_PIP,
                "ACT_DISABLE_VERSION_CHECK": "1",
                "PATH": self._path,
            },
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
        )
        lines = done.stdout.splitlines()
        job = Job(
            done.returncode, [json.loads(it) if it[:1] == "{" else {"msg": it} for it in lines]
        )
        assert "Traceback (most recent call last)" not in job.log, job.log
        assert NO_SUDO not in job.log, job.log
        return job

    def night(self, **expected):
        return self.act("schedule", "flipwatch", **expected)

    def on_pull(self, number, **expected):
        payload = {"action": "opened", "pull_request": self.repo.api("GET", f"/pulls/{number}")}
        return self.act("pull_request", "flipwatch-pr", payload, **expected)

    def on_comment(self, number, body, *, by, **expected):
        """Returns the bot's reply, if any, and its reactions."""
        comment = self.repo.comment(number, body, user=by)
        issue = self.repo.api("GET", f"/issues/{number}")
        payload = {"action": "created", "issue": issue, "comment": comment}
        self.act("issue_comment", "flipwatch-comment", payload, **expected)
        later = [each for each in self.repo.comments(number) if each["id"] > comment["id"]]
        return later[-1]["body"] if later else None, self.repo.reactions(comment["id"])
