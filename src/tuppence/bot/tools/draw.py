"""`draw`: a picture, made and posted. One costs as much as hundreds of replies, so all checks come first."""

import asyncio
from typing import Annotated

from pydantic import StringConstraints

from tuppence.archive import posts
from tuppence.archive.ledger import CallPurpose
from tuppence.bot.tools.context import Output, ToolContext, ToolError
from tuppence.bot.tools.send import post, report
from tuppence.bot.tools.tool import tool
from tuppence.core.messenger import File
from tuppence.services.budget import WorstCase

Wish = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000)]


@tool("Make and post a picture, ending your turn.")
async def draw(context: ToolContext, prompt: Wish) -> Output:
    door, painter = context.deployment.door, context.deployment.roster.painter
    assert painter
    if receipt := posts.receipt(context.deployment.db, context.key):
        return report(context, receipt)
    if context.unprompted_until is not None:
        raise ToolError("draw only when you are asked")
    if context.deployment.blocked_reason(context.conversation):
        return Output("not drawn: you cannot post here now", ends_turn=True)
    paid = await door.pay(
        painter, context.charged_as(CallPurpose.IMAGE), WorstCase(), lambda: painter.draw(prompt)
    )
    pack = context.deployment.bots[context.conversation.bot].messenger.pack
    return await post(
        context, await asyncio.to_thread(pack, [File("picture.png", paid.value)]), context.asked
    )
