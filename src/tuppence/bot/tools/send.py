"""`send`: the only way in which the model is heard."""

import asyncio
import hashlib
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import Field

from tuppence.archive import files, messages, pending, posts
from tuppence.archive.posts import Post, Receipt
from tuppence.bot.attention.bursts import MOVED_ON
from tuppence.bot.tools.context import Output, Tool, ToolContext, ToolError
from tuppence.bot.tools.tool import tool
from tuppence.core.chat import is_private
from tuppence.core.messenger import File, Part, Sticker
from tuppence.services.outbox import TOO_LATE
from tuppence.workspace import Workspaces

DESCRIPTION = "Post (Markdown). Called alone, ends your turn. reply_to: line number, else `Ana: some words`. react: emoji."
LIFETIME = 3600
MOST_PARTS = 12
LONGEST_TEXT = 20_000
UPLOAD_BYTES = 50 * 2**20  # for all the files of one call


def send_tool(*, stickers: bool, workspaces: Workspaces | None) -> Tool:
    absent = [
        name for name, offered in (("sticker", stickers), ("files", workspaces)) if not offered
    ]

    @tool(DESCRIPTION, without=absent)
    async def send(
        context: ToolContext,
        text: Annotated[str, Field(max_length=LONGEST_TEXT)] = "",
        reply_to: str = "",
        react: str = "",
        sticker: str = "",
        files: Annotated[Sequence[str], Field(max_length=10, description="/work paths")] = (),
    ) -> Output:
        if receipt := posts.receipt(
            context.deployment.db, context.key
        ):  # It was interrupted by a restart.
            return report(context, receipt)
        # Everything is checked before anything is posted: a retry after half a post would repeat that half.
        messenger = context.deployment.bots[context.conversation.bot].messenger
        target = (await context.message_named(reply_to)).id if reply_to else context.asked
        text = context.deployment.secrets.redact(text)
        parts: list[Part] = []
        if workspaces and files:
            parts += await asyncio.to_thread(
                messenger.pack, await _read(workspaces, context, files)
            )
        digest = (
            hashlib.sha256(text.strip().encode(errors="replace")).hexdigest()[:16]
            if text.strip()
            else None
        )
        repeated = _is_repeat(context, digest, target)
        if not repeated:
            parts += messenger.compose(text, markdown=True)
        if sticker:
            parts.append(_sticker(context, sticker))
        if react:
            if target is None:
                raise ToolError("react needs reply_to")
            parts.append(await messenger.reaction(context.conversation.chat, react, target))
        if parts:
            return await post(context, parts, target, digest)
        if not repeated:
            raise ToolError("there is nothing to send")
        if context.closing and context.charge.turn is not None:
            pending.settle(context.deployment.db, context.charge.turn)
        return Output("not posted: you have just said that", ends_turn=True)

    return send


async def post(
    context: ToolContext, parts: Sequence[Part], target: int | None, digest: str | None = None
) -> Output:
    if len(parts) > MOST_PARTS:
        raise ToolError(f"that would be over {MOST_PARTS} posts; send less")
    deployment, conversation = context.deployment, context.conversation
    needs_no_link = is_private(conversation.chat) and target == context.asked
    receipt = await deployment.outbox.send(
        Post(
            context.key,
            conversation,
            parts,
            expires=context.unprompted_until or deployment.clock() + LIFETIME,
            reply_to=None if needs_no_link else target,
            turn=context.charge.turn,
            settles=context.closing,
            digest=digest,
        ),
        still_wanted=lambda: not _is_overtaken(context),
    )
    return report(context, receipt)


def report(context: ToolContext, receipt: Receipt) -> Output:
    """Success is the bare line number, which is all that the model needs and is re-read on every call."""
    if receipt.went_out:
        lines = (
            " ".join(str(context.line_index.number(message)) for message in receipt.messages)
            or "ok"
        )
        return Output(
            f"{lines}; a part was not posted: {receipt.problem}" if receipt.problem else lines,
            None,
            True,
        )
    is_barred = context.deployment.blocked_reason(context.conversation) is not None
    is_hopeless = receipt.problem == TOO_LATE or is_barred or context.unprompted_until is not None
    return Output(f"not posted: {receipt.problem}", ends_turn=is_hopeless, refused=True)


async def _read(workspaces: Workspaces, context: ToolContext, paths: Sequence[str]) -> list[File]:
    found: list[File] = []
    for path in paths:
        room = UPLOAD_BYTES - sum(len(file.content) for file in found)
        found.append(
            File(PurePosixPath(path).name, await workspaces.read(context.slot, path, room))
        )
    return found


def _is_repeat(context: ToolContext, digest: str | None, target: int | None) -> bool:
    """The same words are meant only when they answer a new question."""
    last = posts.last_words(context.deployment.db, context.conversation)
    if last is None or last.digest != digest:
        return False
    return (
        last.turn == context.charge.turn
        or context.unprompted_until is not None
        or last.reply_to == target is not None
    )


def _is_overtaken(context: ToolContext) -> bool:
    if context.unprompted_until is None or context.asked is None:
        return False
    return (
        len(
            messages.newest(
                context.deployment.db, context.conversation.place, MOVED_ON, after=context.asked
            )
        )
        >= MOVED_ON
    )


def _sticker(context: ToolContext, name: str) -> Sticker:
    known = {f"s{number}": key for number, key in enumerate(context.line_index.stickers, 1)}
    handle = files.handles(context.deployment.db, known.get("s" + name.removeprefix("s"))).get(
        context.conversation.bot
    )
    if handle is None:
        raise ToolError(
            f"there is no sticker {name}"
            + (f"; there are s1 to s{len(known)}" if known else " (or any)")
        )
    return Sticker(handle.file_id)
