"""The Request page: all that one call sent to the model."""

import json
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from markupsafe import Markup

from tuppence.archive.figures import charts
from tuppence.context.prompts import PROTOCOL
from tuppence.context.tokens import estimate
from tuppence.context.window import ContextMeter
from tuppence.core.chat import ConversationId
from tuppence.models.types import Answer, Prompt, Result, Step
from tuppence.owner.panel import widgets
from tuppence.owner.panel.visit import Visit
from tuppence.owner.panel.widgets import Bar, Part, Tile
from tuppence.owner.panel.wording import Words, cached_share, number, share
from tuppence.services.reports.money import money


class Ingredient(NamedTuple):
    colour: str
    name: str
    tokens: int
    share: str


class Composition(NamedTuple):
    """What a request's tokens are spent on."""

    bar: Bar
    ingredients: list[Ingredient]


class ToolRow(NamedTuple):
    name: str
    description: str
    parameters: str


class StepRow(NamedTuple):
    kind: Literal["plain", "private", "call", "replayed"]
    label: str
    text: str
    images: tuple[str, ...] = ()  # JPEG, in base64


@dataclass(frozen=True)
class RequestView:
    tiles: list[Tile]
    conversation: Markup
    when: str
    composition: Composition
    tools: list[ToolRow]
    steps: list[StepRow]


def view(visit: Visit) -> RequestView | None:
    """None if the request is not kept."""
    sent = charts.sent_request(visit.db, visit.choice.call)
    if not sent:
        return None
    call = sent.call
    return RequestView(
        tiles=_tiles(call, visit.words),
        conversation=visit.name_of(ConversationId(call.bot, call.chat, call.topic)),
        when=visit.when(call.at),
        composition=composition(sent, visit.words),
        tools=[
            ToolRow(tool.name, tool.description, json.dumps(tool.parameters, ensure_ascii=False))
            for tool in sent.head.tools
        ],
        steps=[
            StepRow("plain", visit.words("step-system"), sent.head.system),
            *(row for step in sent.steps for row in _rows(step, visit.words)),
        ],
    )


def composition(sent: charts.SentRequest, words: Words) -> Composition:
    """Estimates each part's tokens, and scales them to the total that the provider reported."""
    opening, *later = sent.steps

    def added_by(kind: type) -> int:
        return ContextMeter().size([opening, *(step for step in later if isinstance(step, kind))])

    estimates = {
        "tools": sum(
            estimate(tool.name + tool.description + json.dumps(tool.parameters))
            for tool in sent.head.tools
        ),
        "rules": estimate(PROTOCOL),
        "persona": estimate(sent.head.system.removeprefix(PROTOCOL)),
        "opening": estimate(opening.text),
        "chat": added_by(Prompt),
        "own": added_by(Answer),
        "results": added_by(Result),
    }
    scale = sent.call.prompt / sum(estimates.values()) or 1
    scaled = {name: round(tokens * scale) for name, tokens in estimates.items()}
    whole = sum(scaled.values())
    ingredients = [
        Ingredient(f"c{index}", words(f"part-{name}"), tokens, share(tokens, whole))
        for index, (name, tokens) in enumerate(scaled.items(), 1)
    ]
    bar = widgets.bar((Part(each.colour, each.tokens) for each in ingredients), whole)
    return Composition(bar, ingredients)


def _tiles(call: charts.Call, words: Words) -> list[Tile]:
    cache_note = words("tokens", count=call.reused)
    if call.miss:
        cache_note = words(f"miss-{call.miss}")
    cost_note = call.model
    if call.outcome != "ok":
        cost_note += f" · {words.name('failure', call.outcome)}"
    return [
        Tile(words("read"), number(call.prompt), words("read-note")),
        Tile(words("from-cache"), cached_share(call), cache_note),
        Tile(words("written"), number(call.output), words("written-note", count=call.reasoning)),
        Tile(words("cost"), money(call.dollars), cost_note),
    ]


def _rows(step: Step, words: Words) -> Iterator[StepRow]:
    match step:
        case Prompt():
            images = tuple(b64encode(image.jpeg).decode() for image in step.images)
            yield StepRow("plain", words("step-read"), step.text, images)
        case Result():
            yield StepRow("plain", words("step-result"), step.text)
        case Answer():
            if step.text:
                yield StepRow("private", words("step-private"), step.text)
            for call in step.calls:
                yield StepRow("call", call.name, call.arguments)
            if step.raw:
                yield StepRow("replayed", words("step-replayed"), step.raw)
