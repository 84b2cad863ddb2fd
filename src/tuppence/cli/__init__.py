"""The `tuppence` command."""

import io
import os
import sys
from collections.abc import Callable

import typer

from tuppence.cli import archive, offline, panel, reports, run, setup
from tuppence.errors import OwnerError

app = typer.Typer(
    help="An LLM agent that lives in Telegram groups for a few cents a day.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
COMMANDS: dict[str, Callable[..., None]] = {
    "demo": offline.demo,
    "init": setup.init,
    "run": run.run,
    "doctor": setup.doctor,
    "service": setup.service,
    "status": reports.status,
    "why": reports.why,
    "panel": panel.panel,
    "search": archive.search,
    "import": archive.import_export,
    "forecast": offline.forecast,
    "forget": archive.forget,
    "backup": archive.backup,
}
for name, command in COMMANDS.items():
    app.command(name)(command)


def main() -> None:
    os.umask(0o077)  # The archive holds other people's words.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Chat is in every script, whatever the locale.
    try:
        app()
    except OwnerError as error:
        sys.exit(str(error))
    except Exception:
        import logging

        logging.getLogger(__name__).exception("tuppence has a fault; please report it")  # The formatter redacts.
        sys.exit(1)
