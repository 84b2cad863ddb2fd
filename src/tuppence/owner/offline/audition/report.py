"""Adds up an audition, as a table for people or as an object for programs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from rich.console import RenderableType
from rich.table import Table

from tuppence.core.terminal import printable
from tuppence.owner.offline.audition.trial import Played
from tuppence.services.reports.money import money

PASS_MARK = 0.9  # the share of situations that a model must pass to be good enough
LONGEST_QUOTE = 400  # characters
EARLIER_SHOWN = 8  # entries of a failed situation's past


@dataclass
class Scorecard:
    model: str
    cases: int  # how many were to be played
    played: list[Played] = field(default_factory=list)
    stopped: str | None = None  # why the rest were not

    @property
    def passed(self) -> int:
        return _passed(self.played)

    @property
    def is_good_enough(self) -> bool:
        has_enough = self.passed >= PASS_MARK * self.cases
        return has_enough and not self.missing_skills() and not self.stopped

    def missing_skills(self) -> list[str]:
        return [skill for skill, played in self.by_skill().items() if not _passed(played)]

    def by_skill(self) -> dict[str, list[Played]]:
        skills: dict[str, list[Played]] = {}
        for each in self.played:
            skills.setdefault(each.situation.skill, []).append(each)
        return skills

    def without_tools(self) -> list[Played]:
        return [each for each in self.played if not each.situation.needs_tool]


def as_object(card: Scorecard, *, with_failures: bool) -> dict[str, object]:
    summary = {"model": card.model} | _figures(card.played) | {"cases": card.cases}
    summary |= {
        "calls_per_reply_without_tools": _calls_per_reply(card.without_tools()),
        "good_enough": card.is_good_enough,
        "stopped": card.stopped,
        "skills": {skill: _figures(played) for skill, played in card.by_skill().items()},
        "failed": {each.situation.name: each.faults for each in card.played if each.faults},
    }
    if with_failures:
        failed = (each for each in card.played if each.faults)
        summary["exchanges"] = {each.situation.name: list(_story(each)) for each in failed}
    return summary


def as_text(card: Scorecard, *, with_failures: bool) -> Iterator[RenderableType]:
    """The paragraphs and the table to print. Its strings are plain text, not markup."""
    for each in card.played if with_failures else ():
        if each.faults:
            yield f"\n✗ {printable(each.situation.name)}"
            yield "\n".join(f"  {line}" for line in _story(each))
    table = Table(box=None, pad_edge=False)
    table.add_column(printable(card.model), overflow="fold")
    for heading in ("passed", "calls a reply", "seconds", "cost"):
        table.add_column(heading, justify="right")
    for skill, played in card.by_skill().items():
        table.add_row(printable(skill), *_cells(played))
    table.add_row("all", *_cells(card.played), style="bold")
    yield from ("", table, "")
    if card.stopped:
        yield printable(f"It stopped after {len(card.played)} of {card.cases}: {card.stopped}")
        return
    if calls := _calls_per_reply(card.without_tools()):
        yield f"Where no tool is needed, it makes {calls:.2f} calls a reply. The best is 1."
    verdict = "good enough" if card.is_good_enough else "NOT good enough"
    score = f"{card.passed} of {card.cases}, and {PASS_MARK:.0%} are needed"
    if missing := card.missing_skills():
        score += printable(f"; it passed nothing in {', '.join(missing)}")
    yield f"{printable(card.model)} is {verdict}: it passed {score}."


def cheapest(cards: Sequence[Scorecard]) -> str:
    """Says which of several models to take."""
    if not (good := [card for card in cards if card.is_good_enough]):
        return "None of them is good enough."
    best = min(good, key=lambda card: _dollars(card.played))
    return f"The cheapest that is good enough: {printable(best.model)}."


def _story(played: Played) -> Iterator[str]:
    """The situation, what the model did in it, and what was wrong with that."""
    situation, outcome = played
    steps = [
        *situation.earlier[-EARLIER_SHOWN:],
        *situation.new,
        *(f"· {step}" for step in outcome.exchange),
        *(f"posted under {post.under or 'nobody'}: {post.text}" for post in outcome.posts),
        *(f"reacted: {emoji}" for emoji in outcome.reactions),
        *(f"wrong: {fault}" for fault in played.faults),
    ]
    for step in steps:
        cut = "…" if len(step) > LONGEST_QUOTE else ""
        yield printable(step[:LONGEST_QUOTE]) + cut


def _figures(played: Sequence[Played]) -> dict[str, object]:
    return {
        "cases": len(played),
        "passed": _passed(played),
        "calls_per_reply": _calls_per_reply(played),
        "seconds": round(_seconds(played), 2),
        "dollars": round(_dollars(played), 8),
    }


def _cells(played: Sequence[Played]) -> tuple[str, ...]:
    calls = _calls_per_reply(played)
    return (
        f"{_passed(played)}/{len(played)}",
        f"{calls:.2f}" if calls else "-",
        f"{_seconds(played):.1f}",
        money(_dollars(played)),
    )


def _passed(played: Sequence[Played]) -> int:
    return sum(not each.faults for each in played)


def _calls_per_reply(played: Sequence[Played]) -> float:
    """The mean over the situations in which the bot took a turn, or 0 if there were none."""
    calls = [each.outcome.calls for each in played if not each.situation.is_for_decider]
    return round(fmean(calls), 3) if calls else 0


def _seconds(played: Sequence[Played]) -> float:
    """The mean wait for the model in one situation."""
    return fmean(each.outcome.seconds for each in played) if played else 0


def _dollars(played: Sequence[Played]) -> float:
    return sum(each.outcome.dollars for each in played)
