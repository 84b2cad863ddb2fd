"""One zip file that is a deployment's folder without its secrets. Unpacking it is all that restoring takes."""

import logging
import os
import re
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import tomlkit

from tuppence.archive.database import FILE_NAME, Database, StorageError
from tuppence.config.files import Config, read_text
from tuppence.config.secrets import SENSITIVE
from tuppence.core.errors import OwnerError

log = logging.getLogger(__name__)

BLANK = "REDACTED"  # A bare word, so that addresses stay valid and the settings still load.
SECRET_IN_TEXT = re.compile(
    rf"(://[^/@:\s]*:)[^/\s]+(?=@)|([?&-][\w-]*{SENSITIVE}\w*=)[^&\s\"']+",  # in an address, or a command's option
    re.IGNORECASE,
)


def back_up(db: Database, config: Config, target: Path) -> None:
    """The file appears only once it is whole, and only its owner can read it."""
    if target.exists():
        raise OwnerError(f"{target} exists already; name another file.")
    try:
        with TemporaryDirectory(dir=target.parent) as scratch:
            copy, packed = Path(scratch, FILE_NAME), Path(scratch, "backup.zip")
            db.copy_to(copy)
            packed.touch(0o600)
            with ZipFile(packed, "w", ZIP_DEFLATED, compresslevel=1) as backup:
                for name, text in _settings(config).items():
                    backup.writestr(name, config.secrets.redact(text))
                backup.mkdir("data", 0o700)
                backup.write(copy, f"data/{FILE_NAME}")
                _add_workspaces(backup, config)
            packed.rename(target)
    except (OSError, StorageError) as error:
        cause = getattr(error, "strerror", error)
        raise OwnerError(
            f"{target} cannot be written ({cause}); check the folder and the disk space."
        ) from None


def _settings(config: Config) -> dict[str, str]:
    """The configuration and the personas, by file name. A persona from elsewhere moves into the folder."""
    document, files = tomlkit.parse(read_text(config.path)), dict[str, str]()
    for table in _tables(document):
        for header, value in list(table.get("headers", {}).items()):
            if re.search(SENSITIVE, header, re.IGNORECASE) and "${" not in value:
                table["headers"][header] = BLANK
    for table in (*document["bots"], *document.get("chats", ())):
        if persona := table.get("persona"):
            path = Path(persona.replace("\\", "/"))
            if path.is_absolute() or ".." in path.parts:
                path = Path("personas", f"{len(files)}-{path.name}")
                table["persona"] = str(path)
            files[str(path)] = config.persona(str(persona)) + "\n"
    text = SECRET_IN_TEXT.sub(lambda found: (found[1] or found[2]) + BLANK, document.as_string())
    return {"tuppence.toml": text, **files}


def _tables(node: Any) -> Iterator[Any]:
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from _tables(child)


def _add_workspaces(backup: ZipFile, config: Config) -> None:
    """Plain files only. A running command may swap any path for a link, so each is opened through its folder."""
    if not (root := config.data / "workspaces").is_dir():
        return
    for folder, _, names, descriptor in os.fwalk(f"{root}/"):
        for name in names:
            path = Path(folder, name).relative_to(config.folder)
            try:
                entry = ZipInfo(
                    str(path).encode().decode()
                )  # A zip cannot hold a name that is not Unicode.
                if not stat.S_ISREG(os.lstat(name, dir_fd=descriptor).st_mode):
                    continue
                opened = os.open(
                    name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor
                )
            except (OSError, UnicodeError) as error:
                log.warning("left %r out of the backup: %s", str(path), error)
                continue
            entry.compress_type, entry.external_attr = (
                ZIP_DEFLATED,
                (os.fstat(opened).st_mode & 0o100777) << 16,
            )
            with (
                os.fdopen(opened, "rb") as file,
                backup.open(entry, "w", force_zip64=True) as packed,
            ):
                shutil.copyfileobj(file, packed)
