"""What a bot may send: the owner's sets in a frozen catalog, and what members used lately in appended notes."""

import itertools
import logging
from collections.abc import Sequence

from tuppence.archive import files
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.bot.media.descriptions import Descriptions
from tuppence.context.line_index import LineIndex
from tuppence.context.lines import contain, note
from tuppence.core.chat import ConversationId, Media, Message
from tuppence.core.messenger import Unavailable
from tuppence.services.deployment import Bot, Deployment

log = logging.getLogger(__name__)

CATALOG_SIZE = 48
NEW_A_TURN = 8
LATELY = 30  # messages
MOST_FAILURES = 3  # in one round of describing


async def fetch_sets(deployment: Deployment, bot: Bot) -> None:
    """A set that cannot be fetched stays as it was last seen."""
    for name in bot.settings.sticker_sets:
        try:
            files.keep_sticker_set(
                deployment.db, bot.id, name, await bot.messenger.sticker_set(name)
            )
        except Unavailable as error:
            log.warning(
                "the sticker set %s was not fetched (%s); check bots.sticker_sets", name, error
            )


async def describe_catalog(deployment: Deployment, descriptions: Descriptions, bot: Bot) -> None:
    """One at a time, so that it never crowds out a turn. No chat pays for it."""
    failures = 0
    for media in _chosen(deployment, bot):
        if failures < MOST_FAILURES and (
            job := descriptions.request(media, Charge(CallPurpose.VISION))
        ):
            failures += await job.task is not None


def catalog(deployment: Deployment, bot: Bot, line_index: LineIndex) -> str:
    entries = [
        _enter(line_index, media, files.description(deployment.db, media.key))
        for media in _chosen(deployment, bot)
    ]
    return "\n".join(["\n\nStickers for `send`:", *entries]) if entries else ""


def notes(
    deployment: Deployment,
    conversation: ConversationId,
    line_index: LineIndex,
    shown: Sequence[Message],
) -> list[str]:
    """The newest first. The descriptions are others' words, so they stand outside the note's marks."""
    db, entries = deployment.db, list[str]()
    for message in files.carriers(
        db, conversation, [m.reply_to for m in shown[-LATELY:] if m.reply_to], LATELY
    ):
        media = message.media
        is_new = media and media.kind == "sticker" and media.key not in line_index.stickers
        if (
            media
            and is_new
            and len(entries) < NEW_A_TURN
            and conversation.bot in files.handles(db, media.key)
        ):
            entries.append(_enter(line_index, media, message.description))
    return [f"{note('Stickers for `send`:')} {'; '.join(entries)}"] if entries else []


def _chosen(deployment: Deployment, bot: Bot) -> list[Media]:
    """The sets take turns, so that each has a share of the catalog."""
    sets = [files.sticker_set(deployment.db, bot.id, name) for name in bot.settings.sticker_sets]
    distinct = {media.key: media for row in itertools.zip_longest(*sets) for media in row if media}
    return list(distinct.values())[:CATALOG_SIZE]


def _enter(line_index: LineIndex, media: Media, description: str | None) -> str:
    assert media.key
    line_index.stickers.append(media.key)
    words = " ".join(f"{media.label[:16]} {description or ''}".split())
    return f"s{len(line_index.stickers)}: {contain(words)}".rstrip()
