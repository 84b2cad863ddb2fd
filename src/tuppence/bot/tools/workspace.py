"""`bash`, `read`, `write` and `edit`: the chat's Linux."""

import asyncio
import shlex
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated

from pydantic import Field, NonNegativeInt

from tuppence.archive.talk.chat_table import COLUMNS, ChatTable
from tuppence.bot.catchup.period import read_period
from tuppence.bot.media.service import MediaService
from tuppence.bot.tools.context import Output, Tool, ToolContext
from tuppence.bot.tools.tool import part_of, tool
from tuppence.core.chat import IdRange
from tuppence.core.errors import ToolFailure
from tuppence.web.documents import read_document
from tuppence.workspace import Workspaces, attachments
from tuppence.workspace.workspaces import INPUT

LARGEST_TEXT = 2 << 20

Lines = Annotated[
    Sequence[int], Field(max_length=10, description='line numbers; their files become "$1"…')
]
Since = Annotated[
    str,
    Field(description=f"30d, or a date: {INPUT} has the chat since then ({','.join(COLUMNS)})"),
]


def workspace_tools(
    workspaces: Workspaces, service: MediaService, *, has_history: bool
) -> list[Tool]:
    """Without `has_history`, a command cannot be handed the chat's past."""
    editing: defaultdict[int, asyncio.Lock] = defaultdict(asyncio.Lock)

    @tool(_description(workspaces), without=() if has_history else ["history"])
    async def bash(
        context: ToolContext, command: str, attach: Lines = (), history: Since = ""
    ) -> Output:
        slot = await context.archive.workspace()
        paths = []
        for line in attach:
            media = context.attachment(line)
            paths.append(attachments.path_for(context.message(line).id, media))
            await workspaces.write(slot, paths[-1], await service.bots.download(media))
        lines = [f"[saved {path}]" for path in paths]
        if paths:
            command = f"set -- {shlex.join(paths)}; {command}"
        if history:
            if not (period := read_period(history, context.now)):
                raise ToolFailure("history is a length such as 30d, or a date such as 2025-12-31")
            table = await context.archive.table(period.since, context.reader.zone)
            result = await workspaces.run(slot, command, table.content)
            lines.append(await _account_for(table, context))
        else:
            result = await workspaces.run(slot, command)
        lines += [result.output.rstrip(), f"[exit {result.status}]" if result.status else ""]
        lines += [f"[stopped: {result.limit}]" if result.limit else ""]
        return Output("\n".join(filter(None, lines)) or "ok", asdict(result))

    @tool("Read a text file.")
    async def read(context: ToolContext, path: str, start: NonNegativeInt = 0) -> Output:
        content = await workspaces.read(await context.archive.workspace(), path, LARGEST_TEXT)
        text = context.redact(await _text_of(content))
        return Output(part_of(text, start), text[start:])

    @tool("Write a file.")
    async def write(context: ToolContext, path: str, text: str) -> Output:
        await workspaces.write(context.archive.slot, path, text.encode())
        return Output("ok")

    @tool("Replace a unique passage.")
    async def edit(
        context: ToolContext, path: str, old: Annotated[str, Field(min_length=1)], new: str
    ) -> Output:
        slot = await context.archive.workspace()
        async with editing[slot]:  # Of two edits made at once, one would be lost.
            content = await workspaces.read(slot, path, LARGEST_TEXT)
            if (count := content.count(old.encode())) != 1:
                raise ToolFailure(f"old occurs {count} times; it must occur once")
            await workspaces.write(slot, path, content.replace(old.encode(), new.encode()))
        return Output("ok")

    return [bash, read, write, edit]


def _description(workspaces: Workspaces) -> str:
    network = "Limited network" if workspaces.networked else "No network"
    programs = " ".join(workspaces.programs) or "coreutils"
    sentences = [f"Run in the chat's lasting /work. {network}. Has {programs}."]
    if workspaces.modules:
        sentences.append(f"Python has {' '.join(workspaces.modules)}.")
    if workspaces.draws_charts:
        sentences.append("Charts show Chinese if you set no font or style.")
    return " ".join(sentences)


async def _text_of(content: bytes) -> str:
    """UTF-8 exactly as it stands, so that it can be edited. Anything else as `look` reads it."""
    if b"\0" not in content:
        with suppress(UnicodeDecodeError):
            return content.decode()
    document = await read_document(content)
    if not document.text:
        raise ToolFailure("it is not text")
    return document.text


async def _account_for(table: ChatTable, context: ToolContext) -> str:
    """Records that the model may now know of these messages, and tells it which they are."""
    if not table.ids:
        return "[nothing was said in that time]"
    if not await context.archive.still_stands(table):
        raise ToolFailure("messages were hidden meanwhile; run it again")
    if context.turn_speaker:  # An epoch's index is stored at every step, so it must stay small.
        context.line_index.drawn_on.append(IdRange(table.ids[-1], table.ids[0]))
    else:
        context.line_index.add_unnumbered(table.ids)
    rest = "" if table.is_whole else "; older ones did not fit"
    return f"[{INPUT} had {len(table.ids)} messages, from {table.first_date}{rest}]"
