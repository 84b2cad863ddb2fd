"""`send`: the only way in which the model is heard."""

import asyncio
import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Annotated

from pydantic import BeforeValidator, Field

from tuppence.archive.posts import Receipt
from tuppence.bot.media.service import MediaService
from tuppence.bot.tools.context import Effect, Output, Tool, ToolContext, ToolError
from tuppence.bot.tools.speaker import Addressee
from tuppence.bot.tools.tool import tool
from tuppence.context import targets
from tuppence.context.posting import for_members
from tuppence.context.slips import is_silence_marker
from tuppence.core.chat import link_to
from tuppence.core.errors import ToolFailure
from tuppence.core.messenger import File, Part
from tuppence.services.outbox import TOO_LATE
from tuppence.workspace import Workspaces

DESCRIPTION = (
    "Post text (Markdown). With no other tool, it ends your turn. reply_to: the line's number, "
    "or if it has none, `Ana: some words`. react: an emoji for that line."
)
ALIASES = {
    **dict.fromkeys(("message", "content", "msg", "body", "response", "answer", "reply"), "text"),
    **dict.fromkeys(("reply_to_line", "reply_to_id", "reply_to_message_id", "line"), "reply_to"),
    **dict.fromkeys(("reaction", "emoji"), "react"),
}
NOT_YET = Output("not posted: more of the question has come", effect=Effect.BLOCKED)
MOST_PARTS = 12
LONGEST_TEXT = 20_000
UPLOAD_BYTES = 50 * 2**20  # for all the files of one call
LINE_LINK = re.compile(r"\[(?P<words>[^][\n]*)\]\(line: ?(?P<line>\d{1,12})\)")


def _as_words(value: object) -> str:
    """Text from whatever a model gave in its place, such as a list or false."""
    if isinstance(value, dict):
        return _as_words(value.get("text") or value.get("emoji") or value.get("line"))
    if isinstance(value, list):
        return "\n".join(map(_as_words, value))
    return "" if value is None or isinstance(value, bool) else str(value)


Words = Annotated[str, BeforeValidator(_as_words)]


def send_tool(media: MediaService | None, workspaces: Workspaces | None) -> Tool:
    """Without `media` it offers no stickers, and without `workspaces` no files."""
    absent = [name for name, offered in (("sticker", media), ("files", workspaces)) if not offered]

    @tool(DESCRIPTION, without=absent, aliases=ALIASES, posts=True)
    async def send(
        context: ToolContext,
        text: Annotated[Words, Field(max_length=LONGEST_TEXT)] = "",
        reply_to: Words = "",
        react: Words = "",
        sticker: Words = "",
        files: Annotated[Sequence[str], Field(max_length=10, description="/work paths")] = (),
    ) -> Output:
        speaker = context.speaker
        if receipt := speaker.receipt(context.key):  # It was interrupted by a restart.
            return report(context, receipt)
        if context.is_closing and speaker.asker_has_added(context.line_index.newest or 0):
            return NOT_YET
        named = await _named_messages(context, reply_to)
        addressee = speaker.addressee(named, context.posts_after)
        text = as_posted(context, text)
        is_pass = is_silence_marker(text, speaker.asked)
        digest = _digest(text) if text.strip() and not is_pass else None
        is_repeat = digest is not None and speaker.is_repeat(digest, addressee)

        # Everything is checked before anything is posted: a retry would repeat half a post.
        parts: list[Part] = []
        if workspaces and files:
            uploads = await _read(workspaces, context, files)
            parts += await asyncio.to_thread(speaker.messenger.pack, uploads)
        if digest and not is_repeat:
            parts += speaker.messenger.compose(text, markdown=True)
        ornaments, problem = await _ornaments(context, media, sticker, react, addressee)
        if parts or ornaments:
            return await post(context, parts + ornaments, addressee, digest)
        if not (is_pass or is_repeat):
            raise ToolError(problem or "there is nothing to send")
        if context.is_closing:
            is_for_all = is_pass and not named and not context.posts_after
            speaker.let_pass(speaker.awaiting() if is_for_all else addressee.replies)
        return Output("ok" if is_pass else "not posted: you have just said that", None, Effect.DONE)

    return send


def as_posted(context: ToolContext, text: str) -> str:
    """What a model wrote, as Markdown for members: its bare words, with real mentions and links."""
    specs = [each.spec for each in context.tools.values()]
    text = for_members(context.redact(text), context.line_index, context.reader, specs)
    return _with_links(context, text)


async def post(
    context: ToolContext, parts: Sequence[Part], addressee: Addressee, digest: str | None = None
) -> Output:
    if len(parts) > MOST_PARTS:
        raise ToolError(f"that would be over {MOST_PARTS} posts; send less")
    receipt = await context.speaker.post(
        context.key, parts, addressee, is_answer=context.is_closing, digest=digest
    )
    return report(context, receipt)


def report(context: ToolContext, receipt: Receipt) -> Output:
    """Tells the model what became of a post. Success is the bare line number, which is cheap."""
    speaker = context.speaker
    if receipt.went_out:
        text = " ".join(map(str, context.line_index.numbers(receipt.messages))) or "ok"
        if receipt.problem:
            text += f"; a part was not posted: {receipt.problem}"
        return Output(text, effect=Effect.DONE)
    is_hopeless = receipt.problem == TOO_LATE or speaker.is_blocked or speaker.is_unprompted
    effect = Effect.BLOCKED if is_hopeless else Effect.FAILED
    return Output(f"not posted: {receipt.problem}", effect=effect)


async def _named_messages(context: ToolContext, reply_to: str) -> list[int]:
    """The ids of the messages that `reply_to` names. One that names none is simply dropped."""
    if targets.names_nobody(reply_to):
        return []
    lines = targets.line_numbers(reply_to) or targets.line_beside_name(reply_to, context.line_index)
    if not lines:
        found = await context.message_with(reply_to)
        return [found.id] if found else []
    named = []
    for line in lines:
        with suppress(ToolError):
            named.append(context.message(line).id)
    return named


def _with_links(context: ToolContext, text: str) -> str:
    """Makes `[words](line:12)` a link to that message, or plain words if it can have none."""

    def linked(found: re.Match[str]) -> str:
        try:
            message = context.message(int(found["line"]))
        except ToolError:
            return found["words"]
        url = link_to(message.chat, message.id)
        return f"[{found['words']}]({url})" if url else found["words"]

    return LINE_LINK.sub(linked, text)


async def _ornaments(
    context: ToolContext, media: MediaService | None, sticker: str, react: str, addressee: Addressee
) -> tuple[list[Part], str]:
    """The sticker and the reaction that can be posted, and what is wrong with any other."""
    parts: list[Part] = []
    problem = ""
    if media and sticker:
        try:
            parts.append(media.sticker(context.conversation, context.line_index, sticker))
        except ToolFailure as failure:
            problem = str(failure)
    if react and addressee.message is None:
        problem = "react needs reply_to"
    elif react and addressee.message is not None:
        try:
            chat = context.conversation.chat
            parts.append(await context.speaker.messenger.reaction(chat, react, addressee.message))
        except ToolFailure as failure:
            problem = str(failure)
    return parts, problem


async def _read(workspaces: Workspaces, context: ToolContext, paths: Sequence[str]) -> list[File]:
    found: list[File] = []
    for path in paths:
        room = UPLOAD_BYTES - sum(len(file.content) for file in found)
        content = await workspaces.read(context.archive.slot, path, room)
        found.append(File(PurePosixPath(path).name, content))
    return found


def _digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode(errors="replace")).hexdigest()[:16]
