"""How long each kind of file takes to read in the worker: a small one and a large one. The files are made up.

A time is the median of three reads in a worker that is running, and includes making pictures ready for a model.
"First" is the small file in a new worker, which must start and load the format's library. The memory is that worker's
peak after the large file. The zip bombs are refused.
"""

import asyncio
import os
import re
import statistics
import time
from contextlib import suppress
from pathlib import Path

from tuppence.bot.media import decoding
from tuppence.core.isolated import Unreadable, run_isolated
from tuppence.web.documents import read_document


async def milliseconds(content, refused):
    began = time.perf_counter()
    with suppress(*[Unreadable] * refused):
        for picture in (await read_document(content, "")).pictures:
            await run_isolated(decoding.still, picture, 1024, seconds=20)
        assert not refused
    return (time.perf_counter() - began) * 1000


async def main():
    # Each worker imports this module again, and must not load the libraries that write the files.
    from benchmarks.sample_files import files

    print(f"{'':14}{'first':>8}{'small':>8}{'large':>8}  (ms){'memory':>8}{'file':>7}  (MB)")
    for name, extent, small, large in files():
        refused = name == "Zip bomb"
        with suppress(Unreadable):
            await run_isolated(os._exit, 0, seconds=20)  # The next read gets a new worker.
        first = await milliseconds(small, refused)
        times = [statistics.median([await milliseconds(each, refused) for _ in range(3)]) for each in (small, large)]
        pid = await run_isolated(os.getpid, seconds=20)
        peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
        figures = "".join(f"{each:8.0f}" for each in (first, *times))
        print(f"{name:14}{figures}{peak:14.0f}{len(large) / 2**20:7.1f}  {extent}", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
