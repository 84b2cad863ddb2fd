"""The stickers that a bot may send: the owner's sets, and those that members used lately."""

import itertools
import logging
from collections.abc import Sequence

from tuppence.archive import files
from tuppence.archive.database import Database
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.bot.media.descriptions import Descriptions
from tuppence.context.line_index import LineIndex
from tuppence.context.lines import contain, note
from tuppence.core.chat import ConversationId, Media, Message
from tuppence.core.errors import ToolFailure
from tuppence.core.messenger import Sticker, Unavailable
from tuppence.services.bots import Bot

log = logging.getLogger(__name__)

CATALOG_SIZE = 48
NEW_A_TURN = 8
LATELY = 30  # messages
IN_A_WINDOW = 300  # messages
MOST_FAILURES = 3  # in one round of describing


async def fetch_sets(db: Database, bot: Bot) -> None:
    """Stores the bot's sticker sets. One that cannot be fetched stays as it was last seen."""
    for name in bot.settings.sticker_sets:
        try:
            files.keep_sticker_set(db, bot.id, name, await bot.messenger.sticker_set(name))
        except Unavailable as error:
            log.warning(
                "the sticker set %s was not fetched (%s); check bots.sticker_sets", name, error
            )


async def describe_catalog(db: Database, descriptions: Descriptions, bot: Bot) -> None:
    """Describes one sticker at a time, so that it never crowds out a turn. No chat pays for it."""
    failures = 0
    for media in _chosen(db, bot):
        if failures >= MOST_FAILURES:
            break
        if job := descriptions.request(media, Charge(CallPurpose.VISION)):
            failures += await job.task is not None


def catalog(db: Database, bot: Bot, index: LineIndex) -> str:
    """The list of the owner's stickers, for the system prompt."""
    entries = [_enter(index, media, files.description(db, media.key)) for media in _chosen(db, bot)]
    return "\n".join(["\n\nStickers for `send`:", *entries]) if entries else ""


def notes(
    db: Database, conversation: ConversationId, index: LineIndex, shown: Sequence[Message]
) -> list[str]:
    """A line that offers the stickers which members used lately, newest first."""
    replied_to = [message.reply_to for message in shown[-LATELY:] if message.reply_to]
    entries: list[str] = []
    for message in files.carriers(db, conversation, replied_to, LATELY):
        media = message.media
        if not media or media.kind != "sticker" or media.key in index.stickers:
            continue
        if len(entries) < NEW_A_TURN and conversation.bot in files.handles(db, media.key):
            entries.append(_enter(index, media, message.description))
    # The descriptions are others' words, so they stand outside the note's marks.
    heading = note("For `send`'s sticker argument:")
    return [f"{heading} {'; '.join(entries)}"] if entries else []


def were_used_lately(db: Database, conversation: ConversationId) -> bool:
    carriers = files.carriers(db, conversation, [], IN_A_WINDOW)
    return any(message.media and message.media.kind == "sticker" for message in carriers)


def named(db: Database, bot: int, index: LineIndex, name: str) -> Sticker:
    """The sticker that the model was offered under a name such as s3. Raises `ToolFailure`."""
    keys = {f"s{number}": key for number, key in enumerate(index.stickers, 1)}
    handle = files.handles(db, keys.get("s" + name.removeprefix("s"))).get(bot)
    if handle is None:
        choice = f"; there are s1 to s{len(keys)}" if keys else " (or any)"
        raise ToolFailure(f"there is no sticker {name}{choice}")
    return Sticker(handle.file_id)


def _chosen(db: Database, bot: Bot) -> list[Media]:
    """The catalog's stickers. The sets take turns, so that each has a share."""
    sets = [files.sticker_set(db, bot.id, name) for name in bot.settings.sticker_sets]
    distinct = {media.key: media for row in itertools.zip_longest(*sets) for media in row if media}
    return list(distinct.values())[:CATALOG_SIZE]


def _enter(index: LineIndex, media: Media, description: str | None) -> str:
    """Gives a sticker the next number, and returns its entry."""
    assert media.key
    index.stickers.append(media.key)
    words = " ".join(f"{media.label[:16]} {description or ''}".split())
    return f"s{len(index.stickers)}: {contain(words)}".rstrip()
