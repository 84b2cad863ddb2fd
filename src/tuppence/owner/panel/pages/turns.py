"""The Turns page: who asked what, what the bot answered, and how it got there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time
from typing import NamedTuple

from markupsafe import Markup

from tuppence.archive import reactions
from tuppence.archive.figures import charts, feed
from tuppence.archive.turns import TurnCause, TurnEnding
from tuppence.context.lines import placeholder
from tuppence.core.chat import MINUTE, Message
from tuppence.models.types import Step
from tuppence.owner.panel import steps
from tuppence.owner.panel.steps import Passage, StepRow
from tuppence.owner.panel.visit import LONGEST_SEARCH, Choice, Visit
from tuppence.owner.panel.wording import Words, cached_share
from tuppence.services.reports.money import money

OUTCOME_COLOURS = {"answered": "good", "silent": "c7", None: "c3"}  # All others are "bad".


class Speech(NamedTuple):
    name: str
    words: Passage


class Remark(NamedTuple):
    """A sentence about how the turn went."""

    text: str
    link: str | None = None


class CallRow(NamedTuple):
    link: str | None
    facts: list[str]


@dataclass(frozen=True)
class TurnCard:
    id: int
    conversation: Markup
    when: str
    cause: str
    cause_colour: str
    outcome: str
    outcome_colour: str
    reactions: dict[str, int]
    dollars: float
    asked: list[Speech | None]  # None: it is hidden or erased
    posted: list[Speech | None]
    remarks: list[Remark]
    steps: list[StepRow]
    no_steps: str | None  # why there are none
    calls: list[CallRow]


@dataclass(frozen=True)
class TurnsView:
    choice: Choice
    longest_search: int
    turns: list[TurnCard]
    newest_link: str | None  # None: these are the newest, and the page follows new ones
    older_link: str | None


def view(visit: Visit) -> TurnsView:
    choice = visit.choice
    scope = visit.scope._replace(since=0, until=_until(visit))
    turns = feed.turns(visit.db, scope, charts.PAGE, choice.search)
    by_turn: dict[int, list[Step]] = {}
    for conversation in {turn.conversation for turn in turns}:
        by_turn |= feed.steps_by_turn(visit.db, conversation)
    older_link = None
    if len(turns) == charts.PAGE:
        older_link = visit.link("turns", **choice.given("before"), before=turns[-1].id)
    is_newest = not (scope.before or scope.until or choice.search)
    return TurnsView(
        choice=choice,
        longest_search=LONGEST_SEARCH,
        turns=[_card(visit, turn, by_turn.get(turn.id, [])) for turn in turns],
        newest_link=None if is_newest else visit.link("turns"),
        older_link=older_link,
    )


def _until(visit: Visit) -> float | None:
    """The end of the day or the minute that the reader has jumped to."""
    choice = visit.choice
    if not choice.day and not choice.time:
        return None
    minute = datetime.combine(choice.day or visit.today, choice.time or time(23, 59), visit.zone)
    return minute.timestamp() + MINUTE


def _card(visit: Visit, turn: feed.Turn, own_steps: list[Step]) -> TurnCard:
    words = visit.words
    calls = charts.calls_of(visit.db, turn.id)
    exchange = feed.exchange(visit.db, turn)
    return TurnCard(
        id=turn.id,
        conversation=visit.name_of(turn.conversation),
        when=visit.when(turn.at),
        cause=words.name("cause", turn.cause),
        cause_colour="c2" if turn.cause == TurnCause.UNPROMPTED else "c1",
        outcome=words.name("outcome", turn.outcome or "open"),
        outcome_colour=OUTCOME_COLOURS.get(turn.outcome, "bad"),
        reactions=reactions.on_turn(visit.db, turn.id),
        dollars=sum(call.dollars for call in calls),
        asked=[_speech(message) if message else None for message in exchange.asked],
        posted=[_speech(message) if message else None for message in exchange.posted],
        remarks=[*_ending(words, turn, calls, exchange), *_other_tries(visit, turn)],
        steps=list(steps.rows(own_steps, words)),
        no_steps=None if own_steps else _why_no_steps(words, turn, calls),
        calls=[CallRow(visit.request_link(call), list(_facts(words, call))) for call in calls],
    )


def _speech(message: Message) -> Speech:
    text = f"{placeholder(message)} {message.text}" if message.media else message.text
    return Speech(message.sender.name, steps.passage(text))


def _ending(
    words: Words, turn: feed.Turn, calls: Sequence[charts.Call], exchange: feed.Exchange
) -> Iterator[Remark]:
    """Says what went wrong, and why there is no answer to read."""
    failures = dict.fromkeys(
        words.name("failure", call.outcome)
        for call in calls
        if call.outcome not in ("ok", "pending")
    )
    if turn.outcome == TurnEnding.ANSWERED:
        yield from (Remark(words("recovered", why=why)) for why in failures)
        if not exchange.posted:
            yield Remark(words("ended-wordless"))
    elif turn.outcome == TurnEnding.CAPPED and turn.cap:
        yield Remark(words.name("capped", turn.cap))
    elif failures:
        yield from map(Remark, failures)
    else:
        yield Remark(words.name("ended", turn.outcome or "open"))


def _other_tries(visit: Visit, turn: feed.Turn) -> Iterator[Remark]:
    others = feed.other_tries(visit.db, turn)
    if earlier := [other for other in others if other < turn.id]:
        yield Remark(visit.words("tried-before"), visit.turn_link(earlier[-1]))
    if later := [other for other in others if other > turn.id]:
        yield Remark(visit.words("tried-again"), visit.turn_link(later[-1]))


def _why_no_steps(words: Words, turn: feed.Turn, calls: Sequence[charts.Call]) -> str | None:
    if turn.cause == TurnCause.TASK:
        return words("no-steps-task")
    return words("no-steps") if any(call.outcome == "ok" for call in calls) else None


def _facts(words: Words, call: charts.Call) -> Iterator[str]:
    if call.purpose not in ("reply", "unprompted"):
        yield words.name("purpose", call.purpose)
    if call.outcome == "ok":
        yield words("call-read", count=call.prompt, cached=cached_share(call))
        yield words("call-wrote", count=call.output)
        yield words("seconds", seconds=call.latency or 0)
    else:
        yield words.name("failure", call.outcome)
    yield money(call.dollars)
    if call.miss:
        yield words(f"miss-{call.miss}")
