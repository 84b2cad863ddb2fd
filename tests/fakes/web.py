"""A small web on loopback: a site that is also a search engine, and an HTTP and a SOCKS5 proxy."""

import asyncio
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from aiohttp import web

PUBLIC = "127.0.0.2"  # Tests allow this one address, so that the rest of loopback stands for the private world.
BRAVE_KEY = "brave-key-0123456789"


def article(title, paragraphs):
    body = "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)
    return (
        f"<html><head><title>{title}</title><script>track('visitor')</script></head><body>"
        "<nav><a href='/'>Home</a> <a href='/shop'>Shop</a></nav>"
        f"<article><h1>{title}</h1>{body}</article><footer>Cookie settings</footer></body></html>"
    )


def pdf(*pages):
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}/MediaBox[0 0 612 792]>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for text in pages:
        stream = f"BT /F1 12 Tf 72 720 Td ({text}) Tj ET"
        objects += [
            f"<</Type/Page/Parent 2 0 R/Resources<</Font<</F1 3 0 R>>>>/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
        ]
    out, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(out):010} 00000 n \n"
        out += f"{number} 0 obj\n{body}\nendobj\n"
    return f"{out}{table}trailer\n<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(out)}\n%%EOF".encode()


class FakeSite:
    """Serves what `put` was given, and `results` as (title, url, snippet) in SearXNG's and Brave's formats."""

    def __init__(self, host=PUBLIC, tls=None):
        self.host, self.tls = host, tls
        self.requests, self.results = [], []
        self.handlers = {"/search": self._searxng, "/res/v1/web/search": self._brave}

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._serve, handler_cancellation=True), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, self.host, 0, ssl_context=self.tls).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"{'https' if self.tls else 'http'}://{self.host}:{self.port}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def put(self, path, body="", mime="text/plain", status=200, headers=None):
        async def handler(_):
            content = body.encode() if isinstance(body, str) else body
            return web.Response(body=content, status=status, headers={"content-type": mime, **(headers or {})})

        self.handlers[path] = handler
        return self.url + path

    def redirect(self, path, location):
        return self.put(path, status=302, headers={"location": location})

    async def _serve(self, request):
        self.requests.append(request)
        handler = self.handlers.get(request.path)
        return await handler(request) if handler else web.Response(status=404)

    async def _searxng(self, request):
        if request.query.get("format") != "json":
            return web.Response(text="<html>results</html>", content_type="text/html")
        results = [{"title": title, "url": url, "content": snippet} for title, url, snippet in self.results]
        return web.json_response({"query": request.query["q"], "results": results})

    async def _brave(self, request):
        if request.headers.get("x-subscription-token") != BRAVE_KEY or not 0 < len(request.query["q"]) <= 400:
            return web.json_response({"type": "ErrorResponse"}, status=422)
        results = [{"title": title, "url": url, "description": snippet} for title, url, snippet in self.results]
        found = {"web": {"results": results[: int(request.query.get("count", 20))]}} if results else {}
        return web.json_response({"type": "search", **found})


class FakeProxy:
    """Speaks HTTP and SOCKS5. It notes the host that it is asked for, and connects to `site` whatever that is."""

    def __init__(self, site):
        self.site, self.asked = site, []

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()

    async def _serve(self, reader, writer):
        first = await reader.readexactly(1)
        opening = await (self._socks(reader, writer) if first == b"\5" else self._http(first, reader, writer))
        site_reader, site_writer = await asyncio.open_connection(self.site.host, self.site.port)
        site_writer.write(opening)
        await asyncio.gather(_pipe(reader, site_writer), _pipe(site_reader, writer))

    async def _http(self, first, reader, writer):
        head = first + await reader.readuntil(b"\r\n\r\n")
        method, target, _ = head.decode().split(" ", 2)
        self.asked.append(urlsplit(target if "://" in target else f"//{target}").hostname)
        if method != "CONNECT":
            return head
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return b""

    async def _socks(self, reader, writer):
        await reader.readexactly((await reader.readexactly(1))[0])
        writer.write(b"\5\0")
        if (await reader.readexactly(4))[3] == 1:
            self.asked.append(socket.inet_ntoa(await reader.readexactly(4)))
        else:
            self.asked.append((await reader.readexactly((await reader.readexactly(1))[0])).decode())
        await reader.readexactly(2)
        writer.write(b"\5\0\0\1" + bytes(6))
        return b""


async def _pipe(reader, writer):
    with suppress(ConnectionError):
        while data := await reader.read(65536):
            writer.write(data)
    writer.close()
