"""The Chattiness page: how much the bot said, how much of it was asked for, and what would help."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from tuppence.archive.figures import judgements
from tuppence.archive.figures.judgements import Decision
from tuppence.archive.talk import messages
from tuppence.archive.work import verdicts
from tuppence.config.phrases import phrase
from tuppence.context.lines import body
from tuppence.owner.panel.viewing import CHATS_SHOWN, PAGE, Viewing
from tuppence.owner.panel.widgets import Card, Chart, Stat, Widget
from tuppence.owner.panel.wording import dotted, number

BINS = 20  # of the decider's scores
ASKED_FOR = (*verdicts.ADDRESSED, *verdicts.LAPSED, verdicts.AttentionReason.HIDDEN)
RESULTS = {"joined": "joined", "shadow": "shadow", "below threshold": "too-low"}  # or "held"


def view(viewing: Viewing) -> Iterator[Widget]:
    db, say, scope = viewing.db, viewing.say, viewing.scope
    reasons = judgements.reasons(db, scope)
    decisions = judgements.decisions(db, scope)
    turns = Counter[str]()
    by_chat: dict[int, Counter[str]] = defaultdict(Counter)
    for row in judgements.talk(db, scope):
        kind = "unasked" if row.is_unasked else "asked"
        turns[kind] += row.turns
        by_chat[row.chat][kind] = row.posts
    posts = sum(by_chat.values(), Counter[str]())
    asked = sum(reasons[reason] for reason in ASKED_FOR)
    for key, count in {
        "heard": judgements.heard(db, scope),
        "addressed": asked,
        "posts-asked": posts["asked"],
        "posts-unasked": posts["unasked"],
    }.items():
        yield Stat(say(key), number(count), viewing.period)
    chats = sorted(
        set(viewing.served) & set(viewing.chats), key=lambda chat: -by_chat[chat].total()
    )
    rows = [_chat_row(viewing, chat, by_chat[chat]) for chat in chats[:CHATS_SHOWN]]
    yield Card("posts-by-chat", viewing.period, rows, is_half=True)
    advice = [
        say(key, count=posts["unasked"], all=posts.total()) for key in _advice(posts, decisions)
    ]
    yield Card("advice", notes=advice, is_half=True)
    stages = {
        "decisions": Counter(asked=asked, unasked=len(decisions)),
        "turns": turns,
        "posts": posts,
    }
    rows = [
        Stat(say(f"funnel-{name}"), number(parts.total()), parts=dict(sorted(parts.items())))
        for name, parts in stages.items()
    ]
    yield Card("funnel", rows=rows, is_half=True)
    rows = [
        Stat(phrase(say.language, f"why-{reason}"), number(count))
        for reason, count in reasons.most_common()
    ]
    yield Card("reasons", say("in-messages"), rows, is_half=True)
    if decisions:
        yield Card("scores", notes=[say("about-scores")], chart=_histogram(decisions))
        yield Card(
            "latest-judged",
            say("score"),
            [_decision_row(viewing, each) for each in decisions[:PAGE]],
        )


def _advice(posts: Counter[str], decisions: list[Decision]) -> Iterator[str]:
    """The keys of the words that say what would help, going by what happened."""
    if posts["unasked"]:
        yield "try-mentions"
        is_yes_or_no = {round(each.probability, 1) for each in decisions} <= {0, 1}
        yield "try-cooldown" if is_yes_or_no else "try-chattiness"
    else:
        yield "all-asked-for"
    if posts["asked"] > posts["unasked"]:
        yield "try-member-limit"
    yield "try-more"


def _chat_row(viewing: Viewing, chat: int, posts: Counter[str]) -> Stat:
    say, served = viewing.say, viewing.served
    levels = (
        say("level", bot=bot.name, level=served.chattiness(chat, bot)) for bot in served.bots(chat)
    )
    return Stat(
        served.title(chat),
        number(posts.total()),
        dotted(
            say("unasked-count", count=posts["unasked"]),
            say("mode", mode=served[chat].mode),
            *levels,
            say("in-shadow") if served[chat].shadow else None,
        ),
        {"asked": posts["asked"], "unasked": posts["unasked"]},
        link=viewing.link("chattiness", chat=chat),
    )


def _histogram(decisions: list[Decision]) -> Chart:
    """A bin includes its upper edge, because a score must exceed the threshold."""
    bins = [Counter[str]() for _ in range(BINS)]
    for each in decisions:
        bins[int(each.probability * BINS - 1e-9)][RESULTS.get(each.reason, "held")] += 1
    return Chart(
        [
            Stat(
                f"{index / BINS:g}–{(index + 1) / BINS:g}",
                number(parts.total()),
                parts=dict(sorted(parts.items())),
            )
            for index, parts in enumerate(bins)
        ]
    )


def _decision_row(viewing: Viewing, decision: Decision) -> Stat:
    say = viewing.say
    message = messages.get(viewing.db, decision.chat, [decision.message]).get(decision.message)
    result = say(f"part-{RESULTS.get(decision.reason, 'held')}")
    return Stat(
        f"{message.sender.name}: {body(message)}" if message else say("hidden"),
        f"{decision.probability:.2f}",
        dotted(viewing.when(decision.at), result, say("needed", threshold=decision.threshold)),
    )
