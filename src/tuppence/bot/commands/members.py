"""The commands that anyone may give."""

import asyncio
import re

from tuppence.archive import erasure, hiding, ledger, messages, pins, reports
from tuppence.archive.database import Database
from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.bot.jobs.tasks import Tasks
from tuppence.core.background import Background
from tuppence.core.chat import Clock
from tuppence.services import forgetting
from tuppence.services.caps import Caps
from tuppence.services.chats import Chats
from tuppence.services.reports.money import money
from tuppence.services.reports.status import figures
from tuppence.services.reports.why import explain

MOST_PINS = 10
PIN_CHARACTERS = 200
GOAL_CHARACTERS = 80


class MemberCommands:
    def __init__(
        self,
        db: Database,
        chats: Chats,
        caps: Caps,
        tasks: Tasks,
        background: Background,
        clock: Clock,
    ) -> None:
        self._db = db
        self._chats = chats
        self._caps = caps
        self._tasks = tasks
        self._background = background
        self._clock = clock
        self._erasing = asyncio.Lock()  # Erasures side by side would take the event loop in turns.

    def rules(self) -> list[CommandRule]:
        return [
            CommandRule("status", self.status, only_answers=True),
            CommandRule("why", self.why, only_answers=True),
            CommandRule("remember", self.remember, "named"),
            CommandRule("ignoreme", self.ignore_me, "named"),
            CommandRule("forgetme", self.forget_me, "named"),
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

    def ignore_me(self, context: CommandContext) -> str:
        """This is no toggle: whoever repeats it for want of an answer must stay hidden."""
        if context.argument.lower() != "off":
            forgetting.ignore_member(self._db, context.chat, context.member, by_admin=False)
            return context.words("ignoreme-on")
        hiding.stop_ignoring(self._db, context.chat, context.member, by_admin=False)
        is_still_ignored = hiding.is_ignored(self._db, context.chat, context.member)
        return context.words("ignoreme-still" if is_still_ignored else "ignoreme-off")

    def remember(self, context: CommandContext) -> str:
        text = context.argument
        pinned = pins.of(self._db, context.chat, context.member)
        if not text:
            numbered = (f"{number}. {words}" for number, words in enumerate(pinned.values(), 1))
            key = "remember-list" if pinned else "remember-none"
            return context.words(key, pins="\n".join(numbered))
        if removal := re.fullmatch(r"remove\s+(\d{1,9}|all)", text.lower()):
            chosen = [pin for n, pin in enumerate(pinned, 1) if removal[1] in (str(n), "all")]
            for pin in chosen:
                forgetting.remove_pin(self._db, context.chat, pin)
            return context.words("remember-removed" if chosen else "remember-no such")
        if len(text) > PIN_CHARACTERS:
            return context.words("remember-too long", most=PIN_CHARACTERS)
        if text not in pinned.values():
            if len(pinned) >= MOST_PINS:
                return context.words("remember-full", most=MOST_PINS)
            pins.add(self._db, context.chat, context.member, text)
        return context.words("remember-kept")

    def forget_me(self, context: CommandContext) -> str:
        """The erasure is written down at once, so that a restart finishes it after a crash."""
        if context.argument.lower() not in ("yes", "确认"):
            return context.words("forgetme-confirm")
        self._tasks.stop(context.chat, context.member)
        erasure.begin(self._db, context.chat, context.member, self._clock())
        self._background.spawn(self._finish_erasing(context))
        return context.words("forgetme-begun")

    def stop(self, context: CommandContext) -> str:
        stopped = self._tasks.stop(context.chat, None if context.by_admin else context.member)
        return context.words("stop-done" if stopped else "stop-none", count=stopped)

    async def _finish_erasing(self, context: CommandContext) -> None:
        async with self._erasing:
            await forgetting.finish_erasures(self._db)
        context.follow_up(context.words("forgetme-done"))
