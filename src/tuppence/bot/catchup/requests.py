"""The ways to ask for a catch-up: the command, and the tool that serves words and reminders."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from tuppence.archive.database import Database
from tuppence.archive.erasing import hiding
from tuppence.archive.memory import periods
from tuppence.archive.work.tasks import CatchUp, CatchUpCause
from tuppence.bot.catchup.period import read_period
from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.bot.tasks.queue import Tasks
from tuppence.bot.tools.context import Effect, Output, Tool, ToolContext
from tuppence.bot.tools.tool import tool
from tuppence.core.chat import ConversationId, IdRange, Message
from tuppence.core.errors import ToolFailure
from tuppence.services.chats import Chats
from tuppence.services.inbox import PendingReply

DESCRIPTION = (
    "Post a recap of this chat; ends your turn. period: 7d, last Tuesday, DATE..DATE; "
    "omit: since they spoke. Recurring: remind with think."
)
FORMS = 'period is like "7d", "yesterday", "last Tuesday" or "2027-01-01..2027-01-05"'
REMINDER_PERIOD = "1d"


class UnclearPeriod(ToolFailure):
    """The words name no period."""


@dataclass(frozen=True)
class CatchUpRequests:
    db: Database
    chats: Chats
    tasks: Tasks

    def rule(self) -> CommandRule:
        return CommandRule("catchup", self._command, only_answers=True)

    def tool(self) -> Tool:
        @tool(DESCRIPTION, posts=True, acts=True, in_scripts=False)
        async def catchup(context: ToolContext, period: str = "") -> Output:
            with self.db.transaction():
                if context.speaker.askers or context.speaker.is_unprompted:
                    served = self._for_words(context, period)
                else:
                    served = self._for_reminder(context, period or REMINDER_PERIOD)
                context.speaker.hand_over(served)
            return Output("it is on its way; add nothing", effect=Effect.DONE)

        return catchup

    def attempt(self, context: CommandContext, usage: str, begin: Callable[[], None]) -> str:
        """Starts a command's task. It answers only to say why it cannot."""
        if blocked := self.chats.blocked_reason(context.conversation):
            return context.words(f"why-{blocked}")
        if hiding.is_ignored(self.db, context.chat, context.member):
            return context.words("catchup-ignored")
        try:
            begin()
        except UnclearPeriod:
            return context.words(usage)
        except ToolFailure:
            return context.words("catchup-busy")
        return ""

    def _command(self, context: CommandContext) -> str:
        asked = context.conversation, context.message, context.argument, CatchUpCause.COMMAND
        return self.attempt(context, "catchup-how", lambda: self._begin(*asked))

    def _for_words(self, context: ToolContext, words: str) -> PendingReply:
        asker, words = context.asker_of(f"{words} ")  # "12:" is then a line and no period.
        for asked in context.archive.get([asker.question or 0]).values():
            self._begin(context.conversation, asked, words.strip(), CatchUpCause.WORDS)
        return asker

    def _for_reminder(self, context: ToolContext, words: str) -> PendingReply:
        [reminder] = context.speaker.taken
        conversation = context.conversation
        wanted = CatchUp(CatchUpCause.REMINDER, self.ids(conversation.chat, words, context.clock()))
        self.tasks.begin(conversation, reminder.member, reminder.message, f"digest {words}", wanted)
        return reminder

    def _begin(
        self, conversation: ConversationId, asked: Message, words: str, cause: CatchUpCause
    ) -> None:
        ids = periods.before(asked.id, self.ids(asked.chat, words, asked.date)) if words else None
        goal = f"/catchup {words}".strip()
        self.tasks.begin(conversation, asked.sender.id, asked.id, goal, CatchUp(cause, ids))

    def ids(self, chat: int, words: str, now: float) -> IdRange:
        if not (period := read_period(words, datetime.fromtimestamp(now, self.chats.zone(chat)))):
            raise UnclearPeriod(FORMS)
        return periods.ids_between(self.db, chat, *period)
