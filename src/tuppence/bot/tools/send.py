"""`send`: the only way in which the model is heard."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

from pydantic import BeforeValidator, Field

from tuppence.bot.agent.speaker import Addressee
from tuppence.bot.attention.hushing import Hushing
from tuppence.bot.media.service import MediaService
from tuppence.bot.tools.context import Effect, Output, Tool, ToolContext, ToolError
from tuppence.bot.tools.posting import MOST_FILES, as_posted, digest_of, post, read_upload, report
from tuppence.bot.tools.tool import tool
from tuppence.context import targets
from tuppence.context.slips import is_silence_marker
from tuppence.core.errors import ToolFailure
from tuppence.core.messenger import File, Part
from tuppence.workspace import Workspaces

DESCRIPTION = (
    "Post text. With no other tool, it ends your turn. reply_to: a line's number, "
    "or if it has none, `Ana: some words`. react: an emoji for that line. "
    "quiet: if told to be quiet, how long (3h; 0 ends it)."
)
ALIASES = {
    **dict.fromkeys(("message", "content", "msg", "body", "response", "answer", "reply"), "text"),
    **dict.fromkeys(("reply_to_line", "reply_to_id", "reply_to_message_id", "line"), "reply_to"),
    **dict.fromkeys(("reaction", "emoji"), "react"),
}
NOT_YET = Output("not posted: more of the question has come", effect=Effect.BLOCKED)
LONGEST_TEXT = 20_000


def _as_words(value: object) -> str:
    """Text from whatever a model gave in its place, such as a list or false."""
    if isinstance(value, dict):
        return _as_words(value.get("text") or value.get("emoji") or value.get("line"))
    if isinstance(value, list):
        return "\n".join(map(_as_words, value))
    return "" if value is None or isinstance(value, bool) else str(value)


Words = Annotated[str, BeforeValidator(_as_words)]


def send_tool(
    media: MediaService | None, workspaces: Workspaces | None, hushing: Hushing | None = None
) -> Tool:
    """Without `media` it offers no stickers, and without `workspaces` no files."""
    absent = [name for name, offered in (("sticker", media), ("files", workspaces)) if not offered]

    @tool(DESCRIPTION, without=absent, aliases=ALIASES, posts=True)
    async def send(
        context: ToolContext,
        text: Annotated[Words, Field(max_length=LONGEST_TEXT)] = "",
        reply_to: Words = "",
        react: Words = "",
        sticker: Words = "",
        quiet: Words = "",
        files: Annotated[
            Sequence[str], Field(max_length=MOST_FILES, description="/work paths")
        ] = (),
    ) -> Output:
        speaker = context.speaker
        if receipt := speaker.receipt(context.key):  # It was interrupted by a restart.
            return report(context, receipt)
        named = await _named_messages(context, reply_to)
        addressee = speaker.addressee(named, context.posts_after)
        if context.is_closing and speaker.is_still_writing(addressee):
            return NOT_YET
        text = as_posted(context, text)
        is_pass = is_silence_marker(text, speaker.asked)
        digest = digest_of(text) if text.strip() and not is_pass else None
        is_repeat = digest is not None and speaker.is_repeat(digest, addressee)

        # Everything is checked before anything is posted: a retry would repeat half a post.
        parts: list[Part] = []
        if workspaces and files:
            uploads: list[File] = []
            slot = await context.archive.workspace()
            for path in files:
                uploads.append(await read_upload(workspaces, slot, path, uploads))
            parts += await asyncio.to_thread(speaker.messenger.pack, uploads)
        if digest and not is_repeat:
            parts += speaker.messenger.compose(text, markdown=True)
        ornaments, problem = await _ornaments(context, media, sticker, react, addressee)
        is_hushed = not targets.names_nobody(quiet)
        if hushing and is_hushed:
            for request in context.archive.get([addressee.message or 0]).values():
                hushing.hush(request, quiet, by_admin=bool(context.reader.rank_of(request.sender)))
        if parts or ornaments:
            return await post(context, parts + ornaments, addressee, digest)
        if not (is_pass or is_repeat or is_hushed):
            raise ToolError(problem or "there is nothing to send")
        if context.is_closing:
            is_for_all = is_pass and not named and not context.posts_after
            speaker.let_pass(speaker.awaiting() if is_for_all else addressee.replies)
        return Output(
            "not posted: you have just said that" if is_repeat else "ok", None, Effect.DONE
        )

    return send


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


async def _ornaments(
    context: ToolContext, media: MediaService | None, sticker: str, react: str, addressee: Addressee
) -> tuple[list[Part], str]:
    """The sticker and the reaction that can be posted, and what is wrong with any other."""
    parts: list[Part] = []
    problem = ""
    if media and sticker:
        try:
            parts.append(
                media.stickers.named(context.conversation.bot, context.line_index, sticker)
            )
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
