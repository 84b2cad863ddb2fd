"""Shares a few workers, so that no member and no chat can hold them all."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from contextvars import ContextVar
from weakref import WeakValueDictionary

_served: ContextVar[tuple[int | None, int | None]] = ContextVar("served", default=(None, None))


@contextmanager
def working_for(chat: int | None, member: int | None = None) -> Iterator[None]:
    """Counts the block's use of workers against their shares, also in tasks that it starts."""
    token = _served.set((chat, member))
    try:
        yield
    finally:
        _served.reset(token)


class WorkerShares:
    """How many workers one member, and one chat, may hold at a time."""

    def __init__(self, *, per_member: int, per_chat: int) -> None:
        self._most = {"member": per_member, "chat": per_chat}
        self._shares = WeakValueDictionary[tuple[str, int], asyncio.Semaphore]()

    @asynccontextmanager
    async def taken(self) -> AsyncIterator[None]:
        """Waits until whoever is being worked for has some of their share left."""
        chat, member = _served.get()
        async with AsyncExitStack() as held:
            # The member's comes first, or their queue would use up the chat's share.
            for kind, id in (("member", member), ("chat", chat)):
                if id is not None:
                    share = self._shares.setdefault((kind, id), asyncio.Semaphore(self._most[kind]))
                    await held.enter_async_context(share)
            yield
