"""Writes a deployment's folder, without its secrets, to one zip file. To restore, unpack it."""

import os
import re
import shutil
import stat
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

import tomlkit

from tuppence.archive.connection import DamagedArchive
from tuppence.archive.database import FILE_NAME, Database, StorageError
from tuppence.archive.upkeep import damage_in
from tuppence.config.files import Config, read_text
from tuppence.config.secrets import SENSITIVE
from tuppence.core.errors import OwnerError
from tuppence.core.log import log
from tuppence.core.scratch import remove_unfinished_backups, scratch_folder

BLANK = "REDACTED"  # A bare word, so that addresses stay valid and the settings still load.
SECRET_IN_TEXT = re.compile(
    r"(://[^/@:\s]*:)[^/\s]+(?=@)"  # a password in an address
    rf"|([?&-][\w-]*{SENSITIVE}\w*=)[^&\s\"']+",  # a parameter of an address, or of a command
    re.IGNORECASE,
)


def back_up(db: Database, config: Config, target: Path) -> None:
    """Writes the backup. It appears only once it is checked, and only its owner can read it.

    Raises `DamagedArchive` or `OwnerError`, and then leaves nothing behind.
    """
    remove_unfinished_backups(config.data)
    if target.exists():
        raise OwnerError(f"{target} exists already; name another file.")
    try:
        with scratch_folder(config.data, target.parent) as scratch:
            copy = scratch / FILE_NAME
            packed = scratch / "backup.zip"
            db.copy_to(copy)
            if damage := damage_in(copy, with_indexes=True):
                raise DamagedArchive(damage)
            _pack(packed, copy, config)
            packed.rename(target)
    except (OSError, StorageError, BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", error)
        raise OwnerError(
            f"{target} cannot be written ({cause}); check the folder and the disk space."
        ) from None


def _pack(packed: Path, archive: Path, config: Config) -> None:
    """Writes the zip, and then compares each of its files with its checksum."""
    packed.touch(0o600)
    with packed.open("wb") as file:
        with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as backup:
            for name, text in _settings(config).items():
                backup.writestr(name, config.secrets.redact(text))
            backup.mkdir("data", 0o700)
            backup.write(archive, f"data/{FILE_NAME}")
            _add_workspaces(backup, config)
        file.flush()
        os.fsync(file)
    with ZipFile(packed) as backup:
        if damaged := backup.testzip():
            raise BadZipFile(f"{damaged} did not read back as it was written")


def _settings(config: Config) -> dict[str, str]:
    """The texts of the configuration and the personas, by their names in the backup.

    A persona that lies outside the deployment's folder is moved into it.
    """
    document = tomlkit.parse(read_text(config.path))
    files: dict[str, str] = {}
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
    """Yields every table of a TOML document, at any depth."""
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from _tables(child)


def _add_workspaces(backup: ZipFile, config: Config) -> None:
    root = config.data / "workspaces"
    if not root.is_dir():
        return
    for folder, _, names, descriptor in os.fwalk(f"{root}/"):
        for name in names:
            _add_plain_file(backup, Path(folder, name).relative_to(config.folder), descriptor)


def _add_plain_file(backup: ZipFile, path: Path, folder: int) -> None:
    """Adds a workspace's file, unless it is a link or a device.

    A running command may swap any path for a link, so it is opened through its folder's descriptor.
    """
    try:
        str(path).encode()  # A zip cannot hold a name that is not Unicode.
        if not stat.S_ISREG(os.lstat(path.name, dir_fd=folder).st_mode):
            return
        opened = os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    except (OSError, UnicodeError) as error:
        log.warning("left %r out of the backup: %s", str(path), error)
        return
    entry = ZipInfo(str(path))
    entry.compress_type = ZIP_DEFLATED
    entry.external_attr = (os.fstat(opened).st_mode & 0o100777) << 16
    with os.fdopen(opened, "rb") as file, backup.open(entry, "w", force_zip64=True) as packed:
        shutil.copyfileobj(file, packed)
