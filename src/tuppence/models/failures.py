"""Tells from a reply whether the call failed, and how. The status leads, and words refine it."""

import json
import re
from typing import Any

from httpx2 import Response

from tuppence.models.json_values import dig, text_at
from tuppence.models.types import Failure

NO_MONEY = (
    "insufficient[_ ](user[_ ]|account )?(quota|balance|credit|funds)"
    "|(balance|credits?|quota) (is|are) (insufficient|depleted|not enough)"
    "|credit[_ ]balance|(spend|billing_hard)_limit|reached your specified|key limit exceeded"
    "|exceeded_current_quota|arrearage|perday|(余额|额度)(不足|已?(用尽|用完|耗尽))|欠费"
)
TOO_LARGE = "request.too.large"  # also for a limit per minute, which no wait would help with
# For a refusal whose status says nothing more. The first match counts.
WORDINGS = {
    # Groq's 400 for a garbled call. It quotes the model, so it goes first.
    "tool_use_failed": Failure.TRANSIENT,
    'content exists risk|content_(filter|policy)|moderation|flagged|"refusal"'
    "|data_inspection_failed|prohibited_content|sensitive.words|敏感(词|内容)": Failure.FILTER,
    NO_MONEY: Failure.NO_MONEY,
    "context.(length|size|window|limit)|(prompt|input) (is too long|length)"
    f"|number of tokens allowed|{TOO_LARGE}": Failure.OVERFLOW,
    # Even if it mentions the key: a new one would not help.
    "region|country|territory|user location|地区": Failure.REJECTED,
    "api.?key|credential|(invalid|expired) token|authenticat|令牌|密钥": Failure.BAD_KEY,
}
# What a status means, and the few wordings that may say otherwise.
STATUSES: dict[int, tuple[Failure, dict[str, Failure]]] = {
    401: (Failure.BAD_KEY, {NO_MONEY: Failure.NO_MONEY}),
    402: (Failure.NO_MONEY, {}),
    413: (Failure.OVERFLOW, {}),
    429: (Failure.TRANSIENT, {NO_MONEY: Failure.NO_MONEY, TOO_LARGE: Failure.OVERFLOW}),
    200: (Failure.TRANSIENT, WORDINGS),  # with an error in its body that names no status
}
# Why a model stopped, in any format's words.
BAD_STOPS = {
    "content_filter|refusal|safety|sensitive|prohibited|recitation|blocklist|spii": Failure.FILTER,
    "error|insufficient_system_resource|malformed_function_call": Failure.TRANSIENT,
    "model_context_window_exceeded": Failure.OVERFLOW,
}
RESULT_FIELDS = ("choices", "output", "content", "candidates", "data", "text", "answers")
# OpenRouter's own `message` is only "Provider returned error", so its upstream's words go first.
MESSAGE_FIELDS = ("metadata.raw", "message", "msg", "detail", "base_resp.status_msg")
PAGE_MARKUP = re.compile(r"<(script|style)\b.*?(</\1>|\Z)|<[^<>]*>", re.DOTALL | re.IGNORECASE)


def fault_in(response: Response, body: Any, has_images: bool) -> tuple[Failure, str] | None:
    """The class of the failure that a reply reports, and its words. None if it reports none."""
    status = response.status_code
    error = dig(body, "error", "choices.0.error") or body
    if response.is_success:
        if not _reports_an_error(body):
            return _bad_stop(body)
        code = dig(error, "code")
        status = code if code in range(400, 600) else 200
    words = words_of(error)
    if status >= 500 or status == 408 or (status == 429 and "retry-after" in response.headers):
        return Failure.TRANSIENT, words
    whole = words if isinstance(error, str) else json.dumps(error, ensure_ascii=False)
    about_images = {"image": Failure.BAD_IMAGE} if has_images else {}
    usual, wordings = STATUSES.get(status, (Failure.REJECTED, WORDINGS | about_images))
    return _first_match(wordings, whole) or usual, words


def wait_in(response: Response) -> float | None:
    """The seconds to wait that a reply asks for, in a header or, as Gemini does, in its body."""
    in_header = re.fullmatch(r"(\d+\.?\d*)", response.headers.get("retry-after", ""))
    found = in_header or re.search(r'"retryDelay": ?"(\d+\.?\d*)s', response.text)
    return float(found[1]) if found else None


def words_of(error: Any) -> str:
    """The part of an error's body that is meant for people."""
    if isinstance(error, str):
        return PAGE_MARKUP.sub(" ", error).strip() or "(no words)"
    return text_at(error, *MESSAGE_FIELDS) or json.dumps(error, ensure_ascii=False)


def stop_in(body: Any) -> str:
    """Why the model stopped, in its format's own word. Empty if the reply does not say."""
    paths = ("choices.0.finish_reason", "stop_reason", "candidates.0.finishReason")
    return text_at(body, *paths, "incomplete_details.reason", "status").lower()


def _reports_an_error(body: Any) -> bool:
    """Whether a 200 has an error, or a message in place of a result. A blank error is none."""
    if text_at(body, "error", "error.message", "choices.0.error.message"):
        return True
    return not dig(body, *RESULT_FIELDS) and bool(text_at(body, *MESSAGE_FIELDS))


def _bad_stop(body: Any) -> tuple[Failure, str] | None:
    if reason := dig(body, "promptFeedback.blockReason"):
        return Failure.FILTER, f"the prompt was blocked: {reason}"
    stop = stop_in(body)
    kind = _first_match(BAD_STOPS, stop)
    return (kind, f"the model stopped with {stop}") if kind else None


def _first_match(wordings: dict[str, Failure], text: str) -> Failure | None:
    return next((kind for said, kind in wordings.items() if re.search(said, text.lower())), None)
