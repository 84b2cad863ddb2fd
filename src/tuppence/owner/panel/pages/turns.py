"""The Turns page: a live feed of what the model read, thought and did."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tuppence.archive import charts, reactions
from tuppence.core.chat import ConversationId
from tuppence.models.types import Answer, Prompt, Result, Step, ToolCall
from tuppence.owner.panel.visit import ConversationName, Visit
from tuppence.owner.panel.wording import cached_share, why_missed

OUTCOME_COLOURS = {"answered": "good", "silent": "c7", None: "c3"}  # All others are "bad".
FOLDED_OVER_LINES = 6
FOLDED_OVER_CHARACTERS = 600
PREVIEW_LINES = 4
PREVIEW_CHARACTERS = 400


class Passage(NamedTuple):
    """A text that is folded behind its preview, if it has one."""

    id: str  # It stays the same, so that the feed can keep it unfolded when it renews.
    text: str
    preview: str | None
    is_speech: bool = False


class StepRow(NamedTuple):
    kind: Literal["plain", "private", "said", "used"]
    label: str
    passages: list[Passage]


class CallRow(NamedTuple):
    link: str | None
    facts: list[str]


@dataclass(frozen=True)
class TurnCard:
    id: int
    conversation: ConversationName
    when: str
    cause: str
    cause_colour: str
    outcome: str
    outcome_colour: str
    reactions: dict[str, int]
    dollars: float
    steps: list[StepRow]
    calls: list[CallRow]


@dataclass(frozen=True)
class TurnsView:
    is_live: bool
    turns: list[TurnCard]
    older_link: str | None


def view(visit: Visit) -> TurnsView:
    turns = charts.turns(visit.db, visit.scope)
    steps: dict[int, list[Step]] = {}
    for conversation in {_conversation(turn) for turn in turns}:
        steps |= charts.steps_by_turn(visit.db, conversation)
    has_more = len(turns) == charts.PAGE
    return TurnsView(
        is_live=not visit.choice.before,
        turns=[_card(visit, turn, steps.get(turn.id, [])) for turn in turns],
        older_link=visit.link("turns", before=turns[-1].id) if has_more else None,
    )


def _conversation(turn: charts.Turn) -> ConversationId:
    return ConversationId(turn.bot, turn.chat, turn.topic)


def _card(visit: Visit, turn: charts.Turn, steps: list[Step]) -> TurnCard:
    calls = charts.calls_of(visit.db, turn.id)
    rows: list[StepRow] = []
    for index, step in enumerate(steps, 1):
        rows += _rows(step, f"step-{turn.id}-{index}")
    return TurnCard(
        id=turn.id,
        conversation=visit.name_of(_conversation(turn)),
        when=visit.when(turn.at),
        cause=turn.cause,
        cause_colour="c2" if turn.cause == "unprompted" else "c1",
        outcome=turn.outcome or "unfinished",
        outcome_colour=OUTCOME_COLOURS.get(turn.outcome, "bad"),
        reactions=reactions.on_turn(visit.db, turn.id),
        dollars=sum(call.dollars for call in calls),
        steps=rows,
        calls=[CallRow(visit.request_link(call), list(_facts(call))) for call in calls],
    )


def _rows(step: Step, id: str) -> Iterator[StepRow]:
    match step:
        case Prompt():
            yield StepRow("plain", "read", [_passage(id, step.text, show_end=True)])
        case Answer():
            if step.text:
                yield StepRow("private", "private", [_passage(id, step.text)])
            for index, call in enumerate(step.calls, 1):
                yield _call_row(call, f"{id}-{index}")
        case Result(name="send") if step.text.replace(" ", "").isdigit():
            pass  # It only gives the line numbers of the posts.
        case Result():
            yield StepRow("plain", "result", [_passage(id, step.text)])


def _call_row(call: ToolCall, id: str) -> StepRow:
    passages = []
    for index, (name, value) in enumerate(_arguments(call).items(), 1):
        is_speech = name == "text"
        text = str(value) if is_speech else f"{name}: {value}"
        passages.append(_passage(f"{id}-{index}", text)._replace(is_speech=is_speech))
    return StepRow("said" if call.name == "send" else "used", call.name, passages)


def _arguments(call: ToolCall) -> dict[str, object]:
    """A call's arguments by name. What the model wrote need not be an object, or even JSON."""
    try:
        return {**json.loads(call.arguments)}
    except (ValueError, TypeError, RecursionError):
        return {"unreadable": call.arguments}


def _passage(id: str, text: str, *, show_end: bool = False) -> Passage:
    lines = text.split("\n")
    if len(lines) <= FOLDED_OVER_LINES and len(text) <= FOLDED_OVER_CHARACTERS:
        return Passage(id, text, None)
    if show_end:
        return Passage(id, text, "…" + "\n".join(lines[-PREVIEW_LINES:])[-PREVIEW_CHARACTERS:])
    return Passage(id, text, "\n".join(lines[:PREVIEW_LINES])[:PREVIEW_CHARACTERS] + "…")


def _facts(call: charts.Call) -> Iterator[str]:
    if call.purpose not in ("reply", "unprompted"):
        yield call.purpose
    if call.outcome == "ok":
        yield f"{call.prompt:,} in, {cached_share(call)} cached"
        yield f"{call.output:,} out"
        yield f"{call.latency or 0:.1f} s"
    else:
        yield call.outcome
    if call.miss:
        yield why_missed(call.miss)
