"""Writes the pages that are made from the code. With --check, fails if one is out of date instead."""

import ast
import inspect
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args, get_origin

import tomlkit
import typer.main
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from tuppence.config.settings import Settings
from tuppence.owner.cli import app

CONFIGURATION = """\
# Configuration

<!-- Made by `python docs/generate.py` from src/tuppence/config/settings.py. -->

`tuppence.toml` lies in the working folder, or where `--config` says. Secrets come from the environment or from `.env`
beside it, and all state is in `data/` beside it. An unknown key is an error. A change
[takes effect within seconds](setup.md#change-the-settings).

```toml
[telegram]
chats = [-1001234567890]
owners = [123456789]

[models.main]
model = "deepseek:deepseek-flash"

[budget]
daily = 0.50

[[bots]]
name = "Mochi"
persona = "persona.md"

[[chats]]  # optional: one chat's own settings
id = -1001234567890
chattiness = 0
```

A duration is written like `"30s"`, `"5m"` or `"1h30m"`. Shares and chattiness lie between 0 and 1.
"""
COMMANDS = """\
# Command line

<!-- Made by `python docs/generate.py` from each command's --help. -->
"""

Section = type[BaseModel]


def configuration() -> str:
    places: dict[Section, list[str]] = {}
    for heading, section in _tables(Settings):
        places.setdefault(section, []).append(heading)
    page = [CONFIGURATION]
    for section, (first, *others) in places.items():
        page.append(f"## `{first}`\n")
        if others:
            page.append(f"The same keys serve in {', '.join(f'`{other}`' for other in others)}.\n")
        page += ["| Key | Default | Meaning |", "|---|---|---|"]
        page += [_row(key, section.model_fields[key], meaning) for key, meaning in _docstrings(section)]
        page.append("")
    return "\n".join(page)


def commands() -> str:
    root = typer.main.get_command(app)
    parent = typer.Context(root, info_name="tuppence", terminal_width=110)
    page = [COMMANDS]
    for name, command in root.commands.items():
        text = command.get_help(typer.Context(command, info_name=name, parent=parent))
        page.append(f"## `tuppence {name}`\n\n```text\n{text}\n```\n")
    return "\n".join(page)


def _tables(section: Section, prefix: str = "") -> Iterator[tuple[str, Section]]:
    for key, field in section.model_fields.items():
        for kind in (field.annotation, *get_args(field.annotation)):
            if inspect.isclass(kind) and issubclass(kind, BaseModel):
                yield f"[[{key}]]" if get_origin(field.annotation) is list else f"[{prefix}{key}]", kind
                if key in ("models", "main"):  # Every model has a price; once is enough to say so.
                    yield from _tables(kind, f"{prefix}{key}.")


def _docstrings(section: Section) -> Iterator[tuple[str, str]]:
    """Of the keys that it declares itself. One without a docstring stops the page from being made."""
    body = ast.parse(inspect.getsource(section)).body[0].body
    for statement, following in pairwise([*body, None]):
        match statement, following:
            case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(value=ast.Constant(value=str(text))):
                yield key, " ".join(text.split())
            case ast.AnnAssign(target=ast.Name(id=key)), _:
                sys.exit(f"{section.__name__}.{key} has no docstring.")


def _row(key: str, field: FieldInfo, meaning: str) -> str:
    default = "required" if field.is_required() else ""
    if not default and field.default not in (None, [], {}):
        default = f"`{tomlkit.item(field.default).as_string()}`"
    if get_origin(field.annotation) is Literal:
        meaning += f" One of {', '.join(f'`{value}`' for value in get_args(field.annotation))}."
    return f"| `{key}` | {default} | {meaning} |"


def main() -> None:
    for name, text in {"configuration.md": configuration(), "cli.md": commands()}.items():
        path = Path(__file__).with_name(name)
        if "--check" not in sys.argv:
            path.write_text(text, "utf-8")
        elif not path.exists() or path.read_text("utf-8") != text:
            sys.exit(f"docs/{name} is out of date; run `python docs/generate.py`.")


if __name__ == "__main__":
    main()
