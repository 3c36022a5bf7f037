import pytest


@pytest.fixture
def project(project):
    """These start as a user's command does, so that a fault in the order of imports shows."""
    project.forks = False
    return project
