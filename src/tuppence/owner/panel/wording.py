"""How the panel writes numbers, and the sentences that several pages share."""

from tuppence.archive.charts import Call

MISSES = {
    "expired": "The chat was quiet for longer than the provider keeps a cache.",
    "provider": "The request extended the last one in good time, "
    "yet the provider did not reuse all of it.",
    "new epoch: first": "The conversation's first request: there was nothing to reuse.",
}


def number(value: float) -> str:
    return f"{value:,.0f}"


def counted(count: int, noun: str, plural: str = "") -> str:
    """Such as "1 call" or "2 calls"."""
    return f"{number(count)} {noun if count == 1 else plural or noun + 's'}"


def share(part: float, whole: float, *, guessed: bool = False) -> str:
    if not whole:
        return "–"
    return f"{'≈' if guessed else ''}{part / whole:.1%}"


def cached_share(call: Call) -> str:
    return share(call.reused, call.prompt, guessed=call.cached is None)


def why_missed(miss: str) -> str:
    return MISSES.get(miss) or f"A new epoch began: {miss.removeprefix('new epoch: ')}."
