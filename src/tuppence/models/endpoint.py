"""One configured model's connection: its key, headers and proxy, and the one place where failures get their class."""

import asyncio
import re
from collections.abc import Awaitable
from contextvars import ContextVar
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Generic, TypeVar

import httpx2

from tuppence.config.secrets import Secrets
from tuppence.config.settings import ModelSettings
from tuppence.core.errors import OwnerError
from tuppence.core.send_progress import SendProgress
from tuppence.models.catalog import facts_of
from tuppence.models.providers import Wire
from tuppence.models.replies import dig, fault_in, openrouter_cost_in, usage_in
from tuppence.models.types import FREE, UNACCOUNTED, Billed, Failure, ModelError, Price

T = TypeVar("T")
V = TypeVar("V")

DETAIL_LENGTH = 240
GATEWAY_TIMEOUTS = (504, 524)  # The model behind the gateway may have finished, and charged.
# With these in `extra_body`, a call could cost more than was reserved for it, or its bill could not be read.
RESERVED_FIELDS = (
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "model", "n", "stream"),
    *("generationConfig.maxOutputTokens", "generationConfig.candidateCount"),  # Gemini's
)


class _Exchange(SendProgress):
    """How far a call got, as the HTTP client saw it."""

    built = False
    response: httpx2.Response | None = None


_exchange: ContextVar[_Exchange] = ContextVar("exchange")


@dataclass(frozen=True)
class Reply(Generic[T]):
    value: T
    body: Any
    bill: Billed[None]

    def billed(self, value: V) -> Billed[V]:
        return Billed(value, self.bill.usage, self.bill.dollars)


class Endpoint:
    def __init__(self, key: str, settings: ModelSettings, secrets: Secrets) -> None:
        self.settings, self.facts, self._secrets = settings, facts_of(key, settings), secrets
        self.route = self.facts.route
        if reserved := [
            path for path in RESERVED_FIELDS if dig(settings.extra_body, path) is not None
        ]:
            raise OwnerError(
                f"`{key}.extra_body` sets `{reserved[0]}`, which the budget depends on; remove it."
            )
        if self.facts.needs_key:
            secrets.require(self.facts.key_variable, f"the API key for `{key}`")
        self.api_key = secrets.get(self.facts.key_variable) or "unset"
        self._headers = secrets.expand(settings.headers)
        if not all(
            text.isascii() and text.isprintable()
            for text in (self.api_key, *self._headers.values())
        ):
            raise OwnerError(
                f"The key or a header of `{key}` holds a character that is not plain ASCII; copy it anew."
            )
        secrets.protect_passwords_in(f"{settings.proxy} {settings.base_url}")
        try:
            self.http = httpx2.AsyncClient(
                proxy=settings.proxy,
                timeout=httpx2.Timeout(settings.deadline, connect=10),
                limits=httpx2.Limits(
                    max_keepalive_connections=32, keepalive_expiry=50
                ),  # Each request checks all.
                event_hooks={"request": [self._prepare], "response": [_keep]},
            )
        except (ValueError, httpx2.InvalidURL):
            raise OwnerError(
                f"The proxy for `{key}` is unusable; set `{key}.proxy` to http://… or socks5://…."
            ) from None

    async def _prepare(self, request: httpx2.Request) -> None:
        request.headers.update(self._headers)
        exchange = _exchange.get()
        exchange.built, exchange.response = True, None
        request.extensions["trace"] = exchange.trace

    async def attempt(self, call: Awaitable[T], has_images: bool = False) -> Reply[T]:
        """Awaits a call that uses `self.http`. Whatever goes wrong becomes a `ModelError`."""
        exchange = _Exchange()
        token = _exchange.set(exchange)
        try:
            async with asyncio.timeout(self.settings.deadline):
                value = await call
        except Exception as error:  # Three SDKs, each with errors of its own, also for a body that it cannot parse.
            if exchange.response is None:
                raise self._unanswered(exchange, error) from None
            _, bill = self._read(exchange.response, has_images)
            raise self.error(
                Failure.TRANSIENT, f"unreadable reply ({type(error).__name__})", bill
            ) from None
        finally:
            _exchange.reset(token)
            response, exchange.response = (
                exchange.response,
                None,
            )  # The request points back here, and is large.
        assert response is not None
        return Reply(value, *self._read(response, has_images))

    async def post(
        self, path: str, body: dict[str, Any], file: tuple[str, bytes, str] | None = None
    ) -> Reply[object]:
        """For the APIs that are one plain request. With a `file`, the body goes as a form."""
        url, body = self.route.url + path, body | self.settings.extra_body
        is_gemini = self.route.provider.wire is Wire.GEMINI
        headers = (
            {"x-goog-api-key": self.api_key}
            if is_gemini
            else {"Authorization": f"Bearer {self.api_key}"}
        )
        if file:
            return await self.attempt(
                self.http.post(url, headers=headers, data=body, files={"file": file})
            )
        return await self.attempt(self.http.post(url, headers=headers, json=body))

    def error(
        self, kind: Failure, detail: str, bill: Billed[None], retry_after: float | None = None
    ) -> ModelError:
        line = " ".join(self._secrets.redact(detail).split())[:DETAIL_LENGTH]
        return ModelError(kind, f"{self.settings.model}: {line}", bill, retry_after, said=line)

    def _read(self, response: httpx2.Response, has_images: bool) -> tuple[Any, Billed[None]]:
        try:
            body = response.json()
        except ValueError:
            body = response.text
        dollars = openrouter_cost_in(body) if self.route.provider.wire is Wire.OPENROUTER else None
        bill = Billed(None, usage_in(body), dollars)
        if fault := fault_in(response.status_code, body, has_images):
            may_have_worked = response.is_success or response.status_code in GATEWAY_TIMEOUTS
            bill = bill if may_have_worked else FREE
            raise self.error(fault.kind, fault.detail, bill, _retry_after(response, body)) from None
        return body, bill

    def _unanswered(self, exchange: _Exchange, error: BaseException) -> ModelError:
        cause: BaseException | None = error
        while cause and not isinstance(cause, httpx2.RequestError | TimeoutError):
            cause = cause.__cause__
        detail = f"{type(cause or error).__name__} {cause or error}"
        kind = (
            Failure.TRANSIENT if exchange.built or cause else Failure.REJECTED
        )  # The library would not build it.
        return self.error(kind, detail, UNACCOUNTED if exchange.has_begun else FREE)


class Service:
    """What every kind of model has in common: `Metered`."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.name = endpoint.settings.model
        where = sha256(endpoint.route.url.encode()).hexdigest()[:8]  # It may hold a password.
        self.account = f"{self.name} {endpoint.facts.key_variable} {where}"
        self.deadline = endpoint.settings.deadline
        self.calls_per_day = endpoint.settings.calls_per_day

    def price(self, at: float, prompt_tokens: int = 0) -> Price:
        return self.endpoint.facts.price(at, prompt_tokens)


async def _keep(response: httpx2.Response) -> None:
    await response.aread()
    _exchange.get().response = response


def _retry_after(response: httpx2.Response, body: Any) -> float | None:
    in_body = re.search(r"'retryDelay': '([\d.]+)s'", str(dig(body, "error.details")))
    seconds = response.headers.get("retry-after") or (in_body[1] if in_body else "")
    return float(seconds) if re.fullmatch(r"\d+(\.\d+)?", seconds) else None
