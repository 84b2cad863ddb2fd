"""Keeps members' reminders, and fires each when it falls due."""

import asyncio
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

from cachetools import TTLCache
from cronsim import CronSim

from tuppence.archive import reminders
from tuppence.archive.chats import set_paused
from tuppence.archive.database import Database, StorageError
from tuppence.archive.erasing import hiding
from tuppence.archive.erasing.hiding import Cause
from tuppence.archive.reminders import Reminder
from tuppence.context.lines import contain, moment, note
from tuppence.core.background import wait_for_event
from tuppence.core.chat import HOUR, Clock, ConversationId
from tuppence.core.messenger import Entity
from tuppence.services.bots import Bots
from tuppence.services.chats import Chats
from tuppence.services.inbox import Inbox
from tuppence.services.outbox import Outbox

log = logging.getLogger(__name__)

LATE = 120  # seconds
STORAGE_PAUSE = 60
MEMBERSHIP_WAIT = 3
LONGEST_SLEEP = HOUR  # Timers do not notice the clock being set, or the machine having slept.
MENTION = re.compile(r"\[([^][\n]+)\]\(tg://user\?id=(\d{1,16})\)")


class ReminderScheduler:
    def __init__(
        self, db: Database, chats: Chats, bots: Bots, inbox: Inbox, outbox: Outbox, clock: Clock
    ) -> None:
        self._db = db
        self._chats = chats
        self._bots = bots
        self._inbox = inbox
        self._outbox = outbox
        self._clock = clock
        self._changed = asyncio.Event()
        self._recently_in = TTLCache[tuple[int, int], bool](1000, 10, clock)  # chat and member

    def add(self, reminder: Reminder) -> Reminder:
        """Stores a reminder, and returns it with its id."""
        self._changed.set()
        return reminder._replace(id=reminders.add(self._db, reminder))

    def of(self, chat: int, member: int) -> list[Reminder]:
        return reminders.of(self._db, chat, member)

    def cancel(self, reminder: Reminder) -> None:
        reminders.move(self._db, reminder, None)

    def set_paused(self, chat: int, is_paused: bool) -> None:
        """Pauses a chat, or ends its pause and lets out all that has waited for that."""
        set_paused(self._db, chat, is_paused)
        if not is_paused:
            self._inbox.end_pause(chat)
            self._changed.set()

    async def run(self) -> None:
        while True:
            self._changed.clear()
            reminder = reminders.soonest(self._db)
            wait = min(reminder.due - self._clock(), LONGEST_SLEEP) if reminder else LONGEST_SLEEP
            if reminder and wait <= 0:
                try:
                    await self._fire_if_wanted(reminder)
                except StorageError as error:
                    log.warning("a reminder has to wait: %s", error)
                    wait = STORAGE_PAUSE
            await wait_for_event(self._changed, max(wait, 0.001))

    async def _fire_if_wanted(self, reminder: Reminder) -> None:
        """Fires a reminder, or removes all of them if their member is no longer in the chat."""
        if await self._is_shut_out(reminder):
            reminders.remove_all(self._db, reminder.chat, reminder.member)
        elif reminders.get(self._db, reminder.id) == reminder:  # It may have gone meanwhile.
            self._fire(reminder)

    async def _is_shut_out(self, reminder: Reminder) -> bool:
        is_person_in_group = reminder.member > 0 > reminder.chat
        if not is_person_in_group or reminder.chat not in self._chats:
            return False
        key = (reminder.chat, reminder.member)
        if key not in self._recently_in:
            messenger = self._bots[self._conversation(reminder).bot].messenger
            with suppress(TimeoutError):
                async with asyncio.timeout(MEMBERSHIP_WAIT):
                    if await messenger.is_shut_out(*key):
                        return True
            self._recently_in[key] = True
        return False

    def _fire(self, reminder: Reminder) -> None:
        """Posts a reminder and moves it on in one transaction, so that it fires only once."""
        chat = reminder.chat
        if chat not in self._chats:
            self.cancel(reminder)
            return
        if not reminder.cron and self._chats.is_paused(chat):
            return
        later = None
        if reminder.cron:
            later = next(cron_times(reminder.cron, self._clock(), self._chats.zone(chat)), None)
        with self._db.transaction():
            reminders.move(self._db, reminder, later)
            is_silenced = hiding.is_ignored(self._db, chat, reminder.member, Cause.ADMIN)
            if is_silenced or self._chats.is_paused(chat):
                return
            if reminder.thinks:
                self._wake_the_bot(reminder)
            else:
                self._post(reminder)

    def _wake_the_bot(self, reminder: Reminder) -> None:
        zone = self._chats.zone(reminder.chat)
        heading = f"It is {moment(self._clock(), zone)}."
        if self._is_late(reminder):
            heading += f" It was due {moment(reminder.due, zone)}: say that it is late."
        heading += " Act on this reminder, set at a member's request:"
        text = f"{note(heading)} {contain(reminder.text)}"
        conversation = self._conversation(reminder)
        self._inbox.add_reminder(conversation, reminder.member, reminder.message, text)

    def _post(self, reminder: Reminder) -> None:
        chat = reminder.chat
        key = "reminder-late" if self._is_late(reminder) else "reminder"
        due = moment(reminder.due, self._chats.zone(chat))
        # The bell mentions the member, who may have no username, and whose request may be gone.
        bell = f"[⏰](tg://user?id={reminder.member})" if reminder.member > 0 > chat else "⏰"
        words = self._chats.phrase(chat, key, bell=bell, text=reminder.text, due=due)
        text, mentions = split_mentions(words)
        self._outbox.notify(
            f"reminder {reminder.id} {reminder.due}",
            self._conversation(reminder),
            text,
            reminder.message,
            notice=hiding.is_ignored(self._db, chat, reminder.member),  # No model sees a notice.
            mentions=mentions,
            member=reminder.member,
            outlasts_pause=not reminder.cron,
        )

    def _is_late(self, reminder: Reminder) -> bool:
        return self._clock() - reminder.due > LATE

    def _conversation(self, reminder: Reminder) -> ConversationId:
        """Where it fires. The owner may have given the chat to another bot since it was set."""
        bots = [bot.id for bot in self._bots.in_chat(reminder.chat)]
        return reminder.conversation._replace(bot=reminder.bot if reminder.bot in bots else bots[0])


def cron_times(cron: str, now: float, zone: ZoneInfo) -> Iterator[float]:
    """The times after `now` that a cron line names."""
    times = (at.timestamp() for at in CronSim(cron, datetime.fromtimestamp(now, zone)))
    # In the hour that repeats when the clocks go back, CronSim starts with a time that is past.
    return (at for at in times if at > now)


def split_mentions(text: str) -> tuple[str, list[Entity]]:
    """Takes the links to members out of a reminder's text, which is otherwise no Markdown."""
    plain = ""
    mentions = []
    end = 0
    for found in MENTION.finditer(text):
        plain += text[end : found.start()]
        mentions.append(Entity("text_mention", _units(plain), _units(found[1]), user=int(found[2])))
        plain += found[1]
        end = found.end()
    return plain + text[end:], mentions


def _units(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2
