"""Intent is stored before a post, and only a post that certainly did not arrive is tried again."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

from tuppence.archive import chats, messages, pending, posts, turns
from tuppence.archive.database import Database, StorageError
from tuppence.archive.posts import Entry, Post, Receipt
from tuppence.core.background import Background
from tuppence.core.chat import Clock, ConversationId
from tuppence.core.messenger import (
    Delivered,
    Messenger,
    Migrated,
    Outcome,
    Refused,
    TryLater,
    Unknown,
    Upload,
)
from tuppence.services.chats import Chats
from tuppence.services.pacing import Pacer

log = logging.getLogger(__name__)
T = TypeVar("T")

LONGEST_PAUSE = 60
STORAGE_PAUSE = 5
NOTICE_LIFETIME = 24 * 3600
TOO_LATE = "the talk has moved on"


class Outbox:
    def __init__(
        self,
        db: Database,
        clock: Clock,
        served: Chats,
        messengers: Mapping[int, Messenger],
        background: Background,
        per_minute: int,
    ) -> None:
        self._db, self._clock, self._served, self._background = db, clock, served, background
        self._messengers = messengers
        self._pacers = {bot: Pacer(per_minute) for bot in messengers}
        self._locks: WeakValueDictionary[ConversationId, asyncio.Lock] = WeakValueDictionary()
        self._uploads: dict[int, Upload] = {}
        self._conditions: dict[str, Callable[[], bool]] = {}
        self._in_flight: set[int] = set()
        self._open = True

    async def send(self, post: Post, still_wanted: Callable[[], bool] = lambda: True) -> Receipt:
        """Returns once each part has an outcome. `still_wanted` is asked just before the first one goes."""
        self._uploads |= posts.enqueue(self._db, post, self._clock())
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
    ) -> None:
        """Stores fixed words now, within the caller's transaction, and posts them in the background."""
        parts, now = self._messengers[conversation.bot].compose(text, markdown=False), self._clock()
        posts.enqueue(
            self._db,
            Post(key, conversation, parts, now + NOTICE_LIFETIME, reply_to, notice=notice),
            now,
        )
        self._background.spawn(self.drain(conversation))

    def resume(self) -> None:
        for conversation in posts.unfinished_conversations(self._db):
            if conversation.bot in self._messengers:
                self._background.spawn(self.drain(conversation))

    async def close(self, seconds: float) -> None:
        """Lets posts that are on their way get their answer, so that a clean stop leaves none unknown."""
        self._open = False
        for _ in range(int(seconds * 20)):
            if self._in_flight:
                await asyncio.sleep(0.05)

    async def drain(self, conversation: ConversationId) -> None:
        """Posts whatever is queued for a seat, in order."""
        async with self._locks.setdefault(posts.queue_of(self._db, conversation), asyncio.Lock()):
            pause = 0.5
            while entry := self._next_entry(conversation):
                outcome = await _patiently(partial(self._attempt, entry))
                await _patiently(partial(self._record, entry, outcome))
                if isinstance(outcome, TryLater):
                    pause = min(pause * 2, LONGEST_PAUSE)
                    self._pacers[conversation.bot].hold(
                        entry.conversation.chat, outcome.seconds or pause
                    )

    def _next_entry(self, conversation: ConversationId) -> Entry | None:
        moved = conversation._replace(chat=self._served.current_id(conversation.chat))
        return posts.next_entry(self._db, conversation) or posts.next_entry(self._db, moved)

    async def _attempt(self, entry: Entry) -> Outcome:
        if entry.state == "sending":
            return Unknown("interrupted while sending")
        if not (part := entry.part or self._uploads.get(entry.id)):
            return Refused("a restart lost the file")
        if not self._objection(entry):
            await self._pacers[entry.conversation.bot].wait(entry.conversation.chat)
        if (moved := self._served.current_id(entry.conversation.chat)) != entry.conversation.chat:
            return Migrated(entry.conversation.chat, moved)
        if objection := self._objection(entry):
            return Refused(objection)
        if not self._open:
            await asyncio.Future()  # It stays queued for the next start.
        posts.mark(self._db, entry.id, "sending")
        reply_to = (
            entry.reply_to if (entry.reply_to or 0) > 0 else None
        )  # An earlier era's ids mean nothing now.
        self._in_flight.add(entry.id)
        try:
            if len(self._in_flight) > 1:
                await self._db.sync()
            else:
                self._db.sync_now()  # With no other post to hold up, a thread would only add its own delay.
            return await self._messengers[entry.conversation.bot].post(
                entry.conversation.place, part, reply_to
            )
        finally:
            self._in_flight.discard(entry.id)

    def _objection(self, entry: Entry) -> str | None:
        if not entry.notice and entry.conversation.chat not in self._served:
            return "the chat is not served"
        if not entry.notice and chats.state(self._db, entry.conversation.chat).paused:
            return "an admin paused you"
        if self._clock() > entry.expires or not self._conditions.get(entry.key, lambda: True)():
            return TOO_LATE
        return None

    async def _record(self, entry: Entry, outcome: Outcome) -> None:
        db, conversation = self._db, entry.conversation
        if not isinstance(outcome, Delivered):
            log.warning("post to chat %s: %s", conversation.chat, outcome)
        if isinstance(outcome, Delivered | Unknown | Refused):
            self._uploads.pop(entry.id, None)
        with db.transaction():
            match outcome:
                case Delivered() | Unknown():
                    self._went_out(entry, outcome)
                case TryLater():
                    posts.mark(db, entry.id, "queued")
                case Migrated(old, new):
                    self._served.migrate(old, new)
                    left_behind = posts.next_entry(db, conversation) is not None
                    posts.mark(
                        db, entry.id, "dropped" if left_behind else "queued", "the chat has moved"
                    )
                case Refused(reason, muted):
                    posts.mark(db, entry.id, "dropped", reason)
                    if muted:
                        chats.set_muted(db, conversation.chat, conversation.bot, self._clock())

    def _went_out(self, entry: Entry, outcome: Delivered | Unknown) -> None:
        db = self._db
        posted = outcome.messages if isinstance(outcome, Delivered) else ()
        state: posts.State = "delivered" if isinstance(outcome, Delivered) else "unknown"
        posts.mark(db, entry.id, state, message=posted[0].id if posted else None)
        self._conditions.pop(entry.key, None)  # Half an answer is worse than a late one.
        for message in posted if entry.conversation.chat in self._served else ():
            # A notice may repeat a member's words, which erasing that member would not find here.
            text = "" if entry.notice else message.text
            messages.store(
                db, replace(message, text=text, reply_to=entry.reply_to), hidden=entry.notice
            )
        if entry.turn is not None:
            turns.count_post(db, entry.turn)
            if entry.settles:
                pending.settle(db, entry.turn)


async def _patiently(step: Callable[[], Awaitable[T]]) -> T:
    """Waits out a full disk. Nothing is posted before its intent is stored, and a known outcome is not let go."""
    while True:
        try:
            return await step()
        except StorageError as error:
            log.warning("a post has to wait: %s", error)
        await asyncio.sleep(STORAGE_PAUSE)
