"""`draw`: a picture, made and posted. One costs as much as hundreds of replies, so all checks come first."""

import asyncio
from typing import Annotated

from pydantic import StringConstraints

from tuppence.archive import posts
from tuppence.archive.ledger import Purpose
from tuppence.bot.tools.context import Output, Scene, ToolError
from tuppence.bot.tools.send import post, report
from tuppence.bot.tools.tool import tool
from tuppence.core.messenger import File
from tuppence.services.budget import WorstCase

Wish = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4000)]


@tool("Make and post a picture, ending your turn.")
async def draw(scene: Scene, prompt: Wish) -> Output:
    door, painter = scene.deployment.door, scene.deployment.roster.painter
    assert painter
    if receipt := posts.receipt(scene.deployment.db, scene.key):
        return report(scene, receipt)
    if scene.unprompted_until is not None:
        raise ToolError("draw only when you are asked")
    if scene.deployment.hindrance(scene.seat):
        return Output("not drawn: you cannot post here now", ends_turn=True)
    paid = await door.pay(painter, scene.charged_as(Purpose.IMAGE), WorstCase(), lambda: painter.draw(prompt))
    pack = scene.deployment.bots[scene.seat.bot].messenger.pack
    return await post(scene, await asyncio.to_thread(pack, [File("picture.png", paid.value)]), scene.asked)
