"""Pictures, voices and stickers for the agent. It looks only at what a turn is about."""

import asyncio
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from tuppence.archive.database import Database
from tuppence.archive.ledger import Charge
from tuppence.archive.talk import files
from tuppence.bot.media.descriptions import Descriptions
from tuppence.bot.media.perception import MISHAPS, Perception, is_picture
from tuppence.bot.media.stickers import Stickers
from tuppence.config.files import Config
from tuppence.core.background import Background
from tuppence.core.chat import Clock, ConversationId, Media, Message
from tuppence.core.log import log
from tuppence.core.workers import working_for
from tuppence.models.types import Image
from tuppence.services.bots import Bots
from tuppence.services.models import Models

NEWEST = 5  # messages, with a file or not
DESCRIBED_A_TURN = 12
ATTACHED_A_TURN = 4
WINDOW_SHARE = 1 / 8  # that one turn's pictures may take


@dataclass(frozen=True)
class TurnMedia:
    """What was looked at for one turn."""

    wanted: Sequence[int] = ()  # messages whose descriptions were asked for, in time or not
    images: Mapping[int, Image] = field(default_factory=dict)  # by message, in inline mode
    took_time: bool = False


@dataclass
class MediaService:
    config: Config
    db: Database
    bots: Bots
    models: Models
    background: Background
    clock: Clock

    def __post_init__(self) -> None:
        self.perception = Perception(self.bots, self.models, self.config.secrets)
        self.descriptions = Descriptions(self.db, self.perception, self.background, self.clock)
        self.stickers = Stickers(
            self.config, self.db, self.bots, self.descriptions, self.background, self.clock
        )

    async def attend(
        self,
        conversation: ConversationId,
        asked: Iterable[Message],
        cursor: int,
        charge: Charge,
        images: bool,
    ) -> TurnMedia:
        """Looks at a turn's media. `images` is false after the provider has refused a request."""
        settings = self.config.settings.media
        if settings.mode == "off":
            return TurnMedia()
        inline = settings.mode == "inline"
        # A picture that was attached, or refused, is not offered again just for being recent.
        about = self._about(conversation, list(asked), cursor if inline else 0)
        describes = not inline and self.models.viewer(conversation.chat)
        wanted = {
            id: media
            for id, media in about.items()
            if self.perception.hears(media) or (describes and is_picture(media))
        }
        chosen = _first_distinct(wanted, DESCRIBED_A_TURN).values()
        jobs = [job for media in chosen if (job := self.descriptions.request(media, charge))]
        with working_for(charge.chat, charge.main_payer):
            pictures = await self._attach(conversation, about) if inline and images else {}
        if jobs:  # The wait counts from a job's start, or one slow file would hold up every turn.
            patience = max(job.began for job in jobs) + settings.wait - time.monotonic()
            await asyncio.wait([job.task for job in jobs], timeout=patience)
        self.stickers.restock_if_due(describes=bool(self.models.viewer(None)))
        return TurnMedia(list(wanted), pictures, took_time=bool(about))

    def _about(
        self, conversation: ConversationId, asked: Sequence[Message], cursor: int
    ) -> dict[int, Media]:
        """A turn's files by message, the most wanted first.

        Those are the questions' own, what they reply to, the rest of their albums, and the newest.
        """
        ids = [message.id for message in reversed(asked)]
        ids += [message.reply_to for message in reversed(asked) if message.reply_to is not None]
        carriers = files.carriers(self.db, conversation, ids, NEWEST, cursor)
        found = {message.id: message for message in carriers}
        named = [found[id] for id in ids if id in found]
        albums = {message.album: message for message in named if message.album}
        parts = [part for message in albums.values() for part in files.album(self.db, message)]
        return {each.id: each.media for each in (*named, *parts, *carriers) if each.media}

    async def _attach(
        self, conversation: ConversationId, about: Mapping[int, Media]
    ) -> dict[int, Image]:
        pictures = {id: media for id, media in about.items() if is_picture(media)}
        chosen = _first_distinct(pictures, ATTACHED_A_TURN)
        images = await asyncio.gather(*map(self._picture, chosen.values()))
        model = self.models.talker(conversation.chat, conversation.bot)
        attached = {}
        room = model.window * WINDOW_SHARE
        for id, image in zip(chosen, images, strict=True):
            if image and room > 0:
                attached[id] = image
                room -= model.image_tokens(image)
        return dict(sorted(attached.items()))

    async def _picture(self, media: Media) -> Image | None:
        try:
            async with asyncio.timeout(self.config.settings.media.wait):
                return (await self.perception.pictures(media, frames=1))[0]
        except (*MISHAPS, TimeoutError) as mishap:
            log.info("a %s stays a placeholder: %s", media.kind, str(mishap) or "it took too long")
            return None


def _first_distinct(media: Mapping[int, Media], most: int) -> dict[int, Media]:
    """The first few files, each under the first message that carries it."""
    first: dict[str | None, int] = {}
    for id, each in media.items():
        first.setdefault(each.key, id)
    return {id: media[id] for id in list(first.values())[:most]}
