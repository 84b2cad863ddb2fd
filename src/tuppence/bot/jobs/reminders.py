"""Fires reminders when they fall due."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim

from tuppence.archive import chats, hiding, pending, reminders
from tuppence.archive.database import StorageError
from tuppence.archive.reminders import Reminder
from tuppence.config.phrases import phrase
from tuppence.context.lines import contain, moment, note
from tuppence.services.deployment import Deployment

log = logging.getLogger(__name__)

LATE = 120
STORAGE_PAUSE = 60
LONGEST_SLEEP = 3600  # Timers do not notice the clock being set, or the machine having slept.


class ReminderScheduler:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment, self._db = deployment, deployment.db
        self._changed = asyncio.Event()

    def resume(self) -> None:
        self._deployment.background.spawn(self._keep_time())

    def look_again(self) -> None:
        self._changed.set()

    async def _keep_time(self) -> None:
        while True:
            self._changed.clear()
            reminder = reminders.soonest(self._db)
            wait = (
                min(reminder.due - self._deployment.clock(), LONGEST_SLEEP)
                if reminder
                else LONGEST_SLEEP
            )
            if reminder and wait <= 0:
                try:
                    self._fire(reminder)
                except StorageError as error:
                    log.warning("a reminder has to wait: %s", error)
                    wait = STORAGE_PAUSE
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), max(wait, 0.001))

    def _fire(self, reminder: Reminder) -> None:
        """One transaction posts it and moves it on, so it fires once however many times it was missed."""
        deployment, db, conversation, now = (
            self._deployment,
            self._db,
            reminder.conversation,
            self._deployment.clock(),
        )
        if conversation.chat not in deployment.served:
            reminders.move(db, reminder, None)
            return
        if conversation.bot not in (
            bots := [bot.id for bot in deployment.bots_in(conversation.chat)]
        ):
            conversation = conversation._replace(
                bot=bots[0]
            )  # The owner has given the chat to another bot.
        chat = deployment.served[conversation.chat]
        zone, late = ZoneInfo(chat.timezone), now - reminder.due > LATE
        with db.transaction():
            reminders.move(
                db,
                reminder,
                next(cron_times(reminder.cron, now, zone), None) if reminder.cron else None,
            )
            if chats.state(db, conversation.chat).paused or hiding.is_ignored(
                db, conversation.chat, reminder.member, by_admin=True
            ):
                return
            if reminder.thinks:
                lateness = (
                    f" It was due {moment(reminder.due, zone)}: say that it is late."
                    if late
                    else ""
                )
                heading = note(
                    f"It is {moment(now, zone)}.{lateness} Act on this reminder, set at a member's request:"
                )
                pending.add(
                    db,
                    conversation,
                    reminder.member,
                    now,
                    note=f"{heading} {contain(reminder.text)}",
                )
                deployment.wake(conversation)
            else:
                key = "reminder-late" if late else "reminder"
                text = phrase(
                    chat.language, key, text=reminder.text, due=moment(reminder.due, zone)
                )
                is_unseen = hiding.is_ignored(
                    db, conversation.chat, reminder.member
                )  # No model is shown a notice.
                deployment.outbox.notify(
                    f"reminder {reminder.id} {reminder.due}",
                    conversation,
                    text,
                    reminder.message,
                    notice=is_unseen,
                )


def cron_times(cron: str, now: float, zone: ZoneInfo) -> Iterator[float]:
    """In the hour that is repeated when the clocks go back, CronSim starts with a time that is past."""
    return (
        at.timestamp()
        for at in CronSim(cron, datetime.fromtimestamp(now, zone))
        if at.timestamp() > now
    )
