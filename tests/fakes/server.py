"""Serves a fake on a loopback port."""

import asyncio
from contextlib import asynccontextmanager

from aiohttp import web


@asynccontextmanager
async def serve(app):
    """`async with serve(app) as url`. A handler is cancelled when its client hangs up."""
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


@asynccontextmanager
async def failing_proxy(scheme, *, stalls):
    """Opens no tunnel: it hangs up on the first request, or never answers. Yields its address."""

    async def give_up(reader, writer):
        await reader.read(-1 if stalls else 65536)
        writer.close()

    async with await asyncio.start_server(give_up, "127.0.0.1", 0) as server:
        yield f"{scheme}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
