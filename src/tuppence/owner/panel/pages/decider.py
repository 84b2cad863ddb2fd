"""The Chattiness page: one chat's setting, the posts to expect at others, and the scores."""

from dataclasses import dataclass
from typing import NamedTuple

from tuppence.archive.figures import judgements
from tuppence.archive.figures.judgements import BINS
from tuppence.bot.attention.manners import threshold_of
from tuppence.bot.attention.outlook import Outlook
from tuppence.owner.panel import widgets
from tuppence.owner.panel.visit import Visit
from tuppence.owner.panel.widgets import Bar, Chart, Column, Label, Mark, Part, Tile
from tuppence.owner.panel.wording import number

REASON_COLOURS = {"joined": "c2", "shadow": "c2", "below threshold": "c7"}
HELD_BACK_COLOUR = "c3"
LEVELS = tuple(tenth / 10 for tenth in range(11))
OTHER_CHATS_SHOWN = 10


class LevelRow(NamedTuple):
    chattiness: float
    is_current: bool
    bar: Bar
    posts_a_day: float


class DecisionRow(NamedTuple):
    decision: judgements.Decision
    when: str
    result: str
    colour: str


class OtherChat(NamedTuple):
    title: str
    link: str
    setting: str


@dataclass(frozen=True)
class Judged:
    """What is shown once the decider has judged something."""

    decisions: int
    days: float
    is_yes_or_no: bool  # The decider gives no score in between.
    levels: list[LevelRow]
    scores: Chart
    latest: list[DecisionRow]


@dataclass(frozen=True)
class DeciderView:
    chat: str
    is_shadow: bool
    tiles: list[Tile]
    judged: Judged | None
    others: list[OtherChat]


def view(visit: Visit) -> DeciderView | None:
    """Shows the chosen chat, or else the one that is judged most. None if it is not served."""
    if (chat := _chat_to_show(visit)) is None:
        return None
    words = visit.words
    outlook = Outlook(
        visit.db, visit.scope._replace(chat=chat), visit.settings.attention, visit.now
    )
    chattiness = max(visit.served.chattiness(chat, bot) for bot in visit.served.bots(chat))
    tiles = [Tile(words("setting"), _setting(visit, chat), words("setting-note"))]
    if outlook:
        expected = f"≈{outlook.posts_a_day(chattiness):.1f}"
        lately = f"{outlook.remarks.posted / outlook.days:.1f}"
        tiles += [
            Tile(words("expected"), expected, words("expected-note")),
            Tile(words("lately"), lately, words("expected-note")),
            Tile(words("judged"), number(len(outlook.scores)), words("judged-note")),
        ]
    others = [] if visit.choice.chat else [other for other in visit.served if other != chat]
    return DeciderView(
        chat=visit.title_of(chat),
        is_shadow=visit.served[chat].shadow,
        tiles=tiles,
        judged=_judged(visit, chat, chattiness, outlook) if outlook else None,
        others=[
            OtherChat(visit.title_of(each), visit.link("decider", chat=each), _setting(visit, each))
            for each in others[:OTHER_CHATS_SHOWN]
        ],
    )


def _chat_to_show(visit: Visit) -> int | None:
    if chosen := visit.choice.chat:
        return chosen if chosen in list(visit.served) else None
    chats = judgements.most_judged_chat(visit.db, visit.scope), *visit.served
    return next((chat for chat in chats if chat and chat in visit.served), None)


def _setting(visit: Visit, chat: int) -> str:
    """The chattiness in force, with the bots' names if they differ."""
    own = {bot.name: f"{visit.served.chattiness(chat, bot):g}" for bot in visit.served.bots(chat)}
    if len(set(own.values())) == 1:
        return own.popitem()[1]
    return ", ".join(f"{name} {value}" for name, value in own.items())


def _judged(visit: Visit, chat: int, chattiness: float, outlook: Outlook) -> Judged:
    scope = visit.scope._replace(chat=chat)
    posts = {level: outlook.posts_a_day(level) for level in sorted({*LEVELS, chattiness})}
    most = max(posts.values())
    levels = []
    for level, a_day in posts.items():
        bar = widgets.bar([Part("c2" if level == chattiness else "c7", a_day)], most)
        levels.append(LevelRow(level, level == chattiness, bar, a_day))
    latest = []
    for each in judgements.decisions(visit.db, scope):
        result = visit.words(f"result-{each.reason if each.reason in REASON_COLOURS else 'held'}")
        latest.append(DecisionRow(each, visit.when(each.at), result, _colour(each.reason)))
    return Judged(
        decisions=len(outlook.scores),
        days=outlook.days,
        is_yes_or_no=set(outlook.scores) <= {0, 1},
        levels=levels,
        scores=_histogram(visit, judgements.scores(visit.db, scope), threshold_of(chattiness)),
        latest=latest,
    )


def _colour(reason: str) -> str:
    return REASON_COLOURS.get(reason, HELD_BACK_COLOUR)


def _histogram(visit: Visit, scores: list[judgements.ScoreBin], threshold: float) -> Chart:
    columns = []
    for bin in range(BINS):
        parts = sorted(Part(_colour(row.reason), row.decisions) for row in scores if row.bin == bin)
        count = number(sum(part.value for part in parts))
        columns.append(Column(parts, f"{bin / BINS:.2f}–{(bin + 1) / BINS:.2f}", count))
    highest = max(column.total for column in columns)
    mark = Mark(
        visit.words("threshold-line", threshold=threshold),
        x=widgets.percent(threshold, 1),
        anchor="start" if threshold < 0.3 else "end" if threshold > 0.7 else "middle",
    )
    return widgets.chart(
        visit.words("scores"),
        columns,
        top=2 * widgets.axis_top(max(highest / 2, 1)),  # Its half is a whole number too.
        write_tick=number,
        fill=0.88,
        marks=[mark],
        labels=[Label(widgets.percent(fifth, 5), f"{fifth / 5:g}") for fifth in range(6)],
    )
