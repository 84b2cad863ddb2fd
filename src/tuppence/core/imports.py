"""Lets threads load large libraries while the bot runs."""

import importlib
import threading

ONE_AT_A_TIME = threading.Lock()
"""Hold it while loading. Two threads that meet in a cycle of imports get half-made modules."""


def load(*modules: str) -> None:
    with ONE_AT_A_TIME:
        for module in modules:
            importlib.import_module(module)
