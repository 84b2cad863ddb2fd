import asyncio
import gc
import logging
import os
import shutil

import pytest

from tests.fakes.provider import FakeProvider
from tests.fakes.telegram import FakeTelegram
from tests.stage import Stage

WORKSPACE_NEEDS = ("bwrap", "curl", "ffmpeg", "git", "ip", "openssl", "socat", "squid")


def pytest_collection_modifyitems(items):
    """In CI a missing program is a failure."""
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])
    missing = [program for program in WORKSPACE_NEEDS if not shutil.which(program, path=path)]
    for item in items:
        if missing and item.path.parent.name == "workspace" and not os.environ.get("CI"):
            item.add_marker(pytest.mark.skip(f"needs {', '.join(missing)}; run .ci/system-packages"))


def pytest_collection_finish():
    """Spares the garbage collector the libraries, as `run` does."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture
async def group(tmp_path, caplog):
    """A `Stage` that has not started yet. A logged traceback fails the test, unless it clears `caplog`."""
    async with FakeTelegram() as telegram, FakeProvider() as provider:
        stage = Stage(tmp_path, telegram, provider)
        yield stage
        await stage.stop()
    faults = [r for r in caplog.get_records("call") if r.levelno >= logging.ERROR and r.name.startswith("tuppence")]
    assert not faults, caplog.text


@pytest.fixture
async def skip_timers(monkeypatch):
    """Moves the event loop's clock on, so that a deadline passes at a chosen step and not in a race with the test."""
    loop = asyncio.get_running_loop()

    def skip(seconds):
        time = loop.time
        monkeypatch.setattr(loop, "time", lambda: time() + seconds)

    return skip
