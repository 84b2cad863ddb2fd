"""What the commands share. Everything heavy is imported inside a command, so that `--help` is instant."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from tuppence.config.files import Config

DEFAULT_CONFIG = Path("tuppence.toml")
ConfigPath = Annotated[Path, typer.Option("--config", help="The configuration; .env and data/ lie beside it.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]


def load_config(path: Path) -> "Config":
    """Also sets up logging, so that no secret of this deployment can be logged."""
    from tuppence import logs
    from tuppence.config.files import load

    config = load(path)
    logs.configure(config.settings.log.level, config.secrets)
    return config
