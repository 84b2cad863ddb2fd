"""One message or press of an owner's, and the way to answer it."""

from dataclasses import dataclass, replace

from tuppence.bot.console.screens import Screen, Words
from tuppence.core.chat import ConversationId
from tuppence.services.bots import Bots
from tuppence.services.chats import Chats
from tuppence.services.outbox import Outbox

ASKING = "ask"  # begins the outbox's key of a question whose answer is a setting's value


@dataclass(frozen=True)
class Visit:
    """Answers in the owner's private chat, and only once however often it is replayed."""

    outbox: Outbox
    chats: Chats
    bots: Bots
    owner: int
    cause: str  # names the message or the press
    pressed: int | None = None  # the post whose button it was

    @property
    def words(self) -> Words:
        """The phrases of the owner's language, which this very visit may have changed."""
        return Words(self.chats[self.owner].language)

    @property
    def conversation(self) -> ConversationId:
        return ConversationId(self.bots.first.id, self.owner)

    def show(self, screen: Screen) -> None:
        """Shows a screen in place of the one that was pressed, or else as a new post."""
        text, buttons = screen
        self.outbox.notify(
            self.cause, self.conversation, text, buttons=buttons, replaces=self.pressed
        )

    def say(self, text: str) -> None:
        self.below().show(Screen(text))

    def ask(self, scope: int, key: str, text: str) -> None:
        post = f"{ASKING} {scope} {key} {self.cause}"
        self.outbox.notify(post, self.conversation, text, wants_reply=True)

    def below(self) -> "Visit":
        """The same visit, answered in a new post."""
        return replace(self, pressed=None)

    def later(self) -> "Visit":
        """The same visit, for a second answer once slow work has ended."""
        return replace(self, cause=f"{self.cause} later")
