"""Quick scenarios for what the bot opens, edits and closes. They need no server and no git."""

import pytest

from tests.github.choices.world import Bot, Memory


@pytest.fixture
def memory():
    return Memory()


@pytest.fixture
def bot(pauses):
    bot = Bot(pull_request=False)
    yield bot
    bot.hub.close()


@pytest.fixture
def hub(bot):
    return bot.hub
