"""`poll`: starts a poll. Its votes reach the model as edits of its line."""

from collections.abc import Sequence
from contextlib import suppress

from tuppence.bot.tools.context import Effect, Output, ToolContext
from tuppence.bot.tools.posting import digest_of, post
from tuppence.bot.tools.tool import tool
from tuppence.context.times import read_duration, read_moment
from tuppence.core.chat import DAY
from tuppence.core.errors import ToolFailure
from tuppence.core.messenger import Poll

# Telegram's limits
LONGEST_QUESTION = 300
LONGEST_OPTION = 100
MOST_OPTIONS = 12
OPEN_FOR = range(5, 30 * DAY + 1)


@tool("Post a poll. named: shows who voted. closes: 2h, or a date and time.", posts=True)
async def poll(
    context: ToolContext,
    question: str = "",
    options: Sequence[str] = (),
    multiple: bool = False,
    named: bool = False,
    closes: str = "",
) -> Output:
    question = context.redact(question).strip()
    choices = tuple(dict.fromkeys(context.redact(each).strip() for each in options if each.strip()))
    if not 0 < len(question) <= LONGEST_QUESTION:
        raise ToolFailure(f"give a question of at most {LONGEST_QUESTION} characters")
    if not 2 <= len(choices) <= MOST_OPTIONS or max(map(len, choices)) > LONGEST_OPTION:
        raise ToolFailure(
            f"give 2 to {MOST_OPTIONS} options of at most {LONGEST_OPTION} characters"
        )
    digest = digest_of(repr((question, choices, multiple, named)))
    addressee = context.speaker.addressee([], context.posts_after)
    if context.speaker.is_repeat(digest, addressee):
        return Output("not posted: you have just started that poll", effect=Effect.DONE)
    open_for = _seconds_to(closes, context) if closes else None
    return await post(
        context, [Poll(question, choices, multiple, named, open_for)], addressee, digest
    )


def _seconds_to(closes: str, context: ToolContext) -> int:
    with suppress(ValueError, OverflowError):
        seconds = (
            read_duration(closes) or read_moment(closes, context.now).timestamp() - context.clock()
        )
        if int(seconds) in OPEN_FOR:
            return int(seconds)
    raise ToolFailure("closes: give a time in the next 30 days, such as 2h or 2027-03-01 18:00")
