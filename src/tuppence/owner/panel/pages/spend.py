"""The Spend page: the money against its caps, by day, purpose, chat and month."""

from dataclasses import dataclass
from datetime import date

from tuppence.archive import charts, verdicts
from tuppence.config.phrases import phrase
from tuppence.owner.panel import widgets
from tuppence.owner.panel.visit import Visit
from tuppence.owner.panel.widgets import Bar, BarRow, Chart, Column, Legend, Mark, Part, Tile
from tuppence.owner.panel.wording import counted, number
from tuppence.services.caps import Cap
from tuppence.services.reports.money import money
from tuppence.services.reports.status import Figures

PURPOSE_COLOURS = {
    "reply": "c1",
    "unprompted": "c2",
    "decider": "c3",
    "summary": "c4",
    "vision": "c5",
    "task": "c6",
}
OTHER_COLOUR = "c7"
CHATS_SHOWN = 10
ASKED_FOR = (*verdicts.ADDRESSED, *verdicts.LAPSED, verdicts.AttentionReason.HIDDEN)


@dataclass(frozen=True)
class ChatRow:
    title: str
    link: str
    dollars: float
    cap: Cap | None  # None: it is no longer served
    gauge: Bar


@dataclass(frozen=True)
class SpendView:
    period: str
    total: Figures
    tiles: list[Tile]
    by_day: Chart
    legend: Legend
    funnel: list[BarRow]
    reasons: list[tuple[str, int]]
    calls: str
    by_purpose: list[BarRow]
    by_chat: list[ChatRow]
    other_chats: tuple[str, float] | None  # how many are not listed, and their dollars
    monthly_cap: float
    by_month: list[BarRow]


def view(visit: Visit) -> SpendView:
    caps = visit.caps_of(visit.choice.chat)
    monthly = caps[0]
    daily = caps[-1]
    period = "today" if visit.choice.days == 1 else f"in {visit.choice.days} days"
    total = visit.figures()
    days = charts.by_day(visit.db, visit.longest_scope)
    reasons = charts.reasons(visit.db, visit.scope)
    chats = charts.by_chat(visit.db, visit.period_start.date().isoformat())
    return SpendView(
        period=period,
        total=total,
        tiles=[
            _cap_tile("Today", daily, visit),
            _cap_tile("This month", monthly, visit),
            _replies_tile(total, period),
            Tile("Cache hit rate", total.hits, "in conversation"),
        ],
        by_day=_by_day(visit, days, daily.dollars),
        legend=_legend(days),
        funnel=_funnel(visit, reasons),
        reasons=[(phrase("en", f"why-{reason}"), messages) for reason, messages in reasons],
        calls=counted(total.calls, "call"),
        by_purpose=_by_purpose(total),
        by_chat=[_chat_row(visit, chat) for chat in chats[:CHATS_SHOWN]],
        other_chats=_other_chats(chats[CHATS_SHOWN:]),
        monthly_cap=monthly.dollars,
        by_month=[
            BarRow(month, widgets.gauge(dollars, monthly.dollars), money(dollars))
            for month, dollars in charts.by_month(visit.db, visit.scope)
        ],
    )


def _colour(purpose: str) -> str:
    return PURPOSE_COLOURS.get(purpose, OTHER_COLOUR)


def _cap_tile(label: str, cap: Cap, visit: Visit) -> Tile:
    if visit.choice.chat and not cap.chat:
        label += ", all chats"
    gauge = widgets.gauge(cap.spent, cap.dollars)
    return Tile(label, money(cap.spent), f"of a {money(cap.dollars)} cap", gauge)


def _replies_tile(total: Figures, period: str) -> Tile:
    each = total.dollars_per_reply
    note = f"{counted(total.replies, 'reply', 'replies')} for {money(total.dollars)} {period}"
    return Tile("Per 1,000 replies", "–" if each is None else money(1000 * each), note)


def _by_day(visit: Visit, totals: list[charts.DayTotal], cap: float) -> Chart:
    def column_of(day: date) -> Column:
        rows = [row for row in totals if row.day == day.isoformat()]
        parts = sorted(Part(_colour(row.purpose), row.dollars) for row in rows)
        return Column(parts, tip=f"{day}: {money(sum(row.dollars for row in rows))}")

    columns = widgets.daily_columns(visit, column_of)
    highest = max(column.total for column in columns)
    label = f"daily cap {money(cap)}"
    if highest and cap > 3 * highest:  # On the axis, such a cap would flatten the columns.
        top = widgets.axis_top(highest)
        mark = Mark(f"↑ {label}", y="0%", anchor="end", has_line=False)
    else:
        top = widgets.axis_top(max(highest, cap))
        mark = Mark(label, y=widgets.percent(top - cap, top), anchor="end")
    return widgets.chart("Dollars a day for 30 days", columns, top, money, marks=[mark])


def _legend(totals: list[charts.DayTotal]) -> Legend:
    names = {row.purpose if row.purpose in PURPOSE_COLOURS else "other" for row in totals}
    return sorted((_colour(name), name) for name in names)


def _funnel(visit: Visit, reasons: list[charts.ReasonTotal]) -> list[BarRow]:
    """How many messages came, and how many of them led to a decision, a turn and a post."""
    causes = charts.causes(visit.db, visit.scope)
    asked = [row for row in causes if row.cause != "unprompted"]
    unprompted = [row for row in causes if row.cause == "unprompted"]
    stages = {
        "Messages heard": [Part("c7", charts.messages_received(visit.db, visit.scope))],
        "Decisions": [
            Part("c1", sum(row.messages for row in reasons if row.reason in ASKED_FOR)),
            Part("c2", sum(row.decisions for row in charts.scores(visit.db, visit.scope))),
        ],
        "Turns": [
            Part("c1", sum(row.turns for row in asked)),
            Part("c2", sum(row.turns for row in unprompted)),
        ],
        "Posts": [
            Part("c1", sum(row.posts for row in asked)),
            Part("c2", sum(row.posts for row in unprompted)),
        ],
    }
    totals = {name: sum(part.value for part in parts) for name, parts in stages.items()}
    widest = max(totals.values())
    return [
        BarRow(name, widgets.bar(parts, widest), number(totals[name]))
        for name, parts in stages.items()
    ]


def _by_purpose(total: Figures) -> list[BarRow]:
    rows = []
    for purpose, dollars in sorted(total.by_purpose.items(), key=lambda item: -item[1]):
        bar = widgets.bar([Part(_colour(purpose), dollars)], total.dollars)
        rows.append(BarRow(purpose.capitalize(), bar, money(dollars)))
    return rows


def _chat_row(visit: Visit, total: charts.ChatTotal) -> ChatRow:
    cap = visit.caps_of(total.chat)[-1]
    return ChatRow(
        title=visit.title_of(total.chat),
        link=visit.link("spend", chat=total.chat),
        dollars=total.dollars,
        cap=cap if cap.chat else None,
        gauge=widgets.gauge(cap.spent, cap.dollars),
    )


def _other_chats(chats: list[charts.ChatTotal]) -> tuple[str, float] | None:
    if not chats:
        return None
    return counted(len(chats), "more chat"), sum(chat.dollars for chat in chats)
