"""The commands by which members decide what the bot keeps and reads of them."""

from dataclasses import dataclass

from tuppence.archive.database import Database
from tuppence.archive.erasing import borrowings, confirmations, hiding
from tuppence.archive.erasing.confirmations import Confirmation
from tuppence.archive.erasing.hiding import Cause
from tuppence.archive.memory import documents
from tuppence.archive.talk import links, messages, pins
from tuppence.archive.work import posts
from tuppence.archive.work.posts import Post
from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.bot.commands.dispatch import MOST_WAITING
from tuppence.bot.console.typed import means
from tuppence.bot.tasks.queue import Tasks
from tuppence.core.chat import DAY, ConversationId, Message
from tuppence.core.messenger import Deletion, is_whisper
from tuppence.services.outbox import Outbox
from tuppence.services.privacy import forgetting
from tuppence.services.privacy.disruptions import Disruptions
from tuppence.services.privacy.eraser import Eraser
from tuppence.services.privacy.forgetting import Loss


@dataclass(frozen=True)
class PrivacyCommands:
    db: Database
    outbox: Outbox
    tasks: Tasks
    eraser: Eraser
    disruptions: Disruptions

    def rules(self) -> list[CommandRule]:
        return [
            CommandRule("drop", self.drop, asks_if_admin=True, is_rare=True),
            CommandRule("ignoreme", self.ignore_me, "named"),
            CommandRule("forgetme", self.forget_me, "named"),
        ]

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
        if context.by_admin and target.sender.id in self.outbox.bots:
            self._delete_from_chat(context, target)
        loss, _ = forgetting.drop_message(self.db, chat, target.id)
        return self._begun(context, loss if is_theirs else [], "drop-done")

    def _delete_from_chat(self, context: CommandContext, post: Message) -> None:
        """Has the bot that made a post take all its parts back."""
        family = borrowings.family_of(self.db, post.chat, post.id)
        stored = filter(None, (messages.as_stored(self.db, post.chat, id) for id in family))
        ids = {post.id, *(each.id for each in stored if each.sender.id == post.sender.id)}
        parts = [Deletion(id) for id in sorted(ids) if id > 0 and not is_whisper(id)]
        key = f"{posts.COMMAND}{post.chat} {context.message.id} deletion"
        conversation = ConversationId(post.sender.id, *post.place)
        self.outbox.enqueue(Post(key, conversation, parts, self.outbox.clock() + DAY, notice=True))
        self.outbox.resume()

    def ignore_me(self, context: CommandContext) -> str:
        """Hides the member. It is no toggle: one who sees no answer may send it again."""
        who = (context.chat, context.member)
        if not context.argument or means(context.argument, "on"):
            loss = forgetting.ignore_member(self.db, *who)
            self.disruptions.charge(context.conversation, context.member, loss)
            return context.words("ignoreme-on")
        if not means(context.argument, "off"):
            return context.words("ignoreme-how")
        self.disruptions.stop_ignoring(*who, Cause.OWN_WISH)
        if hiding.is_ignored(self.db, *who, Cause.ADMIN):
            return context.words("ignoreme-still")
        is_held = hiding.is_ignored(self.db, *who)
        return context.words("ignoreme-resting" if is_held else "ignoreme-off")

    def forget_me(self, context: CommandContext) -> str:
        """Erases up to the command itself, however late that is heard or carried out."""
        asked = context.message
        if not means(context.argument, "yes"):
            lore = sum(entry.admin == context.member for entry in pins.lore(self.db, asked.chat))
            lore += sum(one.member == context.member for one in documents.of(self.db, asked.chat))
            return context.words("forgetme-lore" if lore else "forgetme-confirm", count=lore)
        self.tasks.stop(asked.chat, context.member)
        # Only its date gives a whisper a place among the messages.
        last = (
            messages.last_id(self.db, asked.chat, date=asked.date)
            if is_whisper(asked.id)
            else asked.id
        )
        loss = forgetting.forget_member(self.db, asked.chat, context.member, asked.date, last)
        return self._begun(context, loss, "forgetme-done")

    def _begun(self, context: CommandContext, loss: Loss, when_done: str) -> str:
        """Has the eraser finish the work, and then say so, also after a restart."""
        self.disruptions.charge(context.conversation, context.member, loss)
        reader = context.member if context.message.sender.kind == "person" else None
        if posts.waiting_for(self.db, context.chat, reader) < MOST_WAITING:
            owed = Confirmation(*context.conversation, context.message.id, reader, when_done)
            confirmations.add(self.db, owed)
        self.eraser.wake()
        return context.words("forgetme-begun")
