"""The terminal. What it is given is shown as text, never as markup or control codes."""

import sys
import time

from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from tuppence.core.terminal import printable_lines

BEAT = 1.2  # seconds to read a line
WIDEST = 100
PROMPT = " Guest  "
COLOURS = {"Ana": "yellow", "Bob": "blue", "Kit": "magenta", "Guest": "cyan"}


def plain_console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def table(first: str, *figures: str) -> Table:
    columns = (Column(name, justify="right", no_wrap=True) for name in figures)
    return Table(Column(first, overflow="fold"), *columns, box=None, pad_edge=False)


class Screen:
    """Shows the demo's chat."""

    def __init__(self, bot: str) -> None:
        self.console = plain_console()
        self.console.width = min(self.console.width, WIDEST)
        self.is_attended = self.console.is_terminal and sys.stdin.isatty()
        self._bot = bot

    def aside(self, text: str, style: str = "dim") -> None:
        self.console.print(text, style=style)

    def line(self, who: str, text: str) -> None:
        self.console.print()
        name = Text(who, f"bold {COLOURS.get(who, 'green')}")
        self.row(name, text, "green" if who == self._bot else "")

    def row(self, margin: Text | str, text: str, style: str) -> None:
        left = Column(width=max(6, cell_len(self._bot)), justify="right")
        grid = Table.grid(left, Column(overflow="fold"), padding=(0, 2))
        grid.add_row(margin, printable_lines(text), style=style)
        self.console.print(grid)

    def beat(self) -> None:
        """Gives a visitor time to read."""
        time.sleep(BEAT if self.is_attended else 0)

    def ask(self) -> str:
        """A typed line, or nothing if nobody is there. Raises `EOFError` for Ctrl-D."""
        if not self.is_attended:
            return ""
        hint = f"Type to join in (try its name, {self._bot}), or press Enter to go on."
        self.aside(f"\n{hint}", "dim italic")
        typed = self.console.input(Text(PROMPT, "bold cyan"))
        width = Console().width
        rows = sum((cell_len(row) - 1) // width + 1 for row in (hint, PROMPT + typed))
        self.console.file.write(f"\x1b[{rows + 1}F\x1b[J")  # Rubs out the prompt.
        return typed.strip()
