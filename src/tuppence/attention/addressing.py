"""Whom a message addresses. No model is asked."""

import unicodedata
from collections.abc import Sequence
from functools import cache

import regex

from tuppence.archive.verdicts import Reason
from tuppence.chat import is_private
from tuppence.deployment import Bot
from tuppence.messenger import Heard

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
WORD_LETTER = rf"[\w--[{UNSPACED}]]"
WORD_ENDING = rf"[\w--[{UNSPACED}\p{{Hangul}}]]"  # Korean has spaces, but attaches its particles to a name.


def addressees(heard: Heard, bots: Sequence[Bot]) -> tuple[Reason, list[Bot]] | None:
    """A mention outranks a reply, and a reply a name."""
    if is_private(heard.message.chat):
        return Reason.PRIVATE, list(bots)
    replied_to = heard.parent.sender.id if heard.parent else None
    prose = unicodedata.normalize("NFKC", heard.prose)
    for reason, called in (
        (Reason.MENTION, [bot for bot in bots if _is_mentioned(bot, heard)]),
        (Reason.REPLY, [bot for bot in bots if bot.id == replied_to]),
        (Reason.NAME, [bot for bot in bots if _names(bot.settings.name, *bot.settings.aliases).search(prose)]),
    ):
        if called:
            return reason, called
    return None


def _is_mentioned(bot: Bot, heard: Heard) -> bool:
    username = (bot.messenger.me.username or "").lower()
    return bool(heard.mentions & {bot.id, username}) or (heard.command is not None and heard.command.bot == username)


@cache
def _names(*names: str) -> regex.Pattern[str]:
    """A name counts as a whole word in scripts with spaces, and anywhere in scripts without."""
    patterns = []
    for name in (unicodedata.normalize("NFKC", name) for name in names):
        before = f"(?<!{WORD_LETTER})" if regex.match(WORD_LETTER, name[0], regex.V1) else ""
        after = f"(?!{WORD_ENDING})" if regex.match(WORD_LETTER, name[-1], regex.V1) else ""
        patterns.append(before + regex.escape(name) + after)
    return regex.compile("|".join(patterns), regex.V1 | regex.IGNORECASE)
