"""Requests to the Bot API. Each has a deadline, and each failure says whether the request may have been carried out."""

import asyncio
import logging
import re
import warnings
from collections.abc import Awaitable
from datetime import timedelta
from typing import Any

import httpx2
from telegram import Bot, error
from telegram.warnings import PTBUserWarning

from tuppence.core.messenger import Migrated, Refused, TryLater, Unavailable, Unknown
from tuppence.core.send_progress import SendProgress
from tuppence.telegram.transport import Transport, send_progress
from tuppence.telegram.words import Json

DEADLINE = 30.0
TRANSFER_DEADLINE = 120.0
AT_ONCE = 32  # Requests queue here, not in httpx's pool, which scans its whole queue for every one.
CLIENT_ERRORS = (error.BadRequest, error.Forbidden, error.InvalidToken, error.Conflict)
# Not "not enough rights to send stickers", nor a closed topic: the bot can still speak in that chat.
MUTED = re.compile(
    r"rights to send (text|a message)|administrator rights|chat not found|chat_(write_forb|restricted)"
)


class RequestFailed(Unavailable):
    def __init__(self, outcome: TryLater | Refused | Unknown | Migrated) -> None:
        super().__init__(
            "the group became a supergroup" if isinstance(outcome, Migrated) else outcome.reason
        )
        self.outcome = outcome


class BadToken(RequestFailed):
    """Telegram does not know the token."""


class Conflict(RequestFailed):
    """Another poller or a webhook gets the updates."""


class Api:
    """Its methods raise only `RequestFailed`. Making one loads the certificates, which takes a while."""

    def __init__(self, token: str, url: str, proxy: str | None) -> None:
        # The libraries log the token, which is in every URL, and whole messages; and they advise against raw calls.
        for name in ("telegram", "httpx2", "httpcore2"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        warnings.filterwarnings("ignore", category=PTBUserWarning)
        self._secret = re.compile(
            re.escape(token.partition(":")[2]), re.IGNORECASE
        )  # The library lower-cases errors.
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._http = Transport(proxy)
        self._bot = Bot(token, f"{url}/bot", f"{url}/file/bot", self._http, self._http)

    @property
    def busy(self) -> bool:
        return self._slots.locked()

    async def call(
        self, method: str, parameters: Json | None = None, *, upload: bool = False
    ) -> Any:
        async with self._slots:
            deadline = TRANSFER_DEADLINE if upload else DEADLINE
            return await self._attempt(self._bot.do_api_request(method, parameters), deadline)

    async def long_poll(self, parameters: Json) -> Any:
        return await self._attempt(
            self._bot.do_api_request("getUpdates", parameters), parameters["timeout"] + DEADLINE
        )

    async def fetch(self, path: str) -> Any:
        async with self._slots:
            return await self._attempt(
                self._http.retrieve(f"{self._bot.base_file_url}/{path}"), TRANSFER_DEADLINE
            )

    async def close(self) -> None:
        await self._http.shutdown()

    async def _attempt(self, request: Awaitable[Any], deadline: float) -> Any:
        send_progress.set(SendProgress())
        try:
            async with asyncio.timeout(deadline):
                return await request
        except TimeoutError:
            reason = f"no answer from Telegram in {deadline:g} s"
            failure = RequestFailed(
                Unknown(reason) if send_progress.get().has_begun else TryLater(reason)
            )
        except Exception as problem:
            failure = self._classify(problem)
        raise failure  # Out here it has no context, whose text could hold the token.

    def _classify(self, problem: Exception) -> RequestFailed:
        """Lists what certainly was not carried out. All else may have been."""
        if isinstance(
            problem.__cause__, error.InvalidToken | httpx2.RequestError
        ):  # The library's wrapping says less.
            problem = problem.__cause__
        said = str(problem).partition(". Parsing the server response")[0] or type(problem).__name__
        reason = " ".join(self._secret.sub("[secret]", said).split())[:200]
        match problem:
            case error.ChatMigrated(new_chat_id=new):
                return RequestFailed(Migrated(0, new))  # The caller knows the old id.
            case error.RetryAfter(retry_after=wait):
                return RequestFailed(
                    TryLater(reason, wait.total_seconds() if isinstance(wait, timedelta) else wait)
                )
            case _ if not send_progress.get().has_begun:
                return RequestFailed(TryLater(f"cannot reach Telegram ({reason})"))
            case _ if (
                isinstance(problem, CLIENT_ERRORS) and problem.__cause__
            ):  # not JSON, so not Telegram's verdict
                return RequestFailed(
                    TryLater(f"something on the way to Telegram answered {reason}")
                )
            case error.InvalidToken():
                return BadToken(TryLater("Telegram rejected the bot's token"))
            case error.Conflict():
                return Conflict(TryLater(reason))
            case error.Forbidden():
                return RequestFailed(Refused(reason, muted=True))
            case error.BadRequest():
                return RequestFailed(Refused(reason, muted=bool(MUTED.search(reason.lower()))))
        return RequestFailed(Unknown(f"no proper answer from Telegram ({reason})"))
