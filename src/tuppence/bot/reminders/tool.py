"""`remind`: words to post later, or a note that wakes the bot later."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from tuppence.archive import reminders
from tuppence.archive.reminders import Reminder
from tuppence.bot.reminders.scheduler import ReminderScheduler
from tuppence.bot.reminders.wording import schedule, without_mentions
from tuppence.bot.tools.askers import asker_of, askers
from tuppence.bot.tools.context import Effect, Output, Tool, ToolContext
from tuppence.bot.tools.posting import as_posted
from tuppence.bot.tools.tool import tool
from tuppence.context.lines import contain, moment
from tuppence.context.recurrence import FURTHEST, LOOKS_LIKE_A_RULE, checked_rule, coming_times
from tuppence.context.targets import names_nobody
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

# Models that fill in every argument write "none" or -1 in one that they do not need.
Number = Annotated[int, BeforeValidator(lambda n: 0 if n == -1 or names_nobody(str(n)) else n)]


def remind_tool(scheduler: ReminderScheduler) -> Tool:
    db = scheduler.db

    @tool(DESCRIPTION, acts=True)
    async def remind(
        context: ToolContext,
        text: Annotated[str, Field(max_length=1000)] = "",
        when: Annotated[str, Field(max_length=300)] = "",
        think: bool = False,
        cancel: Number = 0,
    ) -> Output:
        chat = context.conversation.chat
        questions = {asker.member: asker.question for asker in askers(context)}
        theirs = {member: reminders.of(db, chat, member) for member in questions}
        if not (text or when or cancel):
            return Output(_lists(context, {questions[each]: own for each, own in theirs.items()}))
        old = next((each for own in theirs.values() for each in own if each.id == cancel), None)
        if cancel and not old:
            raise ToolFailure(f"they have no reminder {cancel}")
        if old and not when:
            if text not in ("", without_mentions(old.text)):
                raise ToolFailure("to change it give when too; to cancel it give no text")
            reminders.remove(db, old)
            return Output("cancelled", effect=Effect.DONE)
        if old and not text:
            new = old._replace(**_timing(context, when))
        else:
            new = _new(context, text, when, think, old, theirs)
        return Output(_listed(context, scheduler.save(new)), effect=Effect.DONE)

    return remind


def _new(
    context: ToolContext,
    words: str,
    when: str,
    think: bool,
    old: Reminder | None,
    theirs: dict[int, list[Reminder]],
) -> Reminder:
    """The reminder to save. It has the id of any that it replaces or repeats."""
    asker, text = asker_of(context, words)
    think = think or bool(old and old.thinks)
    if not (text := text if think else as_posted(context, text)).strip():
        raise ToolFailure("text is missing")
    new = Reminder(
        *context.conversation,
        asker.member,
        asker.question,
        text,
        thinks=think,
        **_timing(context, when),
    )
    if old and old.member != asker.member:
        raise ToolFailure(f"they have no reminder {old.id}")
    if old:
        return new._replace(id=old.id)
    for twin in theirs[asker.member]:
        # After a crash the model may ask again. A delay then ends later, by the time gone by.
        is_same_time = 0 <= new.due - twin.due <= abs(context.clock() - asker.date)
        if is_same_time and (twin.message, twin.text) == (new.message, new.text):
            return new._replace(id=twin.id, due=twin.due)
    if len(theirs[asker.member]) >= PER_MEMBER:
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


def _lists(context: ToolContext, by_question: dict[int | None, list[Reminder]]) -> str:
    lines = []
    for question, own in by_question.items():
        if len(by_question) > 1:
            lines.append(f"for line {context.line_index.numbers([question])[0]}:")
        lines += [_listed(context, reminder) for reminder in own] or ["they have none"]
    return "\n".join(lines)


def _listed(context: ToolContext, reminder: Reminder) -> str:
    when = schedule(reminder, context.reader.zone)
    return f"reminder {reminder.id}, {when}: {contain(without_mentions(reminder.text))}"
