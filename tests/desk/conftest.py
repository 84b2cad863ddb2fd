import asyncio

import pytest

from tests.desk.shop import Desk
from tests.fakes.provider import verdict
from tests.fakes.telegram import ANA, BO, GROUP, Chat
from tuppence.bot.desk import library
from tuppence.web import documents


@pytest.fixture
def desk(group, monkeypatch):
    """Ana is the owner, and the decider says yes to all. Files are read in this process, which is much quicker."""
    monkeypatch.setattr(library, "LOOK_INTERVAL", 0.02)
    monkeypatch.setattr(documents, "run_isolated", lambda read, *given, seconds: asyncio.to_thread(read, *given))
    group.provider.respond = lambda request: verdict(1) if "yes or no" in request.system else None
    group.telegram.chats[GROUP].admins.add(ANA["id"])
    for member in (ANA, BO):  # They have pressed Start, so the bot may write to them.
        group.bot.known_users.add(member["id"])
        group.telegram.chats[member["id"]] = Chat(member["id"], "private", member["first_name"])
    group.configure(telegram={"owners": [ANA["id"]]}, attention={"lull": "0.01s"})
    return Desk(group)
