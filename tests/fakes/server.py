"""Serves a fake on a loopback port."""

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
