"""Tells from a reply whether the call failed, and guesses the class of the failure.

It reads the body as it arrived, since the libraries class errors by their status alone.
"""

import json
import re
from dataclasses import dataclass
from typing import Any

from tuppence.models.bodies import ANSWER_FIELDS
from tuppence.models.json_values import dig, error_in, text_at
from tuppence.models.types import Failure

# The first match wins, whatever the status: an empty account may be a 400, an overflow a 429.
WORDINGS = {
    # Groq's 400 for a garbled call. It quotes the model, so it goes first.
    Failure.TRANSIENT: ("tool_use_failed",),
    Failure.FILTER: (
        "content exists risk",
        "content_(filter|policy)",
        "moderation",
        "flagged",
        "data_inspection_failed",
        "prohibited_content",
        '"refusal"',
        "sensitive[_ ]words",
        "敏感(词|内容)",
    ),
    Failure.NO_MONEY: (
        "insufficient[_ ](user[_ ]|account )?(quota|balance|credit|funds)",
        "(balance|credits?|quota) (is|are) (insufficient|depleted|not enough)",
        "credit[_ ]balance",
        "(spend|billing_hard)_limit",
        "reached your specified",
        "key limit exceeded",
        "exceeded_current_quota",
        "arrearage",
        "perday",
        "(余额|额度)(不足|已?(用尽|用完|耗尽))",
        "欠费",
    ),
    Failure.OVERFLOW: (
        "context[_ ](length|size|window|limit)",
        "(prompt|input) (is too long|length)",
        "number of tokens allowed",
        "request[_ ]too[_ ]large",  # also for a limit per minute, which no wait would help with
    ),
    Failure.BAD_KEY: ("api_key_invalid", "invalid_api_key", "authentication_error"),
}
ABOUT_THE_KEY = r"api[ _-]?key|\b(key|credentials?)\b|(invalid|expired) token|authenticat|令牌|密钥"
ABOUT_THE_PLACE = r"\b(regions?|country|countries|territory|location)\b|地区"
STATUSES = {
    401: Failure.BAD_KEY,
    402: Failure.NO_MONEY,
    408: Failure.TRANSIENT,
    413: Failure.OVERFLOW,
    429: Failure.TRANSIENT,
}
BAD_STOPS = {
    "content_filter": Failure.FILTER,
    "refusal": Failure.FILTER,
    "safety": Failure.FILTER,
    "sensitive": Failure.FILTER,
    "image_safety": Failure.FILTER,
    "prohibited_content": Failure.FILTER,
    "recitation": Failure.FILTER,
    "blocklist": Failure.FILTER,
    "spii": Failure.FILTER,
    "error": Failure.TRANSIENT,
    "insufficient_system_resource": Failure.TRANSIENT,
    "malformed_function_call": Failure.TRANSIENT,
    "model_context_window_exceeded": Failure.OVERFLOW,
}
# OpenRouter's own `message` is only "Provider returned error", so its upstream's words go first.
MESSAGE_FIELDS = ("metadata.raw", "message", "msg", "detail", "base_resp.status_msg")
PAGE_MARKUP = re.compile(r"<(script|style)\b.*?(</\1>|\Z)|<[^<>]*>", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True)
class Fault:
    kind: Failure
    said: str  # with the HTTP status, and not yet redacted


def fault_in(status: int, body: Any, has_images: bool) -> Fault | None:
    """What went wrong according to this reply, or None if it reports no failure."""
    error = error_in(body) or _bare_error(body)
    if status < 300 and error is None:
        return _bad_stop(status, body)
    error = error or body
    if status < 300:
        code = dig(error, "code")
        meant = code if isinstance(code, int) and 400 <= code < 600 else 500
    else:
        meant = status
    return Fault(_class_of(meant, error, has_images), f"HTTP {status}: {words_of(error)}")


def words_of(error: Any) -> str:
    """The part of an error's body that is meant for people."""
    if isinstance(error, str):
        return PAGE_MARKUP.sub(" ", error).strip() or "(no words)"
    return text_at(error, *MESSAGE_FIELDS) or json.dumps(error, ensure_ascii=False)


def stop_in(body: Any) -> str:
    """Why the model stopped, in its format's own word. Empty if the reply does not say."""
    paths = ("choices.0.finish_reason", "stop_reason", "candidates.0.finishReason")
    return text_at(body, *paths, "incomplete_details.reason", "status").lower()


def _bare_error(body: Any) -> Any:
    """The body, if it has only a code and a message. Some relays send that with status 200."""
    has_code = dig(body, "code", "success", "base_resp") is not None
    has_result = dig(body, *ANSWER_FIELDS, "data", "text", "answers")
    return body if has_code and not has_result and text_at(body, *MESSAGE_FIELDS) else None


def _class_of(status: int, error: Any, has_images: bool) -> Failure:
    whole = words_of(error) if isinstance(error, str) else json.dumps(error, ensure_ascii=False)
    text = whole.lower()
    if status == 403 and re.search(ABOUT_THE_PLACE, words_of(error), re.IGNORECASE):
        return Failure.REJECTED  # even if it mentions the key: a new one would not help
    for kind, wordings in WORDINGS.items():
        if re.search("|".join(wordings), text):
            return kind
    if status == 403 and re.search(ABOUT_THE_KEY, text):
        return Failure.BAD_KEY
    if status in STATUSES:
        return STATUSES[status]
    if has_images and status <= 500 and "image" in text:
        return Failure.BAD_IMAGE
    return Failure.TRANSIENT if status >= 500 else Failure.REJECTED


def _bad_stop(status: int, body: Any) -> Fault | None:
    if reason := dig(body, "promptFeedback.blockReason"):
        return Fault(Failure.FILTER, f"HTTP {status}: the prompt was blocked: {reason}")
    stop = stop_in(body)
    if stop in BAD_STOPS:
        return Fault(BAD_STOPS[stop], f"HTTP {status}: the model stopped with {stop}")
    return None
