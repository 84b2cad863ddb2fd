import logging
from functools import partial

import pytest

from tests.attention.room import opened


@pytest.fixture
def enter(tmp_path, caplog):
    """`async with enter(**tables) as room`, in virtual time. A logged traceback fails the test."""
    yield partial(opened, tmp_path)
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR], caplog.text
