"""`/lore`: words that admins pin for the whole chat, such as rules, nicknames or an FAQ."""

import re
from functools import partial

from tuppence.archive import pins
from tuppence.archive.database import Database
from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.bot.commands.numbered import numbered, picked
from tuppence.services.privacy import forgetting

MOST_CHARACTERS = 2_000  # for all entries together, since every request holds them
MOST_ENTRIES = 30


def lore_rule(db: Database) -> CommandRule:
    return CommandRule("lore", partial(_lore, db), asks_if_admin=True)


def _lore(db: Database, context: CommandContext) -> str:
    text = context.argument
    entries = {entry.id: entry.text for entry in pins.lore(db, context.chat)}
    if not text:
        key = "lore-list" if entries else "lore-none"
        return context.words(key, entries=numbered(entries.values()))
    if not context.by_admin:
        return context.words("only-admins")
    if removal := re.fullmatch(r"remove(?:\s+(\d{1,9}|all))?", text.lower()):
        chosen = picked(entries, removal[1])
        for pin in chosen:
            forgetting.remove_pin(db, context.chat, pin)
        return context.words("remember-removed" if chosen else "lore-no such")
    if text not in entries.values():
        room = MOST_CHARACTERS - sum(map(len, entries.values()))
        if len(text) > room:
            return context.words("lore-too long", length=len(text), room=room, most=MOST_CHARACTERS)
        if len(entries) >= MOST_ENTRIES:
            return context.words("lore-full", most=MOST_ENTRIES)
        pins.add(db, context.chat, context.member, text, is_lore=True)
    return context.words("lore-kept")
