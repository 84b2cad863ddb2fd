"""`/report`: a report now, or one every day or week. An owner can ask in private for any group.

A regular report is a reminder that belongs to no member, and whose text is the command to repeat.
"""

from contextlib import suppress
from dataclasses import dataclass

from tuppence.archive.database import Database
from tuppence.archive.work import reminders
from tuppence.archive.work.reminders import NOBODY, Reminder
from tuppence.archive.work.tasks import CatchUp, CatchUpCause, Task
from tuppence.bot.catchup.requests import CatchUpRequests
from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.bot.console import typed
from tuppence.bot.reminders.scheduler import ReminderScheduler
from tuppence.core.chat import ConversationId
from tuppence.core.errors import ToolFailure
from tuppence.core.messenger import Button, Keyboard
from tuppence.services.bots import Bots
from tuppence.services.chats import Chats

COMMAND = "/report"
SCHEDULES = {"daily": ("1d", "0 21 * * *"), "weekly": ("7d", "0 21 * * 0")}  # a period, and when
MOST_GROUPS = 40  # buttons; any other is picked by its title


@dataclass(frozen=True)
class Reports:
    db: Database
    chats: Chats
    bots: Bots
    requests: CatchUpRequests
    scheduler: ReminderScheduler

    def rule(self) -> CommandRule:
        self.scheduler.reports[COMMAND] = self._fire
        return CommandRule(
            "report", self._command, only_answers=True, asks_if_admin=True, buttons=self._groups
        )

    def _command(self, context: CommandContext) -> str:
        group, words = self._group_in(context.chat, context.argument)
        if not group:
            return context.words("report-which")
        for switch in (*SCHEDULES, "off"):
            if typed.means(words, switch):
                return self._switch(context, group, switch)

        def begin() -> None:
            ids = self.requests.ids(group, words or "1d", context.message.date)
            wanted = CatchUp(CatchUpCause.REPORT, ids)
            self._begin(context.conversation, context.member, context.message.id, group, wanted)

        return self.requests.attempt(context, "report-how", begin)

    async def _fire(self, reminder: Reminder, bot: int) -> None:
        """Starts a regular report. It counts against the chat's own share, and no member's."""
        where = reminder.conversation._replace(bot=bot)
        group, period = self._group_in(where.chat, reminder.text.removeprefix(COMMAND))
        if group and not self.chats.blocked_reason(where):
            with suppress(ToolFailure):  # It names a group that is no longer served.
                ids = self.requests.ids(group, period, reminder.due)
                self._begin(where, where.chat, None, group, CatchUp(CatchUpCause.SCHEDULE, ids))

    def _begin(
        self, where: ConversationId, member: int, request: int | None, group: int, wanted: CatchUp
    ) -> None:
        if group != where.chat:
            where, request = ConversationId(self.bots.in_chat(group)[0].id, group), None
        self.requests.tasks.begin(where, member, request, f"{COMMAND} {wanted.ids}", wanted)

    def _switch(self, context: CommandContext, group: int, switch: str) -> str:
        if not context.by_admin:
            return context.words("only-admins")
        for old in reminders.of(self.db, context.chat, NOBODY):
            if self._group_in(context.chat, old.text)[0] == group:
                reminders.remove(self.db, old)
        if switch in SCHEDULES:
            period, rule = SCHEDULES[switch]
            text = f"{COMMAND} {period}" + (f" {group}" if group != context.chat else "")
            self.scheduler.repeat(context.conversation, NOBODY, text, rule)
        return context.words(f"report-{switch}")

    def _group_in(self, chat: int, words: str) -> tuple[int | None, str]:
        """The chat to report on, and the rest of the words. Only an owner can name another."""
        words = words.strip().lower()
        if not self.chats.is_owners(chat):
            return chat, words
        groups = self.chats.groups
        rest, _, last = words.rpartition(" ")
        with suppress(ValueError):
            if (group := self.chats.current_id(int(last))) in groups:
                return group, rest
        titles = {self.chats.title(group).lower(): group for group in groups}
        if title := max((title for title in titles if title in words), key=len, default=""):
            return titles[title], words.replace(title, "", 1).strip()
        return groups[0] if len(groups) == 1 else None, words

    def _groups(self, context: CommandContext) -> Keyboard:
        """A button for each group, if an owner has named none."""
        is_unclear = not (context.argument or self._group_in(context.chat, "")[0])
        groups = self.chats.groups[:MOST_GROUPS] if is_unclear else []
        return tuple((Button(self.chats.title(one), f"{COMMAND} 0 {one}"),) for one in groups)


def buttons_under(report: Task, chats: Chats) -> Keyboard:
    """The buttons that switch a regular report on or, under one, off."""
    row = (
        Button(
            chats.phrase(report.owners_chat or report.chat, f"report-button {switch}"),
            f"{COMMAND} {report.topic} {switch} {report.chat if report.owners_chat else ''}",
        )
        for switch in (["off"] if report.cause is CatchUpCause.SCHEDULE else SCHEDULES)
    )
    return (tuple(row),)
