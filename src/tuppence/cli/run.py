import sys

from tuppence.cli.common import DEFAULT_CONFIG, ConfigPath, load_config


def run(config: ConfigPath = DEFAULT_CONFIG) -> None:
    """Serve the configured chats, in the foreground."""
    import asyncio

    if not config.exists() and sys.stdin.isatty():
        from tuppence.cli.setup import init

        init(config)
    loaded = load_config(config)

    from tuppence.serve import serve

    asyncio.run(serve(loaded))
