import pytest

from tests.support.fake_github_nights import Nights


@pytest.fixture
def nights(project, hub):
    return Nights(project, hub.origin, hub.env).seed()
