"""`remind`: words to post later, or a note that wakes the bot later."""

from datetime import datetime
from itertools import islice, pairwise, takewhile
from typing import Annotated
from zoneinfo import ZoneInfo

from cronsim import CronSimError
from pydantic import BeforeValidator, Field

from tuppence.archive.reminders import Reminder
from tuppence.bot.reminders.scheduler import ReminderScheduler, cron_times, split_mentions
from tuppence.bot.tools.askers import asker_of, askers
from tuppence.bot.tools.context import Effect, Output, Tool, ToolContext, ToolError
from tuppence.bot.tools.posting import as_posted
from tuppence.bot.tools.tool import tool
from tuppence.context.lines import contain, moment
from tuppence.context.targets import names_nobody
from tuppence.context.times import UnclearTime, read_when
from tuppence.core.chat import DAY, HOUR

PER_MEMBER = 10  # in one chat
SHORTEST_REPEAT = HOUR
FURTHEST = 10 * 365 * DAY

DESCRIPTION = (
    "Post text later, pinging the asker. when: 20m, tomorrow 18:30, a date and time, "
    "every Mon 9am, or cron. think: wake you with text instead. "
    "cancel: a reminder's number. No arguments: list them."
)
ALIASES = {"message": "text", "time": "when", "at": "when", "in": "when"}


def _zero_for_none(number: object) -> object:
    """Models that fill in every argument write "none" or -1 in one that they do not need."""
    return 0 if number == -1 or names_nobody(str(number)) else number


def remind_tool(scheduler: ReminderScheduler) -> Tool:
    @tool(DESCRIPTION, without=["reply_to"], aliases=ALIASES, acts=True)
    async def remind(
        context: ToolContext,
        text: Annotated[str, Field(max_length=1000)] = "",
        when: str = "",
        think: bool = False,
        cancel: Annotated[int, BeforeValidator(_zero_for_none)] = 0,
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
    if not think:
        text = as_posted(context, text)
    if not text.strip():
        raise ToolError("text is missing")
    due, cron = schedule_of(when, now, context.reader.zone)
    new = Reminder(*context.conversation, asker.member, asker.question, text, due, cron, think)
    own = scheduler.of(context.conversation.chat, asker.member)
    for old in own:
        # After a crash the model may ask again. A delay then ends later, by the time gone by.
        is_same_time = 0 <= due - old.due <= abs(now - asker.date)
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


def schedule_of(when: str, now: float, zone: ZoneInfo) -> tuple[float, str | None]:
    """A reminder's first time, and its cron line if it recurs."""
    try:
        meant = read_when(when, datetime.fromtimestamp(now, zone))
    except UnclearTime as error:
        raise ToolError(f"when: {error}") from None
    if isinstance(meant, str):
        return _first_of(meant, now, zone), meant
    if not now < meant.timestamp() < now + FURTHEST:
        raise ToolError(f"that is past, or too far off; it is now {moment(now, zone)}")
    return meant.timestamp(), None


def _first_of(cron: str, now: float, zone: ZoneInfo) -> float:
    try:
        coming = takewhile(lambda at: at < now + FURTHEST, cron_times(cron, now, zone))
        times = list(islice(coming, 30))
    except CronSimError as error:
        raise ToolError(f"when: that is no cron line ({error})") from None
    if not times:
        raise ToolError("when: that cron line never falls due")
    if any(later - earlier < SHORTEST_REPEAT for earlier, later in pairwise(times)):
        raise ToolError("a reminder may repeat at most hourly")
    return times[0]


def _listed(reminder: Reminder, zone: ZoneInfo) -> str:
    repeats = f", then {reminder.cron}" if reminder.cron else ""
    text, _ = split_mentions(reminder.text)
    return f"reminder {reminder.id}, {moment(reminder.due, zone)}{repeats}: {contain(text)}"
