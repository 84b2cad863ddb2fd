"""Free words that tell someone what to do: `/help`, a guessed command, a stranger in private."""

from collections.abc import Iterable
from dataclasses import dataclass

from cachetools import TTLCache

from tuppence.bot.commands.context import CommandContext, CommandRule
from tuppence.config.settings import ToolName
from tuppence.core.background import Background
from tuppence.core.chat import HOUR, Clock, ConversationId, Message
from tuppence.core.messenger import Text
from tuppence.services.bots import Bot, Bots
from tuppence.services.chats import Chats

EXAMPLES: tuple[ToolName, ...] = ("history", "remind", "web", "task")  # the phrases `example-NAME`
# Commands that people expect a bot to have, and the tool that does it when asked in words.
GUESSED: dict[str, ToolName] = {"remind": "remind", "search": "history", "summary": "task"}
STRANGERS_AN_HOUR = 100


@dataclass
class Guidance:
    chats: Chats
    bots: Bots
    background: Background
    clock: Clock

    def __post_init__(self) -> None:
        self._told = TTLCache[tuple[int, int], bool](STRANGERS_AN_HOUR, HOUR, self.clock)

    def help(self, context: CommandContext, rules: Iterable[CommandRule]) -> str:
        """A few things to ask, and the commands that this member may give."""
        tools = self.chats[context.chat].tools
        examples = (self._example(context.conversation, each) for each in EXAMPLES if each in tools)
        names = (rule.name for rule in rules if rule.in_menu and rule.role <= context.role)
        lines = (f"/{name} {context.words(f'menu-{name}')}" for name in names)
        return "\n".join(
            [context.words("help"), *examples, "", context.words("help-commands"), *lines]
        )

    def hint(self, conversation: ConversationId, command: str) -> str:
        """What to say in place of a command that we lack, or "" if that would not work here."""
        chat = conversation.chat
        is_off = (
            self.chats.blocked_reason(conversation) or self.chats.mode(conversation.place) == "off"
        )
        tool = GUESSED[command]
        if is_off or tool not in self.chats[chat].tools:
            return ""
        return self.chats.phrase(chat, "help-in words", example=self._example(conversation, tool))

    def tell_stranger(self, bot: Bot, message: Message) -> None:
        """Answers in private, once an hour. It bypasses the outbox, so that nothing is stored."""
        who = bot.id, message.chat
        if who not in self._told and len(self._told) < STRANGERS_AN_HOUR:
            self._told[who] = True
            text = self.chats.phrase(
                message.chat, "help-stranger", username=bot.messenger.me.username
            )
            self.background.spawn(bot.messenger.post(message.place, Text(text), None))

    def _example(self, conversation: ConversationId, tool: str) -> str:
        username = self.bots[conversation.bot].messenger.me.username
        return f"@{username} {self.chats.phrase(conversation.chat, f'example-{tool}')}"
