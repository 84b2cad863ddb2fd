"""Stores a batch of events together with what each asks of the bots. Only then may it be acknowledged."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, is_dataclass, replace
from typing import TypeVar

from tuppence.archive import chats, debts, files, messages, turns, verdicts
from tuppence.archive.messages import Stored
from tuppence.archive.verdicts import Reason, Verdict
from tuppence.bot.agent.agent import Agent
from tuppence.bot.attention.addressing import addressees
from tuppence.bot.attention.gates import Gates
from tuppence.bot.commands.dispatch import Commands
from tuppence.core.chat import DAY, EARLIER_ERA, Message, Seat, is_private
from tuppence.core.messenger import Event, Heard, Migrated, Standing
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

    commands: list[Heard] = field(default_factory=list)
    unaddressed: list[Heard] = field(default_factory=list)
    owing: set[Seat] = field(default_factory=set)
    albums: set[Seat] = field(default_factory=set)


class Intake:
    def __init__(self, deployment: Deployment, agent: Agent, gates: Gates, commands: Commands) -> None:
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
            for heard in routed.commands:
                with _skipping_faults():
                    await self._commands.run(bot, heard)
                if len(self._deployment.served) > served:  # The rest may be about messages that are not stored yet.
                    break
        finally:
            for seat in routed.owing:
                self._agent.wake(seat)
        self._agent.hold(routed.albums, ALBUM_WAIT)
        if self._is_backlog(events):  # Its questions should get one answer, not one for each batch.
            self._agent.hold(self._agent.awake, BACKLOG_WAIT)
        for heard in routed.unaddressed:
            self._gates.hear(heard)
        if len(self._deployment.served) > served:  # A group was paired, and the batch may hold its first question.
            await self.receive(bot, events)
        await asyncio.sleep(0)  # The turns that it woke need not wait for the disk.
        await self._db.sync()

    def _take(self, bot: Bot, event: Event, routed: Routed) -> None:
        served = self._deployment.served
        match event:
            case Migrated(old, new):
                served.migrate(old, new)
                routed.owing.update(seat for seat in debts.seats(self._db) if seat.chat == new)
            case Standing(chat, can_post) if chat in served:
                chats.set_muted(self._db, chat, bot.id, None if can_post else self._deployment.clock())
            case Heard(message, parent=parent) if (chat := served.current_id(message.chat)) != message.chat:
                # Said before the migration, and heard after a refused send had told of it.
                if not event.command and bot in self._deployment.bots_in(message.chat):
                    moved = replace(event, message=_moved(message, chat), parent=parent and _moved(parent, chat))
                    self._hear(bot, moved, routed)
            case Heard(message) if message.chat in served and bot in self._deployment.bots_in(message.chat):
                self._hear(bot, event, routed)
            case Heard(message) if message.chat not in served:
                routed.commands += [event] if event.command else []  # An owner may be pairing it.
                if message.chat not in self._strangers and len(self._strangers) < 1000:
                    self._strangers.add(message.chat)
                    log.info("chat %s is not in telegram.chats, so it is ignored", message.chat)

    def _hear(self, bot: Bot, heard: Heard, routed: Routed) -> None:
        db, message, seat = self._db, heard.message, Seat(bot.id, *heard.message.place)
        is_command = self._commands.is_ours(heard)
        chats.seen(db, message.chat, heard.chat_title, bot.id)
        if is_private(message.chat):  # Telegram tells of no first /start, and an alert before it is refused.
            chats.set_muted(db, message.chat, bot.id, None)
        if heard.parent:
            messages.store_parent(db, heard.parent)
        stored = messages.store(db, message, hidden=is_command)
        for carrier, handle in ((message, heard.handle), (heard.parent, heard.parent_handle)):
            if carrier and handle and messages.all_visible(db, carrier.chat, [carrier.id]):  # It may be erased.
                files.keep_handle(db, bot.id, carrier.media, handle)
        if message.album:
            routed.albums.add(seat)
        if is_command:
            routed.commands += [] if message.edited else [heard]
        elif message.sender.id in self._deployment.bots:
            return  # Our bots read each other in the archive, and never wake each other.
        elif addressed := addressees(heard, self._deployment.bots_in(message.chat)):
            if bot in addressed[1] and self._owe(seat, message, addressed[0]):
                routed.owing.add(seat)
        elif stored is Stored.NEW and not heard.command:
            routed.unaddressed.append(heard)

    def _owe(self, seat: Seat, message: Message, reason: Reason) -> bool:
        """Once for each message and bot, whatever is replayed or edited."""
        db, now = self._db, self._deployment.clock()
        for earlier in verdicts.on(db, seat.chat, message.id):
            joined_in = earlier.turn is not None and not turns.ended_silently(db, earlier.turn)
            if earlier.bot == seat.bot and (joined_in or earlier.reason in (*verdicts.ADDRESSED, *verdicts.LAPSED)):
                return False
        is_bot = message.sender.kind == "bot"
        if is_bot and verdicts.answers_to_bots(db, seat.chat, now - DAY, BOT_EXCHANGES) >= BOT_EXCHANGES:
            reason = Reason.BOT_LOOP
        elif now - message.date > debts.LIFETIME:
            reason = Reason.STALE
        verdicts.put(db, Verdict(seat.chat, message.id, seat.bot, now, reason))
        if is_owed := reason in verdicts.ADDRESSED:
            debts.add(db, seat, message.sender.id, min(message.date, now), message=message.id)
        return is_owed

    def _is_backlog(self, events: Sequence[Event]) -> bool:
        dates = [max(event.message.date, event.message.edited) for event in events if isinstance(event, Heard)]
        return len(events) >= BACKLOG_SIZE or (bool(dates) and self._deployment.clock() - max(dates) > BACKLOG_AGE)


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
    changes = {name: clean for name, part in parts if part and (clean := _redacted(part, redact)) is not part}
    return replace(value, **changes) if changes else value


def _moved(message: Message, chat: int) -> Message:
    reply_to = message.reply_to and message.reply_to - EARLIER_ERA
    return replace(message, chat=chat, id=message.id - EARLIER_ERA, reply_to=reply_to)
