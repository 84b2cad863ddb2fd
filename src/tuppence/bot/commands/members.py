"""`/status` and `/why`. Members get plain words, and owners the figures too."""

from dataclasses import dataclass

from tuppence.archive import ledger
from tuppence.archive.database import Database
from tuppence.archive.figures import reports
from tuppence.archive.talk import messages
from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.bot.tasks.queue import Tasks
from tuppence.core.chat import Clock
from tuppence.services.caps import Caps
from tuppence.services.chats import Chats
from tuppence.services.reports.money import money
from tuppence.services.reports.status import figures
from tuppence.services.reports.why import explain

GOAL_CHARACTERS = 80


@dataclass(frozen=True)
class MemberCommands:
    db: Database
    chats: Chats
    caps: Caps
    tasks: Tasks
    clock: Clock

    def rules(self) -> list[CommandRule]:
        return [
            CommandRule("status", self.status, only_answers=True),
            CommandRule("why", self.why, only_answers=True),
        ]

    def status(self, context: CommandContext) -> str:
        db, chat, words, now = self.db, context.chat, context.words, self.clock()
        today = figures(db, chat=chat, since=self.caps.midnight(now))
        spent = {
            "today": money(today.dollars),
            "cap": money(self.caps.shared(chat, now)[-1].dollars),
        }
        lines = [words("status-plain", **spent)]
        if context.by_owner:
            sizes = {size[:3]: size.tokens for size in reports.contexts(db, chat)}
            each = money(today.dollars_per_reply)
            lines = [
                words("status-spent", **spent, ever=money(ledger.spent(db, chat, ""))),
                words("status-replies", replies=today.replies, each=each, hits=today.hits),
                words("status-decider", calls=today.decider_calls, failures=today.decider_failures),
                words("status-context", tokens=sizes.get(context.conversation, 0)),
            ]
        if self.chats.is_paused(chat):
            lines.append(words("paused"))
        for task in self.tasks.running(chat):
            name = reports.name_of(db, chat, task.member)
            minutes = int(now - task.started) // 60
            goal = task.goal[:GOAL_CHARACTERS]
            lines.append(words("status-task", name=name, minutes=minutes, goal=goal))
        return "\n".join(lines)

    def why(self, context: CommandContext) -> str:
        """Explains the message that the command replies to, or else the one before it."""
        asked = context.message
        previous = messages.newest(self.db, asked.place, 1, before=asked.id)
        target = asked.reply_to or (previous[0].id if previous else 0)
        chatty = bool(self.chats.listeners(asked.place))
        return explain(
            self.db,
            asked.chat,
            target,
            context.language,
            chatty=chatty,
            now=self.clock(),
            with_figures=context.by_owner,
        )
