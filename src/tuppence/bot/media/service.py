"""Pictures, voices and stickers for the agent. It looks only at what a turn is about."""

import asyncio
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from tuppence.archive import files
from tuppence.archive.database import Database
from tuppence.archive.ledger import Charge
from tuppence.bot.media import stickers
from tuppence.bot.media.descriptions import Descriptions
from tuppence.bot.media.perception import MISHAPS, Perception, is_picture
from tuppence.bot.media.reading import DocumentReader
from tuppence.config.files import Config
from tuppence.config.settings import MediaSettings
from tuppence.context.line_index import LineIndex
from tuppence.core.background import Background
from tuppence.core.chat import HOUR, Clock, ConversationId, Media, Message
from tuppence.core.messenger import Sticker
from tuppence.core.workers import working_for
from tuppence.models.types import Image
from tuppence.services.bots import Bot, Bots
from tuppence.services.models import Models

log = logging.getLogger(__name__)

NEWEST = 5  # messages, with a file or not
DESCRIBED_A_TURN = 12
ATTACHED_A_TURN = 4
WINDOW_SHARE = 1 / 8  # that one turn's pictures may take
FETCH_WAIT = 2
RESTOCK_EVERY = 6 * HOUR


@dataclass(frozen=True)
class TurnMedia:
    """What was looked at for one turn."""

    wanted: Sequence[int] = ()  # messages whose descriptions were asked for, in time or not
    images: Mapping[int, Image] = field(default_factory=dict)  # by message, in inline mode
    took_time: bool = False


class MediaService:
    def __init__(
        self,
        config: Config,
        db: Database,
        bots: Bots,
        models: Models,
        background: Background,
        clock: Clock,
    ) -> None:
        self._config = config
        self._db = db
        self._bots = bots
        self._models = models
        self._background = background
        self._clock = clock
        self.perception = Perception(bots, models, config.secrets)
        self.documents = DocumentReader(self.perception)
        self.descriptions = Descriptions(db, self.perception, background, clock)
        self._fetches: dict[int, asyncio.Task[None]] = {}  # by bot, as is the next
        self._restock_at: dict[int, float] = {}

    @property
    def _settings(self) -> MediaSettings:
        return self._config.settings.media

    def resume(self) -> None:
        """Fetches the sticker sets. Describing them costs money, and waits for the first turn."""
        for bot in self._bots:
            if bot.settings.sticker_sets and self._settings.mode != "off":
                self._fetches[bot.id] = self._background.spawn(stickers.fetch_sets(self._db, bot))

    async def ready(self, conversation: ConversationId) -> None:
        """Waits briefly for the sticker sets. An epoch opened sooner would have no catalog."""
        if (fetch := self._fetches.get(conversation.bot)) and not fetch.done():
            await asyncio.wait([fetch], timeout=FETCH_WAIT)

    async def download(self, media: Media) -> bytes:
        return await self._bots.download(media)

    async def attend(
        self,
        conversation: ConversationId,
        asked: Iterable[Message],
        cursor: int,
        charge: Charge,
        images: bool,
    ) -> TurnMedia:
        """Looks at a turn's media. `images` is false after the provider has refused a request."""
        if self._settings.mode == "off":
            return TurnMedia()
        inline = self._settings.mode == "inline"
        # A picture that was attached, or refused, is not offered again just for being recent.
        about = self._about(conversation, list(asked), cursor if inline else 0)
        describes = not inline and self._models.viewer(conversation.chat) is not None
        wanted = {
            id: media
            for id, media in about.items()
            if self.perception.hears(media) or (describes and is_picture(media))
        }
        distinct = list({media.key: media for media in wanted.values()}.values())
        requests = (self.descriptions.request(each, charge) for each in distinct[:DESCRIBED_A_TURN])
        jobs = [job for job in requests if job]
        with working_for(charge.chat, charge.main_payer):
            pictures = await self._attach(conversation, about) if inline and images else {}
        if jobs:  # The wait counts from a job's start, or one slow file would hold up every turn.
            until = max(job.began for job in jobs) + self._settings.wait
            patience = max(until - asyncio.get_running_loop().time(), 0)
            await asyncio.wait([job.task for job in jobs], timeout=patience)
        self._restock_if_due(self._bots[conversation.bot])
        return TurnMedia(list(wanted), pictures, took_time=bool(about))

    def sticker_catalog(self, conversation: ConversationId, index: LineIndex) -> str:
        """The end of a new epoch's system prompt. It numbers the stickers in `index`."""
        if self._settings.mode == "off":
            return ""
        return stickers.catalog(self._db, self._bots[conversation.bot], index)

    def has_seen_stickers(self, conversation: ConversationId) -> bool:
        return stickers.were_used_lately(self._db, conversation)

    def sticker_notes(
        self, conversation: ConversationId, index: LineIndex, shown: Sequence[Message]
    ) -> list[str]:
        if self._settings.mode == "off":
            return []
        return stickers.notes(self._db, conversation, index, shown)

    def sticker(self, conversation: ConversationId, index: LineIndex, name: str) -> Sticker:
        return stickers.named(self._db, conversation.bot, index, name)

    def _about(
        self, conversation: ConversationId, asked: Sequence[Message], cursor: int
    ) -> dict[int, Media]:
        """A turn's files by message, the most wanted first.

        Those are the questions' own, what they reply to, the rest of their albums, and the newest.
        """
        ids = [message.id for message in reversed(asked)]
        ids += [message.reply_to for message in reversed(asked) if message.reply_to is not None]
        carriers = files.carriers(self._db, conversation, ids, NEWEST, cursor)
        found = {message.id: message for message in carriers}
        named = [found[id] for id in ids if id in found]
        albums = {message.album: message for message in named if message.album}
        parts = [part for message in albums.values() for part in files.album(self._db, message)]
        return {each.id: each.media for each in (*named, *parts, *carriers) if each.media}

    async def _attach(
        self, conversation: ConversationId, about: Mapping[int, Media]
    ) -> dict[int, Image]:
        chosen: dict[str | None, int] = {}
        for id, media in about.items():
            if is_picture(media) and len(chosen) < ATTACHED_A_TURN:
                chosen.setdefault(media.key, id)
        images = await asyncio.gather(*(self._picture(about[id]) for id in chosen.values()))
        model = self._models.talker(conversation.chat, conversation.bot)
        attached = {}
        room = model.window * WINDOW_SHARE
        for id, image in zip(chosen.values(), images, strict=True):
            if image and room > 0:
                attached[id] = image
                room -= model.image_tokens(image)
        return dict(sorted(attached.items()))

    async def _picture(self, media: Media) -> Image | None:
        try:
            async with asyncio.timeout(self._settings.wait):
                return (await self.perception.pictures(media, frames=1))[0]
        except (*MISHAPS, TimeoutError) as mishap:
            log.info("a %s stays a placeholder: %s", media.kind, str(mishap) or "it took too long")
            return None

    def _restock_if_due(self, bot: Bot) -> None:
        if bot.id in self._fetches and self._clock() >= self._restock_at.get(bot.id, 0):
            self._background.spawn(self._restock(bot))
            self._restock_at[bot.id] = self._clock() + RESTOCK_EVERY

    async def _restock(self, bot: Bot) -> None:
        """Picks up what the sets have gained, and describes what is not described yet."""
        await stickers.fetch_sets(self._db, bot)
        if self._models.viewer(None):
            await stickers.describe_catalog(self._db, self.descriptions, bot)
