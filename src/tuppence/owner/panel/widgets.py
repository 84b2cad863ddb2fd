"""The tiles, bars and charts that pages are made of. `widgets.html` has a macro for each.

Coordinates are percentages, so that a chart stretches to any width while its text keeps its size.
A colour is the name of a class in `panel.css`.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal, NamedTuple

from tuppence.owner.panel.notices import NEARLY_SPENT
from tuppence.owner.panel.visit import Visit


class Part(NamedTuple):
    """One coloured share of a bar or a column."""

    colour: str
    value: float


class Rectangle(NamedTuple):
    colour: str
    x: str
    width: str
    y: str = "0%"
    height: str = "100%"


Anchor = Literal["start", "middle", "end"]
Bar = list[Rectangle]
Legend = Sequence[tuple[str, str]]
"""Colours, each with its meaning."""


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    note: str
    gauge: Bar | None = None


@dataclass(frozen=True)
class BarRow:
    """A table's row with a name, a bar and a figure."""

    name: str
    bar: Bar
    figure: str


@dataclass(frozen=True)
class Column:
    parts: Sequence[Part]  # from the bottom up
    name: str
    figure: str
    label: str = ""
    link: str | None = None
    dim: bool = False

    @property
    def total(self) -> float:
        return sum(part.value for part in self.parts)


@dataclass(frozen=True)
class Mark:
    """A dashed line across a chart, and its label. Give `x` for an upright line, or else `y`."""

    label: str
    x: str | None = None
    y: str | None = None
    anchor: Anchor = "middle"
    has_line: bool = True


class Label(NamedTuple):
    """Words under a chart."""

    x: str
    text: str
    anchor: Anchor = "middle"


class PlacedColumn(NamedTuple):
    column: Column
    slot: Rectangle  # the whole area that answers to the pointer
    rectangles: list[Rectangle]


@dataclass(frozen=True)
class Chart:
    description: str  # for screen readers
    ticks: list[str]  # of the upright axis, from the top down
    columns: list[PlacedColumn]
    labels: list[Label]
    marks: Sequence[Mark]
    table: list[Column]  # the same figures, for those who cannot hover


def percent(part: float, whole: float) -> str:
    return f"{round(100 * part / whole, 2) if whole else 0}%"


def bar(parts: Iterable[Part], whole: float) -> Bar:
    """Lays the parts end to end."""
    rectangles = []
    start = 0.0
    for colour, value in parts:
        if value > 0:
            rectangles.append(Rectangle(colour, percent(start, whole), percent(value, whole)))
            start += value
    return rectangles


def gauge(spent: float, cap: float, *, has_stopped: bool = False) -> Bar:
    """A cap that has stopped the bot is drawn as full, since the rest of it cannot be used."""
    if has_stopped:
        return bar([Part("bad", 1)], 1)
    return bar([Part("bad" if spent >= NEARLY_SPENT * cap else "good", spent)], cap)


def axis_top(highest: float) -> float:
    """The lowest round number, with a round half, that is at least `highest`."""
    unit = 10.0 ** math.floor(math.log10(highest)) if highest > 0 else 1
    return next(unit * step for step in (1, 2, 3, 4, 6, 8, 10) if unit * step >= highest)


def chart(
    description: str,
    columns: Sequence[Column],
    top: float,
    write_tick: Callable[[float], str],
    *,
    fill: float = 0.72,
    marks: Sequence[Mark] = (),
    labels: Sequence[Label] = (),
) -> Chart:
    """Lays out stacked columns under an axis from 0 to `top`. Each takes `fill` of its slot."""
    count = len(columns)
    placed = []
    all_labels = list(labels)
    for index, column in enumerate(columns):
        x = percent(index + (1 - fill) / 2, count)
        width = percent(fill, count)
        rectangles = []
        room_above = top
        for colour, value in column.parts:
            if value > 0:
                room_above -= value
                y = percent(room_above, top)
                rectangles.append(Rectangle(colour, x, width, y, percent(value, top)))
        slot = Rectangle("slot", percent(index, count), percent(1, count))
        placed.append(PlacedColumn(column, slot, rectangles))
        if column.label:
            all_labels.append(Label(percent(index + 0.5, count), column.label))
    ticks = [write_tick(value) for value in (top, top / 2, 0)]
    table = [column for column in reversed(columns) if column.total and not column.dim]
    return Chart(description, ticks, placed, all_labels, marks, table)


def daily_columns(visit: Visit, column_of: Callable[[date], Column]) -> list[Column]:
    """Makes a column for each day. It labels one a week, and dims those before the period."""
    columns = []
    for index, day in enumerate(visit.days):
        days_ago = len(visit.days) - 1 - index
        label = visit.words("axis-day", day=day) if days_ago % 7 == 0 else ""
        columns.append(replace(column_of(day), label=label, dim=day < visit.first_day))
    return columns
