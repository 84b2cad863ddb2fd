"""The commands by which members decide what the bot keeps and reads of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tuppence.archive import confirmations, links, pins
from tuppence.archive.confirmations import Confirmation
from tuppence.archive.database import Database
from tuppence.archive.erasing import borrowings, hiding
from tuppence.archive.erasing.hiding import Cause
from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.bot.tasks.queue import Tasks
from tuppence.core.chat import ConversationId
from tuppence.services.bots import Bots
from tuppence.services.chats import Chats
from tuppence.services.outbox import Outbox
from tuppence.services.privacy import forgetting
from tuppence.services.privacy.disruptions import Disruptions
from tuppence.services.privacy.eraser import Eraser
from tuppence.services.privacy.forgetting import Loss

ON = ("", "on", "yes", "开", "开启", "開", "是")
OFF = ("off", "no", "关", "关闭", "關", "關閉", "取消")
CONFIRMED = ("yes", "确认", "確認")


@dataclass(frozen=True)
class PrivacyCommands:
    db: Database
    chats: Chats
    bots: Bots
    outbox: Outbox
    tasks: Tasks
    eraser: Eraser
    disruptions: Disruptions

    def rules(self) -> list[CommandRule]:
        return [
            CommandRule("drop", self.drop, asks_if_admin=True),
            CommandRule("ignoreme", self.ignore_me, "named"),
            CommandRule("forgetme", self.forget_me, "named"),
        ]

    def resume(self) -> None:
        """Confirms each erasure that the last run left unfinished, once it is done."""
        for owed in confirmations.owed(self.db):
            self.eraser.when_done(partial(self._tell, owed, partial(self._post_late, owed)))

    def drop(self, context: CommandContext) -> str:
        """Erases the message at a link, or else the one that the command replies to."""
        chat = context.chat
        is_link = "/" in context.argument
        target = links.message_at(self.db, context.argument) if is_link else context.parent
        if not target or target.chat != chat:
            return context.words("drop-no such" if is_link else "drop-how")
        borrowed = borrowings.from_member(self.db, chat, context.member)
        is_theirs = target.sender.id == context.member or target.id in borrowed
        if not is_theirs and not context.by_admin:
            return context.words("drop-others")
        loss, _ = forgetting.drop_message(self.db, chat, target.id)
        self._tell_when_done(context, "drop-done")
        return self._answer(context, "forgetme-begun", loss if is_theirs else [])

    def ignore_me(self, context: CommandContext) -> str:
        """Hides the member. It is no toggle: one who sees no answer may send it again."""
        who = (context.chat, context.member)
        if (wish := context.argument.lower()) in ON:
            loss = forgetting.ignore_member(self.db, *who, by_admin=False)
            return self._answer(context, "ignoreme-on", loss)
        if wish not in OFF:
            return context.words("ignoreme-how")
        self.disruptions.stop_ignoring(*who, Cause.OWN_WISH)
        if hiding.is_ignored(self.db, *who, Cause.ADMIN):
            return context.words("ignoreme-still")
        is_held = hiding.is_ignored(self.db, *who)
        return context.words("ignoreme-resting" if is_held else "ignoreme-off")

    def forget_me(self, context: CommandContext) -> str:
        """Erases up to the command itself, however late that is heard or carried out."""
        asked = context.message
        if context.argument.lower() not in CONFIRMED:
            lore = sum(entry.admin == context.member for entry in pins.lore(self.db, asked.chat))
            return context.words("forgetme-lore" if lore else "forgetme-confirm", count=lore)
        self.tasks.stop(asked.chat, context.member)
        loss = forgetting.forget_member(self.db, asked.chat, context.member, asked.date, asked.id)
        self._tell_when_done(context, "forgetme-done")
        return self._answer(context, "forgetme-begun", loss)

    def _answer(self, context: CommandContext, key: str, loss: Loss) -> str:
        """Charges the member for a loss. The answer also says if they are now hidden for it."""
        is_hidden = self.disruptions.charge(context.chat, context.member, loss)
        return "\n".join(map(context.words, [key, "disrupting"] if is_hidden else [key]))

    def _tell_when_done(self, context: CommandContext, key: str) -> None:
        reader = context.member if context.message.sender.kind == "person" else None
        owed = Confirmation(*context.conversation, context.message.id, reader, key)
        confirmations.add(self.db, owed)
        self.eraser.when_done(partial(self._tell, owed, context.follow_up))

    def _tell(self, owed: Confirmation, post: Callable[[str], None], is_wiped: bool) -> None:
        keys = [owed.phrase] if is_wiped else [owed.phrase, "erased-soon"]
        with self.db.transaction():
            # If a full disk undid the command, it will be carried out again.
            if confirmations.take(self.db, owed):
                post("\n".join(self.chats.phrase(owed.chat, key) for key in keys))

    def _post_late(self, owed: Confirmation, text: str) -> None:
        if owed.bot in self.bots and owed.chat in self.chats:
            key = f"erased {owed.chat} {owed.message}"
            conversation = ConversationId(*owed[:3])
            self.outbox.notify(key, conversation, text, owed.message, only_for=owed.reader)
