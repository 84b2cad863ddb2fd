"""The ways to ask for a catch-up: the command, and the tool that serves words and reminders."""

from dataclasses import dataclass
from datetime import datetime

from tuppence.archive import hiding, messages, periods
from tuppence.archive.database import Database
from tuppence.archive.search import END_OF_TIME
from tuppence.archive.tasks import CatchUp, CatchUpCause
from tuppence.bot.catchup.period import Period, read_period
from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.bot.jobs.tasks import Tasks
from tuppence.bot.tools.askers import asker_of
from tuppence.bot.tools.context import Effect, Output, Tool, ToolContext, ToolError
from tuppence.bot.tools.tool import tool
from tuppence.core.chat import DAY, MINUTE, ConversationId, IdRange, Message
from tuppence.core.errors import ToolFailure
from tuppence.services.chats import Chats

DESCRIPTION = (
    "Post a recap of this chat; ends your turn. period: 7d, last Tuesday, DATE..DATE; "
    "omit: since they spoke. Recurring: remind with think."
)
FORMS = 'period is like "7d", "yesterday", "last Tuesday" or "2027-01-01..2027-01-05"'
FIRST_PERIOD = 7 * DAY  # for a member who has never spoken
REMINDER_PERIOD = "1d"
# Words that are this recent, with this little said since, are a greeting on coming back.
GREETING_AGE = 10 * MINUTE
GREETING_ANSWERS = 10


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
                    self._for_words(context, period)
                else:
                    self._for_reminder(context, period or REMINDER_PERIOD)
            return Output("it is on its way to them; add nothing", effect=Effect.DONE)

        return catchup

    def _command(self, context: CommandContext) -> str:
        """It has no answer if all is well: the catch-up itself will be one."""
        if self.chats.is_paused(context.chat):
            return context.words("paused")
        if hiding.is_ignored(self.db, context.chat, context.member):
            return context.words("catchup-ignored")
        if (ids := self._asked_in(context.message, context.argument)) is None:
            return context.words("catchup-how")
        wanted = CatchUp(CatchUpCause.COMMAND, ids)
        try:
            self._begin(
                context.conversation, context.member, context.message.id, context.argument, wanted
            )
        except ToolFailure:
            return context.words("catchup-busy")
        return ""

    def _for_words(self, context: ToolContext, words: str) -> None:
        asker, words = asker_of(context, f"{words} ")  # "12:" is then a line and no period.
        asked = context.archive.get([asker.question or 0]).get(asker.question or 0)
        if not asked or (ids := self._asked_in(asked, words.strip())) is None:
            raise ToolError(FORMS)
        wanted = CatchUp(CatchUpCause.WORDS, ids)
        self._begin(context.conversation, asker.member, asked.id, words, wanted)
        context.speaker.let_pass([asker])

    def _for_reminder(self, context: ToolContext, words: str) -> None:
        [reminder] = context.speaker.taken
        chat = context.conversation.chat
        if not (period := self._period(chat, words, context.clock())):
            raise ToolError(FORMS)
        wanted = CatchUp(CatchUpCause.REMINDER, periods.ids_between(self.db, chat, *period))
        self._begin(context.conversation, reminder.member, reminder.message, words, wanted)
        context.speaker.let_pass([reminder])

    def _begin(
        self,
        conversation: ConversationId,
        member: int,
        request: int | None,
        words: str,
        wanted: CatchUp,
    ) -> None:
        self.tasks.begin(conversation, member, request, f"/catchup {words}".strip(), wanted)

    def _asked_in(self, asked: Message, words: str) -> IdRange | None:
        """The messages that a member asks about. None if the words name no period."""
        if not words and (last_spoke := self._last_spoke(asked)) is not None:
            return IdRange(last_spoke + 1, asked.id - 1)
        unnamed = Period(asked.date - FIRST_PERIOD, END_OF_TIME)
        if not (period := self._period(asked.chat, words, asked.date) if words else unnamed):
            return None
        ids = periods.ids_between(self.db, asked.chat, *period)
        return IdRange(ids.first, min(ids.last, asked.id - 1))

    def _period(self, chat: int, words: str, now: float) -> Period | None:
        return read_period(words, datetime.fromtimestamp(now, self.chats.zone(chat)))

    def _last_spoke(self, asked: Message) -> int | None:
        """The id of the asker's last message before they were away."""
        place = asked.place
        member = asked.sender.id
        if not (last := periods.last_said(self.db, place, member, asked.id, END_OF_TIME)):
            return None
        since = messages.newest(self.db, place, GREETING_ANSWERS, after=last.id, before=asked.id)
        if len(since) < GREETING_ANSWERS:
            arrived = asked.date - GREETING_AGE
            last = periods.last_said(self.db, place, member, asked.id, arrived) or last
        return last.id
