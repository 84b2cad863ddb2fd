"""Ranked search in a chat of a million messages: by words, with vectors, and the running bot's memory.

The queries are questions that members of the traces asked. Each is timed as `history` runs it, from the event loop to a
thread and back. The vectors are random, 384 numbers each; the model's own time for a query is not included.
"""

import asyncio
import random
import sys
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from aiohttp import web

from benchmarks import traces
from benchmarks.archive import GAP, START, spread
from benchmarks.live import live, megabytes, stalls
from benchmarks.recall import EMBEDDER, look_up, with_embedding
from tests.fakes.server import serve
from tests.fakes.telegram import GROUP
from tuppence.archive.chat_archive import ChatArchive
from tuppence.archive.database import Database
from tuppence.archive.searching import search_index, vectors
from tuppence.archive.searching.recall import recall
from tuppence.archive.searching.search import Query
from tuppence.archive.searching.vectors import Meaning
from tuppence.archive.talk.importing import import_messages
from tuppence.core.chat import Sender

SIZE, QUERIES, DIMENSIONS = 1_000_000, 200, 384
MODEL = f"openai-chat:{EMBEDDER}"
numbers = np.random.default_rng(0)


def repeated(talk, size):
    senders = {name: Sender(id, name) for id, name in enumerate(dict.fromkeys(m.sender.name for m in talk), 1)}
    for id, message in enumerate(islice(cycle(talk), size), 1):
        parent = message.reply_to and id - message.id + message.reply_to
        sender = senders[message.sender.name]
        yield replace(message, chat=GROUP, id=id, date=START + id * GAP, sender=sender, reply_to=parent)


def embedding():
    return numbers.standard_normal(DIMENSIONS, np.float32).tolist()


def stored_vector():
    return numbers.integers(-11, 12, DIMENSIONS, np.int8).tobytes()


def fill_with_vectors(db):
    for where in vectors.unfinished(db, MODEL, [GROUP]):
        texts = vectors.missing(db, MODEL, where.stretch).values()
        vectors.store(db, MODEL, where, {text: stored_vector() for text in texts})


async def embed(request):
    texts = (await request.json())["input"]
    data = [{"index": index, "embedding": embedding()} for index in range(len(texts))]
    return web.json_response({"data": data, "usage": {"prompt_tokens": len(texts), "total_tokens": len(texts)}})


async def time_searches(db, questions, url):
    wall, cpu = [], []
    for question in questions:
        given = datetime.now(UTC), Meaning(MODEL, embedding()) if url else None
        began = time.perf_counter(), time.process_time()
        await ChatArchive(db, GROUP).find(recall, Query(GROUP, question), 200, *given)
        wall.append(1000 * (time.perf_counter() - began[0]))
        cpu.append(1000 * (time.process_time() - began[1]))
    print(f"  a search: {spread(wall)}; of CPU, {spread(cpu)}")


async def watch_the_bot(stage, questions, url):
    await stage.spawn(models=with_embedding(stage, url))
    await look_up(stage, questions[0])
    before, peak = len(stalls(stage)), 0
    for question in questions[1:60]:
        await look_up(stage, question)
        peak = max(peak, megabytes(stage))
    longest = max(stalls(stage)[before:], default="under 10")
    print(f"  the running bot: at most {peak:.0f} MB; the longest stall of its event loop is {longest} ms")
    await stage.stop()


async def measure(talk, size):
    asked = [message.text for message in talk if message.text.endswith(("?", "？")) and 8 < len(message.text) < 120]
    questions = random.Random(0).sample(asked, QUERIES)
    app = web.Application()
    app.router.add_post("/v1/embeddings", embed)
    async with live(watched=True) as stage, serve(app) as server:
        stage.telegram.chats[GROUP].last_id = size
        with closing(Database(stage.folder / "data")) as db:
            import_messages(db, GROUP, GROUP, repeated(talk, size))
            began = time.process_time()
            search_index.catch_up(db)
            print(f"{size:,} messages are indexed in {time.process_time() - began:.0f} s of CPU")
            for file, url in ((search_index.FILE, None), (vectors.FILE, f"{server}/v1")):
                if url:
                    fill_with_vectors(db)
                on_disk = (db.folder / file.name).stat().st_size / 1e6
                print(f"{'With vectors' if url else 'By words'}: {file.name} is {on_disk:.0f} MB", flush=True)
                await time_searches(db, questions, url)
                await watch_the_bot(stage, questions, url)


def main(folder: Path, size: int = SIZE) -> None:
    talk = [message for name in traces.NAMES for message in traces.load(folder / f"{name}.jsonl")]
    asyncio.run(measure(talk, size))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
