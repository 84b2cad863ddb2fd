"""CPU time of the checks that guard addresses and the archive, in a small and a large made-up chat."""

import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from tuppence.archive import messages, outside, renumbering, upkeep
from tuppence.archive.database import FILE_NAME, Database
from tuppence.bot.tools.outside import authors
from tuppence.core.chat import Message, Sender
from tuppence.web.links import addresses_in

CHAT = -4000001


def milliseconds(work):
    began = time.process_time()
    work()
    return (time.process_time() - began) * 1000


def measure(db, size):
    with db.transaction():
        for id in range(1, size + 1):
            text = f"see https://news.test/{id}" if id % 10 == 0 else f"a remark of the usual length, number {id}"
            messages.store(db, Message(CHAT, 0, id, 1_800_000_000 + id, Sender(1, "Ana"), text))
    page = "".join(f"Read more at https://news.test/story/{number}. " for number in range(size // 100))
    found = addresses_in(page)
    return {
        "Refusing a made-up address (in a thread)": partial(authors, db, CHAT, "https://news.test/made-up"),
        "Finding a page's links, one per 100 messages (in a thread)": partial(addresses_in, page),
        "Storing them": partial(outside.note_addresses, db, 1, found, 0, is_found=True),
        "The daily check for damage (in a thread)": partial(upkeep.damage_in, db.folder / FILE_NAME),
        "Renumbering for another bot (once, at the start)": partial(renumbering.move_ids_down, db, CHAT),
    }


if __name__ == "__main__":
    for size in (2_000, 200_000):
        print(f"{size:,} messages")
        with tempfile.TemporaryDirectory() as folder, closing(Database(Path(folder))) as db:
            for name, work in measure(db, size).items():
                print(f"{milliseconds(work):8.0f} ms  {name}", flush=True)
