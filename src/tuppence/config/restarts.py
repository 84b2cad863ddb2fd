"""The few settings that a running bot cannot take up, because a connection or process has them."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

from tuppence.config.secrets import PROXY_VARIABLES
from tuppence.config.settings import Settings

RESTART_KEYS = (
    "telegram.api_url",
    "telegram.proxy",
    "telegram.sends_per_minute",
    "models.embedding",
    "workspace",
    "mcp",
)


def without_restart(wanted: Settings, running: Settings) -> tuple[Settings, list[str]]:
    """As much of `wanted` as can hold now, and the keys that keep their running values."""
    waiting = [key for key in RESTART_KEYS if attrgetter(key)(wanted) != attrgetter(key)(running)]
    if _tokens(wanted) != _tokens(running):
        waiting.append("bots")
    for key in waiting:
        wanted = _with_value_of(running, wanted, key)
    return wanted, waiting


def waiting_variables(
    running: Settings, at_start: Mapping[str, str], now: Mapping[str, str]
) -> list[str]:
    """The variables that have changed, but are read only at the start."""
    for_servers = repr([(server.env, server.headers) for server in running.mcp])
    return [
        name
        for name in sorted({name for name, _ in at_start.items() ^ now.items()})
        if name in _tokens(running) or name.lower() in PROXY_VARIABLES or name in for_servers
    ]


def _tokens(settings: Settings) -> list[str]:
    return [bot.token_env for bot in settings.bots]


def _with_value_of(source: Any, section: Any, path: str) -> Any:
    key, _, rest = path.partition(".")
    value = getattr(source, key)
    if rest:
        value = _with_value_of(value, getattr(section, key), rest)
    return section.model_copy(update={key: value})
