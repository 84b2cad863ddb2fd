"""The Spend page: the money against its caps, and what a day or a period was spent on."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date
from statistics import median

from tuppence.archive.figures import calls, feed
from tuppence.context.lines import body
from tuppence.owner.panel.notices import CapState, cap_states
from tuppence.owner.panel.viewing import CHATS_SHOWN, ONE_DAY, Viewing
from tuppence.owner.panel.widgets import Card, Chart, Stat, Widget
from tuppence.owner.panel.wording import anchor, dotted
from tuppence.services.caps import Cap
from tuppence.services.reports.money import money
from tuppence.services.reports.status import Figures

DEAREST_TURNS = 5


def view(viewing: Viewing) -> Iterator[Widget]:
    say, period = viewing.say, viewing.choice.period
    states = cap_states(viewing)
    monthly, daily, *own = states  # the two caps of all chats, then each chat's own
    if viewing.chat and own:  # One chat is chosen, so its own cap takes the daily one's place.
        daily = own.pop()
    total = viewing.figures(viewing.scope)
    days = viewing.daily("spend", _column)
    usual = say("usual-day", cost=money(median([day.total for day in days if day.total] or [0])))
    if isinstance(period, date):
        yield Stat(say("long-day", day=period), money(total.dollars), usual)
        links = {"day-before": period - ONE_DAY, "day-after": period + ONE_DAY}
        note = dotted(
            *(anchor(say(key), viewing.link("spend", period=links[key])) for key in links)
        )
    else:
        yield _gauge(viewing, daily, states[daily], "today")
        dearest = max(days, key=lambda day: day.total)
        why = anchor(say("dearest-day", day=dearest.name, cost=dearest.figure), dearest.link)
        note = dotted(usual, why if dearest.total else None)
    yield _gauge(viewing, monthly, states[monthly], "this-month")
    each = total.dollars_per_reply
    replies = say("replies", count=total.replies, cost=money(total.dollars), period=viewing.period)
    yield Stat(say("per-thousand"), money(each and 1000 * each), replies)
    extra = money(sum(row.extra or 0 for row in calls.miss_totals(viewing.db, viewing.scope)))
    yield Stat(
        say("hit-rate"), total.hits, anchor(say("misses-added", cost=extra), viewing.link("cache"))
    )
    yield Card("by-day", say("choose-a-day"), notes=[note], chart=Chart(days, money, daily.dollars))
    yield from _breakdown(viewing, say("calls", count=total.calls, failed=total.failures))
    yield _dearest_turns(viewing)
    if own:
        own.sort(key=lambda cap: (states[cap] == "fine", -cap.spent))
        rows = [_gauge(viewing, cap, states[cap]) for cap in own[:CHATS_SHOWN]]
        yield Card("chat-caps", rows=rows, is_half=True)
    months = [
        Stat(month, money(dollars), parts={"fine": dollars}, whole=monthly.dollars)
        for month, dollars in calls.by_month(viewing.db, viewing.chat).items()
    ]
    yield Card(
        "by-month", say("against-cap", cap=money(monthly.dollars)), months, is_half=bool(own)
    )


def _column(day: Figures) -> Stat:
    """The purposes stand in the same order on every day."""
    return Stat("", money(day.dollars), parts=dict(sorted(day.by_purpose.items())))


def _gauge(viewing: Viewing, cap: Cap, state: CapState, key: str = "") -> Stat:
    """A cap that has stopped the bot is drawn as full, since the rest of it cannot be used."""
    is_of_all = viewing.chat and not cap.chat
    name = viewing.say(f"{key}-all" if is_of_all else key) or viewing.served.title(cap.chat)
    has_room = state in ("fine", "low")
    note = viewing.say("of-cap" if has_room else "of-cap-stopped", cap=money(cap.dollars))
    bar = {str(state): cap.spent / cap.dollars} if has_room else {"bad": 1.0}
    return Stat(name, money(cap.spent), note, bar, whole=1)


def _breakdown(viewing: Viewing, note: str) -> Iterator[Card]:
    """By chat and by purpose. It counts in the last place shown, so that the figures add up."""
    say = viewing.say
    costs = calls.costs(viewing.db, viewing.scope)
    dollars = round(sum(cost.dollars for cost in costs), 9)
    places = max(2, 3 - math.floor(math.log10(dollars or 1)))
    by_chat: dict[int | None, Counter[str]] = defaultdict(Counter)
    exact = 0.0
    for chat, purpose, amount in costs:
        # Each carries the rounding of those before it, so the total is right too.
        before, exact = exact, exact + amount * 10**places
        by_chat[chat][purpose] = round(exact) - round(before)

    def written(units: int) -> str:
        return f"${units / 10**places:,.{places}f}"

    def row(name: str, parts: Counter[str], link: str = "") -> Stat:
        slices = (
            say("slice", purpose=say(f"part-{part}"), cost=written(units))
            for part, units in parts.most_common()
        )
        return Stat(
            name, written(parts.total()), dotted(*slices), dict(parts.most_common()), link=link
        )

    ranked = sorted(by_chat, key=lambda chat: -by_chat[chat].total())
    chats = [
        row(viewing.served.title(chat), by_chat[chat], viewing.link("spend", chat=chat))
        if chat
        else row(say("no-chat"), by_chat[chat])
        for chat in ranked[:CHATS_SHOWN]
    ]
    if rest := [by_chat[chat] for chat in ranked[CHATS_SHOWN:]]:
        chats.append(row(say("more-chats", count=len(rest)), sum(rest, Counter())))
    by_purpose = sum(by_chat.values(), Counter[str]())
    purposes = [
        Stat(say(f"part-{purpose}"), written(units), parts={purpose: units})
        for purpose, units in by_purpose.most_common()
    ]
    total = Stat(say("total"), written(by_purpose.total()), style="total")
    yield Card("by-chat", viewing.period, [*chats, total], is_half=True)
    yield Card("by-purpose", viewing.period, [*purposes, total], [note], is_half=True)


def _dearest_turns(viewing: Viewing) -> Card:
    db, say = viewing.db, viewing.say
    rows = []
    for turn in feed.dearest(db, viewing.scope, DEAREST_TURNS):
        asked = next(filter(None, feed.said(db, turn, is_post=False)), None)
        row = Stat(
            f"{asked.sender.name}: {body(asked)}" if asked else say(f"cause-{turn.cause}"),
            money(sum(call.dollars for call in calls.of_turn(db, turn.id))),
            dotted(viewing.name_of(turn.conversation), viewing.when(turn.at)),
            link=viewing.link("turns", before=turn.id + 1),
        )
        rows.append(row)
    period = viewing.choice.period
    all_turns = viewing.link("turns", day=period if isinstance(period, date) else "")
    return Card("dearest-turns", viewing.period, rows, [anchor(say("all-turns"), all_turns)])
