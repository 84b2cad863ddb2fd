"""Loads large libraries quickly, and from threads while the bot runs."""

import gc
import importlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager

ONE_AT_A_TIME = threading.Lock()
"""Hold it while loading. Two threads that meet in a cycle of imports get half-made modules."""


def load(*modules: str) -> None:
    with ONE_AT_A_TIME:
        for module in modules:
            importlib.import_module(module)


@contextmanager
def for_good() -> Iterator[None]:
    """Spares the garbage collector all that exists when the block ends. Use it only at the start.

    The libraries' objects never die, and walking them would slow the start and stall a reply.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
