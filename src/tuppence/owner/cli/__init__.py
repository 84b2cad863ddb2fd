"""The `tuppence` command."""

import errno
import io
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from tuppence.core.errors import OwnerError
from tuppence.core.terminal import printable_lines
from tuppence.owner.cli import archive, erasing, offline, reminders, reports, search, setup
from tuppence.owner.cli.common import DEFAULT_CONFIG, ConfigPath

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
    "run": setup.run,
    "doctor": setup.doctor,
    "audition": offline.audition,
    "workspace": setup.workspace,
    "service": setup.service,
    "status": reports.status,
    "why": reports.why,
    "panel": reports.panel,
    "search": search.search,
    "import": archive.import_export,
    "forecast": offline.forecast,
    "forget": erasing.forget,
    "reminders": reminders.reminders,
    "backup": archive.backup,
}
for name, command in COMMANDS.items():
    app.command(name)(command)


def print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"tuppence {version('tuppence')}")
        raise typer.Exit


Version = Annotated[
    bool, typer.Option("--version", callback=print_version, help="Print the version.")
]


@app.callback()
def before_any(
    context: typer.Context, config: ConfigPath = DEFAULT_CONFIG, version: Version = False
) -> None:
    # So that --config may stand before the command's name, or after it.
    context.default_map = {name: {"config": config} for name in COMMANDS}


def main() -> None:
    """Runs the command line. An error that the owner can mend is printed as one sentence."""
    os.umask(0o077)  # The archive holds other people's words.
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Chats use every script, whatever the locale. Writing by lines shows a closed pipe early,
        # while typer can still handle it quietly.
        sys.stdout.reconfigure(encoding="utf-8", errors="replace", line_buffering=True)
    sys.stdin = sys.stdin or io.StringIO()  # It is None if it was closed.
    try:
        app()
    except OwnerError as error:
        sys.exit(printable_lines(str(error)))
    except Exception as error:
        if isinstance(error, OSError) and (error.filename or error.errno == errno.ENOSPC):
            path = error.filename or "The output"
            sys.exit(
                f"{path} cannot be used ({error.strerror}); "
                "check the path, its permissions and the disk space."
            )
        import logging

        # Through the log, whose formatter removes secrets from the traceback.
        logging.getLogger(__name__).exception("tuppence has a fault; please report it")
        sys.exit(1)
