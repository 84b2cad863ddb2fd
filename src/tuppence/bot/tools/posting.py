"""What all that posts for a model shares: its words, its files, and the report on a post."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from tuppence.archive.work.posts import Receipt
from tuppence.bot.agent.speaker import Addressee
from tuppence.bot.tools.context import Effect, Output, ToolContext
from tuppence.context.posting import for_members
from tuppence.core.chat import link_to
from tuppence.core.errors import ToolFailure
from tuppence.core.messenger import File, Part
from tuppence.core.texts import short_hash
from tuppence.services.outbox import TOO_LATE
from tuppence.workspace import Workspaces

MOST_PARTS = 12
MOST_FILES = 10
UPLOAD_BYTES = 50 * 2**20  # for all the files of one post
LINE_LINK = re.compile(r"\[(?P<words>[^][\n]*)\]\(line: ?(?P<line>\d{1,12})\)")


def as_posted(context: ToolContext, text: str) -> str:
    """What a model wrote, as Markdown for members: its bare words, with real mentions and links."""
    specs = [each.spec for each in context.tools.values()]
    text = for_members(context.redact(text), context.line_index, context.reader, specs)
    return _with_links(context, text)


def digest_of(text: str) -> str:
    """A short hash, by which a repeat of a post is recognised."""
    return short_hash(text.strip(), 16)


async def post(
    context: ToolContext, parts: Sequence[Part], addressee: Addressee, digest: str | None = None
) -> Output:
    if len(parts) > MOST_PARTS:
        raise ToolFailure(f"that would be over {MOST_PARTS} posts; send less")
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


async def read_upload(workspaces: Workspaces, slot: int, path: str, others: Sequence[File]) -> File:
    """A file of a workspace. Raises `ToolFailure`, also if it is too large beside the `others`."""
    room = UPLOAD_BYTES - sum(len(file.content) for file in others)
    return File(PurePosixPath(path).name, await workspaces.read(slot, path, room))


def _with_links(context: ToolContext, text: str) -> str:
    """Makes `[words](line:12)` a link to that message, or plain words if it can have none."""

    def linked(found: re.Match[str]) -> str:
        try:
            message = context.message(int(found["line"]))
        except ToolFailure:
            return found["words"]
        url = link_to(message.chat, message.id)
        return f"[{found['words']}]({url})" if url else found["words"]

    return LINE_LINK.sub(linked, text)
