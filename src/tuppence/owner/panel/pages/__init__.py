"""Renders the page that an address names, inside the frame that all pages share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import ValidationError
from starlette.responses import HTMLResponse

from tuppence.archive.figures import charts
from tuppence.archive.opening import Unreadable, read_only
from tuppence.config.files import Config
from tuppence.config.settings import Settings
from tuppence.owner.panel.notices import Notice, notices
from tuppence.owner.panel.pages import cache, context, day, decider, request, spend, turns
from tuppence.owner.panel.visit import LONGEST_PERIOD, Choice, Visit
from tuppence.owner.panel.wording import Words, number
from tuppence.services.reports.money import money


class Page(NamedTuple):
    view: Callable[[Visit], object]
    under: str | None = None  # the page of the menu that leads to it, if it is not in the menu
    has_chat: bool = True
    has_period: bool = True


PAGES = {
    "spend": Page(spend.view),
    "day": Page(day.view, under="spend", has_period=False),
    "turns": Page(turns.view, has_period=False),
    "request": Page(request.view, under="turns", has_chat=False, has_period=False),
    "cache": Page(cache.view),
    "context": Page(context.view),
    "decider": Page(decider.view),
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

    page: Page
    menu: list[Option]  # Their values are links.
    chats: list[Option]
    periods: list[Option]
    kept: dict[str, object]  # the rest of the address, which a new chat or period leaves as it is
    notices: list[Notice]
    timezone: str


def render(
    name: str, query: Mapping[str, str], config: Config, *, has_bad_settings: bool = False
) -> HTMLResponse:
    settings = config.settings
    if name not in PAGES:
        return render_problem("no-page", 404, settings)
    try:
        choice = Choice.model_validate({key: value for key, value in query.items() if value})
    except ValidationError as error:
        return render_problem("bad-address", 400, settings, field=error.errors()[0]["loc"][0])
    try:
        with read_only(config.data) as db:
            if not charts.has_heard_anything(db) and not charts.has_called_anything(db):
                raise Unreadable("missing")
            visit = Visit(db, settings, choice)
            frame = _frame(name, visit)
            view = PAGES[name].view(visit)
    except Unreadable as error:
        status = 200 if error.state == "missing" else 503
        folder = str(config.data)
        return render_problem(error.state, status, settings, folder=folder, said=error.said)
    if has_bad_settings:
        frame.notices.insert(0, Notice(True, visit.words.html("notice-settings")))
    return _page(name, 200, visit.words, title=visit.words(f"page-{name}"), frame=frame, view=view)


def render_problem(problem: str, status: int, settings: Settings, **blanks: object) -> HTMLResponse:
    """A page that says why there is nothing to show, and what to do."""
    words = Words.for_owner(settings)
    title = words(f"problem-{problem}")
    return _page(
        "problem", status, words, title=title, advice=words.html(f"do-{problem}", **blanks)
    )


def _page(template: str, status: int, words: Words, **values: object) -> HTMLResponse:
    page = TEMPLATES.get_template(f"{template}.html")
    html = page.render(language=words.language, say=words.html, **values)
    # A model can write half a surrogate pair.
    return HTMLResponse(html.encode(errors="replace"), status)


def _frame(name: str, visit: Visit) -> Frame:
    choice = visit.choice
    words = visit.words
    page = PAGES[name]
    menu = [
        Option(visit.link(other), words(f"page-{other}"), other in (name, page.under))
        for other in PAGES
        if not PAGES[other].under
    ]
    listed = [*visit.served, *filter(visit.titles.__contains__, visit.served.with_owners())]
    chats = [Option(0, words("all-chats"), False)]
    chats += [
        Option(chat, visit.title_of(chat), chat == choice.chat)
        for chat in dict.fromkeys([*listed, choice.chat])
        if chat
    ]
    periods = [
        Option(days, words("period", count=days), days == choice.days)
        for days in sorted({*PERIODS, choice.days})
    ]
    kept = choice.given("chat", "days", "before")
    return Frame(page, menu, chats, periods, kept, notices(visit), str(visit.zone))
