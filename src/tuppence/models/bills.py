"""Reads what a call used and cost from its reply, in any wire format."""

import time
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import Any

from tuppence.core.log import log
from tuppence.models.catalog import Facts
from tuppence.models.json_values import dig, text_at
from tuppence.models.providers import Wire
from tuppence.models.types import Billed, Price, Usage

FLEX_SHARE = 0.5  # of the usual price
# OpenRouter may choose an upstream that costs more than the list says, but none costs this much.
DEAREST = Price(input=30, cache_read=30, cache_write=30, output=180, request=0.05)


def bill_in(body: Any, size: int, allowed: Usage, facts: Facts) -> Billed[None]:
    """The bill of a reply of `size` bytes, without any figure beyond what its request `allowed`.

    One broken counter could otherwise use up a month's budget.
    """
    usage = usage_in(body, unstated_output=min(size, allowed.output))
    if usage and (usage.prompt > allowed.prompt or usage.output > allowed.output):
        log.warning("%s reported %s, beyond the request's %s", facts.route.model, usage, allowed)
        # The context is measured by the prompt's count, so no guess may stand in for that.
        usage = None if usage.prompt > allowed.prompt else replace(usage, output=allowed.output)
    price = facts.price(time.time(), (usage or allowed).prompt)
    dollars = _openrouter_cost(body) if facts.route.wire is Wire.OPENROUTER else None
    if dollars and dollars > max(price.of(allowed), DEAREST.of(usage or allowed)):
        log.warning("%s reported an impossible cost of $%g", facts.route.model, dollars)
        dollars = None  # Its tokens are priced instead.
    tier = text_at(body, "service_tier", "usageMetadata.serviceTier")
    if usage and facts.has_flex and tier.lower() == "flex":
        dollars = at_flex(price, usage)
    return Billed(None, usage, dollars)


def at_flex(price: Price, usage: Usage) -> float:
    """The dollars of a call at the slower tier."""
    return FLEX_SHARE * (price.of(usage) - price.request) + price.request


def usage_in(body: Any, unstated_output: int = 0) -> Usage | None:
    """The tokens that a reply reports, or None if it reports none.

    `unstated_output` is assumed if it counts the prompt but not the output.
    """
    counts = dig(body, "usage", "usageMetadata")
    details = dig(counts, "prompt_tokens_details", "input_tokens_details")
    prompt = _count(counts, "prompt_tokens", "input_tokens", "promptTokenCount")
    cached = _count(
        body,
        "usage.prompt_cache_hit_tokens",
        "usage.prompt_tokens_details.cached_tokens",
        "usage.input_tokens_details.cached_tokens",
        "usage.cache_read_input_tokens",
        "usageMetadata.cachedContentTokenCount",
        "timings.cache_n",  # llama.cpp's
    )
    written = _count(details, "cache_write_tokens") or _count(counts, "cache_creation_input_tokens")
    read, written = cached or 0, written or 0
    if prompt is not None and details is None and "input_tokens" in counts:
        prompt += read + written  # Only Anthropic's count leaves the cache out.
    if not prompt or read > prompt:  # No prompt is empty: the relay did not count.
        return None
    if "promptTokenCount" in counts:
        cached = read  # Gemini leaves out a count that is zero.
    written = min(written, prompt - read)  # OpenRouter counts Gemini's new cache as read, too.

    thoughts = _count(counts, "thoughtsTokenCount") or 0
    output = _count(counts, "completion_tokens", "output_tokens", "candidatesTokenCount")
    # Some compatible servers count thinking in the total alone. It is billed as output.
    rest_of_total = (_count(counts, "total_tokens") or 0) - prompt
    spent = max((output or 0) + thoughts, rest_of_total)
    reasoning = thoughts or _count(
        counts,
        "completion_tokens_details.reasoning_tokens",
        "output_tokens_details.reasoning_tokens",
    )
    output = unstated_output if output is None and not spent else spent
    return Usage(prompt - read - written, cached, written, output, reasoning or 0)


def _openrouter_cost(body: Any) -> float | None:
    """The dollars that OpenRouter states, with the upstream's if the owner brought their key."""
    cost = _number(dig(body, "usage.cost"))
    if cost is None or not dig(body, "usage.is_byok"):
        return cost
    return cost + (_number(dig(body, "usage.cost_details.upstream_inference_cost")) or 0)


def _count(value: Any, *paths: str) -> int | None:
    number = _number(dig(value, *paths))
    return None if number is None else int(number)


def _number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        if 0 <= float(value) < inf:
            return float(value)
    return None
