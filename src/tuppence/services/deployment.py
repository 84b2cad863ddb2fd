"""What every part of the pipeline shares. Live chat, the demo and the forecast differ only in what they put in."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from tuppence.archive import chats, files
from tuppence.archive.database import Database
from tuppence.archive.verdicts import AttentionReason
from tuppence.config.files import Config
from tuppence.config.phrases import phrase
from tuppence.config.settings import BotSettings
from tuppence.context.lines import Reader
from tuppence.core.background import Background
from tuppence.core.chat import Clock, ConversationId, Media
from tuppence.core.messenger import LARGEST_DOWNLOAD, Messenger, Unavailable
from tuppence.models.types import ChatModel, Roster
from tuppence.services.budget import Budget
from tuppence.services.caps import Caps
from tuppence.services.chats import Chats
from tuppence.services.outbox import Outbox

log = logging.getLogger(__name__)

FALLBACK_SECONDS = 15 * 60


@dataclass(frozen=True)
class Bot:
    settings: BotSettings
    messenger: Messenger

    @property
    def id(self) -> int:
        return self.messenger.me.id


class Deployment:
    def __init__(
        self,
        config: Config,
        db: Database,
        roster: Roster,
        messengers: Sequence[Messenger],
        clock: Clock,
    ) -> None:
        """`messengers` are in the order of the configured bots."""
        self.config, self.settings, self.secrets = config, config.settings, config.secrets
        self.db, self.roster, self.clock = db, roster, clock
        self.bots = {
            m.me.id: Bot(bot, m) for bot, m in zip(self.settings.bots, messengers, strict=True)
        }
        self.personas = {
            entry.persona: config.persona(entry.persona) for entry in self.settings.bots
        } | {
            chat.persona: config.persona(chat.persona)
            for chat in self.settings.chats
            if chat.persona
        }
        self.background = Background()
        self.served = Chats(db, self.settings)
        self.caps = Caps(db, self.settings, self.served)
        self.door = Budget(db, clock, self.caps, self.alert)
        by_id = {messenger.me.id: messenger for messenger in messengers}
        self.outbox = Outbox(
            db, clock, self.served, by_id, self.background, self.settings.telegram.sends_per_minute
        )
        self.wake: Callable[[ConversationId], None] = lambda conversation: (
            None
        )  # The agent puts itself here.
        self._alerted: set[str] = set()
        self._down_until: dict[str, float] = {}

    def bots_in(self, chat: int) -> list[Bot]:
        by_name = {bot.settings.name: bot for bot in self.bots.values()}
        return [by_name[bot.name] for bot in self.served.bots(chat)]

    def reader(self, conversation: ConversationId) -> Reader:
        return Reader(
            self.bots[conversation.bot].messenger.me,
            ZoneInfo(self.served[conversation.chat].timezone),
        )

    def blocked_reason(self, conversation: ConversationId) -> AttentionReason | None:
        """Why the bot may say nothing at all there."""
        if chats.state(self.db, conversation.chat).paused:
            return AttentionReason.PAUSED
        return (
            None
            if chats.standings(self.db, conversation.chat).get(conversation.bot) is None
            else AttentionReason.MUTED
        )

    def model_for(self, chat: int) -> ChatModel:
        model = self.roster.by_chat.get(self.served[chat].id, self.roster.main)
        is_down = self.clock() < self._down_until.get(model.identity, 0)
        return self.roster.fallback if is_down and self.roster.fallback else model

    def fall_back_from(self, model: ChatModel, until: float = 0) -> bool:
        """False if there is nothing to fall back to. Each change of model costs an epoch, hence the long stay."""
        if self.roster.fallback is None or model is self.roster.fallback:
            return False
        log.warning("%s takes over from %s", self.roster.fallback.name, model.name)
        self._down_until[model.identity] = max(until, self.clock() + FALLBACK_SECONDS)
        return True

    async def download(self, media: Media, *, thumbnail: bool = False) -> bytes:
        """Through any of our bots that has seen the file. Raises `Unavailable`."""
        if media.size > LARGEST_DOWNLOAD and not thumbnail:
            raise Unavailable("it is over Telegram's 20 MB limit for bots")
        for bot, handle in files.handles(self.db, media.key).items():
            if bot in self.bots and (
                file_id := handle.thumbnail_id if thumbnail else handle.file_id
            ):
                return await self.bots[bot].messenger.download(file_id)
        raise Unavailable("the file is not available")

    def alert(self, once: str, key: str, /, **blanks: object) -> None:
        """Tells the owners in private, unless they have been told of `once` already."""
        if once in self._alerted:
            return
        text = phrase(self.settings.defaults.language, key, **blanks)
        log.warning("%s", text)
        for owner in self.settings.telegram.owners:
            self.outbox.notify(
                f"alert {owner} {once}", ConversationId(next(iter(self.bots)), owner), text
            )
        self._alerted.add(once)
