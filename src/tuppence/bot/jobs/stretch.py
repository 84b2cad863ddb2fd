"""Reads a stretch of a chat's past for a task that asks for it."""

import asyncio

from tuppence.archive import messages
from tuppence.archive.database import Database
from tuppence.bot.tools.context import ToolContext
from tuppence.context.lines import moment
from tuppence.context.prompts import fit
from tuppence.core.chat import Message

MOST_MESSAGES = 5000
MESSAGE_TOKENS = 500
PAGE = 500  # messages read without giving the event loop a turn


async def read_stretch(
    db: Database, context: ToolContext, since: float, tokens: int
) -> tuple[str, str]:
    """A sentence on what the stretch covers, and its lines.

    The sentence is ours, so the model can neither leave it out nor make it up.
    """
    said: list[Message] = []
    while len(said) < MOST_MESSAGES:
        before = said[0].id if said else messages.HIGHEST_ID
        page = messages.newest(db, context.conversation.place, PAGE, before=before)
        if not (page := [message for message in page if message.date >= since]):
            break
        said[:0] = page
        await asyncio.sleep(0)

    def render() -> tuple[list[Message], str]:
        chosen = fit(said, tokens)
        writer = context.writer()
        writer.excerpt(chosen, MESSAGE_TOKENS)
        return chosen, writer.text()

    chosen, lines = await asyncio.to_thread(render)
    if not chosen:
        return "Nothing was said in that time.\n", ""
    first = moment(chosen[0].date, context.reader.zone)
    last = moment(chosen[-1].date, context.reader.zone)
    is_whole = len(chosen) == len(said) < MOST_MESSAGES
    rest = "" if is_whole else "; earlier ones did not fit"
    return f"I read {len(chosen)} messages, {first} to {last}{rest}.\n", lines
