"""Sends requests to the Bot API. A failure says whether the request may have been carried out."""

import asyncio
import logging
import re
import stat
import warnings
from collections.abc import Awaitable
from datetime import timedelta
from pathlib import Path
from typing import Any

import httpx2
from telegram import Bot, error
from telegram.warnings import PTBUserWarning

from tuppence.core.messenger import (
    LARGEST_DOWNLOAD,
    Migrated,
    Refused,
    TimeStamp,
    TryLater,
    Unavailable,
    Unknown,
)
from tuppence.core.send_progress import SendProgress
from tuppence.telegram.transport import Transport, send_progress
from tuppence.telegram.words import Json

DEADLINE = 30.0
TRANSFER_DEADLINE = 120.0
AT_ONCE = 32  # Requests queue here, not in httpx's pool, which scans its whole queue for every one.
CLIENT_ERRORS = (error.BadRequest, error.Forbidden, error.InvalidToken, error.Conflict)
# Refusals which mean that the bot can say nothing in a chat. A closed topic is not one, and
# neither is "not enough rights to send stickers".
MUTED = re.compile(
    r"rights to send (text|a message)|administrator rights|chat not found"
    r"|chat_(write_forb|restricted)",
    re.IGNORECASE,
)
NOT_SERVED = "the Bot API server did not hand over the file; a self-hosted one needs --local"
NOT_SHARED = (
    "the Bot API server's folder cannot be read from here ({cause}); "
    "the bot must see it at the same path, and be allowed to read it"
)


class RequestFailed(Unavailable):
    """A request got no result. `outcome` says whether it may be tried again."""

    def __init__(self, outcome: TryLater | Refused | Unknown | Migrated) -> None:
        moved = "the group became a supergroup"
        super().__init__(moved if isinstance(outcome, Migrated) else outcome.reason)
        self.outcome = outcome


class BadToken(RequestFailed):
    """Telegram does not know the token."""


class Conflict(RequestFailed):
    """Another poller or a webhook gets the updates."""


class Api:
    """One bot's connection. Its methods raise only `RequestFailed`.

    Making one loads the certificates, which takes a while.
    """

    def __init__(self, token: str, url: str, proxy: str | None) -> None:
        # The libraries would log whole messages, and the token, which is in every URL.
        for name in ("telegram", "httpx2", "httpcore2"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        warnings.filterwarnings("ignore", category=PTBUserWarning)  # advice against raw calls
        # The library changes the case of error messages.
        self._secret = re.compile(re.escape(token.partition(":")[2]), re.IGNORECASE)
        self._is_on_this_machine = httpx2.URL(url).host in ("localhost", "127.0.0.1", "::1")
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._http = Transport(url, proxy)
        self._bot = Bot(token, f"{url}/bot", f"{url}/file/bot", self._http, self._http)

    @property
    def busy(self) -> bool:
        """Whether a new request would have to wait."""
        return self._slots.locked()

    @property
    def last_response(self) -> TimeStamp | None:
        return self._http.last_response

    async def call(
        self, method: str, parameters: Json | None = None, *, upload: bool = False
    ) -> Any:
        async with self._slots:
            deadline = TRANSFER_DEADLINE if upload else DEADLINE
            return await self._attempt(self._bot.do_api_request(method, parameters), deadline)

    async def long_poll(self, parameters: Json) -> Any:
        """Calls getUpdates. It takes no slot, so posts cannot hold it up."""
        request = self._bot.do_api_request("getUpdates", parameters)
        return await self._attempt(request, parameters["timeout"] + DEADLINE)

    async def fetch(self, path: str) -> bytes:
        """Gets the file at a path that getFile gave."""
        if path.startswith("/"):  # A self-hosted server in local mode names a file on its disk.
            return await asyncio.to_thread(self._read_local, Path(path))
        async with self._slots:
            request = self._http.retrieve(f"{self._bot.base_file_url}/{path}")
            try:
                return bytes(await self._attempt(request, TRANSFER_DEADLINE))
            except BadToken:  # The library takes any 404 for that, but getFile has just worked.
                raise RequestFailed(Refused(NOT_SERVED)) from None

    def _read_local(self, path: Path) -> bytes:
        """Reads a file from the server's folder, up to one byte more than a bot may download."""
        try:
            path = path.resolve()
            # A relay on another machine must not make us read, say, our own .env. A real server
            # keeps each bot's files in a folder that is named after its token.
            if not self._is_on_this_machine and not self._secret.search(str(path.parent)):
                raise RequestFailed(Refused("the Bot API server named a file outside its folder"))
            if stat.S_ISREG(path.stat().st_mode):
                with path.open("rb") as file:
                    return file.read(LARGEST_DOWNLOAD + 1)
            cause = "not a file"
        except OSError as problem:
            cause = str(problem.strerror)  # The rest quotes the path, and with it the token.
        raise RequestFailed(Refused(NOT_SHARED.format(cause=cause)))

    async def close(self) -> None:
        await self._http.shutdown()

    async def _attempt(self, request: Awaitable[Any], deadline: float) -> Any:
        progress = SendProgress()
        send_progress.set(progress)
        try:
            async with asyncio.timeout(deadline):
                return await request
        except TimeoutError:
            reason = f"no answer from Telegram in {deadline:g} s"
            failure = RequestFailed(Unknown(reason) if progress.has_begun else TryLater(reason))
        except Exception as problem:
            failure = self._classify(problem, progress)
        raise failure  # Out here it has no context, whose text could hold the token.

    def _classify(self, problem: Exception, progress: SendProgress) -> RequestFailed:
        """Names the failure. Only the listed ones were certainly not carried out."""
        if isinstance(problem.__cause__, error.InvalidToken | httpx2.RequestError):
            problem = problem.__cause__  # The library's wrapper says less.
        said = str(problem).partition(". Parsing the server response")[0] or type(problem).__name__
        reason = " ".join(self._secret.sub("[secret]", said).split())[:200]
        match problem:
            case error.ChatMigrated(new_chat_id=new):
                return RequestFailed(Migrated(0, new))  # The caller knows the old id.
            case error.RetryAfter(retry_after=wait):
                seconds = wait.total_seconds() if isinstance(wait, timedelta) else wait
                return RequestFailed(TryLater(reason, seconds))
            case _ if not progress.has_begun:
                return RequestFailed(TryLater(f"cannot reach Telegram ({reason})"))
            case _ if isinstance(problem, CLIENT_ERRORS) and problem.__cause__:
                # The answer was not JSON, so it was not Telegram's.
                reason = f"something on the way to Telegram answered {reason}"
                return RequestFailed(TryLater(reason))
            case error.InvalidToken():
                return BadToken(TryLater("Telegram rejected the bot's token"))
            case error.Conflict():
                return Conflict(TryLater(reason))
            case error.Forbidden():
                return RequestFailed(Refused(reason, muted=True))
            case error.BadRequest():
                return RequestFailed(Refused(reason, muted=bool(MUTED.search(reason))))
        return RequestFailed(Unknown(f"no proper answer from Telegram ({reason})"))
