"""Reads a provider's reply for its bill and its faults.

Both come from the body as it arrived, since libraries turn a missing count into zero and class errors by status.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from tuppence.models.types import Failure, Usage

# The first match wins, whatever the status: an empty account may be a 400 or a 429, an overflow a 500.
WORDINGS = {
    Failure.TRANSIENT: r"tool_use_failed",  # Groq's 400 for a garbled call. It quotes the model, so it goes first.
    Failure.FILTER: r"content exists risk|content_(filter|policy)|moderation|flagged|data_inspection_failed"
    r'|prohibited_content|"refusal"',
    Failure.NO_MONEY: r"insufficient[_ ](quota|balance|credits)|credit[_ ]balance|spend_limit|reached your specified"
    r"|billing_hard_limit|key limit exceeded|perday",
    Failure.OVERFLOW: r"context[_ ](length|size|window|limit)|prompt (is too long|length)|number of tokens allowed",
    Failure.BAD_KEY: r"api_key_invalid|invalid_api_key|authentication_error",
}
STATUSES = {
    401: Failure.BAD_KEY,
    402: Failure.NO_MONEY,
    403: Failure.BAD_KEY,
    408: Failure.TRANSIENT,
    413: Failure.OVERFLOW,
    429: Failure.TRANSIENT,
}
STOPS = {
    Failure.FILTER: {
        "content_filter",
        "refusal",
        "safety",
        "image_safety",
        "prohibited_content",
        "blocklist",
        "spii",
    },
    Failure.TRANSIENT: {"error", "insufficient_system_resource", "malformed_function_call"},
    Failure.OVERFLOW: {"model_context_window_exceeded"},
}


@dataclass(frozen=True)
class Fault:
    kind: Failure
    detail: str


def dig(value: Any, *paths: str) -> Any:
    """What lies at the first of these dotted paths that leads anywhere, else None."""
    for path in paths:
        found = value
        try:
            for part in path.split("."):
                found = found[int(part) if part.isdigit() else part]
        except (LookupError, TypeError):
            continue
        if found is not None:
            return found
    return None


def fault_in(status: int, body: Any, has_images: bool) -> Fault | None:
    error = dig(body, "error", "choices.0.error")
    if status < 300 and not error:
        return _bad_stop(body)
    error = error or body
    if status < 300:
        code = dig(error, "code")
        status = code if isinstance(code, int) and 400 <= code < 600 else 500
    text = json.dumps(error).lower()
    kind = next(
        (kind for kind, wording in WORDINGS.items() if re.search(wording, text)),
        STATUSES.get(status),
    )
    if kind is None and has_images and status <= 500 and "image" in text:
        kind = Failure.BAD_IMAGE
    kind = kind or (Failure.TRANSIENT if status >= 500 else Failure.REJECTED)
    said = (
        dig(error, "metadata.raw", "message") or error
    )  # OpenRouter's own message is "Provider returned error".
    return Fault(kind, f"HTTP {status}: {said}")


def _bad_stop(body: Any) -> Fault | None:
    if reason := dig(body, "promptFeedback.blockReason"):
        return Fault(Failure.FILTER, f"the prompt was blocked: {reason}")
    stop = dig(
        body,
        "choices.0.finish_reason",
        "stop_reason",
        "candidates.0.finishReason",
        "incomplete_details.reason",
    )
    kind = next((kind for kind, stops in STOPS.items() if str(stop).lower() in stops), None)
    return Fault(kind, f"the model stopped with {stop}") if kind else None


def usage_in(body: Any) -> Usage | None:
    def count(*paths: str) -> int | None:
        value = dig(body, *paths)
        return int(value) if isinstance(value, int | float) and value >= 0 else None

    if prompt := count("usageMetadata.promptTokenCount"):
        hits = (
            count("usageMetadata.cachedContentTokenCount") or 0
        )  # Gemini leaves out every count that is zero.
        thoughts = count("usageMetadata.thoughtsTokenCount") or 0
        return Usage(
            prompt - hits,
            hits,
            0,
            (count("usageMetadata.candidatesTokenCount") or 0) + thoughts,
            thoughts,
        )

    prompt = count("usage.prompt_tokens", "usage.input_tokens")
    cached = count(
        "usage.prompt_cache_hit_tokens",
        "usage.prompt_tokens_details.cached_tokens",
        "usage.input_tokens_details.cached_tokens",
        "usage.cache_read_input_tokens",
        "timings.cache_n",
    )
    written = count(
        "usage.prompt_tokens_details.cache_write_tokens",
        "usage.input_tokens_details.cache_write_tokens",
        "usage.cache_creation_input_tokens",
    )
    reused = (cached or 0) + (written or 0)
    if (
        prompt is None or not prompt + reused
    ):  # No prompt is empty: a relay's zeros mean that it did not count.
        return None
    fresh = (
        prompt if dig(body, "type") == "message" else max(prompt - reused, 0)
    )  # Anthropic's are disjoint already.
    output = count("usage.completion_tokens", "usage.output_tokens") or 0
    # Some compatible servers, Gemini's among them, count thinking in the total alone. It is billed as output.
    output = max(output, (count("usage.total_tokens") or 0) - fresh - reused)
    reasoning = count(
        "usage.completion_tokens_details.reasoning_tokens",
        "usage.output_tokens_details.reasoning_tokens",
    )
    return Usage(fresh, cached, written or 0, output, reasoning or 0)


def openrouter_cost_in(body: Any) -> float | None:
    cost = dig(body, "usage.cost")
    if not isinstance(cost, int | float):
        return None
    upstream = dig(body, "usage.is_byok") and dig(
        body, "usage.cost_details.upstream_inference_cost"
    )
    return float(cost + (upstream or 0))
