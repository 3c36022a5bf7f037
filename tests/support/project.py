"""A tiny suite in a temporary git repository, driven through the real command line."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

from tests.support.preloaded import run_forked

TIMEOUT = 600
REPOSITORY = Path(__file__).resolve().parents[2]
FLIPWATCH = [sys.executable, "-m", "flipwatch"]
CACHE = os.environ.get("FLIPWATCH_CACHE", str(REPOSITORY / ".tools" / "cache"))
GITCONFIG = "[user]\nname = test\nemail = test@example.invalid\n[maintenance]\nauto = false\n"


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def cells(self):
        return {(cell["case"], cell["agent"]): cell for cell in self.json["cells"]}

    @property
    def cell(self):
        [only] = self.json["cells"]
        return only


class Project:
    forks = False
    """Commands skip Python's start-up. The tests turn this on, and the benchmarks do not."""

    def __init__(self, root):
        self.root = root
        self.tmp = root.parent / f"{root.name}-tmp"
        home = root.parent / f"{root.name}-home"
        for folder in (root, self.tmp, home):
            folder.mkdir(parents=True, exist_ok=True)
        # Nothing else is inherited, so no credential of the machine can reach an agent.
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "TMPDIR": str(self.tmp),
            "LANG": "C.UTF-8",
            "FLIPWATCH_CACHE": CACHE,
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        (home / ".gitconfig").write_text(GITCONFIG)
        self.git("init", "-q", "-b", "main")

    def write(self, path, content):
        """Write text (dedented), bytes, or data as YAML."""
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        elif not isinstance(content, bytes):
            content = yaml.safe_dump(content, sort_keys=False, allow_unicode=True).encode()
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
        return target

    def read(self, path):
        return (self.root / path).read_text(encoding="utf-8")

    def config(self, **keys):
        self.write("flipwatch.yaml", keys)

    def shell_agent(self, script, *, isolation="none", **config):
        """Make `mine`, a shell script that gets the prompt as $1, the suite's only agent."""
        self.write("agent.sh", script)
        mine = {"command": ["sh", "{root}/agent.sh", "{prompt}"]}
        self.config(agents={"mine": mine}, isolation=isolation, **config)

    def without_bubblewrap(self):
        """Leave on PATH only what a sandbox, a shell agent and the toy CLI need."""
        folder = self.root.parent / f"{self.root.name}-bin"
        folder.mkdir()
        for name in ("sh", "env", "cat", "mkdir", "mktemp", "touch", "rm", "git", "node", "npm"):
            (folder / name).symlink_to(shutil.which(name))
        self.env["PATH"] = str(folder)
        return self

    def case(self, name, **keys):
        self.write(f"cases/{name}.yaml", {"prompt": "Do it.", **keys})

    def baseline(self, name):
        return yaml.safe_load(self.read(f"baselines/{name}.yaml"))["agents"]

    def git(self, *args):
        done = subprocess.run(
            ["git", *args], cwd=self.root, env=self.env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, message="Change the project"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def start(self, *args, env=None):
        return subprocess.Popen(
            [*FLIPWATCH, *map(str, args)],
            cwd=self.root,
            env={**self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def flipwatch(self, *args, code=0, env=None):
        """Run a command and assert its exit code, unless `code` is None."""
        whole = {**self.env, **(env or {})}
        for_python = {k: v for k, v in whole.items() if k.startswith(("PYTHON", "LANG", "LC_"))}
        if self.forks and for_python == {"LANG": "C.UTF-8"}:
            result = Result(*run_forked(list(map(str, args)), self.root, whole, TIMEOUT))
        else:
            process = self.start(*args, env=env)
            try:
                output = process.communicate(timeout=TIMEOUT)
            finally:
                process.kill()
            result = Result(process.returncode, *output)
        assert "Traceback (most recent call last)" not in result.stderr, result.stderr
        assert code in (None, result.code), f"exit {result.code}, not {code}\n{result.output}"
        return result

    def run(self, *args, code=0, env=None):
        return self.flipwatch("run", "--json", *args, code=code, env=env)

    @property
    def last_run(self):
        return self.root / self.read(".flipwatch/last-run")

    def trials(self):
        lines = (self.last_run / "trials.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
