"""Keeps message ids apart when another bot takes over a basic group or a private chat.

There each account numbers messages by itself, so the new bot's ids would collide with stored ones.
"""

from tuppence.archive.database import Database
from tuppence.archive.talk import chats, renumbering
from tuppence.archive.work import endings
from tuppence.archive.work.conversations import Ending
from tuppence.core.chat import is_supergroup
from tuppence.core.log import log
from tuppence.services.bots import Bots
from tuppence.services.chats import Chats


def follow_all(db: Database, served: Chats, bots: Bots) -> None:
    """Does `follow` for every known chat. Call it at the start, before a new bot posts."""
    for chat in served.with_owners():
        if chats.is_known(db, chat):
            follow(db, chat, bots.in_chat(chat)[0].id)


def follow(db: Database, chat: int, bot: int) -> None:
    """Makes room for this bot's ids, if the chat's stored ones are another's."""
    if is_supergroup(chat) or chats.state(db, chat).numbered_by == bot:
        return
    with db.transaction():
        if renumbering.hand_over(db, chat, bot):
            log.info("chat %s was served by another bot; its messages are renumbered", chat)
            endings.end_epochs(db, chat, Ending.OTHER)
