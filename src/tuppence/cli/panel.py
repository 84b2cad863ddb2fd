from typing import Annotated

import typer

from tuppence.cli.common import DEFAULT_CONFIG, ConfigPath, load_config


def panel(
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1; 0 takes any free one.")] = 8722,
    config: ConfigPath = DEFAULT_CONFIG,
) -> None:
    """Show where the money goes, on a private web page. It only reads."""
    from tuppence.panel.server import serve

    serve(load_config(config), port)
