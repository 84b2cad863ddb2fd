"""The settings that an owner can change from Telegram. A new one is a line of `SETTINGS`."""

import itertools
import re
from typing import Any, Final, get_args

from tuppence.bot.console import typed
from tuppence.bot.console.dialog import ALL, Refusal, Scope, scopes_by_name, shortened
from tuppence.bot.console.model_setting import ModelSetting
from tuppence.bot.console.setting import Edits, Setting
from tuppence.config.editing import Address, value_at
from tuppence.config.phrases import LANGUAGES, phrase
from tuppence.config.settings import BotSettings, ToolName
from tuppence.services.reports.money import money

LONGEST_PERSONA = 8000  # characters
MOST_GROUPS = 40  # buttons; any other is picked by its title
TOOLS: tuple[ToolName, ...] = get_args(ToolName)


class ModeSetting(Setting):
    """A topic's own mode is set by `/mode`, in the topic."""

    def worded(self, scope: Scope, value: Any) -> str:
        return scope.words(f"value-{value}")

    def caveats(self, scope: Scope) -> list[str]:
        topics = scope.chat and scope.chat.topics
        return [scope.words("mode-topics keep", count=len(topics))] if topics else []


class DailyCap(Setting):
    def value(self, scope: Scope, bot: BotSettings) -> Any:
        return scope.app.caps.daily_of(scope.id) if scope.chat else super().value(scope, bot)

    def caveats(self, scope: Scope) -> list[str]:
        daily = self.value(scope, scope.bots[0])
        budget = scope.app.config.settings.budget
        if daily > budget.daily:
            return [scope.words("set-under daily", dollars=money(budget.daily))]
        if daily * 31 > scope.app.caps.monthly:
            return [scope.words("set-under monthly", dollars=money(scope.app.caps.monthly))]
        return []


class MonthlyCap(Setting):
    def value(self, scope: Scope, bot: BotSettings) -> Any:
        return scope.app.caps.monthly


class PersonaSetting(Setting):
    """The settings name a file, and the words are in that."""

    def value(self, scope: Scope, bot: BotSettings) -> Any:
        return " ".join(scope.app.bots.personas[super().value(scope, bot)].split())

    def edits(self, scope: Scope, text: str) -> Edits:
        if not 0 < len(text) <= LONGEST_PERSONA or "\0" in text:
            raise ValueError(text)
        [place] = self.places(scope)
        file = self._file(scope, place)
        return {("file", file): text + "\n", place: file}

    def _file(self, scope: Scope, place: Address) -> str:
        """The file that the place names, unless others use it too. Else it is a new one.

        It is always in the bot's folder, since a service can write nowhere else.
        """
        config = scope.app.config
        document = config.document()
        entries = document["bots"] + document.get("chats", [])
        used = [
            config.persona_path(each["persona"]).resolve() for each in entries if "persona" in each
        ]
        if file := value_at(document, place):
            path = config.persona_path(file).resolve()
            if used.count(path) == 1 and path.is_relative_to(config.folder.resolve()):
                return str(file)
        names = (f"persona-{n}.md" if n > 1 else "persona.md" for n in itertools.count(1))
        return next(name for name in names if not config.persona_path(name).exists())


class NameSetting(Setting):
    def edits(self, scope: Scope, text: str) -> Edits:
        """A chat that lists the bot by its name follows."""
        old = scope.bots[0].name
        edits = super().edits(scope, text)
        for chat in scope.app.config.settings.chats:
            if old in chat.bots:
                names = [self.parse(text) if name == old else name for name in chat.bots]
                edits["chats", chat.id, "bots"] = names
        return edits


class ToolsSetting(Setting):
    """A tool that is not set up stays in the list, for when it is, but is not shown as on."""

    def value(self, scope: Scope, bot: BotSettings) -> Any:
        ready = self._set_up(scope)
        return [tool for tool in super().value(scope, bot) if tool in ready]

    async def offer(self, scope: Scope, lines: list[str]) -> dict[str, str]:
        on = self.value(scope, scope.bots[0])
        return dict(
            (f"-{tool}", f"✅ {tool}") if tool in on else (f"+{tool}", f"▫️ {tool}")
            for tool in TOOLS
        )

    def read(self, scope: Scope, text: str) -> Any:
        """A whole list such as "web history", or changes to it such as "+code -web"."""
        if typed.means(text, "all") or typed.means(text, "off"):
            return list(TOOLS) if typed.means(text, "all") else []
        words = re.split(r"[\s,、]+", typed.plain(text))
        if any(word.lstrip("+-") not in TOOLS for word in words):
            raise ValueError(text)
        wanted = {word.lstrip("+") for word in words if word[0] != "-"}
        if lacking := wanted.difference(self._set_up(scope)):
            raise Refusal("set-not set up", tool=min(lacking))
        if all(word[0] in "+-" for word in words):
            wanted.update(super().value(scope, scope.bots[0]))
        return [tool for tool in TOOLS if tool in wanted and f"-{tool}" not in words]

    def _set_up(self, scope: Scope) -> list[ToolName]:
        return [tool for tool in TOOLS if scope.app.catalog.is_set_up(tool)]


class PauseSetting(Setting):
    """It is kept in the archive, where `/pause` puts it."""

    def places(self, scope: Scope) -> list[Address]:
        return [("paused", chat) for chat in scope.app.chats.groups if scope.id in (ALL, chat)]

    def value(self, scope: Scope, bot: BotSettings) -> Any:
        return {scope.app.chats.is_paused(chat) for _, chat in self.places(scope)} == {True}


class GroupChoice(Setting):
    """A setting whose value is one of the groups."""

    async def offer(self, scope: Scope, lines: list[str]) -> dict[str, str]:
        chats = scope.app.chats
        return {str(chat): shortened(chats.title(chat), 40) for chat in chats.groups[:MOST_GROUPS]}

    def read(self, scope: Scope, text: str) -> Any:
        chat = scopes_by_name(scope.app).get(text.lower())
        if chat not in scope.app.chats.groups:
            raise ValueError(text)
        return chat


class SearchSetting(GroupChoice):
    def value(self, scope: Scope, bot: BotSettings) -> Any:
        searched = scope.app.chats.searched_from(scope.id)
        return searched and scope.app.chats.title(searched)

    def read(self, scope: Scope, text: str) -> Any:
        return None if typed.means(text, "off") else super().read(scope, text)

    async def offer(self, scope: Scope, lines: list[str]) -> dict[str, str]:
        return await super().offer(scope, lines) | {"off": scope.words(self.unset)}


class GroupRemoval(GroupChoice):
    """The group's own settings and its messages stay, in case it comes back."""

    def value(self, scope: Scope, bot: BotSettings) -> Any:
        return list(map(scope.app.chats.title, scope.app.chats.groups))

    def read(self, scope: Scope, text: str) -> Any:
        removed = super().read(scope, text)
        listed = scope.app.config.document()["telegram"]["chats"]
        return [chat for chat in listed if scope.app.chats.current_id(chat) != removed]


ANYWHERE: Final = ("all", "bot", "group", "private")
CHATS: Final = ("all", "group", "private")
GROUPS: Final = ("all", "group")
BOTS: Final = ("all", "bot")
ON_OR_OFF = ("on", "off")

# In the order of the menu.
SETTINGS = {
    setting.key: setting
    for setting in (
        ModeSetting("mode", GROUPS, typed.mode, typed.MODES, columns=2, is_typed=False),
        ModelSetting(
            "model", ANYWHERE, home="bots", columns=1, no_default=["all"], is_worth_trying=True
        ),
        DailyCap(
            "daily",
            CHATS,
            typed.dollars,
            ["0.1", "0.25", "0.5", "1", "2", "5"],
            "budget",
            describe=money,
        ),
        MonthlyCap(
            "monthly",
            ["all"],
            typed.dollars,
            ["2", "5", "10", "20", "50"],
            "budget",
            describe=money,
        ),
        Setting(
            "chattiness",
            ("all", "bot", "group"),
            typed.share,
            ["0", "0.3", "0.55", "0.8"],
            "bots",
            describe="{:g}".format,
        ),
        PersonaSetting("persona", ANYWHERE, home="bots", is_personal=True, is_worth_trying=True),
        NameSetting("name", BOTS, typed.name, home="bots", no_default=BOTS, is_personal=True),
        Setting("aliases", BOTS, typed.aliases, home="bots", is_personal=True),
        Setting("stickers", BOTS, typed.sticker_sets, home="bots", file_key="sticker_sets"),
        Setting(
            "language",
            CHATS,
            typed.language,
            LANGUAGES,
            describe=lambda code: phrase(code, "language"),
            is_typed=False,
        ),
        Setting(
            "timezone",
            CHATS,
            typed.zone,
            ("UTC", "Asia/Shanghai", "Europe/London", "America/New_York"),
            columns=2,
        ),
        Setting(
            "hours",
            GROUPS,
            typed.hours,
            ("08:00-23:00", "09:00-18:00", typed.ALL_DAY),
            file_key="active_hours",
            unset="value-always",
        ),
        ToolsSetting("tools", CHATS, is_typed=False),
        Setting("mentions", BOTS, typed.switch, ON_OR_OFF, "bots", "mentions_only", is_typed=False),
        PauseSetting("pause", GROUPS, typed.switch, ON_OR_OFF, no_default=GROUPS, is_typed=False),
        SearchSetting("search", ("all", "private"), file_key="searches", columns=1),
        GroupRemoval(
            "remove", ["all"], home="telegram", file_key="chats", columns=1, no_default=["all"]
        ),
    )
}


def find(scope: Scope, key: str) -> tuple[Scope, Setting]:
    """A setting of a scope, with the scope in which it is really kept. Raises `Refusal`."""
    if key not in SETTINGS:
        raise Refusal("press-stale")
    if scope.kind not in SETTINGS[key].scopes:
        raise Refusal("set-not here")
    if key == "search":  # Each owner has their own.
        scope = Scope(scope.dialog, scope.dialog.owner)
    return scope, SETTINGS[key]


def keys_by_name() -> dict[str, str]:
    """Every name of each setting: its own, the file's, and its label in each language."""
    return {
        name: key
        for key, setting in SETTINGS.items()
        for name in (key, setting.field, *(phrase(each, f"key-{key}") for each in LANGUAGES))
        if name != "chats"
    }
