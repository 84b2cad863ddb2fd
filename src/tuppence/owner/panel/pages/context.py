"""The Context page: the size of one conversation's requests, and the open conversations."""

from dataclasses import dataclass

from markupsafe import Markup

from tuppence.archive.figures import charts, feed, reports
from tuppence.core.chat import ConversationId
from tuppence.owner.panel import widgets
from tuppence.owner.panel.pages.request import Composition, composition
from tuppence.owner.panel.visit import Visit
from tuppence.owner.panel.widgets import Bar, Chart, Column, Label, Mark, Part
from tuppence.owner.panel.wording import cached_share, number

MOST_REQUESTS = 320


@dataclass(frozen=True)
class LastRequest:
    link: str
    tokens: int
    composition: Composition


@dataclass(frozen=True)
class OpenConversation:
    name: Markup
    link: str
    tokens: int
    bar: Bar


@dataclass(frozen=True)
class ContextView:
    conversation: Markup | None
    sizes: Chart | None
    is_guessed: bool
    earlier_link: str | None
    last_request: LastRequest | None
    open: list[OpenConversation]
    more_open: int


def view(visit: Visit) -> ContextView:
    shown = _conversation_to_show(visit)
    calls = charts.requests(visit.db, visit.scope, shown, MOST_REQUESTS) if shown else []
    earlier_link = None
    if shown and len(calls) == MOST_REQUESTS:
        earlier_link = visit.link("context", **shown._asdict(), before=calls[0].id)
    contexts = reports.contexts(visit.db, visit.scope.chat)
    return ContextView(
        conversation=visit.name_of(shown) if shown else None,
        sizes=_sizes(visit, calls) if calls else None,
        is_guessed=any(call.cached is None for call in calls),
        earlier_link=earlier_link,
        last_request=_last_request(visit, calls[-1]) if calls else None,
        open=[_open(visit, each, contexts[0].tokens) for each in contexts[: charts.PAGE]],
        more_open=len(contexts[charts.PAGE :]),
    )


def _conversation_to_show(visit: Visit) -> ConversationId | None:
    """The chosen conversation, or else that of the latest turn."""
    choice = visit.choice
    chosen = ConversationId(choice.bot, choice.chat, choice.topic)
    if charts.is_known(visit.db, chosen):
        return chosen
    turns = feed.turns(visit.db, charts.Scope(visit.scope.chat, 0), most=1)
    return turns[0].conversation if turns else None


def _sizes(visit: Visit, calls: list[charts.Call]) -> Chart:
    columns = [
        Column(
            parts=[Part("good", call.reused), Part("c3", call.prompt - call.reused)],
            name=visit.when(call.at),
            figure=visit.words("request-size", count=call.prompt, cached=cached_share(call)),
            link=visit.request_link(call),
        )
        for call in calls
    ]
    return widgets.chart(
        visit.words("sizes"),
        columns,
        top=widgets.axis_top(max(2, *(call.prompt for call in calls))),
        write_tick=number,
        # Thin columns overlap a little, or rounding would leave seams between them.
        fill=0.84 if len(calls) < 100 else 1.1,
        marks=[
            Mark("", x=widgets.percent(index, len(calls)))
            for index, call in enumerate(calls)
            if index and call.epoch != calls[index - 1].epoch
        ],
        labels=[Label("0%", columns[0].name, "start"), Label("100%", columns[-1].name, "end")],
    )


def _last_request(visit: Visit, call: charts.Call) -> LastRequest | None:
    sent = charts.sent_request(visit.db, call.id)
    if not sent:
        return None
    return LastRequest(
        visit.link("request", call=call.id), call.prompt, composition(sent, visit.words)
    )


def _open(visit: Visit, context: reports.ContextSize, largest: int) -> OpenConversation:
    conversation = ConversationId(context.bot, context.chat, context.topic)
    return OpenConversation(
        name=visit.name_of(conversation),
        link=visit.link("context", **conversation._asdict()),
        tokens=context.tokens,
        bar=widgets.bar([Part("c1", context.tokens)], largest),
    )
