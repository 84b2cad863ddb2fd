"""Sends the Telegram library's requests with the models' HTTP client, so proxies work alike.

The library's own client crashes on an IPv6 network in NO_PROXY, and cannot say whether a failed
request had left.
"""

import time
from contextlib import suppress
from contextvars import ContextVar
from email.utils import parsedate_to_datetime

import httpx2
from telegram.request import BaseRequest, RequestData

from tuppence.core.messenger import TimeStamp
from tuppence.core.proxies import client_for
from tuppence.core.send_progress import SendProgress

send_progress: ContextVar[SendProgress] = ContextVar("send_progress")
"""The progress of the request that the current task is making."""


class Transport(BaseRequest):
    read_timeout = None  # The caller has one deadline for the whole request.

    def __init__(self, url: str, proxy: str | None) -> None:
        self._client = client_for(url, proxy, timeout=httpx2.Timeout(None, connect=10))
        self.last_response: TimeStamp | None = None

    async def initialize(self) -> None:
        """It is ready once made."""

    async def shutdown(self) -> None:
        await self._client.aclose()

    async def do_request(
        self,
        url: str,
        method: str,
        request_data: RequestData | None = None,
        *_: object,
        **_timeouts: object,
    ) -> tuple[int, bytes]:
        response = await self._client.request(
            method,
            url,
            data=request_data.json_parameters if request_data else None,
            files=request_data.multipart_data if request_data else None,
            extensions={"trace": send_progress.get().trace},
        )
        if response.is_success:  # An error page may come from a proxy, with a clock of its own.
            with suppress(ValueError):
                date = parsedate_to_datetime(response.headers.get("date", ""))
                self.last_response = TimeStamp(date.timestamp(), time.monotonic())
        return response.status_code, response.content
