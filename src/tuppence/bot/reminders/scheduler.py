"""Keeps members' reminders, and fires each when it falls due."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from tuppence.archive.database import Database, StorageError
from tuppence.archive.erasing import hiding
from tuppence.archive.erasing.hiding import Cause
from tuppence.archive.figures.reports import name_of
from tuppence.archive.talk.chats import set_paused
from tuppence.archive.work import reminders
from tuppence.archive.work.reminders import Reminder
from tuppence.bot.reminders.wording import how_often
from tuppence.context.lines import contain, moment, note
from tuppence.context.recurrence import coming_times
from tuppence.core.background import wait_for_event
from tuppence.core.chat import HOUR, Clock, ConversationId
from tuppence.core.log import log
from tuppence.services.bots import Bots
from tuppence.services.chats import Chats
from tuppence.services.inbox import Inbox
from tuppence.services.outbox import Outbox

LATE = 120  # seconds
STORAGE_PAUSE = 60
MEMBERSHIP_WAIT = 3
LONGEST_SLEEP = HOUR  # Timers do not notice the clock being set, or the machine having slept.


@dataclass
class ReminderScheduler:
    db: Database
    chats: Chats
    bots: Bots
    inbox: Inbox
    outbox: Outbox
    clock: Clock
    # What a reminder that a command has set does, by that command. It gets the bot to send with.
    reports: dict[str, Callable[[Reminder, int], Coroutine[None, None, None]]] = field(
        default_factory=dict
    )
    _changed: asyncio.Event = field(default_factory=asyncio.Event)
    _is_aligned: bool = False  # with the chats' zones

    def save(self, reminder: Reminder) -> Reminder:
        self._changed.set()
        return reminders.save(self.db, reminder)

    def repeat(self, where: ConversationId, member: int, command: str, rule: str) -> None:
        """Sets a reminder that carries out one of the `reports` again and again."""
        due = next(coming_times(rule, self.clock(), self.chats.zone(where.chat)))
        self.save(Reminder(*where, member, None, command, due, rule, thinks=False))

    def follow_zones(self) -> None:
        """To be called when a chat's time zone may have changed."""
        self._is_aligned = False
        self._changed.set()

    def set_paused(self, chat: int, is_paused: bool) -> None:
        """Pauses a chat, or ends its pause and lets out all that has waited for that."""
        set_paused(self.db, chat, is_paused)
        if not is_paused:
            self.inbox.end_pause(chat)
            self._changed.set()

    def see_off(self, chat: int, member: int) -> None:
        """Removes the reminders of one who has left. The group may count on those that repeat."""
        with self.db.transaction():
            theirs = reminders.of(self.db, chat, member)
            for reminder in theirs:
                reminders.remove(self.db, reminder)
            repeating = [reminder for reminder in theirs if reminder.rule]
            if repeating and not hiding.is_ignored(self.db, chat, member, Cause.ADMIN):
                # Their words are left out: they may be why the member was removed.
                rules = "\n".join(
                    how_often(each.rule or "", self.chats[chat].language) for each in repeating
                )
                name = name_of(self.db, chat, member)
                text = self.chats.phrase(chat, "reminder-left", name=name, rules=rules)
                first = repeating[0]
                self.outbox.notify(f"left {first.id}", self._where(first), text, first.message)

    async def run(self) -> None:
        while True:
            self._changed.clear()
            try:
                wait = await self._fire_next()
            except StorageError as error:
                log.warning("a reminder has to wait: %s", error)
                wait = STORAGE_PAUSE
            await wait_for_event(self._changed, min(max(wait, 0.001), LONGEST_SLEEP))

    async def _fire_next(self) -> float:
        """Fires the soonest reminder if it is due. Returns the seconds to wait."""
        if not self._is_aligned:
            with self.db.transaction():
                self._align()
            self._is_aligned = True
        if not (reminder := reminders.soonest(self.db)):
            return LONGEST_SLEEP
        if (wait := reminder.due - self.clock()) > 0:
            return wait
        if reminder.chat not in self.chats:
            reminders.remove(self.db, reminder)
        elif await self._has_left(reminder):
            self.see_off(reminder.chat, reminder.member)
        else:
            self._fire(reminder)
        return 0

    def _align(self) -> None:
        """Moves each reminder that is not due at one of its next times in its chat's zone.

        That also brings back one that last fired while the clock was far ahead.
        """
        now = self.clock()
        for reminder in reminders.of(self.db):
            if reminder.due > now and reminder.chat in self.chats:
                zone = self.chats.zone(reminder.chat)
                coming = []
                if reminder.rule:
                    coming = list(islice(coming_times(reminder.rule, now, zone), 2))
                elif reminder.local:
                    coming = [
                        datetime.fromisoformat(reminder.local).replace(tzinfo=zone).timestamp()
                    ]
                if coming and reminder.due not in coming:
                    reminders.save(self.db, reminder._replace(due=coming[0]))

    async def _has_left(self, reminder: Reminder) -> bool:
        if reminder.member > 0 > reminder.chat:  # a person, in a group
            messenger = self.bots[self._where(reminder).bot].messenger
            with suppress(TimeoutError):
                async with asyncio.timeout(MEMBERSHIP_WAIT):
                    return await messenger.is_shut_out(reminder.chat, reminder.member)
        return False

    def _fire(self, reminder: Reminder) -> None:
        """Posts a reminder and moves it on in one transaction, so that it fires only once."""
        chat, now, zone = reminder.chat, self.clock(), self.chats.zone(reminder.chat)
        with self.db.transaction():
            if reminders.soonest(self.db) != reminder:  # It has gone or moved meanwhile.
                return
            if reminder.rule and (later := next(coming_times(reminder.rule, now, zone), None)):
                reminders.save(self.db, reminder._replace(due=later))
            else:
                reminders.remove(self.db, reminder)
            is_silenced = hiding.is_ignored(self.db, chat, reminder.member, Cause.ADMIN)
            if is_silenced or self.chats.is_paused(chat):
                return
            command, _, _ = reminder.text.partition(" ")
            if reminder.message is None and (report := self.reports.get(command)):
                self.outbox.background.spawn(report(reminder, self._where(reminder).bot))
                return
            deliver = self._wake_the_bot if reminder.thinks else self._post
            deliver(reminder, is_late=now - reminder.due > LATE)

    def _wake_the_bot(self, reminder: Reminder, is_late: bool) -> None:
        zone = self.chats.zone(reminder.chat)
        heading = f"It is {moment(self.clock(), zone)}."
        if is_late:
            heading += f" It was due {moment(reminder.due, zone)}: say that it is late."
        heading += " Act on this reminder, set at a member's request:"
        text = f"{note(heading)} {contain(reminder.text)}"
        self.inbox.add_reminder(self._where(reminder), reminder.member, reminder.message, text)

    def _post(self, reminder: Reminder, is_late: bool) -> None:
        chat, member, text = reminder.chat, reminder.member, reminder.text
        words = self.chats.phrase(
            chat,
            "reminder-late" if is_late else "reminder",
            # The bell mentions the member, who may have no username, and whose request may be gone.
            bell=f"[⏰](tg://user?id={member})" if member > 0 > chat else "⏰",
            text=f"\n{text}" if "\n" in text else text,  # A list or a block needs its own line.
            due=datetime.fromtimestamp(reminder.due, self.chats.zone(chat)),
        )
        self.outbox.notify(
            f"reminder {reminder.id} {reminder.due}",
            self._where(reminder),
            words,
            reminder.message,
            notice=hiding.is_ignored(self.db, chat, member),  # No model sees a notice.
            markdown=True,
            member=member,
            outlasts_pause=not reminder.rule,
        )

    def _where(self, reminder: Reminder) -> ConversationId:
        """Where it fires. The owner may have given the chat to another bot since it was set."""
        bots = [bot.id for bot in self.bots.in_chat(reminder.chat)]
        return reminder.conversation._replace(bot=reminder.bot if reminder.bot in bots else bots[0])
