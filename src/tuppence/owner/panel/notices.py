"""What stands at the top of every page: whatever keeps the bot from answering right now."""

from collections.abc import Iterator
from typing import Literal

from tuppence.archive.figures import calls, feed
from tuppence.archive.figures.scope import Scope
from tuppence.archive.ledger import OUTAGES, CallPurpose
from tuppence.archive.talk import chats
from tuppence.core.chat import DAY
from tuppence.models.types import Failure
from tuppence.owner.panel.viewing import Viewing
from tuppence.services.budget import ALLOWANCE
from tuppence.services.caps import Cap
from tuppence.services.reports.money import money

# A low cap stops only the remarks that nobody asked for. One that is too small stops answers
# however little is spent, so a new day does not help.
CapState = Literal["fine", "low", "stopped", "too-small"]


def state_of(cap: Cap, stops: list[feed.PastTurn]) -> CapState:
    """A call that might pass a cap is not made, so a cap can stop answers with much unspent."""
    has_stopped = cap.spent >= cap.dollars or any(
        turn.cap == _name_of(cap) and cap.chat in (0, turn.chat)
        for turn in stops
        if (turn.cap_dollars or 0) >= cap.dollars  # A cap that has been raised stops nothing.
    )
    if has_stopped:
        return "stopped" if cap.dollars and round(cap.spent, 9) else "too-small"
    return "low" if cap.spent >= ALLOWANCE[CallPurpose.UNPROMPTED] * cap.dollars else "fine"


def cap_states(viewing: Viewing) -> dict[Cap, CapState]:
    """The deployment's monthly and daily caps, then each chat's own."""
    today = viewing.today
    stops = {
        "monthly": feed.stopped_by_caps(viewing.db, viewing.moment(today.replace(day=1))),
        "daily": feed.stopped_by_caps(viewing.db, viewing.moment(today)),
    }
    caps = {
        cap: 0 for chat in (None, *viewing.chats) for cap in viewing.caps.shared(chat, viewing.now)
    }
    return {cap: state_of(cap, stops[cap.kind]) for cap in caps}


def notices(viewing: Viewing) -> Iterator[tuple[bool, str]]:
    """Each with whether it is urgent."""
    db, say, served = viewing.db, viewing.say, viewing.served
    states = cap_states(viewing)
    _, daily, *_ = states
    for cap, state in states.items():
        # A chat's cap is worth a word only if it is lower than that of all chats.
        if state != "fine" and (not cap.chat or cap.dollars < daily.dollars):
            sums = {"spent": money(cap.spent), "cap": money(cap.dollars)}
            key = f"notice-{state}-{_name_of(cap)}"
            yield state != "low", say(key, chat=served.title(cap.chat), **sums)
    stops = feed.stopped_by_caps(db, viewing.moment(viewing.today))
    if any(turn.cap == "calls" and turn.chat in viewing.chats for turn in stops):
        yield True, say("notice-calls")
    for call in calls.last_try_to_answer(db, Scope(viewing.chat, viewing.now - DAY)):
        if call.outcome in (*OUTAGES, Failure.REJECTED):
            why = say(f"failure-{call.outcome}")
            yield True, say("notice-model", model=call.model, when=viewing.when(call.at), why=why)
    for chat in viewing.chats:
        if served.is_paused(chat):
            yield False, say("notice-paused", chat=served.title(chat))
        if any(chats.standings(db, chat).values()):
            yield True, say("notice-muted", chat=served.title(chat))
    if not chats.stored(db):
        yield False, say("notice-unheard")


def _name_of(cap: Cap) -> str:
    return "chat" if cap.chat else cap.kind
