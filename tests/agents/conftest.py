import pytest

from flipwatch.agents.clis import CLIS


@pytest.fixture(autouse=True)
def no_keys_of_the_machine(monkeypatch):
    for adapter in CLIS.values():
        for name in adapter.key_variables:
            monkeypatch.delenv(name, raising=False)
