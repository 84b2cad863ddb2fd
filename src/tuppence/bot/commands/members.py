"""The commands that anyone may give."""

import re

from tuppence.archive import ledger, messages, reminders
from tuppence.archive.database import Database
from tuppence.archive.figures import reports
from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.bot.tasks.queue import Tasks
from tuppence.context.lines import moment
from tuppence.core.chat import Clock
from tuppence.services.caps import Caps
from tuppence.services.chats import Chats
from tuppence.services.reports.money import money
from tuppence.services.reports.status import figures
from tuppence.services.reports.why import explain

LISTED_REMINDERS = 30
GOAL_CHARACTERS = 80


class MemberCommands:
    def __init__(
        self,
        db: Database,
        chats: Chats,
        caps: Caps,
        tasks: Tasks,
        clock: Clock,
    ) -> None:
        self._db = db
        self._chats = chats
        self._caps = caps
        self._tasks = tasks
        self._clock = clock

    def rules(self) -> list[CommandRule]:
        return [
            CommandRule("status", self.status, only_answers=True),
            CommandRule("why", self.why, only_answers=True),
            CommandRule("reminders", self.reminders, asks_if_admin=True),
            CommandRule("stop", self.stop, asks_if_admin=True),
        ]

    def status(self, context: CommandContext) -> str:
        db = self._db
        chat = context.chat
        now = self._clock()
        today = figures(db, chat=chat, since=self._caps.midnight(now))
        cap = self._caps.shared(chat, now)[-1].dollars
        ever = ledger.spent(db, chat, "")
        sizes = {size[:3]: size.tokens for size in reports.contexts(db, chat)}
        each = money(today.dollars_per_reply)
        words = context.words
        lines = [
            words("status-spent", today=money(today.dollars), cap=money(cap), ever=money(ever)),
            words("status-replies", replies=today.replies, each=each, hits=today.hits),
            words("status-decider", calls=today.decider_calls, failures=today.decider_failures),
            words("status-context", tokens=sizes.get(context.conversation, 0)),
        ]
        if self._chats.is_paused(chat):
            lines.append(words("paused"))
        for task in self._tasks.running(chat):
            name = reports.name_of(db, chat, task.member)
            minutes = int(now - task.started) // 60
            goal = task.goal[:GOAL_CHARACTERS]
            lines.append(words("status-task", name=name, minutes=minutes, goal=goal))
        return "\n".join(lines)

    def why(self, context: CommandContext) -> str:
        """Explains the message that the command replies to, or else the one before it."""
        asked = context.message
        previous = messages.newest(self._db, asked.place, 1, before=asked.id)
        target = asked.reply_to or (previous[0].id if previous else 0)
        chatty = self._chats.is_chatty(asked.chat)
        now = self._clock()
        return explain(self._db, asked.chat, target, context.language, chatty=chatty, now=now)

    def reminders(self, context: CommandContext) -> str:
        """Lists or cancels the member's own reminders here. An admin reaches everyone's."""
        found = [
            reminder
            for reminder in reminders.everyones(self._db, context.chat)
            if context.by_admin or reminder.member == context.member
        ]
        if cancelling := re.fullmatch(r"(?:cancel|remove)\s+(\d{1,18})", context.argument.lower()):
            chosen = [reminder for reminder in found if reminder.id == int(cancelling[1])]
            for reminder in chosen:
                reminders.move(self._db, reminder, None)
            return context.words("reminders-cancelled" if chosen else "reminders-no such")
        if not found:
            return context.words("reminders-none")
        zone = self._chats.zone(context.chat)
        lines = [
            context.words(
                "reminders-repeating" if reminder.cron else "reminders-once",
                id=reminder.id,
                name=reports.name_of(self._db, context.chat, reminder.member),
                due=moment(reminder.due, zone),
                text=reminder.text[:GOAL_CHARACTERS],
            )
            for reminder in found[:LISTED_REMINDERS]
        ]
        if more := len(found) - len(lines):
            lines.append(context.words("reminders-more", count=more))
        return context.words("reminders-list", lines="\n".join(lines), id=found[0].id)

    def stop(self, context: CommandContext) -> str:
        stopped = self._tasks.stop(context.chat, None if context.by_admin else context.member)
        return context.words("stop-done" if stopped else "stop-none", count=stopped)
