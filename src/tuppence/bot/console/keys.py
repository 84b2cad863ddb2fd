"""The settings that can be changed from Telegram: their values now, and where a new one goes.

A scope is `ALL`, a chat's id or a bot's id.
"""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from tuppence.archive.chats import state
from tuppence.archive.database import Database
from tuppence.bot.console import model_tables, typed
from tuppence.bot.console.screens import Refusal, Words, shortened
from tuppence.config.files import Config, parse, read_table, read_text
from tuppence.config.phrases import phrase
from tuppence.config.settings import BotSettings, Language
from tuppence.config.toml_values import value_at
from tuppence.services.bots import Bots
from tuppence.services.caps import Caps
from tuppence.services.chats import Chats
from tuppence.services.reports.money import money

ALL = 0
LONGEST_PERSONA = 8000  # characters

# A place is ("file", name), ("paused", chat), ("chattiness", chat), or an address in tuppence.toml.
Edits = dict[tuple[Any, ...], Any]

CHAT_KEYS = ("model", "daily", "chattiness", "persona", "language", "timezone", "hours", "tools")
KEYS = ("model", "daily", "monthly", *CHAT_KEYS[2:], "mentions", "pause", "search")
BOT_KEYS = ("model", "persona", "chattiness", "mentions")
IN_THE_FILE = {"hours": "active_hours", "mentions": "mentions_only", "search": "searches"}
READERS: dict[str, Callable[[str], Any]] = {
    "daily": typed.dollars,
    "monthly": typed.dollars,
    "chattiness": typed.share,
    "language": typed.language,
    "timezone": typed.zone,
    "hours": typed.hours,
    "mentions": typed.switch,
}


def names_of_keys() -> dict[str, str]:
    """Every name of each key: its own, the file's, and its label in each language."""
    labels = {phrase(each, f"key-{key}"): key for each in get_args(Language) for key in KEYS}
    in_the_file = {name: key for key, name in IN_THE_FILE.items()}
    return {key: key for key in KEYS} | in_the_file | labels


@dataclass(frozen=True)
class Keys:
    config: Config
    db: Database
    chats: Chats
    bots: Bots
    caps: Caps

    def of(self, scope: int) -> tuple[str, ...]:
        """The keys that a scope has. One that is gone has none."""
        if scope == ALL:
            return KEYS
        if scope in self.bots:
            return BOT_KEYS
        if self.chats.is_owners(scope):
            return (*(key for key in CHAT_KEYS if key not in ("chattiness", "hours")), "search")
        return (*CHAT_KEYS, "pause") if self.chats.current_id(scope) in self.chats else ()

    def name(self, scope: int, words: Words) -> str:
        if scope == ALL:
            return words("scope-all")
        return self.bots[scope].settings.name if scope in self.bots else self.chats.title(scope)

    def scopes_by_name(self) -> dict[str, int]:
        """Chats and bots by their names and ids. A name that two share is left out."""
        named = [(self.chats.title(chat), chat) for chat in self.chats.with_owners()]
        named += [(bot.settings.name, bot.id) for bot in self.bots]
        named.sort(key=lambda pair: pair[0].lower())
        alike = (list(same) for _, same in itertools.groupby(named, lambda pair: pair[0].lower()))
        unique = dict(same[0] for same in alike if len(same) == 1)
        return unique | {str(scope): scope for _, scope in named}

    def groups(self) -> list[int]:
        return [chat for chat in self.chats if not self.chats.is_owners(chat)]

    # Values

    def value(self, key: str, scope: int) -> Any:
        """The value in force. Where bots differ, it is a dictionary by their names."""
        settings = self.config.settings
        chat = None if scope == ALL or scope in self.bots else self.chats.current_id(scope)
        match key:
            case "model" if scope == ALL:
                return settings.models.main.model
            case "model" | "persona" | "chattiness" | "mentions":
                of_bots = {bot.name: self._of_bot(key, bot, chat) for bot in self._bots_of(scope)}
                return of_bots if len(set(of_bots.values())) > 1 else of_bots.popitem()[1]
            case "daily":
                return self.caps.daily_of(chat) if chat else settings.budget.daily
            case "monthly":
                return self.caps.monthly
            case "pause":
                chats = [chat] if chat else self.groups()
                return bool(chats) and all(map(self.chats.is_paused, chats))
            case "search":
                searched = self.chats.searched_from(scope)
                return searched and self.chats.title(searched)
        return getattr(self.chats[chat] if chat else settings.defaults, IN_THE_FILE.get(key, key))

    def keeping_their_own(self, key: str) -> list[int]:
        """The chats and bots that a value for all chats does not reach."""
        settings = self.config.settings
        field = IN_THE_FILE.get(key, key)
        own = [chat.id for chat in settings.chats if field in chat.model_fields_set]
        if key == "chattiness":
            own += [chat for chat in self.chats if state(self.db, chat).chattiness is not None]
        if key == "model":
            own += [bot.id for bot in self.bots if bot.settings.model]
        return list(dict.fromkeys(own))

    def _bots_of(self, scope: int) -> list[BotSettings]:
        if scope == ALL:
            return self.config.settings.bots
        if scope in self.bots:
            return [self.bots[scope].settings]
        return self.chats.bots(self.chats.current_id(scope))

    def _of_bot(self, key: str, bot: BotSettings, chat: int | None) -> Any:
        own = self.chats[chat] if chat else None
        match key:
            case "model":
                return ((own and own.model) or bot.model or self.config.settings.models.main).model
            case "persona":
                return self.bots.personas[(own and own.persona) or bot.persona]
            case "chattiness":
                return self.chats.chattiness(chat, bot) if chat else bot.chattiness
        return bot.mentions_only

    # Edits

    def document(self) -> dict[str, Any]:
        """The file as it is written now. Raises `OwnerError` if it is broken."""
        document = read_table(read_text(self.config.path))
        parse(document)
        return document

    def edits(self, key: str, scope: int, text: str) -> Edits:
        """What to write for a typed value. Raises `Refusal` or `OwnerError`.

        It may be slow and reads no archive, so it runs in a thread.
        """
        if key not in self.of(scope):
            raise Refusal("set-not here" if self.of(scope) else "press-stale")
        try:
            return self._edits(key, scope, text)
        except ValueError:
            raise Refusal(f"how-{key}") from None

    def present_model(self, scope: int, document: Mapping[str, Any]) -> model_tables.Table:
        """The table of the model that talks in a scope."""
        places = self._places("model", scope)
        if scope != ALL:
            places += [("bots", self._bots_of(scope)[0].name, "model"), ("models", "main")]
        return model_tables.as_table(next(filter(None, (value_at(document, at) for at in places))))

    def _edits(self, key: str, scope: int, text: str) -> Edits:
        if key == "pause":
            chats = self.groups() if scope == ALL else [self.chats.current_id(scope)]
            return {("paused", chat): typed.switch(text) for chat in chats}
        places = self._places(key, scope)
        edits: Edits = {}
        if key == "chattiness" and places[0][0] == "chats":  # An older version stored it there.
            edits["chattiness", self.chats.current_id(scope)] = None
        value: Any
        if typed.plain(text) in typed.DEFAULT and places != [("models", "main")]:
            value = None
        elif key == "persona":
            if not 0 < len(text.strip()) <= LONGEST_PERSONA or "\0" in text:
                raise ValueError(key)
            value = self._persona_file(places[0])
            edits["file", value] = text.strip() + "\n"
        else:
            value = self._read(key, scope, text)
        return edits | dict.fromkeys(places, value)

    def _read(self, key: str, scope: int, text: str) -> Any:
        match key:
            case "model":
                document = self.document()
                present = self.present_model(scope, document)
                table = model_tables.table_for(text, present, model_tables.configured(document))
                model_tables.check(table, self.config.secrets)
                return table
            case "tools":
                return typed.tools(text, self.value(key, scope))
            case "search" if typed.plain(text) in typed.NO:
                return None
            case "search":
                if self.chats.current_id(int(text)) not in self.groups():
                    raise ValueError(text)
                return int(text)
        return READERS[key](text)

    def _places(self, key: str, scope: int) -> list[tuple[Any, ...]]:
        field = IN_THE_FILE.get(key, key)
        if scope != ALL and scope not in self.bots:
            return [("chats", self.chats[scope].id, field)]
        if (scope, key) == (ALL, "model"):
            return [("models", "main")]
        if key in BOT_KEYS:
            return [("bots", bot.name, field) for bot in self._bots_of(scope)]
        return [("budget" if key in ("daily", "monthly") else "defaults", field)]

    def _persona_file(self, place: tuple[Any, ...]) -> str:
        """The file that the place names, unless others use it too. Else it is a new one.

        It is always in the bot's folder, since a service can write nowhere else.
        """
        config = self.config
        document = self.document()
        if file := value_at(document, place):
            path = config.persona_path(file).resolve()
            entries = (*document["bots"], *document.get("chats", []))
            named = [config.persona_path(each["persona"]) for each in entries if "persona" in each]
            is_shared = sum(other.resolve() == path for other in named) > 1
            if path.is_relative_to(config.folder.resolve()) and not is_shared:
                return str(file)
        names = (f"persona-{n}.md" if n > 1 else "persona.md" for n in itertools.count(1))
        return next(name for name in names if not config.persona_path(name).exists())


def shown(key: str, value: Any, words: Words, characters: int = 300) -> str:
    """A value in the owner's words."""
    if isinstance(value, dict):
        each = characters // len(value)
        return "; ".join(f"{name}: {shown(key, own, words, each)}" for name, own in value.items())
    match key:
        case "daily" | "monthly":
            return money(value)
        case "chattiness":
            return f"{value:g}"
        case "persona":
            return shortened(" ".join(value.split()), characters)
        case "language":
            return phrase(value, "language")
        case "hours" if value in (None, typed.ALL_DAY):
            return words("value-always")
        case "tools":
            return ", ".join(value) or words("value-none")
        case "mentions" | "pause":
            return words("value-on" if value else "value-off")
    return str(value or words("value-none"))
