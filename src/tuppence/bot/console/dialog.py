"""One message or press of an owner's, what it is about, and the way to answer it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from tuppence.archive.database import Database
from tuppence.bot.commands.context import CommandRule
from tuppence.bot.console.live import LiveSettings
from tuppence.bot.reminders.scheduler import ReminderScheduler
from tuppence.bot.tools.catalog import ToolCatalog
from tuppence.config.files import Config
from tuppence.config.mistakes import Mistake, in_language
from tuppence.config.settings import BotSettings, ChatSettings
from tuppence.core.background import Background
from tuppence.core.chat import Clock, ConversationId
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import Button
from tuppence.models.types import ModelError
from tuppence.services.bots import Bots
from tuppence.services.caps import CapReached, Caps
from tuppence.services.chats import Chats
from tuppence.services.models import Models
from tuppence.services.outbox import Outbox

ALL = 0  # the id of the scope of all chats
ASKING = "ask"  # begins the outbox's key of a question that awaits the owner's answer
PROBLEMS = (OwnerError, ModelError, CapReached)
ScopeKind = Literal["all", "bot", "group", "private"]


class Refusal(Mistake):
    """What the owner asked for cannot be done. Its phrase is the whole answer."""


@dataclass(frozen=True)
class Controls:
    """The parts of the running bot that an owner can reach."""

    config: Config
    db: Database
    chats: Chats
    bots: Bots
    caps: Caps
    models: Models
    outbox: Outbox
    catalog: ToolCatalog
    reminders: ReminderScheduler
    commands: Sequence[CommandRule]
    live: LiveSettings
    background: Background
    clock: Clock


@dataclass
class Dialog:
    """Answers in the owner's private chat, and only once however often it is replayed."""

    app: Controls
    owner: int
    cause: str  # names the message or the press
    pressed: int | None = None  # the post whose button it was, which the first screen replaces
    _answers: int = 0

    @property
    def conversation(self) -> ConversationId:
        return ConversationId(self.app.bots.first.id, self.owner)

    def words(self, key: str, /, **blanks: object) -> str:
        return self.app.chats.phrase(self.owner, key, **blanks)

    def button(self, name: str, *data: object) -> Button:
        """A button that is labelled with the phrase `button-NAME`."""
        return button(self.words(f"button-{name}"), *data)

    def show(self, lines: Iterable[str], *rows: Sequence[Button]) -> None:
        key = f"{self.cause} +{self._answers}" if self._answers else self.cause
        buttons = tuple(map(tuple, rows))
        self.app.outbox.notify(
            key, self.conversation, "\n".join(lines), buttons=buttons, replaces=self.pressed
        )
        self._answers += 1
        self.pressed = None

    def say(self, key: str, /, **blanks: object) -> None:
        """Answers in a new post."""
        self.pressed = None
        self.show([self.words(key, **blanks)])

    def ask(self, number: int, subject: str, text: str) -> None:
        """The answer comes back with the subject, and the id of the scope or the change."""
        key = f"{ASKING} {number} {subject} {self.cause}"
        self.app.outbox.notify(key, self.conversation, text, wants_reply=True)

    def explain(self, problem: Exception) -> None:
        match problem:
            case Refusal():
                self.say(problem.key, **problem.blanks)
            case ModelError():
                self.say("set-model failed", problem=problem.said)
            case CapReached():
                self.say("set-capped")
            case _:  # It never points to `doctor`, which cannot see a change that was not made.
                text = in_language(problem, self.app.chats[self.owner].language, "set-untranslated")
                self.say("set-failed", problem=self.app.config.secrets.redact(text))


class Scope:
    """What a setting is changed for: all chats, one bot, a group or an owner's private chat."""

    def __init__(self, dialog: Dialog, id: int) -> None:
        """Raises `Refusal` if it is gone."""
        self.dialog = dialog
        self.app = dialog.app
        self.words = dialog.words
        self.id = self.app.chats.current_id(id)
        self.kind: ScopeKind
        if id == ALL:
            self.kind = "all"
        elif id in self.app.bots:
            self.kind = "bot"
        elif self.id in self.app.chats:
            self.kind = "private" if self.app.chats.is_owners(id) else "group"
        else:
            raise Refusal("press-stale")

    @property
    def chat(self) -> ChatSettings | None:
        return self.app.chats[self.id] if self.kind in ("group", "private") else None

    @property
    def bots(self) -> list[BotSettings]:
        if self.chat:
            return self.app.chats.bots(self.id)
        return [bot.settings for bot in self.app.bots if self.id in (ALL, bot.id)]

    @property
    def name(self) -> str:
        if self.chat:
            return self.app.chats.title(self.id)
        return self.words("scope-all") if self.id == ALL else self.bots[0].name


def scopes_by_name(app: Controls) -> dict[str, int]:
    """Chats and bots by their ids and their names. A name that two share is left out."""
    names = {chat: app.chats.title(chat).lower() for chat in app.chats.with_owners()}
    names |= {bot.id: bot.settings.name.lower() for bot in app.bots}
    uses = Counter(names.values())
    unique = {name: id for id, name in names.items() if uses[name] == 1}
    return unique | {str(id): id for id in names}


def button(label: str, *data: object) -> Button:
    return Button(label, " ".join(map(str, data)))


def shortened(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[: characters - 1] + "…"
