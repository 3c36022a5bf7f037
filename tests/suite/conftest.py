import pytest

from tests.support.suites import Folder


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "suite")
