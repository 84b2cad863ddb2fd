"""`/reminders`: lists or cancels a member's own reminders. An admin reaches everyone's."""

from datetime import datetime

from tuppence.archive.database import Database
from tuppence.archive.figures.reports import name_of
from tuppence.archive.work import reminders
from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.bot.console import typed
from tuppence.bot.reminders.wording import how_often, without_mentions
from tuppence.services.chats import Chats

LISTED = 30
SHOWN_CHARACTERS = 80


def reminders_rule(db: Database, chats: Chats) -> CommandRule:
    def carry_out(context: CommandContext) -> str:
        found = reminders.of(db, context.chat, None if context.by_admin else context.member)
        if cancelling := typed.removal(context.argument):
            for reminder in found:
                if reminder.id == int(cancelling[1] or 0):
                    reminders.remove(db, reminder)
                    return context.words("reminders-cancelled")
            return context.words("reminders-no such")
        if not found:
            return context.words("reminders-none")
        lines = [
            context.words(
                "reminders-repeating" if reminder.rule else "reminders-once",
                id=reminder.id,
                name=name_of(db, context.chat, reminder.member),
                often=reminder.rule and how_often(reminder.rule, context.language),
                due=datetime.fromtimestamp(reminder.due, chats.zone(context.chat)),
                text=without_mentions(reminder.text)[:SHOWN_CHARACTERS],
            )
            for reminder in found[:LISTED]
        ]
        if more := len(found) - len(lines):
            lines.append(context.words("reminders-more", count=more))
        return context.words("reminders-list", lines="\n".join(lines), id=found[0].id)

    return CommandRule("reminders", carry_out, asks_if_admin=True)
