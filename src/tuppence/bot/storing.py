"""Stores one incoming message, and sees to what its edit erases."""

from dataclasses import dataclass

from tuppence.archive.database import Database
from tuppence.archive.erasing import borrowings, expiries
from tuppence.archive.talk import chats, files, messages, places
from tuppence.archive.talk.messages import Stored
from tuppence.core.chat import Clock, ConversationId, is_private
from tuppence.core.messenger import IncomingMessage
from tuppence.services.bots import Bot
from tuppence.services.privacy import forgetting
from tuppence.services.privacy.disruptions import Disruptions
from tuppence.services.privacy.eraser import Eraser


@dataclass(frozen=True)
class Storing:
    db: Database
    eraser: Eraser
    disruptions: Disruptions
    clock: Clock

    def store(self, bot: Bot, incoming: IncomingMessage, *, hidden: bool) -> Stored:
        """Runs within the batch's transaction."""
        db = self.db
        message = incoming.message
        chats.seen(db, message.chat, incoming.chat_title, bot.id)
        if incoming.topic_name:
            places.name_topic(db, message.place, incoming.topic_name, unless_named=True)
        if is_private(message.chat):  # Telegram does not report a first /start as an unblocking.
            chats.set_muted(db, message.chat, bot.id, None)
        if parent := incoming.parent:
            copy = IncomingMessage(
                parent, handle=incoming.parent_handle, sources=incoming.parent_sources
            )
            store_copy(db, bot, copy, message.date)
        self.disruptions.release(message.chat)
        old = messages.as_stored(db, message.chat, message.id) if message.edited else None
        if old and messages.is_edit(old, message):
            loss = forgetting.forget_old_words(db, old, message, self.clock())
            self.disruptions.charge(ConversationId(bot.id, *message.place), message.sender.id, loss)
        with borrowings.storing(db, message, incoming.sources) as admitted:
            stored = messages.store(db, admitted, hidden=hidden)
        if old and old.media:
            files.forget_if_unused(db, old.media.key)
        _keep_handle(db, bot, incoming)
        self.eraser.wake()
        return stored


def store_copy(db: Database, bot: Bot, copy: IncomingMessage, now: int) -> None:
    """Stores a message that was replied to or pinned, in case the bot never heard it said."""
    message = copy.message
    if not messages.as_stored(db, message.chat, message.id):
        with borrowings.storing(db, message, copy.sources) as admitted:
            messages.store_parent(db, admitted, hidden=bool(copy.command))
        expiries.start_timer(db, message.chat, message.id, now)
    _keep_handle(db, bot, copy)


def _keep_handle(db: Database, bot: Bot, incoming: IncomingMessage) -> None:
    message = incoming.message
    # An erased message must not get its file back.
    if incoming.handle and messages.all_visible(db, message.chat, [message.id]):
        files.keep_handle(db, bot.id, message.media, incoming.handle)
