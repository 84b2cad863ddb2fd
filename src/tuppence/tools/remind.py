"""`remind`: words to post later, or a note that wakes the bot later."""

import asyncio
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, time, timedelta
from itertools import islice, pairwise
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import Field

from tuppence.archive import chats, debts, reminders
from tuppence.archive.database import StorageError
from tuppence.archive.reminders import Reminder
from tuppence.config.phrases import phrase
from tuppence.config.values import seconds
from tuppence.context.lines import contain, moment, note
from tuppence.deployment import Deployment
from tuppence.tools.scene import Output, Scene, ToolError
from tuppence.tools.tool import tool

log = logging.getLogger(__name__)

PER_MEMBER = 10  # in one chat
SHORTEST_REPEAT = 3600
FURTHEST = 10 * 365 * 86400
LATE = 120
LONGEST_SLEEP = 3600  # Timers do not notice the clock being set, or the machine having slept.
FORMS = 'when is like "90m", "18:30", "2027-03-01 09:00" or a cron line'


class Reminders:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment, self._db = deployment, deployment.db
        self._changed = asyncio.Event()

        @tool("Post text later; when: 90m, HH:MM, ISO time or cron. think: wake you instead. No arguments: list.")
        async def remind(
            scene: Scene,
            text: Annotated[str, Field(max_length=1000)] = "",
            when: str = "",
            think: bool = False,
            cancel: int = 0,
        ) -> Output:
            if scene.charge.member is None or scene.asked is None:
                raise ToolError("only a member who addresses you can have reminders changed")
            own = reminders.of(self._db, scene.seat.chat, scene.charge.member)
            if cancel:
                return self._cancel(own, cancel)
            if text or when:
                return self._add(scene, scene.charge.member, own, text, when, think)
            return Output("\n".join(_listed(reminder, scene.reader.zone) for reminder in own) or "they have none")

        self.tool = remind

    def resume(self) -> None:
        self._deployment.background.spawn(self._keep_time())

    def _add(self, scene: Scene, member: int, own: list[Reminder], text: str, when: str, think: bool) -> Output:
        if not text.strip():
            raise ToolError("text is missing")
        due, cron = read_when(when, self._deployment.clock(), scene.reader.zone)
        # After a crash the model may ask again for what it has already set.
        reminder = next(
            (r for r in own if (r.message, r.text, r.cron) == (scene.asked, text, cron) and abs(r.due - due) < LATE),
            None,
        )
        if not reminder:
            if len(own) >= PER_MEMBER:
                raise ToolError(f"they already have {PER_MEMBER} reminders; cancel one first")
            reminder = Reminder(*scene.seat, member, scene.asked, text, due, cron, think)
            reminder = reminder._replace(id=reminders.add(self._db, reminder))
            self._changed.set()
        return Output(_listed(reminder, scene.reader.zone))

    def _cancel(self, own: list[Reminder], number: int) -> Output:
        if not (found := [reminder for reminder in own if reminder.id == number]):
            raise ToolError(f"they have no reminder {number}")
        reminders.move(self._db, found[0], None)
        return Output("cancelled")

    async def _keep_time(self) -> None:
        while True:
            self._changed.clear()
            reminder = reminders.soonest(self._db)
            wait = min(reminder.due - self._deployment.clock(), LONGEST_SLEEP) if reminder else LONGEST_SLEEP
            if reminder and wait <= 0:
                try:
                    self._fire(reminder)
                except StorageError as error:
                    log.warning("a reminder has to wait: %s", error)
                    wait = LATE / 2
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), max(wait, 0.001))

    def _fire(self, reminder: Reminder) -> None:
        """One transaction posts it and moves it on, so it fires once however many times it was missed."""
        deployment, db, seat, now = self._deployment, self._db, reminder.seat, self._deployment.clock()
        if seat.chat not in deployment.served or seat.bot not in deployment.bots:
            reminders.move(db, reminder, None)
            return
        chat = deployment.served[seat.chat]
        zone, late = ZoneInfo(chat.timezone), now - reminder.due > LATE
        with db.transaction():
            reminders.move(db, reminder, next(_times(reminder.cron, now, zone), None) if reminder.cron else None)
            if chats.state(db, seat.chat).paused:
                return
            if reminder.thinks:
                lateness = f" It was due {moment(reminder.due, zone)}: say that it is late." if late else ""
                heading = note(f"It is {moment(now, zone)}.{lateness} Act on this reminder, set at a member's request:")
                debts.add(db, seat, reminder.member, now, note=f"{heading} {contain(reminder.text)}")
                deployment.wake(seat)
            else:
                key = "reminder-late" if late else "reminder"
                text = phrase(chat.language, key, text=reminder.text, due=moment(reminder.due, zone))
                deployment.outbox.notify(
                    f"reminder {reminder.id} {reminder.due}", seat, text, reminder.message, notice=False
                )


def read_when(when: str, now: float, zone: ZoneInfo) -> tuple[float, str | None]:
    """The first time, and the cron line if it recurs."""
    when, today = when.strip().removeprefix("in ").removeprefix("+"), datetime.fromtimestamp(now, zone)
    try:
        if len(when.split()) == 5:
            times = list(islice(_times(when, now, zone), 30))
            if any(later - earlier < SHORTEST_REPEAT for earlier, later in pairwise(times)):
                raise ToolError("a reminder may repeat at most hourly")
            return times[0], when
        if re.fullmatch(r"\d?\d:\d\d", when):
            at = datetime.combine(today, time.fromisoformat(when.zfill(5)), zone)
            due = (at if at > today else at + timedelta(days=1)).timestamp()
        elif re.match(r"\d{4}-", when):
            at = datetime.fromisoformat(when)
            due = at.replace(tzinfo=at.tzinfo or zone).timestamp()
        else:
            due = now + seconds(when)
    except (ValueError, IndexError, CronSimError):
        raise ToolError(FORMS) from None
    if not now < due < now + FURTHEST:
        raise ToolError(f"that is past, or too far off; it is now {moment(now, zone)}")
    return due, None


def _times(cron: str, now: float, zone: ZoneInfo) -> Iterator[float]:
    return (at.timestamp() for at in CronSim(cron, datetime.fromtimestamp(now, zone)))


def _listed(reminder: Reminder, zone: ZoneInfo) -> str:
    repeats = f", then {reminder.cron}" if reminder.cron else ""
    return f"reminder {reminder.id}, {moment(reminder.due, zone)}{repeats}: {contain(reminder.text)}"
