"""The stickers that a bot may send: the owner's sets, and those that members used lately."""

import asyncio
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from tuppence.archive.database import Database
from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.archive.talk import files
from tuppence.bot.media.descriptions import Descriptions
from tuppence.config.files import Config
from tuppence.context.line_index import LineIndex
from tuppence.context.lines import contain, note
from tuppence.core.background import Background
from tuppence.core.chat import HOUR, Clock, ConversationId, Media, Message
from tuppence.core.errors import ToolFailure
from tuppence.core.log import log
from tuppence.core.messenger import Sticker, Unavailable
from tuppence.services.bots import Bot, Bots

CATALOG_SIZE = 48
NEW_A_TURN = 8
LATELY = 30  # messages
IN_A_WINDOW = 300  # messages
MOST_FAILURES = 3  # in one round of describing
FETCH_WAIT = 2
RESTOCK_EVERY = 6 * HOUR


@dataclass
class Stickers:
    config: Config
    db: Database
    bots: Bots
    descriptions: Descriptions
    background: Background
    clock: Clock

    def __post_init__(self) -> None:
        self._fetching: asyncio.Task[None] | None = None
        self._restock_at = 0.0

    @property
    def _are_on(self) -> bool:
        return self.config.settings.media.mode != "off"

    def fetch(self) -> None:
        """Fetches the sets. Describing them costs money, and waits for the first turn."""
        self._fetching = self.background.spawn(self._fetch_sets())

    async def ready(self) -> None:
        """Waits briefly for the sets. An epoch opened sooner would have no catalog."""
        if self._fetching and not self._fetching.done():
            await asyncio.wait([self._fetching], timeout=FETCH_WAIT)

    def restock_if_due(self, *, describes: bool) -> None:
        if self.clock() >= self._restock_at:
            self._restock_at = self.clock() + RESTOCK_EVERY
            self.background.spawn(self._restock(describes))

    def catalog(self, bot: int, index: LineIndex) -> str:
        """The owner's stickers, for the end of a new epoch's system prompt."""
        chosen = self._chosen(self.bots[bot]) if self._are_on else []
        entries = [self._enter(index, media) for media in chosen]
        return "\n".join(["\n\nStickers for `send`:", *entries]) if entries else ""

    def notes(
        self, conversation: ConversationId, index: LineIndex, shown: Sequence[Message]
    ) -> list[str]:
        """A line that offers the stickers which members used lately, newest first."""
        replied_to = [message.reply_to for message in shown[-LATELY:] if message.reply_to]
        new = [
            media
            for media in self._used(conversation, replied_to, LATELY)
            if media.key not in index.stickers
            and conversation.bot in files.handles(self.db, media.key)
        ]
        entries = [self._enter(index, media) for media in new[:NEW_A_TURN]]
        # The descriptions are others' words, so they stand outside the note's marks.
        heading = note("For `send`'s sticker argument:")
        return [f"{heading} {'; '.join(entries)}"] if entries else []

    def were_used_lately(self, conversation: ConversationId) -> bool:
        return bool(self._used(conversation, [], IN_A_WINDOW))

    def named(self, bot: int, index: LineIndex, name: str) -> Sticker:
        """The sticker that the model was offered under a name such as s3. Raises `ToolFailure`."""
        keys = {str(number): key for number, key in enumerate(index.stickers, 1)}
        if handle := files.handles(self.db, keys.get(name.removeprefix("s"))).get(bot):
            return Sticker(handle.file_id)
        choice = f"; there are s1 to s{len(keys)}" if keys else " (or any)"
        raise ToolFailure(f"there is no sticker {name}{choice}")

    def _used(self, conversation: ConversationId, ids: list[int], newest: int) -> list[Media]:
        """The stickers in the newest messages, and in those with these ids."""
        carriers = files.carriers(self.db, conversation, ids, newest) if self._are_on else []
        sent = {each.media.key: each.media for each in carriers if each.media}
        return [media for media in sent.values() if media.kind == "sticker"]

    def _chosen(self, bot: Bot) -> list[Media]:
        """The catalog's stickers. The sets take turns, so that each has a share."""
        sets = [files.sticker_set(self.db, bot.id, name) for name in bot.settings.sticker_sets]
        in_turn = itertools.chain(*itertools.zip_longest(*sets))
        return list({media.key: media for media in in_turn if media}.values())[:CATALOG_SIZE]

    async def _fetch_sets(self) -> None:
        """A set that cannot be fetched stays as it was last seen."""
        for bot in self.bots if self._are_on else ():
            for name in bot.settings.sticker_sets:
                try:
                    found = await bot.messenger.sticker_set(name)
                    files.keep_sticker_set(self.db, bot.id, name, found)
                except Unavailable as error:
                    log.warning("%s in bots.sticker_sets was not fetched: %s", name, error)

    async def _restock(self, describes: bool) -> None:
        """Describes one new sticker at a time, so that it never crowds out a turn. No chat pays."""
        await self._fetch_sets()
        failures = 0
        for media in itertools.chain(*map(self._chosen, self.bots)) if describes else ():
            if failures < MOST_FAILURES and (
                job := self.descriptions.request(media, Charge(CallPurpose.VISION))
            ):
                failures += await job.task is not None

    def _enter(self, index: LineIndex, media: Media) -> str:
        """Gives a sticker the next number, and returns its entry."""
        assert media.key
        index.stickers.append(media.key)
        words = " ".join(f"{media.label[:16]} {self.descriptions.get(media) or ''}".split())
        return f"s{len(index.stickers)}: {contain(words)}".rstrip()
