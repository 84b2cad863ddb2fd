"""Posts each message at most once.

The intent to post is stored first, and only a post that certainly did not arrive is tried again.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar
from weakref import WeakValueDictionary

from tuppence.archive.database import Database, StorageError
from tuppence.archive.erasing import borrowings
from tuppence.archive.talk import messages, polls
from tuppence.archive.talk.chats import set_muted
from tuppence.archive.work import posts, results, turns
from tuppence.archive.work.posts import Entry, Post, Receipt
from tuppence.core.background import Background
from tuppence.core.chat import DAY, Clock, ConversationId, Message, Place
from tuppence.core.log import log
from tuppence.core.messenger import (
    Delivered,
    Edit,
    Keyboard,
    Migrated,
    Outcome,
    Part,
    Poll,
    Refused,
    TryLater,
    Unknown,
    Upload,
)
from tuppence.services.bots import Bots
from tuppence.services.chats import Chats
from tuppence.services.pacing import Pacer

T = TypeVar("T")

LONGEST_PAUSE = 60
STORAGE_PAUSE = 5
NOTICE_LIFETIME = DAY
PAUSED = "an admin paused you"
TOO_LATE = "the talk has moved on"


@dataclass
class Outbox:
    db: Database
    chats: Chats
    bots: Bots
    background: Background
    clock: Clock
    sends_per_minute: int
    tell_owners: Callable[..., None] | None = None  # `Alerts.tell`, which itself posts through here

    def __post_init__(self) -> None:
        self._pacers = {bot.id: Pacer(self.sends_per_minute) for bot in self.bots}
        self._locks = WeakValueDictionary[object, asyncio.Lock]()  # by queue
        self._uploads: dict[int, Upload] = {}  # by entry
        self._conditions: dict[str, Callable[[], bool]] = {}  # by key
        self._in_flight = 0
        self._is_open = True

    def enqueue(self, post: Post) -> None:
        """Stores a post, within the caller's transaction. `deliver` sends it."""
        self._uploads |= posts.enqueue(self.db, post, self.clock())

    def restore(self, key: str, uploads: Sequence[Upload]) -> None:
        """Gives a post that has waited over a restart its files again."""
        self._uploads.update(zip(posts.entries(self.db, key), uploads, strict=False))

    async def deliver(self, post: Post, still_wanted: Callable[[], bool] = lambda: True) -> Receipt:
        """Sends a stored post. `still_wanted` is asked just before its first part goes."""
        self._conditions[post.key] = still_wanted
        try:
            await self.drain(post.conversation)
        finally:
            self._conditions.pop(post.key, None)
        return posts.receipt(self.db, post.key) or Receipt(False, [], "it was erased", post.turn)

    def notify(
        self,
        key: str,
        conversation: ConversationId,
        text: str,
        reply_to: int | None = None,
        *,
        notice: bool = True,
        markdown: bool = False,
        is_silent: bool = False,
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
        composed = self.bots[conversation.bot].messenger.compose(text, markdown=markdown)
        texts = [replace(part, only_for=only_for, is_silent=is_silent) for part in composed]
        if texts:
            texts[-1] = replace(texts[-1], buttons=buttons, wants_reply=wants_reply)
        parts: Sequence[Part] = [Edit(replaces, texts[0]), *texts[1:]] if replaces else texts
        expires = self.clock() + NOTICE_LIFETIME
        post = Post(key, conversation, parts, expires, reply_to, notice=notice)
        self.enqueue(replace(post, member=member, outlasts_pause=outlasts_pause))
        self.background.spawn(self.drain(conversation, key.startswith(posts.COMMAND)))

    def resume(self) -> None:
        """Sends what is in the queues, such as what the last run left there."""
        for conversation in posts.unfinished_conversations(self.db):
            if conversation.bot in self.bots:
                for of_commands in (False, True):
                    self.background.spawn(self.drain(conversation, of_commands))

    def end_pause(self, chat: int) -> None:
        """Sends the posts that have waited for a pause to end."""
        posts.release(self.db, chat, self.clock() + NOTICE_LIFETIME)
        self.resume()

    async def close(self, seconds: float) -> None:
        """Waits for posts that are on their way, so that a clean stop leaves none unknown."""
        self._is_open = False
        for _ in range(int(seconds * 20)):
            if self._in_flight:
                await asyncio.sleep(0.05)

    async def drain(self, conversation: ConversationId, of_commands: bool = False) -> None:
        """Posts, in order, the talk that is queued for a conversation or its commands' answers."""
        queue = posts.queue_of(self.db, conversation), of_commands
        next_in = partial(posts.next_entry, self.db, of_commands=of_commands)
        async with self._locks.setdefault(queue, asyncio.Lock()):
            pause = 0.5
            while entry := next_in(conversation) or next_in(self.chats.current(conversation)):
                outcome = await _patiently(partial(self._attempt, entry, of_commands))
                await _patiently(partial(self._record, entry, outcome))
                if isinstance(outcome, TryLater):
                    pause = min(pause * 2, LONGEST_PAUSE)
                    pacer = self._pacers[conversation.bot]
                    pacer.hold(entry.conversation.chat, outcome.seconds or pause)

    async def _attempt(self, entry: Entry, for_command: bool) -> Outcome:
        bot, chat, topic = entry.conversation
        if entry.state == "sending":
            return Unknown("interrupted while sending")
        if not (part := entry.part or self._uploads.get(entry.id)):
            return Refused("a restart lost the file")
        if not self._objection(entry):
            await self._pacers[bot].wait(chat, for_command=for_command)
        if (moved := self.chats.current_id(chat)) != chat:
            return Migrated(chat, moved)
        if objection := self._objection(entry):
            return Refused(objection)
        if not self._is_open:
            await asyncio.Future()  # It stays queued for the next start.
        posts.mark(self.db, entry.id, "sending")
        post = self.bots[bot].messenger.post
        self._in_flight += 1
        try:
            await self.db.sync()
            outcome = await post(Place(chat, topic), part, entry.reply_to)
            if topic and isinstance(outcome, Refused) and outcome.is_closed:
                return await post(Place(chat), part, None)  # It comes in General.
            return outcome
        finally:
            self._in_flight -= 1

    def _objection(self, entry: Entry) -> str | None:
        """Why an entry must not be posted now, or None if it may be."""
        chat = entry.conversation.chat
        if not posts.is_queued(self.db, entry.id):
            return "it was erased"
        if not entry.notice and chat not in self.chats:
            return "the chat is not served"
        if not entry.notice and self.chats.is_paused(chat):
            return PAUSED
        still_wanted = self._conditions.get(entry.key, lambda: True)
        if self.clock() > entry.expires or not still_wanted():
            return TOO_LATE
        return None

    async def _record(self, entry: Entry, outcome: Outcome) -> None:
        bot, chat, _ = entry.conversation
        mark = partial(posts.mark, self.db, entry.id)
        if not isinstance(outcome, Delivered):
            log.warning("post to chat %s: %s", chat, outcome)
        with self.db.transaction():
            match outcome:
                case Delivered(posted, poll):
                    mark("delivered", message=posted[0].id if posted else None)
                    for message in posted:
                        self._store(entry, message, poll)
                case Unknown():
                    mark("unknown")
                case TryLater():
                    mark("queued")
                case Migrated(old, new):
                    self.chats.migrate(old, new)
                    is_left_behind = entry.conversation in posts.unfinished_conversations(self.db)
                    mark("dropped" if is_left_behind else "queued", "the chat has moved")
                case Refused(reason) if reason == PAUSED and entry.outlasts_pause:
                    if self._objection(entry) == PAUSED:  # It still is, after a wait for the disk.
                        mark("held", PAUSED)
                    return
                case Refused(reason, muted, is_closed):
                    mark("dropped", reason)
                    if muted:
                        set_muted(self.db, chat, bot, self.clock())
                    if is_closed and self.tell_owners:
                        once = f"closed {chat} {self.clock() // DAY}"
                        self.tell_owners(once, "alert-closed", title=self.chats.title(chat))
            if isinstance(outcome, Delivered | Unknown):
                self._conditions.pop(entry.key, None)  # Half an answer is worse than a late one.
                if entry.turn is not None:
                    turns.count_post(self.db, entry.turn)
        if isinstance(outcome, Delivered | Unknown | Refused):
            self._uploads.pop(entry.id, None)

    def _store(self, entry: Entry, posted: Message, poll: str | None) -> None:
        db = self.db
        bot, chat, _ = entry.conversation
        # Another bot's private chat with the same person numbers its messages by itself.
        if not self.bots.serves(self.bots[bot], chat):
            return
        # A notice may repeat a member's words, which erasing them would not find here.
        posted = replace(posted, text="" if entry.notice else posted.text, reply_to=entry.reply_to)
        sources = []
        if entry.member is not None and not entry.notice:
            sources.append(borrowings.source_at(db, chat, entry.member, entry.request))
        with borrowings.storing(db, posted, sources) as admitted:
            if results.is_key(entry.key) and not entry.notice:
                results.store_post(db, entry.key, admitted)
            else:
                messages.store(db, admitted, hidden=entry.notice)
        if poll and isinstance(entry.part, Poll):
            polls.link(db, chat, posted.id, poll, entry.part.options)


async def _patiently(step: Callable[[], Awaitable[T]]) -> T:
    """Repeats a step until the disk has room for it, so that a known outcome is never lost."""
    while True:
        try:
            return await step()
        except StorageError as error:
            log.warning("a post has to wait: %s", error)
        await asyncio.sleep(STORAGE_PAUSE)
