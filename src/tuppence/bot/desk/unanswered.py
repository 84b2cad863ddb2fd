"""`/unanswered`: the questions that nobody answered, or that the documents did not cover.

An answer from the documents cites one, so an answer that cites none shows a gap, at no cost.
"""

from dataclasses import dataclass

from tuppence.archive.database import Database
from tuppence.archive.memory import documents, unanswered
from tuppence.archive.talk import joins
from tuppence.archive.work import reminders
from tuppence.archive.work.reminders import Reminder
from tuppence.bot.attention.score import is_question
from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.bot.console import typed
from tuppence.bot.console.dialog import shortened
from tuppence.bot.reminders.scheduler import ReminderScheduler
from tuppence.core.chat import DAY, Clock, ConversationId, Message, Place, Sender, link_to
from tuppence.services.bots import Bots
from tuppence.services.chats import Chats
from tuppence.services.outbox import Outbox

DAILY = "/unanswered"  # the text of the reminder that sends the list
EACH_MORNING = "0 9 * * *"
DAYS = 7
LISTED = 20  # of each kind
CHARACTERS = 100


@dataclass(frozen=True)
class UnansweredCommand:
    db: Database
    chats: Chats
    bots: Bots
    outbox: Outbox
    scheduler: ReminderScheduler
    clock: Clock

    def __post_init__(self) -> None:
        self.scheduler.reports[DAILY] = self._send_daily

    def rule(self) -> CommandRule:
        return CommandRule("unanswered", self._carry_out, "admins")

    def _carry_out(self, context: CommandContext) -> str:
        chat = context.chat
        is_daily = typed.means(context.argument, "daily")
        if not (is_daily or typed.means(context.argument, "off")):
            found = self._listing(chat, context.member, DAYS) or context.words("missing-none")
            return context.words("missing-week", lines=found)
        if context.member == chat:
            return context.words("only-named")
        for reminder in reminders.of(self.db, chat, context.member):
            if reminder.text == DAILY:
                reminders.remove(self.db, reminder)
        if is_daily:
            self.scheduler.repeat(context.conversation, context.member, DAILY, EACH_MORNING)
        return context.words("missing-daily on" if is_daily else "missing-daily off")

    async def _send_daily(self, reminder: Reminder, bot: int) -> None:
        chat, member = reminder.chat, reminder.member
        asking = Message(chat, 0, 0, 0, Sender(member, ""), "")
        if not await self.bots.ranks.is_admin(asking, self.bots[bot].messenger):
            return
        if lines := self._listing(chat, member, 1):
            text = self.chats.phrase(chat, "missing-day", chat=self.chats.title(chat), lines=lines)
            self.outbox.notify(
                f"missing {reminder.id} {reminder.due}", ConversationId(bot, member), text
            )

    def _listing(self, chat: int, reader: int, days: int) -> str:
        """Where a chat has help desks, only their questions count: the rest is company."""
        settings = self.chats[chat]
        has_desk = "help" in (settings.mode, *settings.topics.values())
        earliest = joins.first_readable(self.db, chat, [reader])
        asked = [
            one
            for one in unanswered.since(self.db, chat, int(self.clock() - days * DAY), earliest)
            if self.chats.is_desk(Place(chat, one.topic)) == has_desk
            and (is_question(one.text) or (has_desk and one.was_asked))
        ]
        kinds = {"missing-unanswered": [one for one in asked if not one.has_bots_reply]}
        if documents.shelf(self.db, chat).tokens:
            kinds["missing-uncovered"] = [one for one in asked if one.has_bots_reply]
        lines = []
        for key, found in kinds.items():
            lines += [self.chats.phrase(chat, key, count=len(found))] if found else []
            for one in found[:LISTED]:
                words = shortened(" ".join(one.text.split()), CHARACTERS)
                lines.append(f"• {words} {link_to(chat, one.id) or ''}")
        return "\n".join(lines)
