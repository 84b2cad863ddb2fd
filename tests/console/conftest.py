import pytest

from tuppence.bot.console import live


@pytest.fixture(autouse=True)
def quick_watch(monkeypatch):
    monkeypatch.setattr(live, "WATCH_INTERVAL", 0.02)
