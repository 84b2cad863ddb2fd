import asyncio

import pytest

from tests.fakes.telegram import FakeTelegram
from tuppence.telegram import polling
from tuppence.telegram.client import Telegram


@pytest.fixture
async def telegram():
    async with FakeTelegram() as telegram:
        yield telegram


@pytest.fixture
def bot(telegram):
    return telegram.add_bot("Mochi", "mochi_bot")


@pytest.fixture
async def client(telegram, bot):
    client = await Telegram.connect(bot.token, api_url=telegram.url)
    yield client
    await client.close()


@pytest.fixture
async def start_polling(client, monkeypatch):
    """Starts a poller, which ends with the test."""
    monkeypatch.setattr(polling, "SHORTEST_PAUSE", 0.005)
    tasks = []

    def start(handle):
        tasks.append(asyncio.create_task(polling.poll(client, handle)))
        return tasks[-1]

    yield start
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


@pytest.fixture
def hear(telegram, bot, start_polling):
    """`await hear()` gives the events since it was last called."""
    events = []

    async def keep(batch):
        events.extend(batch)

    async def hear():
        if not hear.poller:
            hear.poller = start_polling(keep)
        await telegram.acknowledged(bot)
        heard, events[:] = events[:], []
        return heard

    hear.poller = None
    return hear
