"""Adds up an audition, as an object for programs and from that as a table for people."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from rich.console import RenderableType

from tuppence.core.terminal import printable
from tuppence.owner.offline.audition.played import Played
from tuppence.owner.offline.screen import table
from tuppence.services.reports.money import money

Scores = dict[str, Any]  # what `--json` prints

PASS_MARK = 0.9  # the share of situations that a model must pass to be good enough
LONGEST_QUOTE = 400  # characters


def scores(model: str, played: Sequence[Played], cases: int, stopped: str | None = None) -> Scores:
    """`cases` were to be played. `stopped` is why some were not."""
    by_skill = defaultdict(list)
    for each in played:
        by_skill[each.situation.skill].append(each)
    skills = {skill: _figures(own) for skill, own in by_skill.items()}
    total = _figures(played)
    has_enough = total["passed"] >= PASS_MARK * cases
    has_every_skill = all(figures["passed"] for figures in skills.values())
    return {
        "model": model,
        **total,
        "cases": cases,
        "good_enough": has_enough and has_every_skill and not stopped,
        "stopped": stopped,
        "skills": skills,
        "failed": {each.situation.name: each.faults for each in played if each.faults},
    }


def exchanges(played: Sequence[Played]) -> dict[str, list[str]]:
    """What happened in each failed situation, and what was wrong with that."""
    return {
        each.situation.name: [
            *(step[:LONGEST_QUOTE] for step in each.story),
            *(f"wrong: {fault}" for fault in each.faults),
        ]
        for each in played
        if each.faults
    }


def as_text(card: Scores) -> Iterator[RenderableType]:
    """The paragraphs and the table to print. Its strings are plain text, not markup."""
    for name, story in card.get("exchanges", {}).items():
        yield "\n  ".join([f"\n✗ {printable(name)}", *map(printable, story)])
    model = printable(card["model"])
    grid = table(model, "passed", "calls a reply", "seconds", "cost")
    for skill, figures in [*card["skills"].items(), ("all", card)]:
        cells = "{passed}/{cases} {calls_per_reply:.2f} {seconds:.1f}".format_map(figures).split()
        grid.add_row(printable(skill), *cells, money(figures["dollars"]))
    yield from ("", grid, "")
    if card["stopped"]:
        yield printable(f"It stopped early: {card['stopped']}")
    else:
        verdict = "good enough" if card["good_enough"] else "NOT good enough"
        yield f"{model} is {verdict}. That takes {PASS_MARK:.0%} of all, and some of every skill."


def _figures(played: Sequence[Played]) -> Scores:
    calls = [calls for each in played for calls in each.calls if calls]
    return {
        "cases": len(played),
        "passed": sum(not each.faults for each in played),
        "calls_per_reply": round(fmean(calls or [0]), 3),
        "seconds": round(fmean(each.seconds for each in played), 2),
        "dollars": round(sum(each.dollars for each in played), 8),
    }
