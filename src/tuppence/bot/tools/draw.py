"""`draw`: makes a picture and posts it. One costs hundreds of replies, so all checks come first."""

import asyncio
from typing import Annotated

from pydantic import StringConstraints

from tuppence.archive.ledger import CallPurpose
from tuppence.bot.tools.context import Effect, Output, Tool, ToolContext
from tuppence.bot.tools.posting import post
from tuppence.bot.tools.tool import tool
from tuppence.core.errors import ToolFailure
from tuppence.core.messenger import File
from tuppence.models.types import Painter
from tuppence.services.budget import WorstCase
from tuppence.services.models import Models

Wish = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000)]


def draw_tool(models: Models, painter: Painter) -> Tool:
    @tool("Make and post a picture, ending your turn.", posts=True)
    async def draw(context: ToolContext, prompt: Wish) -> Output:
        speaker = context.speaker
        if speaker.is_unprompted:
            raise ToolFailure("draw only when you are asked")
        if speaker.is_blocked:
            return Output("not drawn: you cannot post here now", effect=Effect.BLOCKED)
        charge = context.charged_as(CallPurpose.IMAGE)
        paid = await models.pay(painter, charge, WorstCase(), lambda: painter.draw(prompt))
        parts = await asyncio.to_thread(speaker.messenger.pack, [File("picture.png", paid.value)])
        return await post(context, parts, speaker.addressee([], context.posts_after))

    return draw
