import os
import subprocess
import sys
from contextlib import closing
from zipfile import ZipFile

import pytest

from tests.archive.talk import CHAT, find, say
from tuppence.archive import database
from tuppence.archive.connection import Connection
from tuppence.archive.database import Database
from tuppence.config.files import load
from tuppence.core.errors import OwnerError
from tuppence.core.scratch import remove_unfinished_backups
from tuppence.owner.backup import back_up

SETTINGS = f"""
[telegram]
chats = [{CHAT}]  # the club; the token was 1:zqxj-token-zqxj
proxy = "socks5://me:zqxj@proxy.example:1080"

[models.main]
model = "deepseek:deepseek-flash"
headers = {{ X-Api-Key = "zqxj", X-Title = "Mochi", Authorization = "Bearer ${{OTHER_KEY}}" }}

[[bots]]
name = "Mochi"
persona = 'voices\\mochi.md'

[[chats]]
id = {CHAT}
persona = "../shared.md"

[[mcp]]
name = "notes"
url = "https://mcp.example/sse?api_key=zqxj&region=eu"
tools = ["read"]

[mcp.headers]
Authorization = "Bearer zqxj"
"""


@pytest.fixture
def config(tmp_path):
    home = tmp_path / "home"
    (home / "voices").mkdir(parents=True)
    (home / "tuppence.toml").write_text(SETTINGS)
    (home / ".env").write_text("TELEGRAM_BOT_TOKEN=1:zqxj-token-zqxj\n")
    (home / "voices/mochi.md").write_text("Be kind.")
    (tmp_path / "shared.md").write_text("Be brief.")
    return load(home / "tuppence.toml")


@pytest.fixture
def db(config):
    with closing(Database(config.data)) as db:
        yield db


@pytest.fixture
def packed(db, config, tmp_path):
    def pack():
        with closing(Database(config.data)) as beside_the_bot:
            back_up(beside_the_bot, config, tmp_path / "backup.zip")
        return ZipFile(tmp_path / "backup.zip")

    return pack


def test_a_backup_taken_during_a_write_restores_in_another_folder(db, packed, tmp_path):
    say(db, 1, "committed tea")
    with db.transaction():
        say(db, 2, "half-written tea")
        with packed() as backup:
            backup.extractall(tmp_path / "far/away")
    restored = load(tmp_path / "far/away/tuppence.toml")
    settings = restored.settings
    assert [restored.persona(who.persona) for who in (*settings.bots, *settings.chats)] == ["Be kind.", "Be brief."]
    with closing(Database(restored.data)) as archive:
        say(archive, 3, "new tea")
        assert find(archive, "tea") == [1, 3]


def test_a_backup_holds_no_secret_and_keeps_the_other_settings(packed, tmp_path):
    with packed() as backup:
        assert [name for name in backup.namelist() if b"zqxj" in backup.read(name)] == []
        text = backup.read("tuppence.toml").decode()
    for kept in ("# the club", "@proxy.example:1080", 'X-Title = "Mochi"', "${OTHER_KEY}", "&region=eu"):
        assert kept in text
    assert (tmp_path / "backup.zip").stat().st_mode & 0o077 == 0


def test_workspace_files_are_packed_and_links_are_not_followed(config, packed):
    work = config.data / "workspaces/1"
    work.mkdir(parents=True)
    (work / "run.sh").touch(0o700)
    os.utime(work / "run.sh", (0, 0))
    (work / "file").symlink_to(config.folder / ".env")
    (work / "folder").symlink_to(config.folder)
    os.mkfifo(work / "pipe")
    with packed() as backup:
        [entry] = [entry for entry in backup.infolist() if "workspaces" in entry.filename]
    assert (entry.filename, entry.external_attr >> 16 & 0o777) == ("data/workspaces/1/run.sh", 0o700)


@pytest.mark.parametrize(("target", "cause"), [("shared.md", "exists already"), ("no/such.zip", "cannot be written")])
def test_a_bad_target_is_refused(db, config, tmp_path, target, cause):
    with pytest.raises(OwnerError, match=cause):
        back_up(db, config, tmp_path / target)


def test_a_migration_takes_a_copy_first(db, monkeypatch):
    say(db, 1, "tea")
    scripts = database.migrations()
    monkeypatch.setattr(database, "migrations", lambda: [*scripts, "DELETE FROM messages;"])
    Database(db.folder).close()
    assert find(db) == []
    with closing(Connection(db.folder / f"before-migration-{len(scripts) + 1}.db")) as copy:
        assert copy.rows("SELECT text FROM messages") == [("tea",)]
        assert copy.row("PRAGMA user_version") == (len(scripts),)


def leftovers(tmp_path):
    return sorted(path.name for path in tmp_path.rglob("*") if "backup" in path.name or path.suffix == ".zip")


def test_a_zip_that_does_not_read_back_is_not_kept(db, config, tmp_path, monkeypatch):
    def failing_disk(file):
        if file.name.endswith(".zip"):
            os.pwrite(file.fileno(), bytes(50), 2000)

    monkeypatch.setattr(os, "fsync", failing_disk)
    with pytest.raises(OwnerError, match="cannot be written"):
        back_up(db, config, tmp_path / "backup.zip")
    assert leftovers(tmp_path) == []


def test_what_a_killed_backup_left_is_removed_but_a_running_one_is_not(db, config, tmp_path):
    script = (
        "import sys, pathlib, tuppence.core.scratch as s\n"
        "with s.scratch_folder(*map(pathlib.Path, sys.argv[1:])) as folder:\n"
        "    (folder / 'tuppence.db').write_text('words'); print(flush=True); sys.stdin.read()"
    )
    command = [sys.executable, "-c", script, config.data, "."]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as backup:
        backup.stdout.readline()
        remove_unfinished_backups(config.data)
        assert len(leftovers(tmp_path)) == 2
        backup.kill()
    back_up(db, config, config.folder / "next.zip")
    assert leftovers(tmp_path) == ["next.zip"]
