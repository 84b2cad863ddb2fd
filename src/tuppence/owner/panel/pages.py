"""From an address to a page. Each template asks the archive for what it draws."""

import json
import time
from base64 import b64encode
from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import cache, partial
from typing import Annotated
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse

from tuppence.archive import charts, reports, verdicts
from tuppence.archive.database import Database
from tuppence.config.phrases import phrase
from tuppence.config.settings import Settings
from tuppence.config.values import Id
from tuppence.core.chat import ConversationId
from tuppence.owner.panel import drawing
from tuppence.services.caps import Caps
from tuppence.services.chats import Chats
from tuppence.services.reports import status
from tuppence.services.reports.money import money

PAGES = ("spend", "cache", "context", "turns", "decider", "request")
LONGEST_PERIOD = 30

TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.add_extension("jinja2.ext.do")
TEMPLATES.globals.update(
    charts=charts,
    reports=reports,
    verdicts=verdicts,
    status=status,
    drawing=drawing,
    ConversationId=ConversationId,
)
TEMPLATES.filters.update(money=money, number="{:,.0f}".format, phrase=partial(phrase, "en"))
TEMPLATES.filters.update(
    json=partial(json.dumps, ensure_ascii=False), base64=lambda data: b64encode(data).decode()
)


class Choice(BaseModel):
    """What an address may ask for. 0 is no choice."""

    days: Annotated[int, Field(ge=1, le=LONGEST_PERIOD)] = LONGEST_PERIOD
    chat: Id = 0
    bot: Id = 0
    topic: Id = 0
    call: Id = 0
    before: Id = 0

    def link(self, page: str, **changes: int) -> str:
        """The chat and the period follow the reader from page to page."""
        kept = Choice(**{"days": self.days, "chat": self.chat, **changes})
        return f"/{page}?{urlencode(kept.model_dump(exclude_defaults=True))}".rstrip("?")


def render(page: str, query: Mapping[str, str], db: Database, settings: Settings) -> HTMLResponse:
    if page not in PAGES:
        raise HTTPException(404, "There is no such page.")
    try:
        choice = Choice.model_validate(dict(query))
    except ValidationError as error:
        raise HTTPException(
            400, "In the address, {loc[0]}: {msg}.".format(**error.errors()[0])
        ) from None
    now, zone, served = time.time(), ZoneInfo(settings.defaults.timezone), Chats(db, settings)
    caps, titles = Caps(db, settings, served), charts.titles(db)
    midnight = datetime.fromtimestamp(caps.midnight(now), zone)
    days = [midnight - timedelta(days=back) for back in reversed(range(LONGEST_PERIOD))]
    html = TEMPLATES.get_template(f"{page}.html").render(
        page=page,
        choice=choice,
        db=db,
        served=served,
        now=now,
        days=days,
        scope=charts.Scope(choice.chat or None, days[-choice.days].timestamp(), choice.before),
        month=charts.Scope(choice.chat or None, days[0].timestamp()),
        caps_of=lambda chat: caps.shared(chat if chat in served else None, now),
        title_of=lambda chat: titles.get(chat, f"Chat {chat}"),
        name_of=cache(partial(reports.name_of, db)),
        steps_at=cache(partial(charts.steps_by_turn, db)),
        when=lambda at: datetime.fromtimestamp(at, zone).strftime("%d %b %H:%M").lstrip("0"),
    )
    return HTMLResponse(html.encode(errors="replace"))  # A model can write half a surrogate pair.
