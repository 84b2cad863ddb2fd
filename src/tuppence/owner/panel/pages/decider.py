"""The Decider page: its scores against the threshold, and what each chattiness would let pass."""

from dataclasses import dataclass

from tuppence.archive import charts
from tuppence.archive.charts import BINS
from tuppence.core.chat import DAY
from tuppence.owner.panel import widgets
from tuppence.owner.panel.visit import Visit
from tuppence.owner.panel.widgets import Bar, Chart, Column, Mark, Part
from tuppence.owner.panel.wording import counted, number

REASON_COLOURS = {"joined": "c2", "shadow": "c2", "below threshold": "c7"}
HELD_BACK_COLOUR = "c3"
RECENT_DECISIONS = 5


@dataclass(frozen=True)
class ChattinessRow:
    chattiness: float
    is_current: bool
    bar: Bar
    passed: int
    passed_a_day: float


@dataclass(frozen=True)
class DecisionRow:
    decision: charts.Decision
    chat: str
    when: str
    colour: str


@dataclass(frozen=True)
class DeciderView:
    decided: str
    threshold_chat: str | None  # whose threshold is drawn, if that is not plain
    scores: Chart
    scale: list[ChattinessRow]
    latest: list[DecisionRow]


def view(visit: Visit) -> DeciderView | None:
    """None if the decider judged nothing."""
    latest = charts.decisions(visit.db, visit.scope)
    if not latest:
        return None
    scores = charts.scores(visit.db, visit.scope)
    threshold = _threshold(latest)
    shows_several_chats = not visit.choice.chat and len(visit.served) > 1
    return DeciderView(
        decided=counted(sum(row.decisions for row in scores), "decision"),
        threshold_chat=visit.title_of(latest[0].chat) if shows_several_chats else None,
        scores=_histogram(scores, threshold),
        scale=_scale(scores, threshold, visit.now),
        latest=[
            DecisionRow(each, visit.title_of(each.chat), visit.when(each.at), _colour(each.reason))
            for each in latest
        ],
    )


def _colour(reason: str) -> str:
    return REASON_COLOURS.get(reason, HELD_BACK_COLOUR)


def _threshold(latest: list[charts.Decision]) -> float:
    """The threshold that the chattiness sets, in the chat of the newest decision.

    Crowding lifts it for a while, so this is the lowest of the last few.
    """
    thresholds = [each.threshold for each in latest if each.chat == latest[0].chat]
    return min(thresholds[:RECENT_DECISIONS])


def _histogram(scores: list[charts.ScoreBin], threshold: float) -> Chart:
    columns = []
    for bin in range(BINS):
        rows = [row for row in scores if row.bin == bin]
        parts = sorted(Part(_colour(row.reason), row.decisions) for row in rows)
        count = sum(row.decisions for row in rows)
        columns.append(Column(parts, tip=f"{bin / BINS:.2f} to {(bin + 1) / BINS:.2f}: {count:,}"))
    highest = max(column.total for column in columns)
    mark = Mark(
        f"threshold {threshold:.2f} · chattiness {1 - threshold:.2f}",
        x=widgets.percent(threshold, 1),
        anchor="start" if threshold < 0.3 else "end" if threshold > 0.7 else "middle",
    )
    return widgets.chart(
        "How many decisions had each probability",
        columns,
        top=2 * widgets.axis_top(max(highest / 2, 1)),  # Its half is a whole number too.
        write_tick=number,
        fill=0.88,
        marks=[mark],
        labels=[(widgets.percent(fifth, 5), f"{fifth / 5:g}") for fifth in range(6)],
    )


def _scale(scores: list[charts.ScoreBin], threshold: float, now: float) -> list[ChattinessRow]:
    """For each chattiness, how many of the decisions would have passed."""
    decided = sum(row.decisions for row in scores)
    days = max((now - min(row.first_at for row in scores)) / DAY, 1)
    rows = []
    for step in range(1, BINS):
        passed = sum(row.decisions for row in scores if row.bin >= BINS - step)
        is_current = step == round(BINS * (1 - threshold))
        bar = widgets.bar([Part("c2" if is_current else "c7", passed)], decided)
        rows.append(ChattinessRow(step / BINS, is_current, bar, passed, passed / days))
    return rows
