"""What pages are made of. `widgets.html` has a macro for each of these."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tuppence.owner.panel.wording import number


@dataclass
class Stat:
    """A figure with its name. It is shown as a tile, a card's row or a chart's column.

    Each of its parts has a colour of that name in `panel.css`, and a "part-" key in the words.
    """

    name: str
    figure: str = ""
    note: str = ""
    parts: Mapping[str, float] = field(default_factory=dict)
    whole: float = 0  # what a full bar stands for; 0: the largest of its card
    link: str = ""
    style: str = ""  # a class in `panel.css`

    @property
    def total(self) -> float:
        return sum(self.parts.values())


@dataclass
class Chart:
    columns: Sequence[Stat]
    write_tick: Callable[[float], str] = number
    cap: float = 0  # drawn as a line, unless it is so high that the columns would lie flat

    @property
    def top(self) -> float:
        """The lowest round number, with a round half, that leaves room for everything."""
        highest = round(max(column.total for column in self.columns), 9) or self.cap or 1
        if self.cap <= 3 * highest:
            highest = max(highest, self.cap)
        unit = 10.0 ** math.floor(math.log10(highest))
        return next(unit * step for step in (1, 2, 3, 4, 6, 8, 10) if unit * step >= highest)


class Excerpt(NamedTuple):
    """Something that a member or a model wrote."""

    style: str  # a class in `panel.css`
    label: str
    text: str
    images: Sequence[str] = ()  # JPEG, in base64


@dataclass
class Card:
    id: str  # also the key of its title in the words, unless it has a title of its own
    aside: str = ""
    rows: Sequence[Stat] = ()
    notes: Sequence[str | None] = ()
    chart: Chart | None = None
    passages: Sequence[Excerpt] = ()
    folded: "Card | None" = None  # shown inside this one, behind its title
    title: str = ""
    tags: Mapping[str, str] = field(default_factory=dict)  # each with its colour
    is_half: bool = False  # half as wide as the page

    @property
    def largest(self) -> float:
        return max(row.total for row in self.rows)

    @property
    def legend(self) -> list[str]:
        """The parts that its colours stand for, where the rows' names do not say so."""
        stats = self.chart.columns if self.chart else self.rows
        is_mixed = self.chart or any(len(row.parts) > 1 for row in stats)
        return list(dict.fromkeys(part for stat in stats for part in stat.parts if is_mixed))


Widget = Stat | Card
