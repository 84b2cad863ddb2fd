"""The Cache page: the hit rate by day, and every miss with its cause."""

from dataclasses import dataclass
from datetime import date

from tuppence.archive import charts
from tuppence.owner.panel import widgets
from tuppence.owner.panel.visit import Visit
from tuppence.owner.panel.widgets import Chart, Column, Part, Tile
from tuppence.owner.panel.wording import counted, number, share, why_missed
from tuppence.services.reports.money import money

CONVERSATION_PURPOSES = ("reply", "unprompted")  # Other requests are not meant to be cached.


@dataclass(frozen=True)
class CauseRow:
    why: str
    calls: int
    dollars: float


@dataclass(frozen=True)
class MissRow:
    why: str
    when: str
    chat: str
    full_price_tokens: int
    call: charts.Call
    request_link: str | None


@dataclass(frozen=True)
class CacheView:
    tiles: list[Tile]
    by_day: Chart
    is_guessed: bool
    causes: list[CauseRow]
    misses: list[MissRow]
    older_link: str | None


def view(visit: Visit) -> CacheView:
    totals = charts.by_day(visit.db, visit.longest_scope)
    totals = [row for row in totals if row.purpose in CONVERSATION_PURPOSES]
    causes = charts.miss_causes(visit.db, visit.scope)
    misses = charts.misses(visit.db, visit.scope, charts.PAGE)
    has_more = len(misses) == charts.PAGE
    return CacheView(
        tiles=_tiles(visit, causes),
        by_day=_by_day(visit, totals),
        is_guessed=any(row.guessed for row in totals),
        causes=[CauseRow(why_missed(row.miss), row.calls, row.dollars) for row in causes],
        misses=[_miss_row(visit, call) for call in misses],
        older_link=visit.link("cache", before=misses[-1].id) if has_more else None,
    )


def _tiles(visit: Visit, causes: list[charts.MissTotal]) -> list[Tile]:
    total = visit.figures()
    misses = sum(row.calls for row in causes)
    new_epochs = sum(row.calls for row in causes if row.miss not in ("expired", "provider"))
    cost = sum(row.dollars for row in causes)
    written = number(total.output_tokens)
    return [
        Tile("Hit rate", total.hits, "in conversation"),
        Tile("Tokens read", number(total.prompt_tokens), f"for {written} written"),
        Tile("Misses", number(misses), f"{counted(new_epochs, 'new epoch')} among them"),
        Tile("Their cost", money(cost), f"of {money(total.dollars)} in all"),
    ]


def _by_day(visit: Visit, totals: list[charts.DayTotal]) -> Chart:
    def column_of(day: date) -> Column:
        rows = [row for row in totals if row.day == day.isoformat()]
        prompt = sum(row.prompt for row in rows)
        reused = sum(row.reused for row in rows)
        guessed = any(row.guessed for row in rows)
        parts = [Part("good", reused / prompt), Part("c3", 1 - reused / prompt)] if prompt else []
        return Column(parts, tip=f"{day}: {share(reused, prompt, guessed=guessed)}")

    return widgets.chart(
        "The share of tokens read from the cache, for 30 days",
        widgets.daily_columns(visit, column_of),
        top=1,
        write_tick=lambda rate: f"{rate:.0%}" if rate else "0",
    )


def _miss_row(visit: Visit, call: charts.Call) -> MissRow:
    return MissRow(
        why=why_missed(call.miss or ""),
        when=visit.when(call.at),
        chat=visit.title_of(call.chat),
        full_price_tokens=call.prompt - call.reused,
        call=call,
        request_link=visit.request_link(call),
    )
