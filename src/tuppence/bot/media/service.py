"""What the agent asks of media. Only a turn makes the bot look or listen, and only at what that turn is about."""

import asyncio
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from tuppence.archive import files
from tuppence.archive.ledger import Charge
from tuppence.bot.media import stickers
from tuppence.bot.media.descriptions import Descriptions
from tuppence.bot.media.perception import MISHAPS, Perception, is_picture
from tuppence.context.line_index import LineIndex
from tuppence.core.chat import ConversationId, Media, Message
from tuppence.models.types import Image
from tuppence.services.deployment import Bot, Deployment

log = logging.getLogger(__name__)

NEWEST = 5  # messages, with a file or not
DESCRIBED_A_TURN = 12
ATTACHED_A_TURN = 4
WINDOW_SHARE = 1 / 8  # that one turn's pictures may take
FETCH_WAIT = 2
RESTOCK_EVERY = 6 * 3600


@dataclass(frozen=True)
class TurnMedia:
    wanted: Sequence[
        int
    ] = ()  # messages whose descriptions were asked for, whether or not they came in time
    images: Mapping[int, Image] = field(default_factory=dict)  # by message, in inline mode
    took_time: bool = False


class MediaService:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment, self._db, self._settings = (
            deployment,
            deployment.db,
            deployment.settings.media,
        )
        self.perception = Perception(deployment)
        self.descriptions = Descriptions(deployment, self.perception)
        self._fetches: dict[int, asyncio.Task[None]] = {}  # by bot, as is the next
        self._restock_at: dict[int, float] = {}

    def resume(self) -> None:
        """Called once at start-up. It makes no model call: describing the sets waits for the bot's first turn."""
        for bot in self._deployment.bots.values():
            if bot.settings.sticker_sets and self._settings.mode != "off":
                self._fetches[bot.id] = self._deployment.background.spawn(
                    stickers.fetch_sets(self._deployment, bot)
                )

    async def ready(self, conversation: ConversationId) -> None:
        """An epoch that opened before the sticker sets had come would freeze an empty catalog."""
        if (fetch := self._fetches.get(conversation.bot)) and not fetch.done():
            await asyncio.wait([fetch], timeout=FETCH_WAIT)

    async def attend(
        self,
        conversation: ConversationId,
        asked: Iterable[Message],
        cursor: int,
        charge: Charge,
        images: bool,
    ) -> TurnMedia:
        """Before a turn's batch is made. `images` is false when the provider has just refused a request."""
        if self._settings.mode == "off":
            return TurnMedia()
        inline = self._settings.mode == "inline"
        # A picture that was attached, or refused, is not offered again just for being recent.
        about = self._about(conversation, list(asked), cursor if inline else 0)
        describes = bool(about) and not inline and self.perception.viewer(charge) is not None
        wanted = {
            id: m
            for id, m in about.items()
            if self.perception.hears(m) or (describes and is_picture(m))
        }
        distinct = list({media.key: media for media in wanted.values()}.values())[:DESCRIBED_A_TURN]
        jobs = [job for media in distinct if (job := self.descriptions.request(media, charge))]
        pictures = await self._attach(conversation, about) if inline and images else {}
        if jobs:
            patience = max(job.awaited_until for job in jobs) - asyncio.get_running_loop().time()
            await asyncio.wait([job.task for job in jobs], timeout=max(patience, 0))
        if conversation.bot in self._fetches and self._deployment.clock() >= self._restock_at.get(
            conversation.bot, 0
        ):
            self._deployment.background.spawn(
                self._restock(self._deployment.bots[conversation.bot], charge)
            )
            self._restock_at[conversation.bot] = self._deployment.clock() + RESTOCK_EVERY
        return TurnMedia(list(wanted), pictures, took_time=bool(about))

    def sticker_catalog(self, conversation: ConversationId, line_index: LineIndex) -> str:
        """Ends the system prompt of a new epoch, and fills `page.stickers`."""
        is_off = self._settings.mode == "off"
        return (
            ""
            if is_off
            else stickers.catalog(
                self._deployment, self._deployment.bots[conversation.bot], line_index
            )
        )

    def sticker_notes(
        self, conversation: ConversationId, line_index: LineIndex, shown: Sequence[Message]
    ) -> list[str]:
        """Lines that end a batch."""
        return (
            []
            if self._settings.mode == "off"
            else stickers.notes(self._deployment, conversation, line_index, shown)
        )

    def _about(
        self, conversation: ConversationId, asked: Sequence[Message], cursor: int
    ) -> dict[int, Media]:
        """By message, most wanted first: the addressed, what they reply to, the rest of their albums, the newest."""
        ids = [m.id for m in reversed(asked)] + [
            m.reply_to for m in reversed(asked) if m.reply_to is not None
        ]
        found = {
            message.id: message
            for message in files.carriers(self._db, conversation, ids, NEWEST, cursor)
        }
        named = [found[id] for id in ids if id in found]
        albums = {message.album: message for message in named if message.album}
        parts = [part for message in albums.values() for part in files.album(self._db, message)]
        return {
            message.id: message.media
            for message in (*named, *parts, *found.values())
            if message.media
        }

    async def _attach(
        self, conversation: ConversationId, about: Mapping[int, Media]
    ) -> dict[int, Image]:
        chosen: dict[str | None, int] = {}
        for id, media in about.items():
            if is_picture(media) and len(chosen) < ATTACHED_A_TURN:
                chosen.setdefault(media.key, id)
        images = await asyncio.gather(*(self._picture(about[id]) for id in chosen.values()))
        model = self._deployment.model_for(conversation.chat)
        attached, room = dict[int, Image](), model.window * WINDOW_SHARE
        for id, image in zip(chosen.values(), images, strict=True):
            if image and room > 0:
                attached[id], room = image, room - model.image_tokens(image)
        return dict(sorted(attached.items()))

    async def _picture(self, media: Media) -> Image | None:
        try:
            async with asyncio.timeout(self._settings.wait):
                return (await self.perception.pictures(media, frames=1))[0]
        except (*MISHAPS, TimeoutError) as mishap:
            log.info("a %s stays a placeholder: %s", media.kind, str(mishap) or "it took too long")
            return None

    async def _restock(self, bot: Bot, charge: Charge) -> None:
        """Repeating it picks up what a set has gained, and what failed the last time."""
        await stickers.fetch_sets(self._deployment, bot)
        if self.perception.viewer(charge._replace(conversation=None)):
            await stickers.describe_catalog(self._deployment, self.descriptions, bot)
