"""Whom a message addresses. No model is asked."""

import unicodedata
from collections.abc import Sequence
from functools import cache

import regex

from tuppence.archive.verdicts import AttentionReason
from tuppence.core.chat import is_private
from tuppence.core.messenger import IncomingMessage
from tuppence.services.bots import Bot

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
EMOJI_PARTS = r"\p{Variation_Selector}\u200d\u20e3"  # `\w` takes them for letters.
WORD_LETTER = rf"[\w--[{UNSPACED}{EMOJI_PARTS}]]"
# Korean has spaces, but attaches its particles to a name.
WORD_ENDING = rf"[{WORD_LETTER}--\p{{Hangul}}]"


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
    matches = _pattern(*longest_first).finditer(unicodedata.normalize("NFKC", prose))
    said = {
        name
        for match in matches
        for name, group in zip(longest_first, match.groups(), strict=True)
        if group
    }
    return [bot for bot in bots if names[bot.id] & said and not bot.settings.mentions_only]


@cache
def _pattern(*names: str) -> regex.Pattern[str]:
    """A pattern that finds any of the names, with one group for each.

    A name counts as a whole word in scripts with spaces, and anywhere in scripts without.
    """
    groups = []
    for name in (unicodedata.normalize("NFKC", name) for name in names):
        before = f"(?<!{WORD_LETTER})" if regex.match(WORD_LETTER, name[0], regex.V1) else ""
        after = f"(?!{WORD_ENDING})" if regex.match(WORD_LETTER, name[-1], regex.V1) else ""
        groups.append(f"{before}({regex.escape(name)}){after}")
    return regex.compile("|".join(groups), regex.V1 | regex.IGNORECASE)
