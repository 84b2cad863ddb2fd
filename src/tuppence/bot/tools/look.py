"""`look`: what a placeholder or a short description leaves out."""

import asyncio
from typing import Annotated

from pydantic import Field, NonNegativeInt

from tuppence.bot.media.perception import is_picture
from tuppence.bot.media.service import MediaService
from tuppence.bot.tools.context import Output, Tool, ToolContext
from tuppence.bot.tools.outside import OutsideText
from tuppence.bot.tools.tool import part_of, tool
from tuppence.core.errors import ToolFailure
from tuppence.models.types import Roster


def look_tool(service: MediaService, outside: OutsideText, roster: Roster) -> Tool:
    """It offers only what the configured models can do."""
    talkers = (roster.main, *roster.by_chat.values())
    sees = roster.vision or any(model.sees for model in talkers)
    kinds = f"file{' or picture' if sees else ''}{' or voice' if roster.transcriber else ''}"
    about = " question: what to find in a picture." if sees else ""
    description = f"Open the {kinds} of a line, by its number.{about} start: where to read on."

    @tool(description, without=() if sees else ("question",))
    async def look(
        context: ToolContext,
        line: int,
        question: Annotated[str, Field(max_length=2000)] = "",
        start: NonNegativeInt = 0,
    ) -> Output:
        media = context.attachment(line)
        perception = service.perception
        if perception.hears(media) and not (question and is_picture(media)):
            job = service.descriptions.request(media, context.charge)
            problem = await asyncio.shield(job.task) if job else None  # Others may await it too.
            if not (text := service.descriptions.get(media)):
                raise ToolFailure(problem or "it could not be transcribed")
        elif media.kind == "file" and not media.mime.startswith("video/"):
            text = await perception.text_of(
                await perception.document(media), question, context.charge
            )
        elif is_picture(media):
            # The answer is to this chat's question, so it is not kept as the description.
            text = await perception.ask(await perception.pictures(media), question, context.charge)
        else:
            raise ToolFailure("you cannot listen to that")
        text = context.redact(text)  # Whole, so that no secret is cut in two.
        await outside.note_result(context, text, asked=question)
        return Output(part_of(text, start), text[start:])

    return look
