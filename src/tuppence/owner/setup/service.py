"""`tuppence service`: writes a systemd unit beside the configuration, for the owner to install."""

import os
import pwd
import re
import shlex
import sys
from pathlib import Path

from tuppence.config.editing import write
from tuppence.config.files import Config, read_text
from tuppence.owner.setup.template import template
from tuppence.owner.words import refusal, say, words

ODD = re.compile(r"""[%$"'\\\n]""")  # systemd gives these a meaning


def write_unit(config: Config, name: str, *, force: bool) -> None:
    """Writes the unit, and prints how to install it."""
    program = Path(sys.argv[0]).absolute()
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise refusal("service-bad name")
    if odd := ODD.search(f"{program} {config.path} {config.data.resolve()}"):
        raise refusal("service-odd path", sign=odd[0], config=config.path, program=program)
    uid = config.path.stat().st_uid  # not our own, which is root's under sudo
    user = next((entry.pw_name for entry in pwd.getpwall() if entry.pw_uid == uid), str(uid))
    text = template("unit.service").format(
        user=user,
        folder=config.folder.resolve(),
        data=config.data.resolve(),
        program=program,
        path=":".join(
            each for each in (str(program.parent), *os.get_exec_path()) if not ODD.search(each)
        ),
        config=config.path,
        kernel=_restrictions(config, uid),
    )
    unit = config.folder / f"{name}.service"
    if unit.exists() and read_text(unit) != text and not force:
        raise refusal("service-exists", unit=unit)
    write(unit, text)
    say("service-written", unit=shlex.quote(str(unit)), user=user, name=name)
    if uid == 0:
        say("service-as root")


def _restrictions(config: Config, uid: int) -> str:
    """The unit's lines that limit what the bot may ask of the kernel."""
    if not config.settings.workspace.enabled:
        return template("strict.conf")
    # Root needs its capabilities to hand a command to another user.
    return words("service-workspace") + ("CapabilityBoundingSet=\n" if uid else "")
