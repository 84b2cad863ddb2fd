"""Tells whether an HTTP request began to leave. Until then it has posted and cost nothing."""

from typing import Any


class SendProgress:
    """Watches one request. Put `trace` in its extensions: errors do not say how far it got."""

    has_begun = False

    async def trace(self, event: str, details: dict[str, Any]) -> None:
        if event != "http11.send_request_headers.started":
            return
        if details["request"].method != b"CONNECT":  # That one only opens a proxy's tunnel.
            self.has_begun = True
