import logging

import pytest

from tuppence.archive.database import StorageError


@pytest.fixture(autouse=True)
def no_logged_faults(caplog):
    """The bot carries on after a fault of its own, so only the log shows it. A test that expects one clears it."""
    yield
    faults = [r for r in caplog.get_records("call") if r.levelno >= logging.ERROR and r.name.startswith("tuppence")]
    faults = [fault for fault in faults if not (fault.exc_info and fault.exc_info[0] is StorageError)]  # a full disk
    assert not faults, [logging.Formatter().format(fault) for fault in faults]
