"""Reads what a call used and cost from its reply, and bounds that by what the request allowed.

It reads the body as it arrived, since the libraries turn a missing count into zero.
"""

import logging
import math
from dataclasses import replace
from typing import Any

from tuppence.models.json_values import dig
from tuppence.models.types import Billed, Price, Usage

log = logging.getLogger(__name__)

# OpenRouter may choose an upstream that costs more than the list says, but none costs this much.
DEAREST = Price(input=30, cache_read=30, cache_write=30, output=180, request=0.05)


def usage_in(body: Any, unstated_output: int = 0) -> Usage | None:
    """The tokens that a reply reports, or None if it reports none.

    `unstated_output` is assumed if it counts the prompt but not the output.
    """
    if prompt := _count(body, "usageMetadata.promptTokenCount"):
        return _gemini_usage(body["usageMetadata"], prompt, unstated_output)
    prompt = _count(body, "usage.prompt_tokens", "usage.input_tokens")
    cached = _count(
        body,
        "usage.prompt_cache_hit_tokens",
        "usage.prompt_tokens_details.cached_tokens",
        "usage.input_tokens_details.cached_tokens",
        "usage.cache_read_input_tokens",
        "timings.cache_n",
    )
    written = _count(
        body,
        "usage.prompt_tokens_details.cache_write_tokens",
        "usage.input_tokens_details.cache_write_tokens",
        "usage.cache_creation_input_tokens",
    )
    reused = (cached or 0) + (written or 0)
    if prompt is None or prompt + reused == 0:  # No prompt is empty: the relay did not count.
        return None
    # Anthropic's `input_tokens` leaves the cache out. Every other format includes it.
    includes_cache = dig(body, "usage.prompt_tokens", "usage.input_tokens_details") is not None
    fresh = max(prompt - reused, 0) if includes_cache else prompt

    output = _count(body, "usage.completion_tokens", "usage.output_tokens")
    # Some compatible servers count thinking in the total alone. It is billed as output.
    rest_of_total = (_count(body, "usage.total_tokens") or 0) - fresh - reused
    if rest_of_total > (output or 0):
        output = rest_of_total
    reasoning = _count(
        body,
        "usage.completion_tokens_details.reasoning_tokens",
        "usage.output_tokens_details.reasoning_tokens",
    )
    output = unstated_output if output is None else output
    return Usage(fresh, cached, written or 0, output, reasoning or 0)


def _gemini_usage(counts: Any, prompt: int, unstated_output: int) -> Usage:
    """Gemini leaves out every count that is zero."""
    cached = _count(counts, "cachedContentTokenCount") or 0
    thoughts = _count(counts, "thoughtsTokenCount") or 0
    output = (_count(counts, "candidatesTokenCount") or 0) + thoughts
    return Usage(max(prompt - cached, 0), cached, 0, output or unstated_output, thoughts)


def openrouter_cost_in(body: Any) -> float | None:
    """The dollars that OpenRouter states, with the upstream's if the owner brought their key."""
    cost = _number(dig(body, "usage.cost"))
    if cost is None or not dig(body, "usage.is_byok"):
        return cost
    return cost + (_number(dig(body, "usage.cost_details.upstream_inference_cost")) or 0)


def bounded(bill: Billed[None], allowed: Usage, price: Price, model: str) -> Billed[None]:
    """The bill without any figure that the request cannot have led to. Each such one is logged.

    One broken counter could otherwise use up a month's budget.
    """

    def doubt(figure: str, most: str) -> None:
        log.warning("%s reported %s, but the request allowed at most %s", model, figure, most)

    usage = bill.usage
    if usage and usage.prompt > allowed.prompt:
        doubt(f"{usage.prompt} prompt tokens", str(allowed.prompt))
        usage = None  # The context is measured by this count, so no guess may stand in for it.
    if usage and usage.output > allowed.output:
        doubt(f"{usage.output} output tokens", str(allowed.output))
        usage = replace(usage, output=allowed.output)
    if usage:
        usage = replace(usage, reasoning=min(usage.reasoning, usage.output))

    dollars = bill.dollars
    worst = price.of(allowed)
    if dollars and dollars > max(worst, DEAREST.of(usage or allowed)):
        doubt(f"a cost of ${dollars:g}", f"${worst:g}")
        dollars = None  # Its tokens are priced instead.
    return Billed(None, usage, dollars)


def _count(value: Any, *paths: str) -> int | None:
    """The first count at one of these paths."""
    numbers = (_number(dig(value, path)) for path in paths)
    return next((int(number) for number in numbers if number is not None), None)


def _number(value: Any) -> float | None:
    """A count or an amount, which relays also write as text."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and number >= 0 else None
