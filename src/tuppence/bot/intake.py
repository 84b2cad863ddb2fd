"""Stores a batch of events together with what each asks of the bots. Only then may it be acknowledged."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, is_dataclass, replace
from typing import TypeVar

from tuppence.archive import chats, files, messages, pending, turns, verdicts
from tuppence.archive.messages import Stored
from tuppence.archive.verdicts import AttentionReason, AttentionVerdict
from tuppence.bot.agent.agent import Agent
from tuppence.bot.attention.addressing import addressees
from tuppence.bot.attention.gates import Gates
from tuppence.bot.commands.dispatch import Commands
from tuppence.core.chat import DAY, EARLIER_ERA, ConversationId, Message, is_private
from tuppence.core.messenger import Event, IncomingMessage, Migrated, PostingRightChanged
from tuppence.services.deployment import Bot, Deployment

log = logging.getLogger(__name__)
T = TypeVar("T")

ALBUM_WAIT = 1.0
BACKLOG_WAIT = 0.5  # for the next batch
BACKLOG_AGE = 60  # A message this old on arrival is part of a backlog, as is a nearly full batch.
BACKLOG_SIZE = 90
BOT_EXCHANGES = 4  # answers to other bots with no member's in between, in a day


@dataclass
class Routed:
    """What is to be done once the batch is stored."""

    commands: list[IncomingMessage] = field(default_factory=list)
    unaddressed: list[IncomingMessage] = field(default_factory=list)
    owing: set[ConversationId] = field(default_factory=set)
    albums: set[ConversationId] = field(default_factory=set)


class Intake:
    def __init__(
        self, deployment: Deployment, agent: Agent, gates: Gates, commands: Commands
    ) -> None:
        self._deployment, self._db = deployment, deployment.db
        self._agent, self._gates, self._commands = agent, gates, commands
        self._strangers: set[int] = set()

    async def receive(self, bot: Bot, events: Sequence[Event]) -> None:
        """Safe to repeat. If it raises, the batch must be offered again."""
        routed, served = Routed(), len(self._deployment.served)
        with self._db.transaction():
            for event in events:
                with _skipping_faults():
                    self._take(bot, _redacted(event, self._deployment.secrets.redact), routed)
        try:
            for incoming in routed.commands:
                with _skipping_faults():
                    await self._commands.run(bot, incoming)
                if (
                    len(self._deployment.served) > served
                ):  # The rest may be about messages that are not stored yet.
                    break
        finally:
            for conversation in routed.owing:
                self._agent.wake(conversation)
        self._agent.hold(routed.albums, ALBUM_WAIT)
        if self._is_backlog(events):  # Its questions should get one answer, not one for each batch.
            self._agent.hold(self._agent.awake, BACKLOG_WAIT)
        for incoming in routed.unaddressed:
            self._gates.hear(incoming)
        if (
            len(self._deployment.served) > served
        ):  # A group was paired, and the batch may hold its first question.
            await self.receive(bot, events)
        await asyncio.sleep(0)  # The turns that it woke need not wait for the disk.
        await self._db.sync()

    def _take(self, bot: Bot, event: Event, routed: Routed) -> None:
        served = self._deployment.served
        match event:
            case Migrated(old, new):
                served.migrate(old, new)
                routed.owing.update(
                    conversation
                    for conversation in pending.seats(self._db)
                    if conversation.chat == new
                )
            case PostingRightChanged(chat, can_post) if chat in served:
                chats.set_muted(
                    self._db, chat, bot.id, None if can_post else self._deployment.clock()
                )
            case IncomingMessage(message, parent=parent) if (
                chat := served.current_id(message.chat)
            ) != message.chat:
                # Said before the migration, and heard after a refused send had told of it.
                if not event.command and bot in self._deployment.bots_in(message.chat):
                    moved = replace(
                        event, message=_moved(message, chat), parent=parent and _moved(parent, chat)
                    )
                    self._hear(bot, moved, routed)
            case IncomingMessage(message) if (
                message.chat in served and bot in self._deployment.bots_in(message.chat)
            ):
                self._hear(bot, event, routed)
            case IncomingMessage(message) if message.chat not in served:
                routed.commands += [event] if event.command else []  # An owner may be pairing it.
                if message.chat not in self._strangers and len(self._strangers) < 1000:
                    self._strangers.add(message.chat)
                    log.info("chat %s is not in telegram.chats, so it is ignored", message.chat)

    def _hear(self, bot: Bot, incoming: IncomingMessage, routed: Routed) -> None:
        db, message, conversation = (
            self._db,
            incoming.message,
            ConversationId(bot.id, *incoming.message.place),
        )
        is_command = self._commands.is_ours(incoming)
        chats.seen(db, message.chat, incoming.chat_title, bot.id)
        if is_private(
            message.chat
        ):  # Telegram tells of no first /start, and an alert before it is refused.
            chats.set_muted(db, message.chat, bot.id, None)
        if incoming.parent:
            messages.store_parent(db, incoming.parent)
        stored = messages.store(db, message, hidden=is_command)
        for carrier, handle in (
            (message, incoming.handle),
            (incoming.parent, incoming.parent_handle),
        ):
            if (
                carrier and handle and messages.all_visible(db, carrier.chat, [carrier.id])
            ):  # It may be erased.
                files.keep_handle(db, bot.id, carrier.media, handle)
        if message.album:
            routed.albums.add(conversation)
        if is_command:
            routed.commands += [] if message.edited else [incoming]
        elif message.sender.id in self._deployment.bots:
            return  # Our bots read each other in the archive, and never wake each other.
        elif addressed := addressees(incoming, self._deployment.bots_in(message.chat)):
            if bot in addressed[1] and self._owe(conversation, message, addressed[0]):
                routed.owing.add(conversation)
        elif stored is Stored.NEW and not incoming.command:
            routed.unaddressed.append(incoming)

    def _owe(self, conversation: ConversationId, message: Message, reason: AttentionReason) -> bool:
        """Once for each message and bot, whatever is replayed or edited."""
        db, now = self._db, self._deployment.clock()
        for earlier in verdicts.on(db, conversation.chat, message.id):
            joined_in = earlier.turn is not None and not turns.ended_silently(db, earlier.turn)
            if earlier.bot == conversation.bot and (
                joined_in or earlier.reason in (*verdicts.ADDRESSED, *verdicts.LAPSED)
            ):
                return False
        is_bot = message.sender.kind == "bot"
        if (
            is_bot
            and verdicts.answers_to_bots(db, conversation.chat, now - DAY, BOT_EXCHANGES)
            >= BOT_EXCHANGES
        ):
            reason = AttentionReason.BOT_LOOP
        elif now - message.date > pending.LIFETIME:
            reason = AttentionReason.STALE
        verdicts.put(
            db, AttentionVerdict(conversation.chat, message.id, conversation.bot, now, reason)
        )
        if is_owed := reason in verdicts.ADDRESSED:
            pending.add(
                db, conversation, message.sender.id, min(message.date, now), message=message.id
            )
        return is_owed

    def _is_backlog(self, events: Sequence[Event]) -> bool:
        dates = [
            max(event.message.date, event.message.edited)
            for event in events
            if isinstance(event, IncomingMessage)
        ]
        return len(events) >= BACKLOG_SIZE or (
            bool(dates) and self._deployment.clock() - max(dates) > BACKLOG_AGE
        )


@contextmanager
def _skipping_faults() -> Iterator[None]:
    """An event that our code trips over would be offered again for ever, and no chat would be heard."""
    try:
        yield
    except (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError):
        log.exception("one event could not be handled, and is skipped")


def _redacted(value: T, redact: Callable[[str], str]) -> T:
    """Every text in an event, however deep: a pasted secret may be a caption, a file's name or an argument."""
    if isinstance(value, str):
        return redact(value)  # type: ignore[return-value]
    if not is_dataclass(value) or isinstance(value, type):
        return value
    parts = ((name, getattr(value, name)) for name in value.__dataclass_fields__)
    changes = {
        name: clean
        for name, part in parts
        if part and (clean := _redacted(part, redact)) is not part
    }
    return replace(value, **changes) if changes else value


def _moved(message: Message, chat: int) -> Message:
    reply_to = message.reply_to and message.reply_to - EARLIER_ERA
    return replace(message, chat=chat, id=message.id - EARLIER_ERA, reply_to=reply_to)
