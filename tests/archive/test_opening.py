import fcntl
import gzip
from pathlib import Path

import pytest

from tests.archive.test_rewriting import leave_free
from tuppence.archive.database import FILE_NAME, Database, StorageError, migrations
from tuppence.archive.opening import LOCK_NAME, ArchiveUnreadable, for_a_command, read_only
from tuppence.bot.serve import only_copy
from tuppence.core.errors import OwnerError

OLDER = gzip.decompress(Path(__file__).with_name("format_3.db.gz").read_bytes())


def with_an_older_archive(folder):
    (folder / "data").mkdir(parents=True)
    (folder / "data" / FILE_NAME).write_bytes(OLDER)
    return folder / "data"


async def test_a_command_does_not_upgrade_the_archive_under_a_running_bot(group):
    group.configure()
    data = with_an_older_archive(group.folder)
    with only_copy(data):
        status, _, errors = await group.cli("status")
    assert status == 1 and "Restart the bot" in errors
    assert (data / FILE_NAME).read_bytes() == OLDER and not list(data.glob("before-*"))


def test_it_is_upgraded_once_the_bot_has_stopped_and_then_opens_beside_one(tmp_path):
    data = with_an_older_archive(tmp_path / "a folder? #1 100%")
    with only_copy(data), pytest.raises(OwnerError):
        for_a_command(data)
    for_a_command(data).close()
    with only_copy(data):
        db = for_a_command(data)
    assert db.value("PRAGMA user_version") == len(migrations())
    assert db.value("SELECT count(DISTINCT is_post) FROM turn_messages") == 2
    db.close()


def test_a_bot_starts_though_the_panel_is_just_then_looking_whether_one_runs(tmp_path, monkeypatch):
    with (tmp_path / LOCK_NAME).open("w") as look:
        fcntl.flock(look, fcntl.LOCK_SH)
        monkeypatch.setattr("time.sleep", lambda seconds: look.close())
        with only_copy(tmp_path):
            assert look.closed


async def test_a_reader_cannot_write_and_the_bot_does_not_wait_for_it(group):
    await group.start()
    with read_only(group.folder / "data") as db:
        assert await group.ask()
        assert db.value("SELECT count(*) FROM turns") == 0
        with pytest.raises(StorageError, match="readonly"):
            db.run("DELETE FROM turns")


@pytest.mark.parametrize(
    ("state", "content"),
    [("missing", b""), ("older", OLDER), ("newer", OLDER[:63] + b"\x7f" + OLDER[64:]), ("damaged", b"x" * 9000)],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_reader_leaves_an_archive_that_it_cannot_use_as_it_is(tmp_path, state, content):
    (tmp_path / FILE_NAME).write_bytes(content)
    with pytest.raises(ArchiveUnreadable) as caught, read_only(tmp_path):
        pass
    assert caught.value.state == state and (tmp_path / FILE_NAME).read_bytes() == content


def test_an_upgrade_without_room_changes_nothing_and_says_what_it_needs(tmp_path, monkeypatch):
    data = with_an_older_archive(tmp_path)
    leave_free(monkeypatch, len(OLDER))
    with pytest.raises(OwnerError, match="MB of free disk space"):
        Database(data)
    assert (data / FILE_NAME).read_bytes() == OLDER and not list(data.glob("before-*"))


def test_a_copy_that_fails_half_way_is_not_left_behind(tmp_path):
    data = with_an_older_archive(tmp_path)
    (data / FILE_NAME).write_bytes(OLDER[: len(OLDER) // 2].ljust(len(OLDER), b"\0"))
    with pytest.raises(OwnerError, match="restore a backup"):
        Database(data)
    assert not list(data.glob("before-*"))


async def test_a_folder_that_was_unpacked_without_modes_is_made_private(group):
    data = with_an_older_archive(group.folder)
    data.chmod(0o755)
    (data / FILE_NAME).chmod(0o644)
    await group.start()
    assert [path.stat().st_mode & 0o777 for path in (data, data / FILE_NAME)] == [0o700, 0o600]


def test_a_mistake_in_our_sql_is_not_waited_out_like_a_full_disk(db):
    with pytest.raises(Exception, match="no such column") as caught:
        db.run("SELECT gone FROM messages")
    assert not isinstance(caught.value, StorageError) and not db.take_failure()
