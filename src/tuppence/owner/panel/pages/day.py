"""The Day page: one day's money by chat and by purpose, and its dearest turns."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import median
from typing import NamedTuple

from markupsafe import Markup

from tuppence.archive.figures import charts, feed
from tuppence.context.lines import body
from tuppence.owner.panel.breakdown import Breakdown, breakdown
from tuppence.owner.panel.visit import Visit
from tuppence.owner.panel.widgets import Tile
from tuppence.owner.panel.wording import number
from tuppence.services.reports.money import money

DEAREST_TURNS = 5


class Link(NamedTuple):
    address: str
    label: str


@dataclass(frozen=True)
class TurnRow:
    link: str
    question: str
    where: Markup
    when: str
    dollars: float


@dataclass(frozen=True)
class DayView:
    name: str
    earlier: Link | None
    later: Link | None
    tiles: list[Tile]
    costs: Breakdown
    chat_links: dict[int, str]
    dearest: list[TurnRow]
    turns_link: str


def view(visit: Visit) -> DayView:
    words = visit.words
    day = visit.choice.day or visit.today
    next_day = day + timedelta(days=1)
    scope = charts.Scope(visit.scope.chat, visit.start_of(day), until=visit.start_of(next_day))
    costs = breakdown(visit, charts.costs(visit.db, scope))
    turns = sum(row.turns for row in charts.causes(visit.db, scope))
    misses = charts.miss_causes(visit.db, scope)
    return DayView(
        name=words("long-day", day=day),
        earlier=_link(visit, day - timedelta(days=1)),
        later=_link(visit, next_day),
        tiles=[
            Tile(words("day-total"), costs.total, words.day(day)),
            Tile(words("usual-day"), money(_usual(visit)), words("usual-day-note")),
            Tile(words("page-turns"), number(turns), words("turns-note")),
            Tile(
                words("extra-cost"),
                money(sum(row.extra for row in misses)),
                words("misses", count=sum(row.calls for row in misses)),
            ),
        ],
        costs=costs,
        chat_links={
            row.chat: visit.link("day", day=day, chat=row.chat) for row in costs.by_chat if row.chat
        },
        dearest=[_turn_row(visit, *each) for each in feed.dearest(visit.db, scope, DEAREST_TURNS)],
        turns_link=visit.link("turns", day=day),
    )


def _link(visit: Visit, day: date) -> Link | None:
    is_past = date(2000, 1, 1) <= day <= visit.today
    return Link(visit.link("day", day=day), visit.words.day(day)) if is_past else None


def _usual(visit: Visit) -> float:
    """The middle one of the recent days on which anything was spent."""
    by_day: dict[str, float] = defaultdict(float)
    for row in charts.by_day(visit.db, visit.longest_scope):
        by_day[row.day] += row.dollars
    return median(by_day.values()) if by_day else 0


def _turn_row(visit: Visit, turn: feed.Turn, dollars: float) -> TurnRow:
    asked = next(filter(None, feed.exchange(visit.db, turn).asked), None)
    question = f"{asked.sender.name}: {body(asked)}" if asked else None
    return TurnRow(
        link=visit.turn_link(turn.id),
        question=question or visit.words.name("cause", turn.cause),
        where=visit.name_of(turn.conversation),
        when=visit.when(turn.at),
        dollars=dollars,
    )
