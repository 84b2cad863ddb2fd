"""The Spend page: the money against its caps, by day, purpose, chat and month."""

from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from tuppence.archive import verdicts
from tuppence.archive.figures import charts, judgements
from tuppence.config.phrases import phrase
from tuppence.owner.panel import widgets
from tuppence.owner.panel.breakdown import Breakdown, breakdown, colour_of
from tuppence.owner.panel.notices import tight_caps
from tuppence.owner.panel.visit import Visit
from tuppence.owner.panel.widgets import Bar, BarRow, Chart, Column, Legend, Mark, Part, Tile
from tuppence.owner.panel.wording import number
from tuppence.services.caps import Cap
from tuppence.services.reports.money import money
from tuppence.services.reports.status import Figures

ASKED_FOR = (*verdicts.ADDRESSED, *verdicts.LAPSED, verdicts.AttentionReason.HIDDEN)


class CapRow(NamedTuple):
    chat: str
    cap: Cap
    gauge: Bar
    has_stopped: bool


@dataclass(frozen=True)
class SpendView:
    period: str
    total: Figures
    tiles: list[Tile]
    by_day: Chart
    dearest_day: Column | None
    legend: Legend
    costs: Breakdown
    chat_links: dict[int, str]
    funnel: list[BarRow]
    reasons: list[tuple[str, int]]
    chat_caps: list[CapRow]
    monthly_cap: float
    by_month: list[BarRow]


def view(visit: Visit) -> SpendView:
    words = visit.words
    caps = visit.caps_of(visit.choice.chat)
    monthly = caps[0]
    daily = caps[-1]
    stopping = [tight.cap for tight in tight_caps(visit) if tight.has_stopped]
    period = words("in-period", count=visit.choice.days)
    total = visit.figures()
    days = charts.by_day(visit.db, visit.longest_scope)
    by_day = _by_day(visit, days, daily.dollars)
    reasons = judgements.reasons(visit.db, visit.scope)
    costs = breakdown(visit, charts.costs(visit.db, visit.scope))
    chats = [row.chat for row in costs.by_chat if row.chat]
    return SpendView(
        period=period,
        total=total,
        tiles=[
            _cap_tile(visit, "today", daily, any(cap in stopping for cap in caps)),
            _cap_tile(visit, "this-month", monthly, monthly in stopping),
            _replies_tile(visit, total, period),
            Tile(words("hit-rate"), total.hits, words("hit-rate-note")),
        ],
        by_day=by_day,
        dearest_day=max(by_day.table, key=lambda column: column.total, default=None),
        legend=[
            (colour_of(purpose), words.name("purpose", purpose))
            for purpose in sorted({row.purpose for row in days}, key=colour_of)
        ],
        costs=costs,
        chat_links={chat: visit.link("spend", chat=chat) for chat in chats},
        funnel=_funnel(visit, reasons),
        reasons=[(phrase(words.language, f"why-{reason}"), count) for reason, count in reasons],
        chat_caps=[
            _cap_row(visit, chat, stopping)
            for chat in dict.fromkeys([*chats, *(cap.chat for cap in stopping[: len(chats) + 1])])
            if chat in visit.served
        ],
        monthly_cap=monthly.dollars,
        by_month=[
            BarRow(month, widgets.gauge(dollars, monthly.dollars), money(dollars))
            for month, dollars in charts.by_month(visit.db, visit.scope)
        ],
    )


def _cap_tile(visit: Visit, key: str, cap: Cap, has_stopped: bool) -> Tile:
    label = visit.words(f"{key}-all" if visit.choice.chat and not cap.chat else key)
    note = visit.words("of-cap-stopped" if has_stopped else "of-cap", cap=money(cap.dollars))
    gauge = widgets.gauge(cap.spent, cap.dollars, has_stopped=has_stopped)
    return Tile(label, money(cap.spent), note, gauge)


def _cap_row(visit: Visit, chat: int, stopping: list[Cap]) -> CapRow:
    caps = visit.caps_of(chat)
    own = caps[-1]
    has_stopped = any(cap in stopping for cap in caps)
    gauge = widgets.gauge(own.spent, own.dollars, has_stopped=has_stopped)
    return CapRow(visit.title_of(chat), own, gauge, has_stopped)


def _replies_tile(visit: Visit, total: Figures, period: str) -> Tile:
    each = total.dollars_per_reply
    note = visit.words("replies", count=total.replies, cost=money(total.dollars), period=period)
    return Tile(visit.words("per-thousand"), "–" if each is None else money(1000 * each), note)


def _by_day(visit: Visit, totals: list[charts.DayTotal], cap: float) -> Chart:
    def column_of(day: date) -> Column:
        rows = [row for row in totals if row.day == day.isoformat()]
        return Column(
            parts=sorted(Part(colour_of(row.purpose), row.dollars) for row in rows),
            name=visit.words.day(day),
            figure=money(sum(row.dollars for row in rows)),
            link=visit.link("day", day=day),
        )

    columns = widgets.daily_columns(visit, column_of)
    highest = max(column.total for column in columns)
    label = visit.words("cap-line", cap=money(cap))
    if highest and cap > 3 * highest:  # On the axis, such a cap would flatten the columns.
        top = widgets.axis_top(highest)
        mark = Mark(f"↑ {label}", y="0%", anchor="end", has_line=False)
    else:
        top = widgets.axis_top(max(highest, cap))
        mark = Mark(label, y=widgets.percent(top - cap, top), anchor="end")
    return widgets.chart(visit.words("by-day"), columns, top, money, marks=[mark])


def _funnel(visit: Visit, reasons: list[judgements.ReasonTotal]) -> list[BarRow]:
    """How many messages came, and how many of them led to a decision, a turn and a post."""
    causes = charts.causes(visit.db, visit.scope)
    asked = [row for row in causes if row.cause != "unprompted"]
    unprompted = [row for row in causes if row.cause == "unprompted"]
    stages = {
        "heard": [Part("c7", judgements.messages_received(visit.db, visit.scope))],
        "decisions": [
            Part("c1", sum(row.messages for row in reasons if row.reason in ASKED_FOR)),
            Part("c2", sum(row.decisions for row in judgements.scores(visit.db, visit.scope))),
        ],
        "turns": [
            Part("c1", sum(row.turns for row in asked)),
            Part("c2", sum(row.turns for row in unprompted)),
        ],
        "posts": [
            Part("c1", sum(row.posts for row in asked)),
            Part("c2", sum(row.posts for row in unprompted)),
        ],
    }
    totals = {name: sum(part.value for part in parts) for name, parts in stages.items()}
    widest = max(totals.values())
    return [
        BarRow(visit.words(f"funnel-{name}"), widgets.bar(parts, widest), number(totals[name]))
        for name, parts in stages.items()
    ]
