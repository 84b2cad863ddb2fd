import asyncio
import random

import pytest

from tests.stage import bytes_in
from tuppence.archive.erasing import purging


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
    assert dict(db.run("SELECT * FROM descriptions")) == kept
