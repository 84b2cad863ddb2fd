"""What the console knows of one setting. The settings themselves are in `settings.py`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from tuppence.bot.console import typed
from tuppence.bot.console.dialog import Dialog, ScopeKind, shortened
from tuppence.config.editing import Address, Edits, values_at
from tuppence.config.settings import BotSettings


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

    def value(self, dialog: Dialog, bot: BotSettings) -> Any:
        """What is in force for one of the scope's bots."""
        home = bot if self.home == "bots" else getattr(dialog.app.config.settings, self.home)
        own = getattr(dialog.chat, self.field, None)
        return getattr(home, self.field) if own is None else own

    def shown(self, dialog: Dialog, characters: int = 300) -> str:
        """The value in force, in the owner's words. Where bots differ, each is named."""
        texts = {bot.name: self.worded(dialog, self.value(dialog, bot)) for bot in dialog.bots}
        if len(set(texts.values())) == 1:
            return shortened(texts.popitem()[1], characters)
        each = characters // len(texts)
        return "; ".join(f"{name}: {shortened(text, each)}" for name, text in texts.items())

    def worded(self, dialog: Dialog, value: Any) -> str:
        if isinstance(value, bool):
            return dialog.words("value-on" if value else "value-off")
        if value in (None, [], typed.ALL_DAY):
            return dialog.words(self.unset)
        return ", ".join(value) if isinstance(value, list) else self.describe(value)

    async def offer(self, dialog: Dialog, lines: list[str]) -> dict[str, str]:
        """The label of each button, by what it types. It may add to the screen's `lines`."""
        return {text: self.worded(dialog, self.parse(text)) for text in self.choices}

    def caveats(self, dialog: Dialog) -> list[str]:
        """What limits the value that has just been set."""
        return []

    def places(self, dialog: Dialog) -> list[Address]:
        if dialog.chat:
            return [("chats", dialog.chat.id, self.field)]
        if self.home == "bots":
            return [("bots", bot.token_env, self.field) for bot in dialog.bots]
        return [(self.home, self.field)]

    def read(self, dialog: Dialog, text: str) -> Any:
        """The value that is typed. Raises `ValueError` or `OwnerError`."""
        return self.parse(text)

    def edits(self, dialog: Dialog, value: Any) -> Edits:
        return dict.fromkeys(self.places(dialog), value)

    def stored(self, dialog: Dialog, places: Iterable[Address]) -> Edits:
        """What stands in these places now."""
        return values_at(dialog.app.config, places)

    async def store(self, dialog: Dialog, edits: Edits) -> None:
        """Puts the values in force. Raises `OwnerError`."""
        await dialog.app.live.change(edits)

    def overriders(self, dialog: Dialog) -> list[int]:
        """The chats and bots within the scope that have a value of their own, which wins."""
        return [
            chat.id
            for chat in dialog.app.config.settings.chats
            if not dialog.chat
            and self.field in chat.model_fields_set
            and any(bot in dialog.bots for bot in dialog.app.chats.bots(chat.id))
        ]
