"""Until an HTTP request starts to leave, it has certainly posted nothing and cost nothing."""

from typing import Any


class SendProgress:
    """Its `trace` goes into a request's extensions. The libraries' errors do not tell how far a request got."""

    has_begun = False

    async def trace(self, event: str, details: dict[str, Any]) -> None:
        if (
            event == "http11.send_request_headers.started"
            and details["request"].method != b"CONNECT"
        ):  # a proxy's
            self.has_begun = True
