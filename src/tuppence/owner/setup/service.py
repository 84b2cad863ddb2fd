"""`tuppence service`: writes a systemd unit beside the configuration, for the owner to install."""

import os
import pwd
import re
import shlex
import sys
from pathlib import Path

from tuppence.config.editing import write
from tuppence.config.files import Config, read_text
from tuppence.core.errors import OwnerError
from tuppence.owner.setup.template import template

ODD = re.compile(r"""[%$"'\\\n]""")  # systemd gives these a meaning
FOR_THE_WORKSPACE = (
    "# The workspace is on. Its sandbox needs namespaces and mounts, so those are not restricted.\n"
)
EXPLANATION = """\
Wrote {unit}.

It runs the bot as {user}, starts it at boot and restarts it if it stops. The bot can write only to
its own folder and cannot gain privileges. The unit's comments explain the rest.

Stop any `tuppence run` of yours, then:

    sudo install -m 644 {unit} /etc/systemd/system/
    sudo systemctl daemon-reload
    sudo systemctl enable {name}
    sudo systemctl restart {name}

To read its log: sudo journalctl -fu {name}
"""
AS_ROOT = (
    "! The folder is root's, so the bot would run as root. An ordinary user is safer: log in as "
    "one who may use sudo, install tuppence, move the folder there, and run this again."
)


def write_unit(config: Config, name: str, *, force: bool) -> None:
    """Writes the unit, and prints how to install it."""
    program = Path(sys.argv[0]).absolute()
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise OwnerError("--name may hold only letters, digits, dots and dashes.")
    if odd := ODD.search(f"{program} {config.path} {config.data.resolve()}"):
        raise OwnerError(
            f"systemd would misread the {odd[0]!r} in {config.path} or {program}; "
            "use a plainer path."
        )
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
        raise OwnerError(
            f"{unit} exists and differs from what is needed now; replace it with --force."
        )
    write(unit, text)
    print(EXPLANATION.format(unit=shlex.quote(str(unit)), user=user, name=name))
    if uid == 0:
        print(AS_ROOT)


def _restrictions(config: Config, uid: int) -> str:
    """The unit's lines that limit what the bot may ask of the kernel."""
    if not config.settings.workspace.enabled:
        return template("strict.conf")
    if uid == 0:  # Root needs its capabilities to hand a command to another user.
        return FOR_THE_WORKSPACE
    return FOR_THE_WORKSPACE + "CapabilityBoundingSet=\n"
