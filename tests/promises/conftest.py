import logging

import pytest


@pytest.fixture(autouse=True)
def no_logged_faults(caplog):
    """The bot carries on after a fault of its own, so only the log shows one. A test that expects it clears `caplog`."""
    yield
    faults = [r for r in caplog.get_records("call") if r.levelno >= logging.ERROR and r.name.startswith("tuppence")]
    assert not faults, [logging.Formatter().format(fault) for fault in faults]
