import tempfile
from contextlib import ExitStack

import pytest

from flipwatch.model.setup import Setup
from flipwatch.sandbox import Sandboxes, Secrets
from tests.support.sandbox import KEY


@pytest.fixture(autouse=True)
def own_temp(tmp_path, monkeypatch):
    """Where sandboxes go, so that no test sees or sweeps another's."""
    folder = tmp_path / "temp"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return folder


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "répo one"
    folder.mkdir()
    return folder


@pytest.fixture
def start(root):
    with ExitStack() as stack:

        def start(isolation="none", **options):
            made = Sandboxes(root, isolation=isolation, secrets=Secrets([KEY]), **options)
            return stack.enter_context(made)

        yield start


@pytest.fixture(params=["none", "bwrap"])
def sandboxes(request, start):
    return start(request.param)


@pytest.fixture
def box(sandboxes):
    """Once uncontained and once contained."""
    return sandboxes.create(Setup(files={"a.txt": "one\ntwo\n", "src/b.txt": "b\n"}))


@pytest.fixture
def plain(start):
    return start().create(Setup(files={"a.txt": "one\ntwo\n", "src/b.txt": "b\n"}))
