import pytest

from flipwatch.agents.clis import CLIS


@pytest.fixture(autouse=True)
def no_keys_of_the_machine(monkeypatch):
    for adapter in CLIS.values():
        for login in adapter.all_logins:
            for name in (login.name, login.url, *login.keys):
                monkeypatch.delenv(name, raising=False)
