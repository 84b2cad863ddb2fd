"""What stands at the top of every page: whatever keeps the bot from answering right now."""

from collections.abc import Iterator
from typing import NamedTuple

from markupsafe import Markup

from tuppence.archive.figures import charts
from tuppence.archive.ledger import OUTAGES, CallPurpose
from tuppence.core.chat import DAY
from tuppence.models.types import Failure
from tuppence.owner.panel.visit import Visit
from tuppence.services.budget import ALLOWANCE
from tuppence.services.caps import Cap
from tuppence.services.reports.money import money

MOST_NOTICES = 5
NEARLY_SPENT = ALLOWANCE[CallPurpose.UNPROMPTED]  # of a cap


class Notice(NamedTuple):
    is_urgent: bool
    text: Markup


class TightCap(NamedTuple):
    cap: Cap
    has_stopped: bool  # it stops answers, and not only the remarks that nobody asked for

    @property
    def name(self) -> str:
        return "chat" if self.cap.chat else self.cap.kind


def notices(visit: Visit) -> list[Notice]:
    found = [*_about_caps(visit), *_about_the_model(visit), *_about_chats(visit)]
    found.sort(key=lambda notice: not notice.is_urgent)
    if rest := found[MOST_NOTICES:]:
        found[MOST_NOTICES:] = [Notice(False, visit.words.html("notice-more", count=len(rest)))]
    return found


def tight_caps(visit: Visit) -> list[TightCap]:
    """The caps that hold something back. A call that might pass a cap is not made, so a cap can
    stop answers while much of it is unspent.
    """
    capped = charts.capped_chats(visit.db, visit.start_of(visit.today.replace(day=1)))
    midnight = visit.start_of(visit.today)
    # With its height, since a cap that has been raised stops nothing.
    stops = {
        (each.cap, each.chat if each.cap == "chat" else 0, each.dollars)
        for each in capped
        if each.cap == "monthly" or each.at >= midnight
    }
    spent = charts.spent_by_chat(visit.db, visit.today.isoformat())
    suspects = {each.chat for each in capped}
    caps = visit.caps_of(0)
    for chat in visit.served.with_owners():
        is_low = chat in suspects or spent.get(chat, 0) >= NEARLY_SPENT * visit.caps.daily_of(chat)
        if is_low and visit.choice.chat in (0, chat):
            own = visit.caps_of(chat)[-1]
            if own.dollars < caps[1].dollars:  # Or else that of all chats comes first.
                caps.append(own)
    tight = []
    for cap in caps:
        has_stopped = (TightCap(cap, False).name, cap.chat, cap.dollars) in stops
        if has_stopped or cap.spent >= NEARLY_SPENT * cap.dollars:
            tight.append(TightCap(cap, has_stopped or cap.spent >= cap.dollars > 0))
    return [each for each in tight if each.has_stopped or each.cap.dollars]


def _about_caps(visit: Visit) -> Iterator[Notice]:
    for tight in tight_caps(visit):
        text = visit.words.html(
            f"notice-{'stopped' if tight.has_stopped else 'low'}-{tight.name}",
            chat=visit.title_of(tight.cap.chat),
            spent=money(tight.cap.spent),
            cap=money(tight.cap.dollars),
        )
        yield Notice(tight.has_stopped, text)


def _about_the_model(visit: Visit) -> Iterator[Notice]:
    capped = charts.capped_chats(visit.db, visit.start_of(visit.today))
    if any(each.cap == "calls" and visit.choice.chat in (0, each.chat) for each in capped):
        yield Notice(True, visit.words.html("notice-calls"))
    call = charts.last_try_to_answer(visit.db, charts.Scope(visit.scope.chat, visit.now - DAY))
    if call and call.outcome in (*OUTAGES, Failure.REJECTED):
        why = visit.words(f"failure-{call.outcome}")
        text = visit.words.html("notice-model", model=call.model, when=visit.when(call.at), why=why)
        yield Notice(True, text)


def _about_chats(visit: Visit) -> Iterator[Notice]:
    if not charts.has_heard_anything(visit.db):
        yield Notice(False, visit.words.html("notice-unheard"))
    for chat, is_paused in charts.silenced_chats(visit.db):
        if chat in visit.served and visit.choice.chat in (0, chat):
            key = "notice-paused" if is_paused else "notice-muted"
            yield Notice(not is_paused, visit.words.html(key, chat=visit.title_of(chat)))
