"""The Request page: all that one call sent to the model, and how its conversation grew to that."""

import json
from base64 import b64encode
from collections.abc import Iterator, Sequence
from math import inf

from tuppence.archive.figures import calls, reports
from tuppence.archive.figures.calls import Call
from tuppence.archive.figures.scope import Scope
from tuppence.archive.work import past_epochs
from tuppence.archive.work.conversations import FixedPrefix
from tuppence.context.prompts import PROTOCOL
from tuppence.context.tokens import estimate
from tuppence.context.window import ContextMeter
from tuppence.core.chat import ConversationId
from tuppence.models.types import Answer, Prompt, Result, Step, ToolSpec
from tuppence.owner.panel.viewing import CHATS_SHOWN, Viewing
from tuppence.owner.panel.widgets import Card, Chart, Excerpt, Stat, Widget
from tuppence.owner.panel.wording import Phrasebook, anchor, cached_share, dotted, number
from tuppence.services.reports.money import money

MOST_REQUESTS = 120  # in the chart


def view(viewing: Viewing) -> Iterator[Widget]:
    """Shows the chosen call, or else the latest."""
    db, say, chosen = viewing.db, viewing.say, viewing.choice.call
    scope = Scope(viewing.chat, before=chosen + 1 if chosen else inf)
    latest = [call for call in calls.requests(db, scope, 1) if chosen in (0, call.id)]
    if not latest:
        yield Card("no-requests", notes=[say("no-requests-note")])
        return
    [call] = latest
    yield Stat(say("read"), number(call.prompt), say("read-note", when=viewing.when(call.at)))
    cache_note = say(f"miss-{call.miss}") if call.miss else say("tokens", count=call.reused)
    yield Stat(say("from-cache"), cached_share(call), cache_note)
    yield Stat(say("written"), number(call.output), say("written-note", count=call.reasoning))
    failure = None if call.outcome == "ok" else say(f"failure-{call.outcome}")
    yield Stat(say("cost"), money(call.dollars), dotted(call.model, failure))
    yield Card(
        "sizes",
        viewing.name_of(call.conversation),
        notes=[say("about-context"), say("guessed") if call.cached is None else None],
        chart=_sizes(viewing, calls.requests(db, scope, MOST_REQUESTS, call.conversation)[::-1]),
    )
    if not (epoch := past_epochs.read(db, call.conversation, call.epoch)):
        yield Card("made-of", notes=[say("not-kept")], is_half=True)
        yield _open_conversations(viewing)
        return
    # Within an epoch steps are only appended, so a request is the first so many of them.
    steps = epoch.steps[: call.steps]
    yield Card("made-of", rows=_ingredients(say, call, epoch.head, steps), is_half=True)
    yield _open_conversations(viewing)
    passages = [
        *(Excerpt("aside", say("step-tool"), _written(tool)) for tool in epoch.head.tools),
        Excerpt("read", say("step-system"), epoch.head.system),
        *(each for step in steps for each in passages_of(step, say, is_exact=True)),
    ]
    yield Card("whole-request", anchor(say("to-the-end"), "#end"), passages=passages)


def _written(tool: ToolSpec) -> str:
    return f"{tool.name}: {tool.description}\n{json.dumps(tool.parameters, ensure_ascii=False)}"


def passages_of(step: Step, say: Phrasebook, *, is_exact: bool) -> Iterator[Excerpt]:
    """What the model read, thought or did: as it was sent, or else made easy to read."""
    match step:
        case Prompt():
            images = [b64encode(image.jpeg).decode() for image in step.images if is_exact]
            yield Excerpt("read", say("step-read"), step.text, images)
        case Result(name="send") if not is_exact and step.text.replace(" ", "").isdigit():
            pass  # It only gives the line numbers of the posts.
        case Result():
            yield Excerpt("result", say("step-result"), step.text)
        case Answer():
            if step.text:
                yield Excerpt("private", say("step-private"), step.text)
            for call in step.calls:
                yield Excerpt(
                    "used", call.name, call.arguments if is_exact else _listed(call.arguments)
                )
            if step.raw and is_exact:
                yield Excerpt("aside", say("step-replayed"), step.raw)


def _listed(arguments: str) -> str:
    """A line for each argument. What the model wrote need not be an object, or even JSON."""
    try:
        return "\n".join(f"{name}: {value}" for name, value in json.loads(arguments).items())
    except (ValueError, AttributeError, RecursionError):
        return arguments


def _sizes(viewing: Viewing, requests: list[Call]) -> Chart:
    columns = [
        Stat(
            viewing.when(call.at),
            viewing.say("request-size", count=call.prompt, cached=cached_share(call)),
            parts={"cached": call.reused, "fresh": call.prompt - call.reused},
            link=viewing.link("request", call=call.id),
            style="" if call.epoch == before.epoch else "afresh",
        )
        for before, call in zip([requests[0], *requests], requests, strict=False)
    ]
    return Chart(columns)


def _ingredients(
    say: Phrasebook, call: Call, head: FixedPrefix, steps: Sequence[Step]
) -> list[Stat]:
    """Estimates each part's tokens, and scales them to the total that the provider reported."""
    opening, *later = steps

    def added_by(kind: type) -> int:
        return ContextMeter().size([opening, *(step for step in later if isinstance(step, kind))])

    estimates = {
        "tools": sum(estimate(_written(tool)) for tool in head.tools),
        "rules": estimate(PROTOCOL),
        "persona": estimate(head.system.removeprefix(PROTOCOL)),
        "opening": estimate(opening.text),
        "chat": added_by(Prompt),
        "own": added_by(Answer),
        "results": added_by(Result),
    }
    whole = sum(estimates.values())
    return [
        Stat(
            say(f"holds-{name}"),
            f"≈{tokens / whole * (call.prompt or whole):,.0f} · {tokens / whole:.0%}",
            parts={"asked": tokens},
        )
        for name, tokens in estimates.items()
    ]


def _open_conversations(viewing: Viewing) -> Card:
    rows = [
        Stat(
            viewing.name_of(call.conversation),
            number(context.tokens),
            parts={"unasked": context.tokens},
            link=viewing.link("request", call=call.id),
        )
        for context in reports.contexts(viewing.db, viewing.chat or None)[:CHATS_SHOWN]
        for call in calls.requests(viewing.db, Scope(), 1, ConversationId(*context[:3]))
    ]
    return Card("open", viewing.say("open-note"), rows, is_half=True)
