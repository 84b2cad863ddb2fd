import asyncio
import random
import shutil

import pytest

from tests.fakes.telegram import ANA, BO
from tests.stage import bytes_in, eventually
from tuppence.archive.erasing import purging
from tuppence.archive.opening import read_only

HERS = "SELECT 1 FROM messages WHERE text = 'zqxj'"


def write(db, dice, mark, count):
    """Rows in any order and of any size, so that SQLite keeps moving them between pages."""
    rows = {f"{dice.random()}{mark}": f"{mark} " * dice.choice([1, 9, 40, 2000]) for _ in range(count)}
    with db.transaction():
        for row in rows.items():
            db.run("INSERT INTO descriptions VALUES (?, ?)", row)
    return rows


@pytest.mark.parametrize("auto_vacuum", ["NONE", "FULL"])
async def test_the_copies_that_deleting_misses_are_wiped_while_the_bot_writes(db, auto_vacuum):
    db.run(f"PRAGMA auto_vacuum = {auto_vacuum}; VACUUM")
    db.run("PRAGMA secure_delete = OFF")  # With it, copies are too rare to count on.
    dice = random.Random(1)
    kept = {}
    for _ in range(20):
        kept |= write(db, dice, "kept", 60)
        write(db, dice, "zqxj", 60)
    db.run("DELETE FROM descriptions WHERE media_key LIKE '%zqxj'")
    assert not db.value("PRAGMA wal_checkpoint(TRUNCATE)") and b"zqxj" in bytes_in(db.folder)

    purging.request(db)
    purge = asyncio.create_task(purging.purge(db))
    while not purge.done():
        kept |= write(db, dice, "kept", 3)
        await asyncio.sleep(0.003)
    await purge
    kept |= write(db, dice, "kept", 300)  # From pages that this connection had read before.

    assert b"zqxj" not in bytes_in(db.folder)
    assert db.value("PRAGMA integrity_check") == "ok"
    assert dict(db.rows("SELECT * FROM descriptions")) == kept


def leave_free(monkeypatch, free):
    usage = shutil.disk_usage(".")._replace(free=free)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)


async def test_the_owner_is_told_when_the_disk_is_too_short_and_the_wiping_follows_later(group, monkeypatch):
    monkeypatch.setattr("tuppence.services.privacy.eraser.RETRY_PAUSE", 0.02)
    group.telegram.say("/start", chat=ANA["id"])
    await group.start(telegram={"owners": [ANA["id"]]})
    with monkeypatch.context() as short:
        leave_free(short, 1000)
        group.telegram.say("zqxj", sender=BO)
        group.telegram.say("/forgetme yes", sender=BO)
        [alert] = await eventually(lambda: [post for post in group.telegram.posts if "free disk space" in post.text])
        assert alert.chat == ANA["id"] and await group.ask()
    await eventually(lambda: not group.rows("SELECT 1 FROM purges"))
    assert b"zqxj" not in bytes_in(group.folder / "data")


async def test_a_reader_holds_up_neither_answers_nor_a_stop(group):
    await group.spawn()
    group.telegram.say("zqxj", sender=BO)
    await group.settled()
    with read_only(group.folder / "data"):
        group.telegram.say("/forgetme yes", sender=BO)
        await eventually(lambda: group.rows("SELECT 1 FROM purges") and not group.rows(HERS))
        assert await group.ask()
        group.process.terminate()
        async with asyncio.timeout(20):  # It would wait two minutes for the reader.
            assert await group.process.wait() == 0
    await group.start()
    await eventually(lambda: not group.rows("SELECT 1 FROM purges"))
    assert b"zqxj" not in bytes_in(group.folder / "data")
