import re
import sys
import tomllib
from pathlib import Path

from typer.testing import CliRunner

from tuppence.core import extras
from tuppence.owner.cli import app

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_the_version_is_the_projects_and_the_changelogs():
    result = CliRunner().invoke(app, ["--version"])
    assert (result.exit_code, result.output) == (0, f"tuppence {PROJECT['version']}\n")
    assert re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1] == PROJECT["version"]


def test_the_command_that_adds_an_extra_keeps_the_other(monkeypatch):
    assert set(extras.MODULES) == set(PROJECT["optional-dependencies"])
    monkeypatch.setitem(sys.modules, "av", None)
    assert f"'tuppence[video,mcp] @ {ROOT.as_uri()}'" in extras.command_to_add("video")
    assert "'tuppence[mcp] @ " in extras.command_to_add("mcp")


def test_no_message_points_to_the_manuals_files():
    """An installed copy has none of them. A module's own docstring is for those who read the source."""
    package = ROOT / "src/tuppence"
    files = [*package.rglob("*.py"), *package.rglob("*.html"), *package.glob("config/phrases/*.toml")]
    files += [package / "owner/setup" / name for name in ("tuppence.toml", "unit.service", "strict.conf")]
    for file in files:
        text = re.sub(r'\A""".*?"""', "", file.read_text(), flags=re.DOTALL)
        assert not re.search(r"docs/[\w-]+\.md|uv (run|sync)", text), file
