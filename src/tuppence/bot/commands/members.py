"""The commands that anyone may give."""

from tuppence.archive import ledger, messages
from tuppence.archive.database import Database
from tuppence.archive.figures import reports
from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.bot.tasks.queue import Tasks
from tuppence.core.chat import Clock
from tuppence.services.caps import Caps
from tuppence.services.chats import Chats
from tuppence.services.reports.money import money
from tuppence.services.reports.status import figures
from tuppence.services.reports.why import explain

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
        chatty = bool(self._chats.listeners(asked.place))
        now = self._clock()
        return explain(self._db, asked.chat, target, context.language, chatty=chatty, now=now)
