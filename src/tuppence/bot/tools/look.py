"""`look`: what a placeholder or a short description leaves out."""

import asyncio
from typing import Annotated

from pydantic import Field

from tuppence.bot.media.perception import is_picture
from tuppence.bot.media.service import MediaService
from tuppence.bot.tools.context import Output, Tool, ToolContext, ToolError
from tuppence.bot.tools.tool import part_of, tool
from tuppence.core.chat import Media
from tuppence.web.documents import read_document

USUAL_QUESTION = "Describe it in detail, with all of its writing."


def look_tool(service: MediaService) -> Tool:
    @tool("Open a line's picture, file or voice.")
    async def look(
        context: ToolContext,
        line: int,
        question: Annotated[str, Field(max_length=2000)] = "",
        start: Annotated[int, Field(ge=0)] = 0,
    ) -> Output:
        media = context.attachment(line)
        if service.perception.hears(media) and not (question and is_picture(media)):
            text = await _transcript(context, service, media)
        elif is_picture(
            media
        ):  # The answer is to this chat's question, so it is no description for all.
            text = await service.perception.ask(media, question or USUAL_QUESTION, context.charge)
        elif media.kind == "file":
            text = await read_document(await service.download(media), media.mime, media.label)
        else:
            raise ToolError("you cannot listen to that")
        text = context.redact(text)  # Whole, so that no secret is cut in two.
        return Output(part_of(text, start), text[start:])

    return look


async def _transcript(context: ToolContext, service: MediaService, media: Media) -> str:
    job = service.descriptions.request(media, context.charge)
    problem = await asyncio.shield(job.task) if job else None  # Others may be waiting for it too.
    if not (text := service.descriptions.get(media)):
        raise ToolError(problem or "it could not be transcribed")
    return text
