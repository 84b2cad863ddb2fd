"""One request for a page: what the reader chose, and the look-ups that every page needs."""

import time
from datetime import date, datetime, timedelta
from datetime import time as time_of_day
from typing import Annotated
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from markupsafe import Markup
from pydantic import BaseModel, Field

from tuppence.archive.database import Database
from tuppence.archive.figures import charts, reports
from tuppence.config.settings import Settings
from tuppence.config.values import Id
from tuppence.core.chat import ConversationId, is_private
from tuppence.owner.panel.wording import Words
from tuppence.services.caps import Cap, Caps
from tuppence.services.chats import Chats
from tuppence.services.reports.status import Figures, figures

LONGEST_PERIOD = 30  # days
LONGEST_SEARCH = 100  # characters


class Choice(BaseModel):
    """What a page's address may ask for. 0 means that nothing was chosen."""

    days: Annotated[int, Field(ge=1, le=LONGEST_PERIOD)] = LONGEST_PERIOD
    chat: Id = 0
    bot: Id = 0
    topic: Id = 0
    call: Id = 0
    before: Id = 0
    day: Annotated[date, Field(ge=date(1971, 1, 1), lt=date(9999, 1, 1))] | None = None
    time: time_of_day | None = None
    search: Annotated[str, Field(max_length=LONGEST_SEARCH)] = ""

    def given(self, *left_out: str) -> dict[str, object]:
        return self.model_dump(exclude_defaults=True, exclude=set(left_out))


class Visit:
    """What a page's `view` function is given."""

    def __init__(self, db: Database, settings: Settings, choice: Choice) -> None:
        self.db = db
        self.settings = settings
        self.words = Words.for_owner(settings)
        self.now = time.time()
        self.zone = ZoneInfo(settings.defaults.timezone)
        self.served = Chats(db, settings)
        self.choice = choice.model_copy(update={"chat": self.served.current_id(choice.chat)})
        self.caps = Caps(db, settings, self.served)
        self.titles = charts.titles(db)
        self.today = datetime.fromtimestamp(self.now, self.zone).date()
        # The days of a chart, oldest first.
        self.days = [self.today - timedelta(days=back) for back in reversed(range(LONGEST_PERIOD))]
        self.first_day = self.days[-choice.days]
        chat = self.choice.chat or None
        self.scope = charts.Scope(chat, self.start_of(self.first_day), choice.before)
        self.longest_scope = charts.Scope(chat, self.start_of(self.days[0]))

    def start_of(self, day: date) -> float:
        return datetime.combine(day, time_of_day(), self.zone).timestamp()

    def link(self, page: str, **changes: object) -> str:
        """The address of a page. The chat and the period follow the reader from page to page."""
        kept = Choice.model_validate({"days": self.choice.days, "chat": self.choice.chat} | changes)
        return f"/{page}?{urlencode(kept.given())}".rstrip("?")

    def request_link(self, call: charts.Call) -> str | None:
        """The address of a call's request, if that is still kept."""
        return self.link("request", call=call.id) if call.open_conversation else None

    def turn_link(self, turn: int) -> str:
        """The address of the page of turns that starts with this one."""
        return self.link("turns", before=turn + 1)

    def figures(self) -> Figures:
        """The totals for the chosen chat and period."""
        return figures(self.db, chat=self.scope.chat, since=self.scope.since)

    def caps_of(self, chat: int) -> list[Cap]:
        """The deployment's monthly and daily caps, then the chat's own if it is served."""
        return self.caps.shared(chat if chat in self.served else None, self.now)

    def title_of(self, chat: int) -> str:
        title = self.titles.get(chat, str(chat))
        if is_private(chat):
            return self.words("private-chat", name=title)
        return title if chat in self.titles else self.words("untitled-chat", id=chat)

    def name_of(self, conversation: ConversationId) -> Markup:
        return self.words.html(
            "conversation-in-topic" if conversation.topic else "conversation",
            chat=self.title_of(conversation.chat),
            topic=conversation.topic,
            bot=reports.name_of(self.db, conversation.chat, conversation.bot),
        )

    def when(self, at: float) -> str:
        return self.words("moment", at=datetime.fromtimestamp(at, self.zone))
