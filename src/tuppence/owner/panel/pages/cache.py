"""The Cache page: the hit rate by day, and what each miss added to the bill, and why."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from tuppence.archive.figures import charts
from tuppence.owner.panel import widgets
from tuppence.owner.panel.visit import Visit
from tuppence.owner.panel.widgets import Chart, Column, Part, Tile
from tuppence.owner.panel.wording import number, share
from tuppence.services.reports.money import money

CONVERSATION_PURPOSES = ("reply", "unprompted")  # Other requests are not meant to be cached.


@dataclass(frozen=True)
class CauseRow:
    kind: str
    calls: int
    extra: float | None  # None: it is known of none of them


@dataclass(frozen=True)
class MissRow:
    kind: str
    when: str
    chat: str
    call: charts.Call
    request_link: str | None


@dataclass(frozen=True)
class CacheView:
    tiles: list[Tile]
    by_day: Chart
    is_guessed: bool
    causes: list[CauseRow]
    unpriced: int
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
        causes=_by_kind(causes),
        unpriced=sum(row.unpriced for row in causes),
        misses=[_miss_row(visit, call) for call in misses],
        older_link=visit.link("cache", before=misses[-1].id) if has_more else None,
    )


def _tiles(visit: Visit, causes: list[charts.MissTotal]) -> list[Tile]:
    words = visit.words
    total = visit.figures()
    return [
        Tile(words("hit-rate"), total.hits, words("hit-rate-note")),
        Tile(
            words("tokens-read"),
            number(total.prompt_tokens),
            words("tokens-read-note", count=total.output_tokens),
        ),
        Tile(words("miss-count"), number(sum(row.calls for row in causes)), words("miss-note")),
        Tile(
            words("extra-cost"),
            money(sum(row.extra for row in causes)),
            words("extra-cost-note", cost=money(total.dollars)),
        ),
    ]


def _by_day(visit: Visit, totals: list[charts.DayTotal]) -> Chart:
    def column_of(day: date) -> Column:
        rows = [row for row in totals if row.day == day.isoformat()]
        prompt = sum(row.prompt for row in rows)
        reused = sum(row.reused for row in rows)
        guessed = any(row.guessed for row in rows)
        parts = [Part("good", reused / prompt), Part("c3", 1 - reused / prompt)] if prompt else []
        rate = share(reused, prompt, guessed=guessed)
        return Column(parts, visit.words.day(day), rate, link=visit.link("day", day=day))

    return widgets.chart(
        visit.words("hits-by-day"),
        widgets.daily_columns(visit, column_of),
        top=1,
        write_tick=lambda rate: f"{rate:.0%}" if rate else "0",
    )


def _by_kind(causes: list[charts.MissTotal]) -> list[CauseRow]:
    """The dearest first."""
    groups = defaultdict(list)
    for cause in causes:
        groups[cause.miss].append(cause)
    rows = []
    for kind, group in groups.items():
        is_known = any(each.unpriced < each.calls for each in group)
        extra = sum(each.extra for each in group) if is_known else None
        rows.append(CauseRow(kind, sum(each.calls for each in group), extra))
    return sorted(rows, key=lambda row: (-(row.extra or 0), -row.calls))


def _miss_row(visit: Visit, call: charts.Call) -> MissRow:
    return MissRow(
        kind=call.miss or "",
        when=visit.when(call.at),
        chat=visit.title_of(call.chat),
        call=call,
        request_link=visit.request_link(call),
    )
