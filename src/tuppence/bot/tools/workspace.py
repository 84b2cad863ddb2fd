"""`bash`, `read`, `write` and `edit`: the chat's Linux."""

import asyncio
import mimetypes
import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated

from pydantic import Field

from tuppence.bot.media.service import MediaService
from tuppence.bot.tools.context import Output, Tool, ToolContext, ToolError
from tuppence.bot.tools.tool import part_of, tool
from tuppence.workspace import Workspaces

LARGEST_TEXT = 2 << 20

Lines = Annotated[
    Sequence[int], Field(max_length=10, description='line numbers; their files become "$1"…')
]


def workspace_tools(workspaces: Workspaces, service: MediaService) -> list[Tool]:
    editing: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
    network = "Limited network" if workspaces.networked else "No network"

    @tool(
        f"Run in the chat's lasting /work. {network}. Has {' '.join(workspaces.programs) or 'coreutils'}."
    )
    async def bash(context: ToolContext, command: str, attach: Lines = ()) -> Output:
        paths = [await _bring_in(workspaces, service, context, line) for line in attach]
        result = await workspaces.run(
            context.archive.slot, f"set -- {shlex.join(paths)}; {command}" if paths else command
        )
        lines = [f"[saved {path}]" for path in paths]
        lines += [result.output.rstrip(), f"[exit {result.status}]" if result.status else ""]
        lines += [f"[stopped: {result.limit}]" if result.limit else ""]
        return Output("\n".join(filter(None, lines)) or "ok", asdict(result))

    @tool("Read a text file.")
    async def read(
        context: ToolContext, path: str, start: Annotated[int, Field(ge=0)] = 0
    ) -> Output:
        content = await workspaces.read(context.archive.slot, path, LARGEST_TEXT)
        if b"\0" in content:
            raise ToolError("it is not text")
        text = content.decode(errors="replace")
        return Output(part_of(text, start), text[start:])

    @tool("Write a file.")
    async def write(context: ToolContext, path: str, text: str) -> Output:
        await workspaces.write(context.archive.slot, path, text.encode())
        return Output("ok")

    @tool("Replace a unique passage.")
    async def edit(
        context: ToolContext, path: str, old: Annotated[str, Field(min_length=1)], new: str
    ) -> Output:
        async with editing[context.archive.slot]:  # Of two edits made at once, one would be lost.
            content = await workspaces.read(context.archive.slot, path, LARGEST_TEXT)
            if (count := content.count(old.encode())) != 1:
                raise ToolError(f"old occurs {count} times; it must occur once")
            await workspaces.write(
                context.archive.slot, path, content.replace(old.encode(), new.encode())
            )
        return Output("ok")

    return [bash, read, write, edit]


async def _bring_in(
    workspaces: Workspaces, service: MediaService, context: ToolContext, line: int
) -> str:
    """A member chose the file's name, so it is cut down to what is safe in a command."""
    media = context.attachment(line)
    name = re.sub(
        r"[^\w.-]", "_", media.label if media.kind == "file" and media.label else media.kind
    )[-50:]
    if "." not in name:
        name += ".jpg" if media.kind == "photo" else mimetypes.guess_extension(media.mime) or ""
    path = f"in/{context.message(line).id}-{name}"
    await workspaces.write(context.archive.slot, path, await service.download(media))
    return path
