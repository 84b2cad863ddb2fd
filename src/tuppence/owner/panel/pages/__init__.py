"""Renders the page that an address names, inside the frame that all pages share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse

from tuppence.archive.database import Database
from tuppence.config.settings import Settings
from tuppence.owner.panel.pages import cache, context, decider, request, spend, turns
from tuppence.owner.panel.visit import LONGEST_PERIOD, Choice, Visit
from tuppence.owner.panel.wording import number
from tuppence.services.reports.money import money


class Page(NamedTuple):
    view: Callable[[Visit], object]
    in_menu: bool = True  # Only these let the reader choose a chat.
    has_period: bool = True


PAGES = {
    "spend": Page(spend.view),
    "cache": Page(cache.view),
    "context": Page(context.view),
    "turns": Page(turns.view, has_period=False),
    "decider": Page(decider.view),
    "request": Page(request.view, in_menu=False),
}
PERIODS = (1, 7, 14, LONGEST_PERIOD)

TEMPLATES = Environment(
    loader=PackageLoader("tuppence.owner.panel"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters.update(money=money, number=number)


class Option(NamedTuple):
    value: int | str
    label: str
    chosen: bool


@dataclass(frozen=True)
class Frame:
    """The view of `base.html`."""

    title: str
    page: Page
    menu: list[Option]  # Their values are links.
    chats: list[Option]
    periods: list[Option]
    timezone: str


def render(name: str, query: Mapping[str, str], db: Database, settings: Settings) -> HTMLResponse:
    if name not in PAGES:
        raise HTTPException(404, "There is no such page.")
    try:
        choice = Choice.model_validate(dict(query))
    except ValidationError as error:
        fault = error.errors()[0]
        raise HTTPException(400, f"In the address, {fault['loc'][0]}: {fault['msg']}.") from None
    visit = Visit(db, settings, choice)
    template = TEMPLATES.get_template(f"{name}.html")
    html = template.render(frame=_frame(name, visit), view=PAGES[name].view(visit))
    return HTMLResponse(html.encode(errors="replace"))  # A model can write half a surrogate pair.


def _frame(name: str, visit: Visit) -> Frame:
    choice = visit.choice
    menu = [
        Option(visit.link(other), other.capitalize(), other == name)
        for other, page in PAGES.items()
        if page.in_menu
    ]
    chats = [Option(0, "All chats", False)]
    chats += [Option(chat, visit.title_of(chat), chat == choice.chat) for chat in visit.served]
    if choice.chat and choice.chat not in visit.served:
        chats.append(Option(choice.chat, f"{visit.title_of(choice.chat)} (not served)", True))
    periods = [
        Option(days, "Today" if days == 1 else f"{days} days", days == choice.days)
        for days in sorted({*PERIODS, choice.days})
    ]
    return Frame(name.capitalize(), PAGES[name], menu, chats, periods, str(visit.zone))
