"""Words that the bot keeps verbatim: a member's own by `/remember`, a whole chat's by `/lore`.

`/lore` also takes, lists and removes documents.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from tuppence.archive.database import Database
from tuppence.archive.erasing import lineage
from tuppence.archive.memory import documents
from tuppence.archive.memory.documents import StoredDocument
from tuppence.archive.talk import pins
from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.bot.console import typed
from tuppence.bot.console.dialog import shortened
from tuppence.bot.desk.giving import READ, document_given
from tuppence.bot.desk.library import Library
from tuppence.core.chat import Message
from tuppence.services.privacy import forgetting
from tuppence.services.privacy.disruptions import Disruptions

MOST_PINS = 10
PIN_CHARACTERS = 200
MOST_LORE = 30  # entries
LORE_CHARACTERS = 2_000  # for all entries together, since every request holds them

Listing = dict[int | StoredDocument, str]
"""The words that are listed for each pin, by its id, and for each document."""


@dataclass(frozen=True)
class PinCommands:
    db: Database
    disruptions: Disruptions
    library: Library

    def rules(self) -> list[CommandRule]:
        return [
            CommandRule("lore", self.lore, asks_if_admin=True, follows_edits=True, is_rare=True),
            CommandRule("remember", self.remember, "named", follows_edits=True),
        ]

    def remember(self, context: CommandContext) -> str:
        text = self._words(context)
        pinned: Listing = dict(pins.of(self.db, context.chat, context.member).items())
        if not text:
            return context.words(f"remember-{'list' if pinned else 'none'}", pins=_listed(pinned))
        if removal := typed.removal(text):
            return self._remove(context, pinned, removal, is_lore=False)
        return keep(self.db, context.message, text, context.words) or context.words("remember-kept")

    def lore(self, context: CommandContext) -> str:
        text = self._words(context)
        if context.by_admin and (document := document_given(self.db, context)):
            self.library.add(document)
            return context.words("document-reading")
        stored = documents.of(self.db, context.chat)
        entries: Listing = {entry.id: entry.text for entry in pins.lore(self.db, context.chat)}
        entries |= {one: one.source for one in stored if one.member}
        if not text:
            lines = [
                context.words(f"lore-{'list' if entries else 'none'}", entries=_listed(entries))
            ]
            if names := ", ".join(one.name for one in stored if one.tokens and not one.member):
                lines.append(context.words("lore-of settings", names=shortened(names, 500)))
            return "\n\n".join(lines)
        if not context.by_admin:
            return context.words("only-admins")
        if removal := typed.removal(text):
            return self._remove(context, entries, removal, is_lore=True)
        if READ.fullmatch(text):
            return context.words("document-how")
        refusal = keep(self.db, context.message, text, context.words, is_lore=True)
        return refusal or context.words("lore-kept")

    def _words(self, context: CommandContext) -> str:
        """The command's argument. An edit that came in one batch with its original replaces it."""
        lineage.remove_requests(self.db, context.chat, [context.message.id])
        return context.argument

    def _remove(
        self, context: CommandContext, listed: Listing, which: re.Match[str], is_lore: bool
    ) -> str:
        chosen = [one for n, one in enumerate(listed, 1) if which[2] or n == int(which[1] or 0)]
        if not chosen or context.message.edited:  # The list may have changed since.
            return context.words("lore-no such" if is_lore else "remember-no such")
        for one in chosen:
            if isinstance(one, StoredDocument):
                forgetting.remove_document(self.db, one)
            elif (loss := forgetting.remove_pin(self.db, context.chat, one)) and not is_lore:
                self.disruptions.charge(context.conversation, context.member, loss)
        return context.words("lore-removed" if is_lore else "remember-removed")


def keep(
    db: Database, message: Message, text: str, words: Callable[..., str], *, is_lore: bool = False
) -> str | None:
    """Pins words that this message asked for. If there is no room, returns the phrase for that."""
    others = texts_beside(db, message, is_lore=is_lore)
    room = LORE_CHARACTERS - sum(map(len, others))
    if text in others:
        return None
    if is_lore and len(text) > room:
        return words("lore-too long", length=len(text), room=room, most=LORE_CHARACTERS)
    if not is_lore and len(text) > PIN_CHARACTERS:
        return words("remember-too long", most=PIN_CHARACTERS)
    if len(others) >= (most := MOST_LORE if is_lore else MOST_PINS):
        return words("lore-full" if is_lore else "remember-full", most=most)
    pins.add(db, message.chat, message.sender.id, text, message.id, is_lore=is_lore)
    return None


def texts_beside(db: Database, message: Message, *, is_lore: bool) -> list[str]:
    """The list that the message's pin belongs in: its chat's lore, or its sender's own."""
    if is_lore:
        return [entry.text for entry in pins.lore(db, message.chat)]
    return list(pins.of(db, message.chat, message.sender.id).values())


def _listed(texts: Listing) -> str:
    return "\n".join(f"{number}. {text}" for number, text in enumerate(texts.values(), 1))
