"""`remind`: words to post later, or a note that wakes the bot later."""

import re
from datetime import datetime, time, timedelta
from itertools import islice, pairwise, takewhile
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSimError
from pydantic import Field

from tuppence.archive.reminders import Reminder
from tuppence.bot.jobs.reminders import ReminderScheduler, cron_times
from tuppence.bot.tools.askers import asker_of, askers
from tuppence.bot.tools.context import Effect, Output, Tool, ToolContext, ToolError
from tuppence.bot.tools.tool import tool
from tuppence.config.values import seconds
from tuppence.context.lines import contain, moment

PER_MEMBER = 10  # in one chat
SHORTEST_REPEAT = 3600
FURTHEST = 10 * 365 * 86400
FORMS = 'when is like "90m", "18:30", "2027-03-01 09:00" or a cron line'


DESCRIPTION = (
    "Post text later; when: 90m, HH:MM, ISO time or cron. think: wake you instead. "
    "No arguments: list."
)


def remind_tool(scheduler: ReminderScheduler) -> Tool:
    @tool(DESCRIPTION, acts=True)
    async def remind(
        context: ToolContext,
        text: Annotated[str, Field(max_length=1000)] = "",
        when: str = "",
        think: bool = False,
        cancel: int = 0,
    ) -> Output:
        if cancel:
            return _cancel(scheduler, context, cancel)
        if not (text or when):
            return Output(_list(scheduler, context))
        reminder = _add(scheduler, context, text, when, think)
        return Output(_listed(reminder, context.reader.zone), effect=Effect.DONE)

    return remind


def _add(
    scheduler: ReminderScheduler, context: ToolContext, words: str, when: str, think: bool
) -> Reminder:
    now = context.clock()
    asker, text = asker_of(context, words)
    if not text.strip():
        raise ToolError("text is missing")
    due, cron = read_when(when, now, context.reader.zone)
    new = Reminder(*context.conversation, asker.member, asker.question, text, due, cron, think)
    own = scheduler.of(context.conversation.chat, asker.member)
    for old in own:
        # After a crash the model may ask again. A delay then ends later, by the time gone by.
        is_same_time = 0 <= due - old.due <= now - asker.date
        if is_same_time and old._replace(due=due, id=None) == new:
            return old
    if len(own) >= PER_MEMBER:
        raise ToolError(f"they already have {PER_MEMBER} reminders; cancel one first")
    return scheduler.add(new)


def _cancel(scheduler: ReminderScheduler, context: ToolContext, number: int) -> Output:
    for own in _by_request(scheduler, context).values():
        for reminder in own:
            if reminder.id == number:
                scheduler.cancel(reminder)
                return Output("cancelled", effect=Effect.DONE)
    raise ToolError(f"they have no reminder {number}")


def _list(scheduler: ReminderScheduler, context: ToolContext) -> str:
    lists = _by_request(scheduler, context)
    lines = []
    for line, own in lists.items():
        if len(lists) > 1:
            lines.append(f"for line {line}:")
        lines += [_listed(reminder, context.reader.zone) for reminder in own] or ["they have none"]
    return "\n".join(lines)


def _by_request(scheduler: ReminderScheduler, context: ToolContext) -> dict[int, list[Reminder]]:
    """The reminders of each member who is asking, by the line of their last question."""
    last = {asker.member: asker.question for asker in askers(context)}
    return {
        context.line_index.numbers([question])[0]: scheduler.of(context.conversation.chat, member)
        for member, question in last.items()
    }


def read_when(when: str, now: float, zone: ZoneInfo) -> tuple[float, str | None]:
    """The first time, and the cron line if it recurs."""
    when, today = (
        when.strip().removeprefix("in ").removeprefix("+"),
        datetime.fromtimestamp(now, zone),
    )
    try:
        if len(when.split()) == 5:
            times = list(
                islice(takewhile(lambda at: at < now + FURTHEST, cron_times(when, now, zone)), 30)
            )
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


def _listed(reminder: Reminder, zone: ZoneInfo) -> str:
    repeats = f", then {reminder.cron}" if reminder.cron else ""
    return (
        f"reminder {reminder.id}, {moment(reminder.due, zone)}{repeats}: {contain(reminder.text)}"
    )
