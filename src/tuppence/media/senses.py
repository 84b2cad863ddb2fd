"""What the agent asks of media."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from tuppence.archive.ledger import Charge
from tuppence.chat import Message, Seat
from tuppence.context.page import Page
from tuppence.deployment import Deployment
from tuppence.models.types import Image


@dataclass(frozen=True)
class Glimpse:
    wanted: Sequence[int] = ()  # messages whose descriptions were asked for, whether or not they came in time
    images: Mapping[int, Image] = field(default_factory=dict)  # by message, in inline mode


class Senses:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment

    def resume(self) -> None:
        """Called once at start-up."""

    async def attend(self, seat: Seat, asked: Iterable[Message], cursor: int, charge: Charge, images: bool) -> Glimpse:
        """Before a turn's batch is made. `images` is false when the provider has just refused a request."""
        return Glimpse()

    def sticker_catalog(self, seat: Seat, page: Page) -> str:
        """Ends the system prompt of a new epoch, and fills `page.stickers`."""
        return ""

    def sticker_notes(self, seat: Seat, page: Page, shown: Sequence[Message]) -> list[str]:
        """Lines that end a batch."""
        return []
