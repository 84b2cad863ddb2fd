"""What the console knows of one setting. The settings themselves are in `settings.py`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tuppence.bot.console import typed
from tuppence.bot.console.dialog import Scope, ScopeKind, shortened
from tuppence.config.editing import Address
from tuppence.config.settings import BotSettings

Edits = dict[Address, Any]
"""Values by their place: an address in tuppence.toml, ("file", name) or ("paused", chat)."""


@dataclass(frozen=True)
class Setting:
    """Its phrases are `key-KEY` (the label), `about-KEY` and `how-KEY` (what to type).

    The methods suit a plain key of tuppence.toml. A setting that is more overrides some.
    """

    key: str
    scopes: Sequence[ScopeKind]
    parse: Callable[[str], Any] = str  # raises `ValueError`
    choices: Sequence[str] = ()  # for buttons, as they would be typed
    home: str = "defaults"  # the table that has it for all chats
    file_key: str = ""  # if that is not `key`
    describe: Callable[[Any], str] = str
    unset: str = "value-none"  # the phrase for an empty value
    columns: int = 3  # of buttons
    no_default: Sequence[ScopeKind] = ()  # where it cannot be taken back to one
    is_typed: bool = True  # else the buttons offer all that it can be
    is_personal: bool = False  # two bots would not want the same
    is_worth_trying: bool = False

    @property
    def field(self) -> str:
        return self.file_key or self.key

    def value(self, scope: Scope, bot: BotSettings) -> Any:
        """What is in force for one of the scope's bots."""
        home = bot if self.home == "bots" else getattr(scope.app.config.settings, self.home)
        own = getattr(scope.chat, self.field, None)
        return getattr(home, self.field) if own is None else own

    def shown(self, scope: Scope, characters: int = 300) -> str:
        """The value in force, in the owner's words. Where bots differ, each is named."""
        texts = {bot.name: self.worded(scope, self.value(scope, bot)) for bot in scope.bots}
        if len(set(texts.values())) == 1:
            return shortened(texts.popitem()[1], characters)
        each = characters // len(texts)
        return "; ".join(f"{name}: {shortened(text, each)}" for name, text in texts.items())

    def worded(self, scope: Scope, value: Any) -> str:
        if isinstance(value, bool):
            return scope.words("value-on" if value else "value-off")
        if value in (None, [], typed.ALL_DAY):
            return scope.words(self.unset)
        return ", ".join(value) if isinstance(value, list) else self.describe(value)

    async def offer(self, scope: Scope, lines: list[str]) -> dict[str, str]:
        """The label of each button, by what it types. It may add to the screen's `lines`."""
        return {text: self.worded(scope, self.parse(text)) for text in self.choices}

    async def forecast(self, scope: Scope, text: str) -> tuple[str, list[str]]:
        """The typed value in words, and what to know before it is used."""
        return shortened(self.worded(scope, text), 300), []

    def caveats(self, scope: Scope) -> list[str]:
        """What limits the value that has just been set."""
        return []

    def places(self, scope: Scope) -> list[Address]:
        if scope.chat:
            return [("chats", scope.chat.id, self.field)]
        if self.home == "bots":
            return [("bots", bot.token_env, self.field) for bot in scope.bots]
        return [(self.home, self.field)]

    def edits(self, scope: Scope, text: str) -> Edits:
        """What to write for a typed value. Raises `ValueError` or `OwnerError`."""
        return dict.fromkeys(self.places(scope), self.read(scope, text))

    def read(self, scope: Scope, text: str) -> Any:
        return self.parse(text)

    def overriders(self, scope: Scope) -> list[int]:
        """The chats and bots within the scope that have a value of their own, which wins."""
        return [
            chat.id
            for chat in scope.app.config.settings.chats
            if not scope.chat
            and self.field in chat.model_fields_set
            and any(bot in scope.bots for bot in scope.app.chats.bots(chat.id))
        ]
