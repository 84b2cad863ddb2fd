"""Posts each message at most once.

The intent to post is stored first, and only a post that certainly did not arrive is tried again.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

from tuppence.archive import messages, polls, posts, results, turns
from tuppence.archive.chats import set_muted
from tuppence.archive.database import Database, StorageError
from tuppence.archive.erasing import borrowings
from tuppence.archive.posts import Entry, Post, Receipt
from tuppence.core.background import Background
from tuppence.core.chat import DAY, Clock, ConversationId, Message
from tuppence.core.messenger import (
    Delivered,
    Edit,
    Keyboard,
    Migrated,
    Outcome,
    Part,
    Refused,
    TryLater,
    Unknown,
    Upload,
)
from tuppence.services.bots import Bots
from tuppence.services.chats import Chats
from tuppence.services.pacing import Pacer

log = logging.getLogger(__name__)
T = TypeVar("T")

LONGEST_PAUSE = 60
STORAGE_PAUSE = 5
NOTICE_LIFETIME = DAY
PAUSED = "an admin paused you"
TOO_LATE = "the talk has moved on"


class Outbox:
    def __init__(
        self,
        db: Database,
        chats: Chats,
        bots: Bots,
        background: Background,
        clock: Clock,
        sends_per_minute: int,
    ) -> None:
        self._db = db
        self._chats = chats
        self._bots = bots
        self._background = background
        self._clock = clock
        self._pacers = {bot.id: Pacer(sends_per_minute) for bot in bots}
        self._locks = WeakValueDictionary[ConversationId, asyncio.Lock]()
        self._uploads: dict[int, Upload] = {}  # by entry
        self._conditions: dict[str, Callable[[], bool]] = {}  # by key
        self._in_flight: set[int] = set()
        self._is_open = True

    def enqueue(self, post: Post) -> None:
        """Stores a post, within the caller's transaction. `deliver` sends it."""
        self._uploads |= posts.enqueue(self._db, post, self._clock())

    async def deliver(self, post: Post, still_wanted: Callable[[], bool] = lambda: True) -> Receipt:
        """Sends a stored post. `still_wanted` is asked just before its first part goes."""
        self._conditions[post.key] = still_wanted
        try:
            await self.drain(post.conversation)
        finally:
            self._conditions.pop(post.key, None)
        return posts.receipt(self._db, post.key) or Receipt(False, [], "it was erased", post.turn)

    def notify(
        self,
        key: str,
        conversation: ConversationId,
        text: str,
        reply_to: int | None = None,
        *,
        notice: bool = True,
        markdown: bool = False,
        member: int | None = None,
        outlasts_pause: bool = False,
        only_for: int | None = None,
        buttons: Keyboard = (),
        wants_reply: bool = False,
        replaces: int | None = None,
    ) -> None:
        """Stores fixed words, within the caller's transaction, and posts them in the background.

        `replaces` is an earlier post of the bot's, which is edited into this one.
        """
        messenger = self._bots[conversation.bot].messenger
        texts = messenger.compose(text, markdown=markdown)
        texts = [replace(part, only_for=only_for) for part in texts]
        texts[-1:] = [
            replace(last, buttons=buttons, wants_reply=wants_reply) for last in texts[-1:]
        ]
        parts: Sequence[Part] = [Edit(replaces, texts[0]), *texts[1:]] if replaces else texts
        expires = self._clock() + NOTICE_LIFETIME
        post = Post(key, conversation, parts, expires, reply_to, notice=notice)
        self.enqueue(replace(post, member=member, outlasts_pause=outlasts_pause))
        self._background.spawn(self.drain(conversation))

    def resume(self) -> None:
        """Sends what the last run left in the queue."""
        for conversation in posts.unfinished_conversations(self._db):
            if conversation.bot in self._bots:
                self._background.spawn(self.drain(conversation))

    def end_pause(self, chat: int) -> None:
        """Sends the posts that have waited for a pause to end."""
        for conversation in posts.release(self._db, chat, self._clock() + NOTICE_LIFETIME):
            self._background.spawn(self.drain(conversation))

    async def close(self, seconds: float) -> None:
        """Waits for posts that are on their way, so that a clean stop leaves none unknown."""
        self._is_open = False
        for _ in range(int(seconds * 20)):
            if self._in_flight:
                await asyncio.sleep(0.05)

    async def drain(self, conversation: ConversationId) -> None:
        """Posts whatever is queued for a conversation, in order."""
        async with self._locks.setdefault(posts.queue_of(self._db, conversation), asyncio.Lock()):
            pause = 0.5
            while entry := self._next_entry(conversation):
                outcome = await _patiently(partial(self._attempt, entry))
                await _patiently(partial(self._record, entry, outcome))
                if isinstance(outcome, TryLater):
                    pause = min(pause * 2, LONGEST_PAUSE)
                    pacer = self._pacers[conversation.bot]
                    pacer.hold(entry.conversation.chat, outcome.seconds or pause)

    def _next_entry(self, conversation: ConversationId) -> Entry | None:
        moved = self._chats.current(conversation)
        return posts.next_entry(self._db, conversation) or posts.next_entry(self._db, moved)

    async def _attempt(self, entry: Entry) -> Outcome:
        bot, chat, _ = entry.conversation
        if entry.state == "sending":
            return Unknown("interrupted while sending")
        if not (part := entry.part or self._uploads.get(entry.id)):
            return Refused("a restart lost the file")
        if not self._objection(entry):
            await self._pacers[bot].wait(chat)
        if (moved := self._chats.current_id(chat)) != chat:
            return Migrated(chat, moved)
        if objection := self._objection(entry):
            return Refused(objection)
        if not self._is_open:
            await asyncio.Future()  # It stays queued for the next start.
        posts.mark(self._db, entry.id, "sending")
        # Ids from before a migration are negative, and mean nothing to Telegram.
        reply_to = entry.reply_to if (entry.reply_to or 0) > 0 else None
        self._in_flight.add(entry.id)
        try:
            if len(self._in_flight) > 1:
                await self._db.sync()
            else:
                self._db.sync_now()  # With no other post to hold up, a thread only adds delay.
            return await self._bots[bot].messenger.post(entry.conversation.place, part, reply_to)
        finally:
            self._in_flight.discard(entry.id)

    def _objection(self, entry: Entry) -> str | None:
        """Why an entry must not be posted now, or None if it may be."""
        chat = entry.conversation.chat
        if not posts.is_queued(self._db, entry.id):
            return "it was erased"
        if not entry.notice and chat not in self._chats:
            return "the chat is not served"
        if not entry.notice and self._chats.is_paused(chat):
            return PAUSED
        still_wanted = self._conditions.get(entry.key, lambda: True)
        if self._clock() > entry.expires or not still_wanted():
            return TOO_LATE
        return None

    async def _record(self, entry: Entry, outcome: Outcome) -> None:
        db = self._db
        bot, chat, _ = entry.conversation
        if outcome == Refused(PAUSED) and entry.outlasts_pause:
            if self._chats.is_paused(chat) and posts.is_queued(db, entry.id):
                posts.mark(db, entry.id, "held", PAUSED)
            return
        if not isinstance(outcome, Delivered):
            log.warning("post to chat %s: %s", chat, outcome)
        if isinstance(outcome, Delivered | Unknown | Refused):
            self._uploads.pop(entry.id, None)
        with db.transaction():
            match outcome:
                case Delivered() | Unknown():
                    self._went_out(entry, outcome)
                case TryLater():
                    posts.mark(db, entry.id, "queued")
                case Migrated(old, new):
                    self._chats.migrate(old, new)
                    left_behind = posts.next_entry(db, entry.conversation) is not None
                    state: posts.State = "dropped" if left_behind else "queued"
                    posts.mark(db, entry.id, state, "the chat has moved")
                case Refused(reason, muted):
                    posts.mark(db, entry.id, "dropped", reason)
                    if muted:
                        set_muted(db, chat, bot, self._clock())

    def _went_out(self, entry: Entry, outcome: Delivered | Unknown) -> None:
        posted = outcome.messages if isinstance(outcome, Delivered) else ()
        state: posts.State = "delivered" if isinstance(outcome, Delivered) else "unknown"
        posts.mark(self._db, entry.id, state, message=posted[0].id if posted else None)
        self._conditions.pop(entry.key, None)  # Half an answer is worse than a late one.
        bot, chat, _ = entry.conversation
        # Another bot's private chat with the same person numbers its messages by itself.
        if chat in self._chats and self._bots[bot] in self._bots.in_chat(chat):
            for message in posted:
                # A notice may repeat a member's words, which erasing them would not find here.
                text = "" if entry.notice else message.text
                stored = replace(message, text=text, reply_to=entry.reply_to)
                self._store(entry, stored)
                if isinstance(outcome, Delivered) and outcome.poll:
                    polls.link(self._db, message.chat, message.id, outcome.poll)
        if entry.turn is not None:
            turns.count_post(self._db, entry.turn)

    def _store(self, entry: Entry, posted: Message) -> None:
        db = self._db
        member, request = posts.asker_of(db, entry.id)
        sources = []
        if member is not None and not entry.notice:
            sources.append(borrowings.source_at(db, posted.chat, member, request))
        with borrowings.storing(db, posted, sources) as admitted:
            if results.is_key(entry.key) and not entry.notice:
                results.store_post(db, entry.key, admitted)
            else:
                messages.store(db, admitted, hidden=entry.notice)


async def _patiently(step: Callable[[], Awaitable[T]]) -> T:
    """Repeats a step until the disk has room for it, so that a known outcome is never lost."""
    while True:
        try:
            return await step()
        except StorageError as error:
            log.warning("a post has to wait: %s", error)
        await asyncio.sleep(STORAGE_PAUSE)
