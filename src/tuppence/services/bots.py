"""The running bots: each one's settings, persona and account."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import InitVar, dataclass, field

from tuppence.archive.database import Database
from tuppence.archive.talk import files
from tuppence.archive.talk.chats import set_muted, standings
from tuppence.archive.work import results, withheld
from tuppence.config.files import Config
from tuppence.config.settings import BotSettings, Settings
from tuppence.context.names import Reader
from tuppence.core.chat import Clock, ConversationId, Media
from tuppence.core.messenger import LARGEST_DOWNLOAD, Messenger, Unavailable
from tuppence.models.types import Metered
from tuppence.services.chats import Chats
from tuppence.services.ranks import Ranks

MUTE_RECHECK = 600  # seconds


@dataclass(frozen=True)
class Bot:
    settings: BotSettings = field(compare=False)  # It is the same bot after they change.
    messenger: Messenger

    @property
    def id(self) -> int:
        return self.messenger.me.id


@dataclass
class Bots:
    """Maps the id of each of our bots to the bot."""

    config: InitVar[Config]
    db: Database
    chats: Chats
    messengers: Sequence[Messenger]  # in the order of the configured bots
    clock: Clock

    def __post_init__(self, config: Config) -> None:
        self.reconfigure(config.settings, config.personas({}))

    def reconfigure(self, settings: Settings, personas: Mapping[str | None, str]) -> None:
        """Takes on new settings, and the personas' texts by their files."""
        self.personas = personas
        self.ranks = Ranks(self.db, settings.telegram.owners, self.clock)
        self._bots = {
            messenger.me.id: Bot(bot, messenger)
            for bot, messenger in zip(settings.bots, self.messengers, strict=True)
        }

    @property
    def first(self) -> Bot:
        """The bot that writes to the owners."""
        return next(iter(self._bots.values()))

    def in_chat(self, chat: int) -> list[Bot]:
        by_name = {bot.settings.name: bot for bot in self._bots.values()}
        return [by_name[bot.name] for bot in self.chats.bots(chat)]

    def serves(self, bot: Bot, chat: int) -> bool:
        return chat in self.chats and bot in self.in_chat(chat)

    def persona(self, conversation: ConversationId) -> str:
        file = self.chats[conversation.chat].persona
        if not file or file not in self.personas:  # The chat may just have been removed.
            file = self[conversation.bot].settings.persona
        return self.personas[file]

    def others(self, conversation: ConversationId) -> list[str]:
        """The names of our other bots in the chat."""
        bots = self.in_chat(conversation.chat)
        return [bot.settings.name for bot in bots if bot.id != conversation.bot]

    def reader(self, conversation: ConversationId, model: Metered | None = None) -> Reader:
        """Without a `model` it is kept from what any model's provider refuses."""
        bot, chat, _ = conversation
        refused = withheld.filter_of(self.db, chat, model.account if model else None, self.clock())
        owners, admins, *_ = self.ranks[chat]
        return Reader(self[bot].messenger.me, self.chats.zone(chat), owners, admins, refused)

    async def download(self, media: Media, *, thumbnail: bool = False) -> bytes:
        """Fetches a file through any of our bots that has seen it. Raises `Unavailable`."""
        if result := results.text(self.db, media.key):
            return result.encode()
        if media.size > LARGEST_DOWNLOAD and not thumbnail:
            raise Unavailable("it is over Telegram's 20 MB limit for bots")
        for bot, handle in files.handles(self.db, media.key).items():
            file_id = handle.thumbnail_id if thumbnail else handle.file_id
            if bot in self and file_id:
                return await self[bot].messenger.download(file_id)
        raise Unavailable("the file is not available")

    async def refresh(self, conversation: ConversationId) -> None:
        """Asks now and then what Telegram does not report: the admins, and the end of a mute."""
        bot, chat, _ = conversation
        await self.ranks.refresh(chat, self[bot].messenger)
        muted_since = standings(self.db, chat).get(bot)
        if muted_since is not None and self.clock() - muted_since > MUTE_RECHECK:
            can_post = await self[bot].messenger.can_post(chat)
            set_muted(self.db, chat, bot, None if can_post else self.clock())

    def ids(self) -> list[int]:
        return list(self._bots)

    def __getitem__(self, bot: int) -> Bot:
        return self._bots[bot]

    def __contains__(self, bot: int) -> bool:
        return bot in self._bots

    def __iter__(self) -> Iterator[Bot]:
        return iter(self._bots.values())
