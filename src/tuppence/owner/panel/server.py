"""Serves the pages on loopback, to whoever holds the token."""

import secrets
import socket
from pathlib import Path

import uvicorn
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from tuppence.config.files import Config
from tuppence.owner.panel.pages import render, render_problem
from tuppence.owner.words import refusal, say

STATIC = {f"static/{file.name}": file for file in Path(__file__).with_name("static").iterdir()}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; style-src-attr 'unsafe-inline'; script-src 'self'; "
        "connect-src 'self'; img-src 'self' data:; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def application(config: Config, token: str) -> ASGIApp:
    def respond(request: Request) -> Response:
        """Refuses a request without the token, and moves the token from a link to a cookie."""
        name = request.path_params["name"] or "spend"
        if name in STATIC:  # The page that asks for the token needs them.
            return FileResponse(STATIC[name])
        cookie = f"tuppence-{request.url.port}"  # Browsers share a host's cookies among its ports.
        offered = request.query_params.get("token") or request.cookies.get(cookie, "")
        if not secrets.compare_digest(offered.encode(), token.encode()):
            return render_problem("no-token", 403, config)
        if "token" in request.query_params:
            response = RedirectResponse(request.url.remove_query_params("token"), 303)
            response.set_cookie(cookie, token, httponly=True, samesite="lax")
            return response
        return render(name, request.query_params, config)

    def with_headers(request: Request) -> Response:
        response = respond(request)
        response.headers.update(HEADERS)
        return response

    # Any other host name may be DNS rebinding.
    return TrustedHostMiddleware(Route("/{name:path}", with_headers), ["127.0.0.1", "localhost"])


def serve(config: Config, port: int) -> None:
    """Prints the link, and serves the panel until it is interrupted."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise refusal("panel-port", port=port, cause=error.strerror) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or a small page waits 40 ms.
    token = secrets.token_urlsafe(24)
    say("panel-link", port=listener.getsockname()[1], token=token)
    # An access log would hold the token.
    settings = uvicorn.Config(
        application(config, token), log_config=None, access_log=False, lifespan="off"
    )
    uvicorn.Server(settings).run([listener])
