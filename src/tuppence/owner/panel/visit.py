"""One request for a page: what the reader chose, and the look-ups that every page needs."""

import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field

from tuppence.archive import charts, reports
from tuppence.archive.database import Database
from tuppence.config.settings import Settings
from tuppence.config.values import Id
from tuppence.core.chat import ConversationId
from tuppence.services.caps import Cap, Caps
from tuppence.services.chats import Chats
from tuppence.services.reports.status import Figures, figures

LONGEST_PERIOD = 30  # days


class Choice(BaseModel):
    """What a page's address may ask for. 0 means that nothing was chosen."""

    days: Annotated[int, Field(ge=1, le=LONGEST_PERIOD)] = LONGEST_PERIOD
    chat: Id = 0
    bot: Id = 0
    topic: Id = 0
    call: Id = 0
    before: Id = 0


@dataclass(frozen=True)
class ConversationName:
    chat: str
    topic: int
    bot: str


class Visit:
    """What a page's `view` function is given."""

    def __init__(self, db: Database, settings: Settings, choice: Choice) -> None:
        self.db = db
        self.choice = choice
        self.now = time.time()
        self.zone = ZoneInfo(settings.defaults.timezone)
        self.served = Chats(db, settings)
        self._caps = Caps(db, settings, self.served)
        self._titles = charts.titles(db)
        today = datetime.fromtimestamp(self._caps.midnight(self.now), self.zone)
        # The midnights that begin the days of a chart, oldest first.
        self.days = [today - timedelta(days=back) for back in reversed(range(LONGEST_PERIOD))]
        self.period_start = self.days[-choice.days]
        chat = choice.chat or None
        self.scope = charts.Scope(chat, self.period_start.timestamp(), choice.before)
        self.longest_scope = charts.Scope(chat, self.days[0].timestamp())

    def link(self, page: str, **changes: int) -> str:
        """The address of a page. The chat and the period follow the reader from page to page."""
        kept = Choice(**{"days": self.choice.days, "chat": self.choice.chat, **changes})
        return f"/{page}?{urlencode(kept.model_dump(exclude_defaults=True))}".rstrip("?")

    def request_link(self, call: charts.Call) -> str | None:
        """The address of a call's request, if that is still kept."""
        return self.link("request", call=call.id) if call.open_conversation else None

    def figures(self) -> Figures:
        """The totals for the chosen chat and period."""
        return figures(self.db, chat=self.scope.chat, since=self.scope.since)

    def caps_of(self, chat: int) -> list[Cap]:
        """The deployment's monthly and daily caps, then the chat's own if it is served."""
        return self._caps.shared(chat if chat in self.served else None, self.now)

    def title_of(self, chat: int) -> str:
        return self._titles.get(chat, f"Chat {chat}")

    def name_of(self, conversation: ConversationId) -> ConversationName:
        bot = reports.name_of(self.db, conversation.chat, conversation.bot)
        return ConversationName(self.title_of(conversation.chat), conversation.topic, bot)

    def when(self, at: float) -> str:
        return datetime.fromtimestamp(at, self.zone).strftime("%d %b %H:%M").lstrip("0")
