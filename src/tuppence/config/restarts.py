"""The few settings that a running bot cannot take up, because a connection or process has them."""

from collections.abc import Mapping
from functools import reduce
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
    waiting = []
    for key in RESTART_KEYS:
        path = key.split(".")
        kept = reduce(getattr, path, running)
        if reduce(getattr, path, wanted) != kept:
            waiting.append(key)
            wanted = _with_value(wanted, path, kept)
    if [bot.token_env for bot in wanted.bots] != [bot.token_env for bot in running.bots]:
        waiting.append("bots")
        served_by = {chat.id: chat.bots for chat in running.chats}
        chats = [_with_value(chat, ["bots"], served_by.get(chat.id, [])) for chat in wanted.chats]
        wanted = wanted.model_copy(update={"bots": running.bots, "chats": chats})
    return wanted, waiting


def waiting_variables(
    running: Settings, at_start: Mapping[str, str | None], now: Mapping[str, str | None]
) -> list[str]:
    """The variables of `.env` that have changed, but are read only at the start."""
    tokens = {bot.token_env for bot in running.bots}
    for_servers = repr([(server.env, server.headers) for server in running.mcp])
    changed = (name for name in sorted({*at_start, *now}) if at_start.get(name) != now.get(name))
    return [
        name
        for name in changed
        if name in tokens or name.lower() in PROXY_VARIABLES or name in for_servers
    ]


def _with_value(section: Any, path: list[str], value: object) -> Any:
    key, *rest = path
    if rest:
        value = _with_value(getattr(section, key), rest, value)
    return section.model_copy(update={key: value})
