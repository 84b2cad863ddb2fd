import re
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.tags import compatible_tags, cpython_tags
from packaging.utils import parse_wheel_filename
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


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_every_package_has_a_wheel_for_each_allowed_python_so_no_compiler_is_needed(machine):
    """On Linux with the C library of Ubuntu 22.04, or a newer one."""
    lock = tomllib.loads((ROOT / "uv.lock").read_text())
    platforms = [f"manylinux_2_{glibc}_{machine}" for glibc in range(5, 36)]
    platforms += [f"manylinux{name}_{machine}" for name in (1, 2010, 2014)]
    minors = [minor for minor in range(50) if f"3.{minor}" in SpecifierSet(PROJECT["requires-python"])]
    assert minors[-1] < 49, "uv takes the newest Python that is allowed, and it may have no wheels yet"
    for minor in minors:
        version = f"3.{minor}"
        system = {"python_version": version, "python_full_version": f"{version}.0", "platform_machine": machine}
        system |= {"sys_platform": "linux", "platform_system": "Linux"}
        usable = {*cpython_tags((3, minor), [f"cp3{minor}"], platforms), *compatible_tags((3, minor), None, platforms)}
        usable_wheels = {
            package["name"]
            for package in lock["package"]
            for wheel in package.get("wheels", ())
            if not usable.isdisjoint(parse_wheel_filename(wheel["url"].rpartition("/")[2])[3])
        }
        assert needed(lock, system) - usable_wheels == {"tuppence"}, version


def needed(lock, system):
    """The names of all that the project, its extras and its tests need on a system."""
    names, waiting = set(), [{"name": "tuppence", "extra": [*PROJECT["optional-dependencies"], "dev"]}]
    for wanted in waiting:
        names.add(wanted["name"])
        for package in lock["package"]:
            if package["name"] == wanted["name"]:
                groups = package.get("optional-dependencies", {}) | package.get("dev-dependencies", {})
                for group in [package.get("dependencies", []), *map(groups.get, wanted.get("extra", ()))]:
                    waiting += [
                        each
                        for each in group
                        if each not in waiting and Marker(each.get("marker", "os_name != ''")).evaluate(system)
                    ]
    return names
