"""One request for a page: what the reader chose, and the look-ups that every page needs."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from datetime import time as time_of_day
from typing import Annotated
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field

from tuppence.archive.database import Database
from tuppence.archive.figures import reports
from tuppence.archive.figures.scope import Scope
from tuppence.config.settings import Settings
from tuppence.config.values import Id
from tuppence.core.chat import ConversationId
from tuppence.owner.panel.widgets import Stat
from tuppence.owner.panel.wording import Phrasebook, anchor, dotted
from tuppence.services.caps import Caps
from tuppence.services.chats import Chats
from tuppence.services.reports.status import Figures, figures

LONGEST_PERIOD = 30  # days
LONGEST_SEARCH = 100  # characters
PAGE = 25  # rows of a list
CHATS_SHOWN = 10
ONE_DAY = timedelta(days=1)

Day = Annotated[date, Field(ge=date(1971, 1, 1), lt=date(9999, 1, 1))]


class Choice(BaseModel):
    """What a page's address may ask for. 0 means that nothing was chosen."""

    chat: Id = 0
    period: Annotated[int, Field(ge=1, le=LONGEST_PERIOD)] | Day = LONGEST_PERIOD  # the last days
    before: Id = 0
    call: Id = 0
    search: Annotated[str, Field(max_length=LONGEST_SEARCH)] = ""
    day: Day | None = None  # and time, up to which turns are listed
    time: time_of_day | None = None


@dataclass
class Viewing:
    """What a page's `view` function is given."""

    db: Database
    settings: Settings
    choice: Choice

    def __post_init__(self) -> None:
        self.say = Phrasebook.for_owner(self.settings)
        self.served = Chats(self.db, self.settings)
        self.caps = Caps(self.db, self.settings, self.served)
        self.chat = self.choice.chat = self.served.current_id(self.choice.chat)
        self.chats = [chat for chat in self.served.with_owners() if self.chat in (0, chat)]
        self.now = time.time()
        self.zone = ZoneInfo(self.settings.defaults.timezone)
        self.today = datetime.fromtimestamp(self.now, self.zone).date()
        self.scope = self.scope_of(self.choice.period)
        self.period = self.name_of_period(self.choice.period)

    def scope_of(self, period: int | date) -> Scope:
        """The chosen chat on one day, or in the last so many."""
        if isinstance(period, date):
            return Scope(self.chat, self.moment(period), self.moment(period + ONE_DAY))
        return Scope(self.chat, self.moment(self.today - (period - 1) * ONE_DAY))

    def name_of_period(self, period: int | date) -> str:
        return self.say("day" if isinstance(period, date) else "days", count=period, day=period)

    def moment(self, day: date, time: time_of_day = time_of_day.min) -> float:
        return datetime.combine(day, time, self.zone).timestamp()

    def figures(self, scope: Scope) -> Figures:
        return figures(self.db, scope.chat, scope.since, scope.until)

    def daily(self, page: str, column_of: Callable[[Figures], Stat]) -> list[Stat]:
        """A chart's column for each recent day. Those outside the chosen period are dimmed."""
        columns = []
        for days_ago in reversed(range(LONGEST_PERIOD)):
            day = self.today - days_ago * ONE_DAY
            scope = self.scope_of(day)
            column = replace(
                column_of(self.figures(scope)),
                name=self.name_of_period(day),
                link=self.link(page, period=day),
                style="" if self.scope.since <= scope.since < self.scope.until else "dim",
            )
            columns.append(column)
        return columns

    def link(self, page: str, **changes: object) -> str:
        """The address of a page. The chat and the period follow the reader from page to page."""
        kept = self.choice.model_dump(include={"chat", "period"}, exclude_defaults=True)
        return f"/{page}?{urlencode(kept | changes)}".rstrip("?")

    def older_link(self, page: str, ids: list[int]) -> str | None:
        """Leads on from a full page of a list."""
        rest = self.choice.model_dump(exclude_defaults=True, exclude={"before"})
        if len(ids) < PAGE:
            return None
        return anchor(self.say("older"), self.link(page, **rest, before=ids[-1]))

    def name_of(self, conversation: ConversationId) -> str:
        bot, chat, topic = conversation
        in_topic = self.say("topic", id=topic) if topic else None
        return dotted(self.served.title(chat), in_topic, reports.name_of(self.db, chat, bot))

    def when(self, at: float) -> str:
        return self.say("moment", at=datetime.fromtimestamp(at, self.zone))
