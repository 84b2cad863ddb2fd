"""`/mode`: shows or sets the mode of a topic or of a whole chat, in `tuppence.toml`."""

from dataclasses import dataclass

from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.bot.console import typed
from tuppence.bot.console.live import LiveSettings
from tuppence.core.messenger import Button, Keyboard
from tuppence.services.chats import GENERAL


@dataclass(frozen=True)
class ModeCommand:
    live: LiveSettings

    def rule(self) -> CommandRule:
        return CommandRule("mode", self._carry_out, "admins", buttons=self._buttons)

    def _carry_out(self, context: CommandContext) -> str:
        """`/mode help` is for the topic, if there is one. `/mode help all` is for the chat."""
        chats = self.live.chats
        words = context.argument.split()
        wanted = [word for word in words if not typed.means(word, "all")]
        topic = _topic(context) if wanted == words else ""
        try:
            if wanted and not self._set(context.chat, topic, " ".join(wanted)):
                return context.words("mode-failed")
        except ValueError:
            return context.words("mode-how")
        settings = chats[context.chat]
        mode = settings.topics.get(topic, settings.mode)
        reach = context.reach if topic else context.words("reach-chat")
        lines = [context.words(f"mode-{mode}", reach=reach)]
        if settings.topics and not topic:
            lines.append(context.words("mode-topics keep", count=len(settings.topics)))
        if chats.is_paused(context.chat):
            lines.append(context.words("paused"))
        return "\n".join(lines)

    def _set(self, chat: int, topic: str, word: str) -> bool:
        settings = self.live.chats[chat]
        mode = None if typed.means(word, "default") else typed.mode(word)
        topics = {id: own for id, own in (settings.topics | {topic: mode}).items() if own}
        key, value = ("topics", topics) if topic else ("mode", mode)
        return self.live.change_at_once({("chats", settings.id, key): value or None})

    def _buttons(self, context: CommandContext) -> Keyboard:
        """A mode a row. In a forum it is there twice: for the topic, and for the whole chat."""
        topic = _topic(context)
        reaches = {"topic": "", "chat": "all"} if topic else {"chat": "all"}
        return tuple(
            tuple(
                Button(
                    context.words(f"button-mode {reach}", mode=context.words(f"value-{mode}")),
                    f"/mode {topic or 0} {mode} {word}",
                )
                for reach, word in reaches.items()
            )
            for mode in typed.MODES
        )


def _topic(context: CommandContext) -> str:
    """The topic's number as the settings have it, or "" outside a forum."""
    return str(context.conversation.topic or GENERAL) if context.is_in_forum else ""
