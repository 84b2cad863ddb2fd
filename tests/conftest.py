import logging

import pytest

from tests.fakes.provider import FakeProvider
from tests.fakes.telegram import FakeTelegram
from tests.stage import Stage


@pytest.fixture
async def group(tmp_path, caplog):
    """A `Stage` that has not started yet. A logged traceback fails the test, unless it clears `caplog`."""
    async with FakeTelegram() as telegram, FakeProvider() as provider:
        stage = Stage(tmp_path, telegram, provider)
        yield stage
        await stage.stop()
    faults = [r for r in caplog.get_records("call") if r.levelno >= logging.ERROR and r.name.startswith("tuppence")]
    assert not faults, caplog.text
