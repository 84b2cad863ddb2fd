"""The settings that an owner can change from Telegram. A new one is a line of `SETTINGS`."""

import itertools
import re
from collections.abc import Iterable
from typing import Any, Final, get_args

from tuppence.bot.console import typed
from tuppence.bot.console.dialog import ALL, Dialog, Refusal, scopes_by_name, shortened
from tuppence.bot.console.model_setting import ModelSetting
from tuppence.bot.console.setting import Setting
from tuppence.config.editing import PERSONA_FILE, Address, Edits, value_at
from tuppence.config.phrases import LANGUAGES, phrase
from tuppence.config.settings import BotSettings, ToolName
from tuppence.services.reports.money import money

MOST_GROUPS = 40  # buttons; any other is picked by its title
TOOLS: tuple[ToolName, ...] = get_args(ToolName)


class ModeSetting(Setting):
    """A topic's own mode is set by `/mode`, in the topic."""

    def worded(self, dialog: Dialog, value: Any) -> str:
        return dialog.words(f"value-{value}")

    def caveats(self, dialog: Dialog) -> list[str]:
        topics = dialog.chat and dialog.chat.topics
        return [dialog.words("mode-topics keep", count=len(topics))] if topics else []


class DailyCap(Setting):
    def value(self, dialog: Dialog, bot: BotSettings) -> Any:
        return dialog.app.caps.daily_of(dialog.scope) if dialog.chat else super().value(dialog, bot)

    def caveats(self, dialog: Dialog) -> list[str]:
        daily = self.value(dialog, dialog.bots[0])
        budget = dialog.app.config.settings.budget
        if daily > budget.daily:
            return [dialog.words("set-under daily", dollars=money(budget.daily))]
        if daily * 31 > dialog.app.caps.monthly:
            return [dialog.words("set-under monthly", dollars=money(dialog.app.caps.monthly))]
        return []


class MonthlyCap(Setting):
    def value(self, dialog: Dialog, bot: BotSettings) -> Any:
        return dialog.app.caps.monthly


class PersonaSetting(Setting):
    """The settings name a file, and the words are in that."""

    def value(self, dialog: Dialog, bot: BotSettings) -> Any:
        return " ".join(dialog.app.bots.personas[super().value(dialog, bot)].split())

    def edits(self, dialog: Dialog, value: Any) -> Edits:
        [place] = self.places(dialog)
        file = self._file(dialog, place)
        return {(PERSONA_FILE, file): value + "\n", place: file}

    def _file(self, dialog: Dialog, place: Address) -> str:
        """The file that the place names, unless others use it too. Else it is a new one.

        It is always in the bot's folder, since a service can write nowhere else.
        """
        config = dialog.app.config
        document = config.document()
        entries = document["bots"] + document.get("chats", [])
        used = [config.persona_path(each.get("persona", "")).resolve() for each in entries]
        if file := value_at(document, place):
            path = config.persona_path(file).resolve()
            if used.count(path) == 1 and path.is_relative_to(config.folder.resolve()):
                return str(file)
        names = (f"persona-{n}.md" if n > 1 else "persona.md" for n in itertools.count(1))
        return next(name for name in names if not config.persona_path(name).exists())


class NameSetting(Setting):
    def edits(self, dialog: Dialog, value: Any) -> Edits:
        """A chat that lists the bot by its name follows."""
        old = dialog.bots[0].name
        return super().edits(dialog, value) | {
            ("chats", chat.id, "bots"): [value if name == old else name for name in chat.bots]
            for chat in dialog.app.config.settings.chats
            if old in chat.bots
        }


class ToolsSetting(Setting):
    """A tool that is not set up stays in the list, for when it is, but is not shown as on."""

    def value(self, dialog: Dialog, bot: BotSettings) -> Any:
        return list(filter(dialog.app.catalog.is_set_up, super().value(dialog, bot)))

    async def offer(self, dialog: Dialog, lines: list[str]) -> dict[str, str]:
        on = self.value(dialog, dialog.bots[0])
        return dict(
            (f"-{tool}", f"✅ {tool}") if tool in on else (f"+{tool}", f"▫️ {tool}")
            for tool in TOOLS
        )

    def read(self, dialog: Dialog, text: str) -> Any:
        """A whole list such as "web history", or changes to it such as "+code -web"."""
        words = [] if typed.means(text, "off") else re.split(r"[\s,、]+", typed.plain(text))
        if any(word.lstrip("+-") not in TOOLS for word in words):
            raise ValueError(text)
        wanted = [tool for tool in TOOLS if tool in words or f"+{tool}" in words]
        for tool in wanted:
            if not dialog.app.catalog.is_set_up(tool):
                raise Refusal("set-not set up", tool=tool)
        if words and all(word[0] in "+-" for word in words):
            wanted += super().value(dialog, dialog.bots[0])
        return [tool for tool in TOOLS if tool in wanted and f"-{tool}" not in words]


class PauseSetting(Setting):
    """It is kept in the archive, where `/pause` puts it."""

    def places(self, dialog: Dialog) -> list[Address]:
        return [("paused", chat) for chat in dialog.app.chats.groups if dialog.scope in (ALL, chat)]

    def value(self, dialog: Dialog, bot: BotSettings) -> Any:
        return set(self.stored(dialog, self.places(dialog)).values()) == {True}

    def stored(self, dialog: Dialog, places: Iterable[Address]) -> Edits:
        return {place: dialog.app.chats.is_paused(place[1]) for place in places}

    async def store(self, dialog: Dialog, edits: Edits) -> None:
        app = dialog.app
        with app.db.transaction():
            for (_, chat), is_paused in edits.items():
                app.reminders.set_paused(app.chats.current_id(chat), is_paused)


class GroupChoice(Setting):
    """A setting whose value is one of the groups."""

    async def offer(self, dialog: Dialog, lines: list[str]) -> dict[str, str]:
        chats = dialog.app.chats
        return {str(chat): shortened(chats.title(chat), 40) for chat in chats.groups[:MOST_GROUPS]}

    def read(self, dialog: Dialog, text: str) -> Any:
        chat = scopes_by_name(dialog.app).get(text.lower())
        if chat not in dialog.app.chats.groups:
            raise ValueError(text)
        return chat


class SearchSetting(GroupChoice):
    """Each owner has their own."""

    def places(self, dialog: Dialog) -> list[Address]:
        return [("chats", dialog.owner, "searches")]

    def value(self, dialog: Dialog, bot: BotSettings) -> Any:
        searched = dialog.app.chats.searched_from(dialog.owner)
        return searched and dialog.app.chats.title(searched)

    def read(self, dialog: Dialog, text: str) -> Any:
        return None if typed.means(text, "off") else super().read(dialog, text)

    async def offer(self, dialog: Dialog, lines: list[str]) -> dict[str, str]:
        return await super().offer(dialog, lines) | {"off": dialog.words(self.unset)}


class GroupRemoval(GroupChoice):
    """The group's own settings and its messages stay, in case it comes back."""

    def value(self, dialog: Dialog, bot: BotSettings) -> Any:
        return list(map(dialog.app.chats.title, dialog.app.chats.groups))

    def read(self, dialog: Dialog, text: str) -> Any:
        removed = super().read(dialog, text)
        listed = dialog.app.config.document()["telegram"]["chats"]
        return [chat for chat in listed if dialog.app.chats.current_id(chat) != removed]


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
        PersonaSetting(
            "persona", ANYWHERE, typed.persona, home="bots", is_personal=True, is_worth_trying=True
        ),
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
        SearchSetting("search", ("all", "private"), columns=1),
        GroupRemoval(
            "remove", ["all"], home="telegram", file_key="chats", columns=1, no_default=["all"]
        ),
    )
}


def find(dialog: Dialog, key: str) -> Setting:
    """Raises `Refusal` unless the dialog's scope has it."""
    if key not in SETTINGS:
        raise Refusal("press-stale")
    if dialog.kind not in SETTINGS[key].scopes:
        raise Refusal("set-not here")
    return SETTINGS[key]


def keys_by_name() -> dict[str, str]:
    """Every name of each setting: its own, the file's, and its label in each language."""
    return {
        name: key
        for key, setting in SETTINGS.items()
        for name in (key, setting.field, *(phrase(each, f"key-{key}") for each in LANGUAGES))
        if name != "chats"
    }
