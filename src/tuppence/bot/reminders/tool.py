"""`remind`: words to post later, or a note that wakes the bot later."""

from typing import Annotated, Any

from pydantic import Field

from tuppence.archive.work import reminders
from tuppence.archive.work.reminders import Reminder
from tuppence.bot.reminders.scheduler import ReminderScheduler
from tuppence.bot.reminders.wording import schedule, without_mentions
from tuppence.bot.tools.context import Effect, Output, Tool, ToolContext
from tuppence.bot.tools.posting import as_posted
from tuppence.bot.tools.tool import tool
from tuppence.context.lines import contain, moment
from tuppence.context.recurrence import FURTHEST, LOOKS_LIKE_A_RULE, checked_rule, coming_times
from tuppence.context.times import read_duration, read_moment
from tuppence.core.errors import ToolFailure

PER_MEMBER = 10  # in one chat

DESCRIPTION = (
    "Post text later, pinging the asker. when, in chat time: 20m, Fri 18:30, 2027-03-01 09:00, "
    "cron or RRULE. think: wake you with text instead. "
    "cancel: a reminder's number; with when, moves it. No arguments: list them."
)
FORMS = (
    'Write it like "90m", "2027-03-01 09:00", "0 9 * * 1-5" '
    'or "RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=FR;BYHOUR=9"'
)


def remind_tool(scheduler: ReminderScheduler) -> Tool:
    db = scheduler.db

    @tool(DESCRIPTION, acts=True)
    async def remind(
        context: ToolContext,
        text: Annotated[str, Field(max_length=1000)] = "",
        when: Annotated[str, Field(max_length=300)] = "",
        think: bool = False,
        cancel: int = 0,
    ) -> Output:
        members = {asker.member for asker in context.askers}
        in_chat = reminders.of(db, context.conversation.chat)
        theirs = [each for each in in_chat if each.member in members]
        old = next((each for each in theirs if each.id == cancel), None)
        if cancel > 0 and not old:  # A model that fills in every argument may write -1.
            raise ToolFailure(f"they have no reminder {cancel}")
        if not (text or when or old):
            return Output(_list(context, theirs))
        if old and not when and text in ("", without_mentions(old.text)):
            reminders.remove(db, old)
            return Output("cancelled", effect=Effect.DONE)
        if old and not text:
            new = old._replace(**_timing(context, when))
        else:
            new = _new(context, text, when, think or bool(old and old.thinks), old, theirs)
        return Output(_line(context, scheduler.save(new)), effect=Effect.DONE)

    return remind


def _new(
    context: ToolContext,
    words: str,
    when: str,
    think: bool,
    old: Reminder | None,
    theirs: list[Reminder],
) -> Reminder:
    """The reminder to save. It has the id of any that it replaces or repeats."""
    asker, text = context.asker_of(words)
    if not (text := text.strip() if think else as_posted(context, text)):
        raise ToolFailure("text is missing")
    timing = _timing(context, when)
    new = Reminder(
        *context.conversation, asker.member, asker.question, text, thinks=think, **timing
    )
    own = [each for each in theirs if each.member == asker.member]
    if old:
        if old not in own:
            raise ToolFailure(f"they have no reminder {old.id}")
        return new._replace(id=old.id)
    for twin in own:
        # After a crash the model may ask again. A delay then ends later, by the time gone by.
        is_same_time = 0 <= new.due - twin.due <= abs(context.clock() - asker.date)
        if is_same_time and (twin.message, twin.text) == (new.message, new.text):
            return twin
    if len(own) >= PER_MEMBER:
        raise ToolFailure(f"they already have {PER_MEMBER} reminders; cancel one first")
    return new


def _timing(context: ToolContext, when: str) -> dict[str, Any]:
    """The fields of a reminder that say when it comes."""
    now, zone = context.clock(), context.reader.zone
    rule = local = None
    try:
        if delay := read_duration(when):
            due = now + delay
        elif LOOKS_LIKE_A_RULE.search(when := when.removeprefix("cron").strip(": ")):
            rule = checked_rule(when, context.now)
            due = next(coming_times(rule, now, zone), 0)
        else:
            at = read_moment(when, context.now)
            local = f"{at:%FT%T}" if at.tzinfo is zone else None
            due = at.timestamp()
    except (ValueError, OverflowError) as error:
        raise ToolFailure(f"when: {error}. {FORMS}") from None
    if not 0 < due - now < FURTHEST.total_seconds():
        raise ToolFailure(f"that is past, or too far off; it is now {moment(now, zone)}")
    return {"due": due, "rule": rule, "local": local}


def _list(context: ToolContext, listed: list[Reminder]) -> str:
    labels = context.line_index.labels
    lines = [f"{_line(context, each)} (for {labels[each.member][1]})" for each in listed]
    return "\n".join(lines) or "the asker has none; an admin's /reminders shows everyone's"


def _line(context: ToolContext, reminder: Reminder) -> str:
    when = schedule(reminder, context.reader.zone)
    return f"reminder {reminder.id}, {when}: {contain(without_mentions(reminder.text))}"
