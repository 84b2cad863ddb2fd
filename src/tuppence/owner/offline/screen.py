"""The demo's terminal. What it is given is shown as text, never as markup or control codes."""

import asyncio
import os
import sys

from rich.cells import cell_len
from rich.console import Console
from rich.status import Status
from rich.table import Column, Table
from rich.text import Text

from tuppence.core.terminal import printable_lines

BEAT = 1.2  # seconds to read a line
WIDEST = 100
PROMPT = " Guest  "
COLOURS = {"Ana": "yellow", "Bob": "blue", "Kit": "magenta", "Guest": "cyan"}


class Screen:
    def __init__(self, bot: str) -> None:
        self._console = Console()
        self._bot = bot
        self.is_attended = self._console.is_terminal and sys.stdin.isatty()

    def title(self, text: str) -> None:
        self._console.print(Text(f"\n{text}", "bold"))

    def aside(self, text: str) -> None:
        self._console.print(Text(text, "dim"), width=min(self._console.width, WIDEST))

    def line(self, who: str, text: str) -> None:
        self._console.print()
        self._row(
            Text(who, f"bold {COLOURS.get(who, 'green')}"),
            text,
            "green" if who == self._bot else "",
        )

    def reason(self, text: str) -> None:
        self._row(Text("↳", "dim"), text.replace("\n", " "), "dim")

    def waiting(self) -> Status:
        return self._console.status("")

    async def beat(self) -> None:
        """Gives a visitor time to read."""
        await asyncio.sleep(BEAT if self.is_attended else 0)

    async def ask(self, otherwise: str) -> str:
        """A typed line, or nothing if nobody is there. Raises `EOFError` for Ctrl-D."""
        if not self.is_attended:
            return ""
        hint = f"Type to join in (try its name, {self._bot}), or press Enter to {otherwise}."
        self._console.print(
            Text.assemble((f"\n{hint}\n", "dim italic"), (PROMPT, "bold cyan")),
            end="",
            soft_wrap=True,
        )
        loop = asyncio.get_running_loop()
        ready = asyncio.Event()
        loop.add_reader(sys.stdin, ready.set)
        await ready.wait()
        loop.remove_reader(sys.stdin)
        if not (typed := os.read(sys.stdin.fileno(), 1 << 16).decode(errors="replace")):
            raise EOFError
        rows = sum(
            (cell_len(row) - 1) // self._console.width + 1
            for row in (hint, PROMPT + typed.rstrip("\n"))
        )
        self._console.file.write(f"\x1b[{rows + 1}F\x1b[J")  # Rubs out the prompt.
        return typed.strip()

    def _row(self, margin: Text, text: str, style: str) -> None:
        grid = Table.grid(
            Column(width=max(6, cell_len(self._bot)), justify="right"),
            Column(overflow="fold"),
            padding=(0, 2),
        )
        grid.add_row(margin, Text(printable_lines(text), style))
        self._console.print(grid, width=min(self._console.width, WIDEST))
