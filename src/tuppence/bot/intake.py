"""Stores a batch of events and what each asks of the bots. Only then may it be acknowledged."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tuppence.archive.database import Database
from tuppence.archive.talk import places, polls
from tuppence.archive.talk.chats import set_muted
from tuppence.archive.talk.messages import Stored
from tuppence.archive.work import verdicts
from tuppence.bot import feedback
from tuppence.bot.attention.addressing import addressees
from tuppence.bot.attention.gates import Gates
from tuppence.bot.commands.dispatch import Commands
from tuppence.bot.reminders.scheduler import ReminderScheduler
from tuppence.bot.setups import Setups
from tuppence.bot.storing import Storing
from tuppence.config.secrets import Secrets, redacted, without_keys
from tuppence.core.chat import EARLIER_ERA, HOUR, Clock, ConversationId, Message, is_private
from tuppence.core.log import log
from tuppence.core.messenger import (
    ButtonPressed,
    Event,
    IncomingMessage,
    MembersJoined,
    MessagePinned,
    Migrated,
    PollCounted,
    PostingRightChanged,
    Reacted,
    TimerChanged,
    TopicNamed,
    Voted,
    is_whisper,
)
from tuppence.services import numbering
from tuppence.services.bots import Bot, Bots
from tuppence.services.chats import Chats
from tuppence.services.inbox import Inbox

ALBUM_WAIT = 1.0  # for the rest of it
BACKLOG_WAIT = 0.5  # for the next batch
BACKLOG_AGE = 60  # A message this old on arrival is part of a backlog, as is a nearly full batch.
BACKLOG_SIZE = 90
STRANGERS_LOGGED = 1000
FAULTS = (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError)


@dataclass
class Routed:
    """What is to be done once the batch is stored."""

    commands: list[IncomingMessage | ButtonPressed | PostingRightChanged] = field(
        default_factory=list
    )
    unaddressed: list[IncomingMessage] = field(default_factory=list)
    owing: set[ConversationId] = field(default_factory=set)
    unfinished: set[ConversationId] = field(default_factory=set)


@dataclass
class Intake:
    db: Database
    chats: Chats
    bots: Bots
    storing: Storing
    setups: Setups
    inbox: Inbox
    gates: Gates
    commands: Commands
    reminders: ReminderScheduler
    secrets: Secrets
    clock: Clock
    _strangers: set[int] = field(default_factory=set)

    async def receive(self, bot: Bot, events: Sequence[Event]) -> None:
        """Takes in a batch. It is safe to repeat, and must be repeated if it raises."""
        served = None
        # When a command pairs a group, the batch may also hold that group's first question.
        while served != len(self.chats):
            served = len(self.chats)
            await self._receive(bot, events)
        await asyncio.sleep(0)  # The turns that it woke need not wait for the disk.
        await self.db.sync()

    async def resume(self) -> None:
        """Takes up the help desks' questions that the last run stored, but had not yet judged."""
        for chat in self.chats:
            for message in verdicts.unjudged(self.db, chat, int(self.clock() - HOUR)):
                if self.chats.is_desk(message.place):
                    self.gates.hear(IncomingMessage(message))

    async def _receive(self, bot: Bot, events: Sequence[Event]) -> None:
        routed = Routed()
        with self.db.transaction():
            for event in events:
                try:
                    self._take(bot, self._without_secrets(event), routed)
                except FAULTS:  # It would be offered again for ever.
                    log.exception("one event could not be handled, and is skipped")
        try:
            served = len(self.chats)
            for incoming in routed.commands:
                await self.commands.run(bot, incoming)
                if len(self.chats) > served:  # The rest may be about messages not stored yet.
                    break
        finally:
            for conversation in routed.owing:
                self.inbox.wake(conversation)
        self.inbox.hold(routed.unfinished, ALBUM_WAIT)
        if self._is_backlog(events):  # Its questions share turns, and do not get one a batch.
            self.inbox.hold(self.inbox.awake, BACKLOG_WAIT)
        for incoming in routed.unaddressed:
            self.gates.hear(incoming)

    def _without_secrets(self, event: Event) -> Event:
        """Redacts known secrets, and in an owner's chat whatever looks like a new key."""
        event = redacted(event, self.secrets.redact)
        if isinstance(event, IncomingMessage) and self.chats.is_owners(event.message.chat):
            return redacted(event, without_keys)
        return event

    def _take(self, bot: Bot, event: Event, routed: Routed) -> None:
        match event:
            case Migrated(old, new):
                self.chats.migrate(old, new)
                waiting = self.inbox.waiting_conversations()
                routed.owing.update(each for each in waiting if each.chat == new)
            case PostingRightChanged(chat, can_post) if chat in self.chats:
                set_muted(self.db, chat, bot.id, None if can_post else self.clock())
            case PollCounted():
                feedback.count_votes(self.db, self.bots, event, self.clock())
            case Voted():
                polls.vote(self.db, event, self.clock())
            case Reacted(chat) if chat in self.chats:
                feedback.note_reaction(self.db, self.bots, event, self.clock())
            case MembersJoined(chat) if self.bots.serves(bot, chat):
                self.setups.members_joined(event)
            case MessagePinned(pinned) if self.bots.serves(bot, pinned.message.chat):
                self.setups.message_pinned(bot, pinned)
            case TopicNamed(place, name) if place.chat in self.chats:
                places.name_topic(self.db, place, name)
            case TimerChanged(chat, seconds) if chat in self.chats:
                self.setups.timer_changed(chat, seconds)
            case ButtonPressed() | PostingRightChanged(added_by=int()):  # An owner may be pairing.
                routed.commands.append(event)
            case IncomingMessage():
                self._take_message(bot, event, routed)

    def _take_message(self, bot: Bot, incoming: IncomingMessage, routed: Routed) -> None:
        chat = incoming.message.chat
        current_id = self.chats.current_id(chat)
        if current_id not in self.chats:
            self._turn_away(incoming, routed)
        elif bot not in self.bots.in_chat(chat):
            if incoming.command and is_private(chat):  # An owner may ask any bot for its link.
                routed.commands.append(incoming)
        elif is_whisper(incoming.message.id):  # The chat never saw it, so it is not stored.
            routed.commands.append(incoming)
        elif current_id == chat:
            self._store_and_route(bot, incoming, routed)
        elif not incoming.command:
            # It was said before a migration, and heard after a refused send had told of that.
            message = _moved(incoming.message, current_id)
            parent = incoming.parent and _moved(incoming.parent, current_id)
            self._store_and_route(bot, replace(incoming, message=message, parent=parent), routed)

    def _turn_away(self, incoming: IncomingMessage, routed: Routed) -> None:
        chat = incoming.message.chat
        if incoming.command or is_private(chat):  # An owner may be pairing. A stranger is told.
            routed.commands.append(incoming)
        if chat not in self._strangers and len(self._strangers) < STRANGERS_LOGGED:
            self._strangers.add(chat)
            log.info("chat %s is not in telegram.chats, so it is ignored", chat)

    def _store_and_route(self, bot: Bot, incoming: IncomingMessage, routed: Routed) -> None:
        message = incoming.message
        conversation = ConversationId(bot.id, *message.place)
        is_command = self.commands.is_ours(incoming)
        numbering.follow(self.db, message.chat, bot.id)
        self.setups.look_up(bot, message.chat)
        stored = self.storing.store(bot, incoming, hidden=is_command)
        if incoming.removed and stored is Stored.NEW:
            self.reminders.see_off(message.chat, incoming.removed)
        if message.album:
            routed.unfinished.add(conversation)
        if is_command:
            if not message.edited or stored is Stored.EDITED:
                routed.commands.append(incoming)
        elif message.sender.id in self.bots:
            return  # Our bots read each other in the archive, and never wake each other.
        elif addressed := addressees(incoming, self.bots.in_chat(message.chat)):
            reason, bots = addressed
            by_our_clock = replace(message, date=message.date + int(incoming.clock_lead))
            if bot in bots and self.inbox.add_question(conversation, by_our_clock, reason):
                routed.owing.add(conversation)
        elif incoming.command:  # It may be a guess at one of ours.
            routed.commands.append(incoming)
        # A bot's own joining, or a forward of its words, is nothing to remark on.
        elif stored is Stored.NEW and not any(one.member in self.bots for one in incoming.sources):
            routed.unaddressed.append(incoming)

    def _is_backlog(self, events: Sequence[Event]) -> bool:
        said = [event for event in events if isinstance(event, IncomingMessage)]
        newest = max((event.last_date + event.clock_lead for event in said), default=None)
        is_old = newest is not None and self.clock() - newest > BACKLOG_AGE
        return is_old or len(events) >= BACKLOG_SIZE


def _moved(message: Message, chat: int) -> Message:
    reply_to = message.reply_to and message.reply_to - EARLIER_ERA
    return replace(message, chat=chat, id=message.id - EARLIER_ERA, reply_to=reply_to)
