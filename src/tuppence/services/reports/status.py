"""What was spent, and what it bought."""

from dataclasses import dataclass
from math import inf

from tuppence.archive.database import Database
from tuppence.archive.figures import reports
from tuppence.archive.figures.reports import Sums
from tuppence.archive.figures.scope import Scope
from tuppence.archive.ledger import CallPurpose


@dataclass(frozen=True)
class Figures:
    """The totals of a period. A ratio is None while there is nothing to divide by."""

    dollars: float
    by_purpose: dict[str, float]
    replies: int
    dollars_per_reply: float | None  # with summaries, the decider and all else
    calls: int
    failures: int
    calls_per_turn: float | None
    prompt_tokens: int
    output_tokens: int
    hit_rate: float | None  # of the conversations' requests; the others are not meant to be cached
    hit_rate_estimated: bool
    decider_calls: int
    decider_failures: int

    @property
    def hits(self) -> str:
        """The hit rate as text."""
        if self.hit_rate is None:
            return "-"
        mark = "≈" if self.hit_rate_estimated else ""
        return f"{mark}{self.hit_rate:.1%}"


def figures(db: Database, chat: int | None = None, since: float = 0, until: float = inf) -> Figures:
    """Adds up the ledger, for one chat or for all.

    Without `since` it reads the whole ledger, which is too slow for a running bot's event loop.
    """
    scope = Scope(chat, since, until)
    sums = reports.sums(db, scope)
    replies = reports.replies(db, scope)
    everything = _added(*sums.values())
    decider = sums.get(CallPurpose.DECIDER, Sums())
    talk = _added(sums.get(CallPurpose.REPLY, Sums()), sums.get(CallPurpose.UNPROMPTED, Sums()))
    return Figures(
        dollars=everything.dollars,
        by_purpose={purpose: each.dollars for purpose, each in sums.items()},
        replies=replies,
        dollars_per_reply=everything.dollars / replies if replies else None,
        calls=everything.calls,
        failures=everything.failures,
        calls_per_turn=talk.calls / talk.turns if talk.turns else None,
        prompt_tokens=everything.prompt,
        output_tokens=everything.output,
        hit_rate=talk.cached / talk.prompt if talk.prompt else None,
        hit_rate_estimated=talk.unreported > 0,
        decider_calls=decider.calls,
        decider_failures=decider.failures,
    )


def _added(*sums: Sums) -> Sums:
    return Sums(*map(sum, zip(*sums, strict=True)))
