"""A suite as files in a folder, loaded in this process."""

import re
import textwrap

import pytest

from flipwatch.model.errors import UsageError
from flipwatch.suite import fingerprint, load_suite
from tests.support.project import REPOSITORY

CONFIG = """
agents:
  claude: {cli: claude}
  grok: {cli: grok, models: [big, small]}
  mine: {command: [echo]}
"""
CASE = "prompt: Do it.\ngraders: [file_exists: out.txt]\n"


class Folder:
    def __init__(self, root):
        self.root = root
        self.write({"flipwatch.yaml": CONFIG})

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = textwrap.dedent(content).lstrip("\n").encode()
            path.write_bytes(content)
        return self

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def load(self, files=None, **options):
        return load_suite(self.write(files or {}).root, **options)

    def problems(self, files=None, **options):
        with pytest.raises(UsageError) as raised:
            self.load(files, **options)
        return [str(problem) for problem in raised.value.problems]

    def fingerprint(self, files=None, case="a", cli="claude"):
        suite = self.load(files)
        return fingerprint(suite, suite.cases[case].for_cli(cli))


def documented_files(page):
    """The YAML examples of a page that name their file in a first line's comment."""
    text = (REPOSITORY / "docs" / page).read_text(encoding="utf-8")
    return dict(re.findall(r"```yaml\n# (\S+\.ya?ml)\n(.*?)```", text, re.DOTALL))
