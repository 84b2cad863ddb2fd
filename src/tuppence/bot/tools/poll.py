"""`poll`: starts a poll. Its votes reach the model as edits of its line."""

from collections.abc import Sequence

from tuppence.bot.tools.context import Effect, Output, ToolContext, ToolError
from tuppence.bot.tools.posting import digest_of, post, report
from tuppence.bot.tools.tool import tool
from tuppence.core.messenger import Poll

# Telegram's limits
LONGEST_QUESTION = 300
LONGEST_OPTION = 100
MOST_OPTIONS = 12


@tool("Post a poll.", posts=True)
async def poll(
    context: ToolContext, question: str = "", options: Sequence[str] = (), multiple: bool = False
) -> Output:
    speaker = context.speaker
    if receipt := speaker.receipt(context.key):
        return report(context, receipt)
    question = context.redact(question).strip()
    choices = tuple(dict.fromkeys(filter(None, (context.redact(o).strip() for o in options))))
    if not 0 < len(question) <= LONGEST_QUESTION:
        raise ToolError(f"give a question of at most {LONGEST_QUESTION} characters")
    if not 2 <= len(choices) <= MOST_OPTIONS or max(map(len, choices)) > LONGEST_OPTION:
        raise ToolError(f"give 2 to {MOST_OPTIONS} options of at most {LONGEST_OPTION} characters")
    part = Poll(question, choices, multiple)
    digest = digest_of(repr(part))
    addressee = speaker.addressee([], context.posts_after)
    if speaker.is_repeat(digest, addressee):
        return Output("not posted: you have just started that poll", effect=Effect.DONE)
    return await post(context, [part], addressee, digest)
