"""Splits a sum of money by chat and by purpose, in figures that add up as they are written."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from tuppence.archive.figures.charts import Cost
from tuppence.archive.ledger import CallPurpose
from tuppence.owner.panel import widgets
from tuppence.owner.panel.visit import Visit
from tuppence.owner.panel.widgets import Bar, BarRow, Part

T = TypeVar("T")

CHATS_SHOWN = 10
NO_CHAT = 0
OTHER_CHATS = None
PURPOSE_COLOURS = {purpose.value: f"p{index}" for index, purpose in enumerate(CallPurpose, 1)}


class Slice(NamedTuple):
    colour: str
    name: str
    figure: str


@dataclass(frozen=True)
class ChatRow:
    chat: int | None
    name: str
    bar: Bar
    figure: str
    slices: list[Slice]


@dataclass(frozen=True)
class Breakdown:
    total: str
    by_purpose: list[BarRow]
    by_chat: list[ChatRow]


def colour_of(purpose: str) -> str:
    return PURPOSE_COLOURS.get(purpose, "c7")


def breakdown(visit: Visit, costs: Sequence[Cost]) -> Breakdown:
    """All amounts have as many places as give the total four digits."""
    of_chat: dict[int, float] = defaultdict(float)
    for cost in costs:
        of_chat[cost.chat or NO_CHAT] += cost.dollars
    ranked = sorted(of_chat, key=lambda chat: -of_chat[chat])
    named = [chat for rank, chat in enumerate(ranked) if rank < CHATS_SHOWN or chat == NO_CHAT]
    exact: dict[tuple[int | None, str], float] = defaultdict(float)
    for cost in costs:
        chat = cost.chat or NO_CHAT
        exact[chat if chat in named else OTHER_CHATS, cost.purpose] += cost.dollars
    dollars = round(sum(of_chat.values()), 9)
    places = max(2, 3 - math.floor(math.log10(dollars))) if dollars > 0 else 2
    units = _rounded({key: amount * 10**places for key, amount in exact.items()})
    total = sum(units.values())

    def written(amount: int) -> str:
        return f"${amount / 10**places:,.{places}f}"

    def chat_row(chat: int | None, name: str) -> ChatRow:
        own = _dearest_first({key[1]: amount for key, amount in units.items() if key[0] == chat})
        parts = [Part(colour_of(purpose), amount) for purpose, amount in own]
        slices = [
            Slice(colour_of(purpose), visit.words.name("purpose", purpose), written(amount))
            for purpose, amount in own
        ]
        figure = written(sum(amount for _, amount in own))
        return ChatRow(chat, name, widgets.bar(parts, total), figure, slices)

    by_chat = [
        chat_row(chat, visit.title_of(chat) if chat else visit.words("no-chat")) for chat in named
    ]
    if others := len(ranked) - len(named):
        by_chat.append(chat_row(OTHER_CHATS, visit.words("more-chats", count=others)))
    of_purpose: dict[str, int] = defaultdict(int)
    for (_, purpose), amount in units.items():
        of_purpose[purpose] += amount
    by_purpose = [
        BarRow(
            visit.words.name("purpose", purpose),
            widgets.bar([Part(colour_of(purpose), amount)], total),
            written(amount),
        )
        for purpose, amount in _dearest_first(of_purpose)
    ]
    return Breakdown(written(total), by_purpose, by_chat)


def _dearest_first(amounts: Mapping[str, int]) -> list[tuple[str, int]]:
    return sorted(amounts.items(), key=lambda item: -item[1])


def _rounded(exact: Mapping[T, float]) -> dict[T, int]:
    """Rounds each amount up or down, so that together they make their rounded sum."""
    whole = {key: math.floor(amount) for key, amount in exact.items()}
    missing = round(sum(exact.values())) - sum(whole.values())
    for key in sorted(exact, key=lambda key: whole[key] - exact[key])[:missing]:
        whole[key] += 1
    return whole
