"""The commands that set up a deployment, run it, check it and keep it running."""

import logging
import sys
from typing import Annotated, Any

import typer
from typer import Option

from tuppence.core import imports
from tuppence.core.errors import OwnerError
from tuppence.core.log import log
from tuppence.owner.cli.common import (
    DEFAULT_CONFIG,
    ConfigPath,
    exit_on_signals,
    load_config,
    rates_in,
)

Url = Annotated[str | None, Option(metavar="URL")]


def init(
    config: ConfigPath = DEFAULT_CONFIG,
    model: Annotated[str | None, Option(metavar="PROVIDER:NAME")] = None,
    base_url: Url = None,
    price: Annotated[str | None, Option(metavar="input=N,output=N")] = None,
    context_window: Annotated[int | None, Option(metavar="TOKENS")] = None,
    chat: Annotated[list[int] | None, Option(metavar="ID")] = None,
    owner: Annotated[list[int] | None, Option(metavar="ID")] = None,
    name: str | None = None,
    daily: Annotated[float, Option(metavar="DOLLARS")] = 1.0,
    language: Annotated[str | None, Option(metavar="CODE")] = None,
    timezone: Annotated[str | None, Option(metavar="ZONE")] = None,
    api_url: Url = None,
    proxy: Url = None,
) -> None:
    """Set up a bot in this folder.

    It asks only for what is missing. The token and the key are never options: set
    TELEGRAM_BOT_TOKEN and the provider's variable, such as DEEPSEEK_API_KEY, or type them when
    asked. It tests both, with one small call to the model.

    :param model: The main model.
    :param base_url: Its address, if not the vendor's.
    :param price: Its price; request=0 if free.
    :param context_window: Its window, if it is not known.
    :param chat: Serve this chat, and skip both links.
    :param owner: An owner's user id; skips the first link.
    :param name: What the bot answers to, if not its name on Telegram.
    :param daily: The most that it may spend in a day.
    :param language: Of notices, such as zh. Unset: this machine's.
    :param timezone: Such as Europe/London. Unset: this machine's.
    :param api_url: The Bot API server, if not Telegram's.
    :param proxy: An HTTP or SOCKS5 proxy for Telegram.
    """
    from tuppence.config.settings import TOKEN_VARIABLE
    from tuppence.owner.setup.wizard import set_up

    options = {
        ("telegram", "chats"): chat,
        ("telegram", "owners"): owner,
        ("telegram", "api_url"): api_url,
        ("telegram", "proxy"): proxy,
        ("budget", "daily"): daily,
        ("defaults", "language"): language,
        ("defaults", "timezone"): timezone,
        ("bots", TOKEN_VARIABLE, "name"): name,
    }
    main = {
        "model": model,
        "base_url": base_url,
        "context_window": context_window,
        "price": rates_in(price),
    }
    set_up(config, _given(options), _given(main))


def _given(options: dict[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in options.items() if value is not None}


def run(config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Serve the configured chats, in the foreground."""
    import asyncio

    if not config.exists() and sys.stdin.isatty():
        init(config)
    with imports.for_good():
        try:
            loaded = load_config(config)
        except OwnerError as error:
            if not sys.stderr.isatty():
                from tuppence.bot.health.last_words import tell_of_broken_settings

                asyncio.run(tell_of_broken_settings(config, str(error)))
            raise

        from tuppence.bot.serve import serve

    asyncio.run(serve(loaded))


def doctor(config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Check the whole setup, and say how to mend each fault.

    It makes a few small model calls and sends each owner a test alert. It exits with 1 if something
    is wrong.
    """
    import asyncio

    from tuppence.owner.setup.doctor import examine

    loaded = load_config(config)
    log.setLevel(logging.ERROR)  # The report says it all, with the fix.
    if not asyncio.run(examine(loaded)):
        raise typer.Exit(1)


def workspace(
    config: ConfigPath = DEFAULT_CONFIG,
    mirror: Url = None,
) -> None:
    """Set up a sandboxed Linux for charts and files.

    It checks the sandbox, installs Python's data libraries, a Chinese font and ffmpeg into
    data/tools without root, and turns the workspace on. If something needs root, it says what.

    :param mirror: A mirror of conda-forge to download from.
    """
    from tuppence.owner.setup.workspace import set_up

    exit_on_signals()
    set_up(load_config(config), mirror)


def service(
    config: ConfigPath = DEFAULT_CONFIG,
    name: str = "tuppence",
    force: Annotated[bool, Option("--force")] = False,
) -> None:
    """Write a hardened systemd unit, and say how to install it.

    :param name: The unit's name; each deployment on a server needs its own.
    :param force: Replace a unit that was written earlier.
    """
    from tuppence.owner.setup.service import write_unit

    write_unit(load_config(config), name, force=force)
