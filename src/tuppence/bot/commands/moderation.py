"""The commands for admins and owners."""

from dataclasses import dataclass

from tuppence.archive.database import Database
from tuppence.archive.erasing.hiding import Cause
from tuppence.archive.work import hushes
from tuppence.archive.work.conversations import Ending
from tuppence.bot.agent.summariser import Summariser
from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.bot.console import typed
from tuppence.bot.reminders.scheduler import ReminderScheduler
from tuppence.core.background import Background
from tuppence.core.chat import Clock
from tuppence.services.bots import Bots
from tuppence.services.privacy import forgetting


@dataclass(frozen=True)
class ModerationCommands:
    db: Database
    bots: Bots
    summariser: Summariser
    reminders: ReminderScheduler
    background: Background
    clock: Clock

    def rules(self) -> list[CommandRule]:
        return [
            CommandRule("pause", self.pause, "admins"),
            CommandRule("resume", self.resume, "admins"),
            CommandRule("ignore", self.ignore, "admins"),
            CommandRule("compact", self.compact, "owners"),
            CommandRule("reset", self.reset, "owners"),
        ]

    def pause(self, context: CommandContext) -> str:
        self.reminders.set_paused(context.chat, True)
        return context.words("paused")

    def resume(self, context: CommandContext) -> str:
        self.reminders.set_paused(context.chat, False)
        hushes.end(self.db, context.chat, self.clock())
        return context.words("resumed")

    def ignore(self, context: CommandContext) -> str:
        if not context.parent or context.parent.sender.id in self.bots:
            return context.words("ignore-how")
        member = context.parent.sender.id
        if typed.means(context.argument, "off"):
            forgetting.stop_ignoring(self.db, context.chat, member, Cause.ADMIN)
            return context.words("ignore-off")
        forgetting.ignore_member(self.db, context.chat, member, Cause.ADMIN)
        return context.words("ignore-on")

    def compact(self, context: CommandContext) -> str:
        self.background.spawn(self._compact(context))
        return context.words("compact-begun")

    def reset(self, context: CommandContext) -> str:
        forgetting.drop_summary(self.db, context.conversation.place, Ending.OWNER)
        return context.words("reset-done", reach=context.reach)

    async def _compact(self, context: CommandContext) -> None:
        if summarised := await self.summariser.summarise(context.conversation):
            topic = context.conversation.topic
            forgetting.end_epochs(self.db, context.chat, Ending.OWNER, topic=topic)
        outcome = "compact-done" if summarised else "compact-failed"
        context.follow_up(context.words(outcome, reach=context.reach))
