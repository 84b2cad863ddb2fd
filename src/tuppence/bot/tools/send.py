"""`send`: the only way in which the model is heard."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from typing import Annotated

from pydantic import AliasChoices, BeforeValidator, Field

from tuppence.archive.work import posts
from tuppence.bot.attention.hushing import Hushing
from tuppence.bot.media.service import MediaService
from tuppence.bot.tools.context import Effect, Output, Tool, ToolContext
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
NOT_YET = Output("not posted: more of the question has come", effect=Effect.BLOCKED)
LONGEST_TEXT = 20_000


def _as_words(value: object) -> object:
    """Models give a list for several lines, and false for none."""
    if isinstance(value, list):
        return "\n".join(map(str, value))
    return "" if isinstance(value, bool) else value


Words = Annotated[str, BeforeValidator(_as_words)]
# What other programs call the text is what a model writes most often by mistake.
Speech = Annotated[
    Words,
    Field(max_length=LONGEST_TEXT, validation_alias=AliasChoices("text", "message", "content")),
]


def send_tool(
    media: MediaService | None, workspaces: Workspaces | None, hushing: Hushing | None = None
) -> Tool:
    """Without `media` it offers no stickers, and without `workspaces` no files."""
    absent = [name for name, offered in (("sticker", media), ("files", workspaces)) if not offered]

    @tool(DESCRIPTION, without=absent, posts=True)
    async def send(
        context: ToolContext,
        text: Speech = "",
        reply_to: Words = "",
        react: Words = "",
        sticker: Words = "",
        quiet: Words = "",
        files: Annotated[
            Sequence[str], Field(max_length=MOST_FILES, description="/work paths")
        ] = (),
    ) -> Output:
        speaker = context.speaker
        bot, chat, _ = context.conversation
        if receipt := posts.receipt(speaker.db, context.key):  # It was interrupted by a restart.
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
        is_hushed = not targets.names_nobody(quiet)
        # A bad sticker or reaction is an error only where it was all that there was to send.
        forgiven = suppress(ToolFailure) if parts or text or is_hushed else nullcontext()
        with forgiven:
            if media and sticker:
                parts.append(media.stickers.named(bot, context.line_index, sticker))
        with forgiven:
            if react and addressee.message:
                parts.append(await speaker.messenger.reaction(chat, react, addressee.message))
        if hushing and is_hushed:
            # It is the asker's wish, whoever's line the post hangs under.
            asked = addressee.replies or speaker.taken
            wished = asked[-1].message if asked else addressee.message
            for request in context.archive.get([wished or 0]).values():
                hushing.hush(request, quiet, by_admin=bool(context.reader.rank_of(request.sender)))
        if parts:
            return await post(context, parts, addressee, digest)
        if not (is_pass or is_repeat or is_hushed):
            raise ToolFailure("there is nothing to send: give text, or react with reply_to")
        if context.is_closing:
            is_for_all = is_pass and not named and not context.posts_after
            speaker.inbox.settle(speaker.awaiting() if is_for_all else addressee.replies)
        return Output(
            "not posted: you have just said that" if is_repeat else "ok", None, Effect.DONE
        )

    return send


async def _named_messages(context: ToolContext, reply_to: str) -> list[int]:
    """The ids of the messages that `reply_to` names. One that names none is simply dropped."""
    named = []
    for line in (lines := targets.line_numbers(reply_to)):
        with suppress(ToolFailure):
            named.append(context.message(line).id)
    if lines or targets.names_nobody(reply_to):
        return named
    index = context.line_index  # The oldest lines have no number.
    shown = list(context.archive.get(index.shown_after(0)).values())
    asked = [reply.question for reply in context.speaker.awaiting()]
    found = await asyncio.to_thread(
        targets.find_by_words, reply_to, shown, index, context.reader, asked
    )
    return [found.id] if found else []
