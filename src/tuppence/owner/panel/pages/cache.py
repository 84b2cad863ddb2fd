"""The Cache page: the hit rate by day, and what each miss added to the bill, and why."""

from collections.abc import Iterator
from math import inf

from tuppence.archive.figures import calls
from tuppence.owner.panel.viewing import PAGE, Viewing
from tuppence.owner.panel.widgets import Card, Chart, Stat, Widget
from tuppence.owner.panel.wording import number
from tuppence.services.reports.money import money
from tuppence.services.reports.status import Figures


def view(viewing: Viewing) -> Iterator[Widget]:
    say, scope = viewing.say, viewing.scope
    total = viewing.figures(scope)
    causes = calls.miss_totals(viewing.db, scope)
    yield Stat(say("hit-rate"), total.hits, say("hit-rate-note"))
    written = say("tokens-read-note", count=total.output_tokens)
    yield Stat(say("tokens-read"), number(total.prompt_tokens), written)
    yield Stat(say("miss-count"), number(sum(row.calls for row in causes)), say("miss-note"))
    extra = money(sum(row.extra or 0 for row in causes))
    yield Stat(say("extra-cost"), extra, say("extra-cost-note", cost=money(total.dollars)))
    yield Card(
        "hits-by-day",
        notes=[say("about-cache"), say("guessed") if total.hit_rate_estimated else None],
        chart=Chart(viewing.daily("cache", _column), "{:.0%}".format),
    )
    rows = [
        Stat(
            say(f"miss-{cause}"),
            money(extra),
            say("times", count=count, advice=say(f"advice-{cause}")),
        )
        for cause, count, extra, _ in causes
    ]
    unpriced = sum(row.unpriced for row in causes)
    yield Card(
        "why-missed",
        say("extra-column"),
        rows,
        [say("unpriced", count=unpriced) if unpriced else None],
    )
    misses = calls.misses(viewing.db, scope._replace(before=viewing.choice.before or inf), PAGE)
    rows = [
        Stat(
            say(f"miss-{call.miss}"),
            money(call.extra),
            say(
                "whole-call",
                when=viewing.when(call.at),
                chat=viewing.served.title(call.chat),
                cost=money(call.dollars),
            ),
            link=viewing.link("request", call=call.id),
        )
        for call in misses
    ]
    older = viewing.older_link("cache", [call.id for call in misses])
    yield Card("each-miss", say("extra-column"), rows, [older])


def _column(day: Figures) -> Stat:
    rate = day.hit_rate
    return Stat("", day.hits, parts={} if rate is None else {"cached": rate, "fresh": 1 - rate})
