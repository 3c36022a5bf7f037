import json
import os
import shutil
import sys

import pytest

from flipwatch.cli import main
from tests.support.project import Project, Result

SKILL = "---\nname: greet\ndescription: Greets people.\n---\nSay AHOY.\n"
# An agent that does whatever its skills say.
PARROT = 'echo "You asked: $1"; cat .agents/skills/*/SKILL.md 2>/dev/null; true'
TOOLS = ("sh", "git", "cat", "find", "grep", "rm", "mkdir", "sleep", "env", "bwrap", "node")


class Shop(Project):
    """Runs the command line in this process, with a PATH that holds none of the machine's CLIs."""

    def __init__(self, root, monkeypatch, capsys):
        super().__init__(root)
        self._monkeypatch, self._capsys = monkeypatch, capsys
        self.bin = root.parent / "bin"
        self.bin.mkdir()
        for name in TOOLS:
            (self.bin / name).symlink_to(shutil.which(name))
        self.env["PATH"] = str(self.bin)
        self.workspace = root / "skills/greet-workspace"

    def skill(self, *evals, text=SKILL):
        self.write("skills/greet/SKILL.md", text)
        self.write_json("skills/greet/evals/evals.json", {"skill_name": "greet", "evals": evals})

    def parrot(self, **config):
        self.shell_agent(PARROT, **config)

    def write_json(self, path, data):
        return self.write(path, json.dumps(data, indent=1).encode())

    def flipwatch(self, *args, code=0, env=None):
        with self._monkeypatch.context() as patch:
            for name in list(os.environ):
                patch.delenv(name)
            for name, value in (self.env | (env or {})).items():
                patch.setenv(name, value)
            patch.chdir(self.root)
            patch.setattr(sys, "argv", ["flipwatch", *map(str, args)])
            with pytest.raises(SystemExit) as ended:
                main()
        result = Result(int(ended.value.code or 0), *self._capsys.readouterr())
        assert result.code == code, result.output
        return result

    def evaluate(self, *args, trials=1, **keys):
        return self.flipwatch("skill", "skills/greet", "--json", "--trials", trials, *args, **keys)


@pytest.fixture
def shop(tmp_path, monkeypatch, capsys):
    return Shop(tmp_path / "project", monkeypatch, capsys)
