"""Whom a message addresses. No model is asked."""

import unicodedata
from collections.abc import Sequence

from tuppence.archive.work.verdicts import AttentionReason
from tuppence.context.names import name_pattern
from tuppence.core.chat import is_private
from tuppence.core.messenger import IncomingMessage
from tuppence.services.bots import Bot


def addressees(
    incoming: IncomingMessage, bots: Sequence[Bot]
) -> tuple[AttentionReason, list[Bot]] | None:
    """The bots that a message calls on, and how, or None if it calls on none.

    A mention outranks a reply, and a reply a name. A name in forwarded words is not a call.
    """
    if is_private(incoming.message.chat):
        return AttentionReason.PRIVATE, list(bots)
    replied_to = incoming.parent.sender.id if incoming.parent else None
    named = [] if incoming.message.forwarded_from else _named(incoming.prose, bots)
    for reason, called in (
        (AttentionReason.MENTION, [bot for bot in bots if _is_mentioned(bot, incoming)]),
        (AttentionReason.REPLY, [bot for bot in bots if bot.id == replied_to]),
        (AttentionReason.NAME, named),
    ):
        if called:
            return reason, called
    return None


def _is_mentioned(bot: Bot, incoming: IncomingMessage) -> bool:
    username = (bot.messenger.me.username or "").lower()
    return bool(incoming.mentions & {bot.id, username}) or (
        incoming.command is not None and incoming.command.bot == username
    )


def _named(prose: str, bots: Sequence[Bot]) -> list[Bot]:
    """The bots whose names are in the text. Where one name holds another, the longer is meant."""
    names = {bot.id: {bot.settings.name, *bot.settings.aliases} for bot in bots}
    longest_first = sorted({name for own in names.values() for name in own}, key=len, reverse=True)
    matches = name_pattern(*longest_first).finditer(unicodedata.normalize("NFKC", prose))
    said = {
        name
        for match in matches
        for name, group in zip(longest_first, match.groups(), strict=True)
        if group
    }
    return [bot for bot in bots if names[bot.id] & said and not bot.settings.mentions_only]
