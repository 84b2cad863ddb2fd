"""Sends requests to the Bot API. A failure says whether the request may have been carried out."""

import asyncio
import json
import logging
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from io import BytesIO
from pathlib import Path
from typing import Any

import httpx2

from tuppence.core.http import SendProgress, client_for
from tuppence.core.messenger import (
    LARGEST_DOWNLOAD,
    File,
    Migrated,
    Refused,
    TimeStamp,
    TryLater,
    Unavailable,
    Unknown,
)
from tuppence.telegram.raw import Json, Raw, narrow

DEADLINE = 30.0
TRANSFER_DEADLINE = 120.0
AT_ONCE = 32  # Requests queue here, not in httpx's pool, which scans its whole queue for every one.
# Refusals which mean that the bot can say nothing in a chat. A closed topic is not one, and
# neither is "not enough rights to send stickers".
MUTED = re.compile(
    "(?i)^forbidden|rights to send (text|a message)|administrator rights|chat not found"
    "|chat_(write_forb|restricted)"
)
CLOSED = re.compile("(?i)topic_(closed|deleted)|thread not found")
NOT_SERVED = "the Bot API server did not hand over the file; a self-hosted one needs --local"
NOT_SHARED = (
    "the Bot API server's folder cannot be read from here ({cause}); "
    "the bot must see it at the same path, and be allowed to read it"
)


class RequestFailed(Unavailable):
    """A request got no result. `outcome` says whether it may be tried again."""

    def __init__(self, outcome: TryLater | Refused | Unknown | Migrated) -> None:
        super().__init__(getattr(outcome, "reason", "the group became a supergroup"))
        self.outcome = outcome


class BadToken(RequestFailed):
    """Telegram does not know the token."""


class Conflict(RequestFailed):
    """Another poller or a webhook gets the updates."""


def given(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


class Api:
    """One bot's connection. Its methods raise only `Unavailable`.

    Making one loads the certificates, which takes a while.
    """

    def __init__(self, token: str, url: str, proxy: str | None) -> None:
        for name in ("httpx2", "httpcore2"):  # They would log the token, which is in every URL.
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._token = token
        self._secret = token.partition(":")[2]
        self._url = url
        self._client = client_for(url, proxy, timeout=httpx2.Timeout(None, connect=10))
        self._slots = asyncio.Semaphore(AT_ONCE)
        self.last_response: TimeStamp | None = None

    async def close(self) -> None:
        await self._client.aclose()

    async def call(self, method: str, /, **parameters: Any) -> Any:
        """Returns the result. A parameter may be a `File`, and one that is None is left out."""
        data, files = {}, {}
        for key, value in given(parameters).items():
            if isinstance(value, File):  # It goes in pieces: encrypting 50 MB would stall the loop.
                files[key] = narrow(value.name), BytesIO(value.content)
            else:
                data[key] = narrow(value if isinstance(value, str) else _as_json(value))
        deadline = TRANSFER_DEADLINE if files else DEADLINE + parameters.get("timeout", 0)
        path = f"bot{self._token}/{method}"
        response = await self._request("POST", path, deadline, data=data, files=files)
        answer = None
        with suppress(ValueError, RecursionError):  # A lone surrogate could not be stored.
            answer = json.loads(narrow(_as_json(response.json())), object_hook=Raw)
        match answer:
            case {"ok": True, "result": result}:
                with suppress(ValueError):
                    date = parsedate_to_datetime(response.headers.get("date", ""))
                    self.last_response = TimeStamp(date.timestamp(), time.monotonic())
                return result
            case {"parameters": {"migrate_to_chat_id": int(new)}}:
                raise RequestFailed(Migrated(parameters.get("chat_id", 0), new))
            case {"parameters": {"retry_after": int(seconds)}}:
                raise RequestFailed(TryLater("too many requests", seconds))
            case {"description": str(words)}:
                raise _failure(response.status_code, self._shown(words))
        reason = f"something on the way to Telegram answered {response.status_code}"
        was_stopped = response.status_code in (400, 401, 403, 404, 409)
        raise RequestFailed(TryLater(reason) if was_stopped else Unknown(reason))

    async def fetch(self, path: str) -> bytes:
        """Gets the file at a path that getFile gave."""
        if path.startswith("/"):  # A self-hosted server in local mode names a file on its disk.
            return await asyncio.to_thread(self._read_local, Path(path))
        response = await self._request("GET", f"file/bot{self._token}/{path}", TRANSFER_DEADLINE)
        if (status := response.status_code) != 200:
            raise Unavailable(NOT_SERVED if status == 404 else f"Telegram answered {status}")
        return response.content

    def _read_local(self, path: Path) -> bytes:
        """Reads a file from the server's folder, up to one byte more than a bot may download."""
        # A relay on another machine must not make us read, say, our own .env. A real server
        # keeps each bot's files in a folder that is named after its token.
        is_near = httpx2.URL(self._url).host in ("localhost", "127.0.0.1", "::1")
        if not is_near and self._secret not in str(path.resolve().parent):
            raise Unavailable("the Bot API server named a file outside its folder")
        try:
            with path.open("rb") as file:
                return file.read(LARGEST_DOWNLOAD + 1)
        except OSError as problem:  # The rest of it quotes the path, and with it the token.
            raise Unavailable(NOT_SHARED.format(cause=problem.strerror)) from None

    async def _request(self, verb: str, path: str, deadline: float, **body: Any) -> httpx2.Response:
        progress = SendProgress()
        try:
            async with self._slots, asyncio.timeout(deadline):
                return await self._client.request(
                    verb, f"{self._url}/{path}", extensions={"trace": progress.trace}, **body
                )
        except Exception as problem:
            reason = f"no answer from Telegram ({self._shown(str(problem) or repr(problem))})"
        # Out here it has no context, whose text could hold the token.
        raise RequestFailed(Unknown(reason) if progress.has_begun else TryLater(reason))

    def _shown(self, words: str) -> str:
        return " ".join(words.replace(self._secret, "[secret]").split())[:200]


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _failure(status: int, reason: str) -> RequestFailed:
    """Names an error of Telegram's own. Only the listed ones were certainly not carried out."""
    if status in (401, 404):
        return BadToken(TryLater("Telegram rejected the bot's token"))
    if status == 409:
        return Conflict(TryLater(reason))
    if status in (400, 403, 413):
        reason = reason.removeprefix("Bad Request: ")
        return RequestFailed(
            Refused(reason, bool(MUTED.search(reason)), bool(CLOSED.search(reason)))
        )
    return RequestFailed(Unknown(f"Telegram answered {status} ({reason})"))
