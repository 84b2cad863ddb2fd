"""One message or press of an owner's, what it is about, and the way to answer it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Literal, Self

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


@dataclass(frozen=True)
class Dialog:
    """Answers in the owner's private chat, and only once however often it is replayed."""

    app: Controls
    owner: int
    cause: str  # names the message or the press
    pressed: int | None = None  # the post whose button it was, which the first screen replaces
    scope: int = ALL  # whose settings it is about: all chats', or one bot's or chat's
    _answers: Iterator[int] = field(default_factory=count)

    # What it is about

    def about(self, scope: int) -> Self:
        """Raises `Refusal` if that is gone."""
        scope = self.app.chats.current_id(scope)
        if scope != ALL and scope not in self.app.bots and scope not in self.app.chats:
            raise Refusal("press-stale")
        return replace(self, scope=scope)

    @property
    def kind(self) -> ScopeKind:
        if self.chat:
            return "private" if self.app.chats.is_owners(self.scope) else "group"
        return "all" if self.scope == ALL else "bot"

    @property
    def chat(self) -> ChatSettings | None:
        is_chat = self.scope in self.app.chats
        return self.app.chats[self.scope] if is_chat else None

    @property
    def bots(self) -> list[BotSettings]:
        if self.chat:
            return self.app.chats.bots(self.scope)
        return [bot.settings for bot in self.app.bots if self.scope in (ALL, bot.id)]

    @property
    def name(self) -> str:
        if self.chat:
            return self.app.chats.title(self.scope)
        return self.words("scope-all") if self.scope == ALL else self.bots[0].name

    # Answering

    @property
    def conversation(self) -> ConversationId:
        return ConversationId(self.app.bots.first.id, self.owner)

    def words(self, key: str, /, **blanks: object) -> str:
        return self.app.chats.phrase(self.owner, key, **blanks)

    def button(self, name: str, *data: object) -> Button:
        """A button that is labelled with the phrase `button-NAME`."""
        return button(self.words(f"button-{name}"), *data)

    def show(self, lines: Iterable[str], *rows: Iterable[Button]) -> None:
        earlier = next(self._answers)
        self.app.outbox.notify(
            f"{self.cause} +{earlier}" if earlier else self.cause,
            self.conversation,
            "\n".join(lines),
            buttons=tuple(map(tuple, rows)),
            replaces=None if earlier else self.pressed,
        )

    def say(self, key: str, /, **blanks: object) -> None:
        """Answers in a new post."""
        replace(self, pressed=None).show([self.words(key, **blanks)])

    def ask(self, number: int, subject: str, key: str, /, **blanks: object) -> None:
        """The answer comes back with the subject, and the id of the scope or the change."""
        self.app.outbox.notify(
            f"{ASKING} {number} {subject} {self.cause}",
            self.conversation,
            self.words(key, **blanks),
            wants_reply=True,
        )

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
