"""The manual's examples work when they are pasted, and its links lead somewhere, in both languages."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
import typer.main

from tuppence.bot.commands.guidance import GUESSED
from tuppence.config.files import parse
from tuppence.owner.cli import app
from tuppence.owner.offline.audition.situation import chosen

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
SHELL = typer.main.get_command(app)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def snippets(page, *kinds):
    return [text for kind, text in FENCE.findall(page.read_text()) if kind in kinds]


def prose(page):
    return FENCE.sub("", page.read_text())


def pasted(snippet):
    """The file that `init` writes, with the snippet at its end. A first comment may name a table to replace."""
    written = (ROOT / "src/tuppence/owner/setup/tuppence.toml").read_text()
    written = written.replace("chats = []", "chats = [-1001234567890]")
    if replaced := re.match(r"#.*(\[[\w.]+\])", snippet):
        written = re.sub(rf"^{re.escape(replaced[1])}\n(.+\n)*", "", written, flags=re.MULTILINE)
    return written + snippet


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_toml_can_be_pasted(page, tmp_path):
    for snippet in snippets(page, "toml"):
        if "[[situations]]" in snippet:
            (tmp_path / "ours.toml").write_text(snippet)
            assert chosen([tmp_path / "ours.toml"], ["ours"])
        else:
            is_whole_file = page.name == "configuration.md"
            assert parse(tomllib.loads(snippet if is_whole_file else pasted(snippet))).bots


@each_page
def test_shell_commands_and_options_exist(page):
    lines = "".join(snippets(page, "sh", "console")).splitlines() + re.findall(r"`([^`]+)`", prose(page))
    for line in lines:
        if found := re.search(r"(?:^|^\$ |&& |uv run |/bot )tuppence\s+(.+)", line, re.DOTALL):
            words = shlex.split(found[1])
            command = SHELL if words[0].startswith("-") else SHELL.commands[words.pop(0)]
            _, left_over, _ = command.make_parser(typer.Context(command)).parse_args(words)
            assert not left_over, line


@each_page
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", prose(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize("page", ["docs/commands.md", "docs/zh/commands.md"])
def test_every_chat_command_is_listed(page):
    phrases = tomllib.loads((ROOT / "src/tuppence/config/phrases/en.toml").read_text())
    in_menu = {key.removeprefix("menu-") for key in phrases if key.startswith("menu-")}
    assert set(re.findall(r"`/(\w+)", prose(ROOT / page))) == in_menu | {"addgroup", *GUESSED}
