"""The `tuppence` command."""

import errno
import io
import os
import re
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from tuppence.core.errors import OwnerError
from tuppence.core.log import log
from tuppence.core.terminal import printable_lines
from tuppence.owner.cli import archive, erasing, importing, offline, reports, setup
from tuppence.owner.cli.common import DEFAULT_CONFIG, ConfigPath
from tuppence.owner.words import words

app = typer.Typer(
    help="An LLM agent that lives in Telegram groups for a few cents a day.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
COMMANDS: tuple[Callable[..., None], ...] = (
    offline.demo,
    setup.init,
    setup.run,
    setup.doctor,
    offline.audition,
    setup.workspace,
    setup.service,
    reports.status,
    reports.why,
    reports.panel,
    archive.search,
    importing.import_,
    offline.forecast,
    erasing.forget,
    reports.reminders,
    archive.backup,
)


class DocumentedCommand(TyperCommand):
    """Takes the help of its options from the `:param` lines of its function's docstring."""

    def __init__(self, name: str, *, help: str, params: list[Any], **rest: Any) -> None:
        meanings = dict(re.findall(r":param (\w+): (.+)", help))
        for param in params:
            param.help = meanings.get(param.name, param.help)
        super().__init__(name, help=help.partition(":param")[0], params=params, **rest)


NAMES = [command.__name__.rstrip("_") for command in COMMANDS]
for name, command in zip(NAMES, COMMANDS, strict=True):
    app.command(name, cls=DocumentedCommand)(command)


def print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"tuppence {version('tuppence')}")
        raise typer.Exit


@app.callback()
def before_any(
    context: typer.Context,
    config: ConfigPath = DEFAULT_CONFIG,
    version: Annotated[
        bool, typer.Option("--version", callback=print_version, help="Print the version.")
    ] = False,
) -> None:
    # So that --config may stand before the command's name, or after it.
    context.default_map = dict.fromkeys(NAMES, {"config": config})  # noqa: RUF024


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
    except Exception as error:
        sys.exit(printable_lines(_explained(error)))


def _explained(error: Exception) -> str:
    from tuppence.archive.connection import DamagedArchive, StorageError
    from tuppence.archive.searching.search import BadQuery
    from tuppence.core.messenger import Unavailable

    match error:
        case OwnerError() | BadQuery():
            return str(error)
        case DamagedArchive():
            return words("archive-damaged", cause=error)
        case StorageError():
            return words("archive-failed", cause=error)
        case Unavailable():
            return words("no-telegram", cause=error)
        case OSError() if error.filename or error.errno == errno.ENOSPC:
            return words("bad-path", path=error.filename or "The output", cause=error.strerror)
    # Through the log, whose formatter removes secrets from the traceback.
    log.error("a command failed", exc_info=error)
    return words("fault")
