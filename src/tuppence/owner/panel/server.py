"""Serves the pages on loopback, to whoever holds the token."""

import logging
import secrets
import socket

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from tuppence.config.files import Config
from tuppence.core.errors import OwnerError
from tuppence.owner.panel.pages import PAGES, render, render_problem

log = logging.getLogger(__name__)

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


def application(config: Config, token: str) -> Starlette:
    async def guard(request: Request, call_next: RequestResponseEndpoint) -> Response:
        """Refuses a request without the token, and moves the token from a link to a cookie."""
        cookie = f"tuppence-{request.url.port}"  # Browsers share a host's cookies among its ports.
        offered = request.query_params.get("token") or request.cookies.get(cookie, "")
        response: Response
        if request.url.path.startswith("/static/"):  # The page that asks for the token needs them.
            response = await call_next(request)
        elif not secrets.compare_digest(offered.encode(), token.encode()):
            response = render_problem("no-token", 403, config)
        elif "token" in request.query_params:
            response = RedirectResponse(request.url.remove_query_params("token"), 303)
            response.set_cookie(cookie, token, httponly=True, samesite="lax")
        else:
            response = await call_next(request)
        response.headers.update(HEADERS)
        return response

    def page(request: Request) -> Response:
        name = request.path_params["name"] or "spend"
        if name not in PAGES:
            return render_problem("no-page", 404, config)
        try:
            return render(name, request.query_params, config)
        except Exception:
            log.exception("the panel has a fault")
            return render_problem("fault", 500, config)

    files = StaticFiles(packages=[(__package__, "static")])
    return Starlette(
        routes=[Mount("/static", files), Route("/{name:path}", page)],
        middleware=[
            # Against DNS rebinding.
            Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"]),
            Middleware(BaseHTTPMiddleware, dispatch=guard),
        ],
    )


def serve(config: Config, port: int) -> None:
    """Prints the link, and serves the panel until it is interrupted."""
    listener = _listen(port)
    port = listener.getsockname()[1]
    token = secrets.token_urlsafe(24)
    print(f"http://127.0.0.1:{port}/?token={token}")
    print(
        f"From another computer, first run: ssh -N -L {port}:127.0.0.1:{port} THIS_SERVER",
        flush=True,
    )
    # An access log would hold the token.
    settings = uvicorn.Config(application(config, token), log_config=None, access_log=False)
    uvicorn.Server(settings).run([listener])


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise OwnerError(
            f"Port {port} cannot be used ({error.strerror}); choose another with --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or a small page waits 40 ms.
    return listener
