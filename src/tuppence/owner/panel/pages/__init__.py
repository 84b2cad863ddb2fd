"""Renders the page that an address names."""

from collections.abc import Mapping

from jinja2 import Environment, PackageLoader
from pydantic import ValidationError
from starlette.responses import HTMLResponse

from tuppence.archive.opening import ArchiveUnreadable, is_in_use, read_only
from tuppence.config.files import Config, load
from tuppence.core.errors import OwnerError
from tuppence.core.log import log
from tuppence.owner.panel.notices import notices
from tuppence.owner.panel.pages import cache, chattiness, request, spend, turns
from tuppence.owner.panel.viewing import LONGEST_PERIOD, LONGEST_SEARCH, Choice, Viewing
from tuppence.owner.panel.widgets import Card
from tuppence.owner.panel.wording import Phrasebook, anchor

PAGES = {
    "spend": spend.view,
    "turns": turns.view,
    "request": request.view,
    "cache": cache.view,
    "chattiness": chattiness.view,
}
PERIODS = (1, 7, 14, LONGEST_PERIOD)

TEMPLATES = Environment(
    loader=PackageLoader("tuppence.owner.panel"), autoescape=True, trim_blocks=True
)


def render(name: str, query: Mapping[str, str], config: Config) -> HTMLResponse:
    if name not in PAGES:
        return render_problem("no-page", 404, config)
    try:
        choice = Choice.model_validate({key: value for key, value in query.items() if value})
    except ValidationError as error:
        return render_problem("bad-address", 400, config, field=error.errors()[0]["loc"][0])
    troubles = [] if is_in_use(config.data) else ["notice-not-running"]
    try:  # An owner may change a setting at any time, from Telegram too.
        config.settings = load(config.path).settings
    except OwnerError:
        troubles.append("notice-settings")
    try:
        with read_only(config.data) as db:
            viewing = Viewing(db, config.settings, choice)
            say = viewing.say
            found = [*((True, say(key)) for key in troubles), *notices(viewing)]
            return _page(
                200,
                say,
                title=say(f"page-{name}"),
                page=name,
                pages=PAGES,
                periods=dict.fromkeys([*PERIODS, choice.period]),
                longest_search=LONGEST_SEARCH,
                viewing=viewing,
                notices=sorted(found, key=lambda notice: not notice[0]),
                widgets=PAGES[name](viewing),
            )
    except ArchiveUnreadable as error:
        status = 200 if error.state == "missing" else 503
        return render_problem(error.state, status, config, folder=config.data, said=error.said)
    except Exception:
        log.exception("the panel has a fault")
        return render_problem("fault", 500, config)


def render_problem(problem: str, status: int, config: Config, **blanks: object) -> HTMLResponse:
    """A page that says why there is nothing to show, and what to do."""
    say = Phrasebook.for_owner(config.settings)
    advice = [say(f"do-{problem}", **blanks), anchor(say("start-again"), "/")]
    card = Card(f"problem-{problem}", notes=advice)
    return _page(status, say, title=say(card.id), page="problem", notices=[], widgets=[card])


def _page(status: int, say: Phrasebook, **values: object) -> HTMLResponse:
    html = TEMPLATES.get_template("page.html").render(say=say, **values)
    # A model can write half a surrogate pair.
    return HTMLResponse(html.encode(errors="replace"), status)
