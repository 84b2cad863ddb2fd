"""The Turns page: who asked what, what the bot answered, and how it got there."""

from collections.abc import Iterator, Sequence
from datetime import time
from functools import cache, partial
from math import inf

from tuppence.archive.figures import calls, feed
from tuppence.archive.figures.calls import Call
from tuppence.archive.figures.feed import PastTurn
from tuppence.archive.figures.scope import Scope
from tuppence.archive.talk import reactions
from tuppence.archive.work import past_epochs
from tuppence.archive.work.turns import TurnCause, TurnEnding
from tuppence.context.lines import placeholder
from tuppence.core.chat import MINUTE
from tuppence.models.types import Step
from tuppence.owner.panel.pages.request import passages_of
from tuppence.owner.panel.viewing import PAGE, Viewing
from tuppence.owner.panel.widgets import Card, Excerpt, Widget
from tuppence.owner.panel.wording import anchor, cached_share, dotted
from tuppence.services.reports.money import money

OUTCOME_COLOURS = {"answered": "fine", "silent": "plain", None: "low"}  # All others are "bad".


def view(viewing: Viewing) -> Iterator[Widget]:
    db, choice = viewing.db, viewing.choice
    until = viewing.moment(choice.day or viewing.today, choice.time or time(23, 59)) + MINUTE
    scope = Scope(viewing.chat, until=until, before=choice.before or inf)
    if words := choice.search.strip():
        turns = feed.found(db, scope, PAGE, viewing.chats, words)
    else:
        turns = feed.latest(db, scope, PAGE)
    epoch_of = cache(partial(past_epochs.read, db))
    for turn in turns:
        own_calls = calls.of_turn(db, turn.id)
        epochs = (
            epoch_of(turn.conversation, number)
            for number in sorted({call.epoch or 0 for call in own_calls})
        )
        steps = [step for epoch in epochs if epoch for step in epoch.steps_of(turn.id)]
        yield _card(viewing, turn, own_calls, steps)
    if older := viewing.older_link("turns", [turn.id for turn in turns]):
        yield Card("older", title=older)
    if not turns:
        yield Card("no-turns", notes=[viewing.say("no-turns-note")])


def _card(viewing: Viewing, turn: PastTurn, own_calls: list[Call], steps: list[Step]) -> Card:
    say = viewing.say
    posted = list(_speech(viewing, turn, "posted"))
    tags = {
        say(f"cause-{turn.cause}"): "unasked" if turn.cause == TurnCause.UNPROMPTED else "asked",
        say(f"outcome-{turn.outcome or 'open'}"): OUTCOME_COLOURS.get(turn.outcome, "bad"),
        **{
            f"{emoji} {count}": "plain"
            for emoji, count in reactions.on_turn(viewing.db, turn.id).items()
        },
        money(sum(call.dollars for call in own_calls)): "plain",
    }
    lines = [_call_line(viewing, number, call) for number, call in enumerate(own_calls, 1)]
    if not steps and any(call.outcome == "ok" for call in own_calls):
        lines.append(say("no-steps-task" if turn.cause == TurnCause.TASK else "not-kept"))
    how = Card(
        f"steps-{turn.id}",
        title=say("how-it-went", count=len(own_calls)),
        passages=[each for step in steps for each in passages_of(step, say, is_exact=False)],
        notes=lines,
    )
    return Card(
        f"turn-{turn.id}",
        viewing.when(turn.at),
        title=viewing.name_of(turn.conversation),
        tags=tags,
        passages=[*_speech(viewing, turn, "question"), *posted],
        notes=[*map(say, _ending(turn, own_calls, posted)), *_other_tries(viewing, turn)],
        folded=how if own_calls else None,
    )


def _speech(viewing: Viewing, turn: PastTurn, style: str) -> Iterator[Excerpt]:
    for message in feed.said(viewing.db, turn, is_post=style == "posted"):
        if message:
            text = f"{placeholder(message)} {message.text}" if message.media else message.text
            yield Excerpt(style, message.sender.name, text)
        else:
            yield Excerpt(style, viewing.say("hidden"), "")


def _ending(turn: PastTurn, own_calls: list[Call], posted: Sequence[Excerpt]) -> list[str]:
    """The keys of the words that say what went wrong, and why there is no answer to read."""
    failures = sorted(
        {f"failure-{call.outcome}" for call in own_calls if call.outcome not in ("ok", "pending")}
    )
    if turn.outcome == TurnEnding.ANSWERED:
        return [*(failures and ["recovered", *failures]), *([] if posted else ["ended-wordless"])]
    if turn.outcome == TurnEnding.CAPPED and turn.cap:
        return [f"capped-{turn.cap}"]
    return failures or [f"ended-{turn.outcome or 'open'}"]


def _other_tries(viewing: Viewing, turn: PastTurn) -> list[str]:
    """Links to the try before this one, and to the last."""
    tries = {
        "tried-before" if other < turn.id else "tried-again": other
        for other in feed.other_tries(viewing.db, turn)
    }
    return [anchor(viewing.say(key), viewing.link("turns", before=tries[key] + 1)) for key in tries]


def _call_line(viewing: Viewing, number: int, call: Call) -> str:
    say = viewing.say
    name = say("request-number", number=number)
    return dotted(
        anchor(name, viewing.link("request", call=call.id))
        if call.epoch
        else say(f"part-{call.purpose}"),
        say("call-facts", call=call, cached=cached_share(call))
        if call.outcome == "ok"
        else say(f"failure-{call.outcome}"),
        money(call.dollars),
        call.miss and say(f"miss-{call.miss}"),
    )
