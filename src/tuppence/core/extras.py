"""The optional parts of an installation: which are there, and how to add one."""

import json
import shlex
from importlib.util import find_spec
from typing import Literal

Extra = Literal["video", "mcp"]

MODULES: dict[Extra, str] = {"video": "av", "mcp": "mcp"}


def is_installed(extra: Extra) -> bool:
    return bool(find_spec(MODULES[extra]))


def command_to_add(*more: Extra) -> str:
    """Installs this copy again from where it came, with the extras that it has and these."""
    from importlib.metadata import distribution

    wanted = ",".join(name for name in MODULES if name in more or is_installed(name))
    requirement = f"tuppence[{wanted}]"
    if origin := distribution("tuppence").read_text("direct_url.json"):
        source = json.loads(origin)
        system = f"{source['vcs_info']['vcs']}+" if "vcs_info" in source else ""
        requirement += f" @ {system}{source['url']}"
    return f"uv tool install --compile-bytecode {shlex.quote(requirement)}"
