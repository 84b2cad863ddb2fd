"""Stores one incoming message, and sees to what its edit or its chat's auto-delete timer erases."""

from contextlib import suppress
from dataclasses import dataclass, field

from tuppence.archive import chats, expiries, files, joins, links, messages
from tuppence.archive.database import Database, StorageError
from tuppence.archive.erasing import borrowings
from tuppence.archive.messages import Stored
from tuppence.config.files import Config
from tuppence.core.background import Background
from tuppence.core.chat import DAY, MINUTE, Clock, ConversationId, is_private
from tuppence.core.messenger import IncomingMessage, MembersJoined
from tuppence.services.bots import Bot
from tuppence.services.privacy import forgetting
from tuppence.services.privacy.disruptions import Disruptions
from tuppence.services.privacy.eraser import Eraser


@dataclass
class Storing:
    _config: Config
    _db: Database
    _eraser: Eraser
    _disruptions: Disruptions
    _background: Background
    _clock: Clock
    # By chat: when to look it up again, and the arrival since which its timer is unknown.
    _next_look: dict[int, float] = field(default_factory=dict)
    _unsure_after: dict[int, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._heed_setting()
        self._config.on_change(self._heed_setting)

    @property
    def _follows_timers(self) -> bool:
        return self._config.settings.archive.auto_delete

    def store(self, bot: Bot, incoming: IncomingMessage, *, hidden: bool) -> Stored:
        """Runs within the batch's transaction."""
        db = self._db
        message = incoming.message
        self._look_up(bot, message.chat)
        chats.seen(db, message.chat, incoming.chat_title, bot.id)
        if is_private(message.chat):  # Telegram does not report a first /start as an unblocking.
            chats.set_muted(db, message.chat, bot.id, None)
        if incoming.parent and not messages.as_stored(db, message.chat, incoming.parent.id):
            with borrowings.storing(db, incoming.parent, incoming.parent_sources) as parent:
                messages.store_parent(db, parent)
            expiries.start_timer(db, message.chat, parent.id, message.date)
        self._disruptions.release(message.chat)
        old = messages.as_stored(db, message.chat, message.id) if message.edited else None
        if old and messages.is_edit(old, message):
            loss = forgetting.forget_old_words(db, old, message, self._clock())
            self._disruptions.charge(
                ConversationId(bot.id, *message.place), message.sender.id, loss
            )
        with borrowings.storing(db, message, incoming.sources) as admitted:
            stored = messages.store(db, admitted, hidden=hidden)
        if old and old.media:
            files.forget_if_unused(db, old.media.key)
        carriers = (message, incoming.handle), (incoming.parent, incoming.parent_handle)
        for carrier, handle in carriers:
            # An erased message must not get its file back.
            if carrier and handle and messages.all_visible(db, carrier.chat, [carrier.id]):
                files.keep_handle(db, bot.id, carrier.media, handle)
        self._eraser.wake()
        return stored

    def members_joined(self, joined: MembersJoined) -> None:
        joins.add(self._db, joined)
        joins.set_history_shown(self._db, joined.chat, False)  # It may have been hidden since.
        self._next_look.pop(joined.chat, None)

    def timer_changed(self, chat: int, seconds: int) -> None:
        if self._follows_timers:
            expiries.set_timer(self._db, chat, seconds)
            self._unsure_after.pop(chat, None)  # An answer that is on its way may be older.

    def _heed_setting(self) -> None:
        self._next_look.clear()
        if not self._follows_timers:
            with suppress(StorageError):
                expiries.turn_off(self._db)

    def _look_up(self, bot: Bot, chat: int) -> None:
        """Asks once a day, in the background, how the chat is set up."""
        if self._clock() >= self._next_look.get(chat, 0):
            self._next_look[chat] = self._clock() + MINUTE
            self._unsure_after.setdefault(chat, expiries.arrivals(self._db, chat))
            self._background.spawn(self._learn_facts(bot, chat))

    async def _learn_facts(self, bot: Bot, chat: int) -> None:
        if not (facts := await bot.messenger.facts(chat)):
            return
        with suppress(StorageError):  # It asks again in a minute.
            links.set_public_name(self._db, chat, facts.username)
            joins.set_history_shown(self._db, chat, facts.newcomers_see_history)
            # The timer may have been set before the bot came.
            if self._follows_timers and chat in self._unsure_after:
                expiries.set_timer(self._db, chat, facts.timer, self._unsure_after[chat])
                self._eraser.wake()
            self._unsure_after.pop(chat, None)
            self._next_look[chat] = self._clock() + DAY
