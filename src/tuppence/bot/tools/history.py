"""`history`: what was really said in this chat."""

from datetime import datetime

from tuppence.archive import search
from tuppence.bot.tools.context import SCRIPT_IDS, Output, ToolContext, ToolError
from tuppence.bot.tools.tool import tool
from tuppence.context.lines import YOU, body
from tuppence.context.tokens import estimate
from tuppence.core.chat import Message

MESSAGES, MESSAGES_IN_A_SCRIPT = 20, 500
TOKENS = 1200  # for the words of all the messages together
LENGTHS = (
    TOKENS,
    400,
    150,
    TOKENS // MESSAGES,
)  # What each may be cut to: the first with which they fit.


@tool(
    "Search this chat's past. Dates: YYYY-MM-DD. around, thread: a line number.",
    script_result="{messages}",
)
async def history(
    context: ToolContext,
    query: str = "",
    sender: str = "",
    since: str = "",
    until: str = "",
    around: int = 0,
    thread: int = 0,
) -> Output:
    archive = context.archive
    limit = MESSAGES_IN_A_SCRIPT if context.in_script else MESSAGES
    try:
        if around or thread:
            look_up = archive.thread if thread else archive.around
            found = look_up(context.message(thread or around).id, limit)
        else:
            senders = _members(context, sender) if sender else None
            period = search.period(since, until, context.reader.zone)
            found = archive.search(search.Query(query, senders, *period), limit)
    except search.BadQuery as error:
        raise ToolError(str(error)) from None
    if context.in_script:  # No line numbers are given out: the model may not see these, so a reply must still quote them.
        context.line_index.add_unnumbered(message.id for message in found.messages)
        return Output(
            "",
            {"messages": [_record(context, m) for m in found.messages], "left_out": found.left_out},
        )
    if not found.messages:
        return Output("nothing found; every word must match")
    sizes = [estimate(body(message, TOKENS)) for message in found.messages]
    writer = context.writer()
    writer.excerpt(
        found.messages, next(n for n in LENGTHS if sum(min(n, size) for size in sizes) <= TOKENS)
    )
    if found.left_out:
        writer.aside(f"[{found.rest} left out]")
    return Output(writer.text())


def _members(context: ToolContext, who: str) -> tuple[int, ...]:
    """The model knows people by their labels, which tell namesakes apart."""
    if who.removeprefix("@").casefold() in (YOU, context.reader.me.name.casefold()):
        return (context.reader.me.id,)
    labelled = tuple(id for id, (_, label) in context.line_index.labels.items() if label == who)
    if not (members := labelled or context.archive.members_called(who)):
        raise ToolError("nobody of that name has written here")
    return members


def _record(context: ToolContext, message: Message) -> dict[str, object]:
    return {
        "id": SCRIPT_IDS + message.id,
        "date": datetime.fromtimestamp(message.date, context.reader.zone).isoformat(" "),
        "sender": message.sender.name,
        "text": body(message),
        "reply_to": message.reply_to and SCRIPT_IDS + message.reply_to,
    }
