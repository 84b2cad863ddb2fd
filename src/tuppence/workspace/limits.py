"""Watchers that keep a whole command within its limits. Each returns once its limit is passed.

The kernel's own limits are only for one process or one file.
"""

import asyncio
import re
import shutil
from contextlib import suppress
from pathlib import Path

MB = 1 << 20
DISK_RESERVE = 256 * MB  # left for the archive, whatever the chats' own limits add up to
OUTPUT_KEPT = 3000  # bytes from each end
OUTPUT_LIMIT = 16 * MB
MEMORY_IN_STATUS = re.compile(rb"\n(?:RssAnon|RssShmem|VmSwap):\s+(\d+)")  # kilobytes


async def too_much_output(stream: asyncio.StreamReader, output: bytearray) -> str | None:
    """Reads the stream into `output`. Returns None when it ends in time."""
    while chunk := await stream.read(MB):
        output += chunk
        if len(output) > OUTPUT_LIMIT:
            return f"printed over {OUTPUT_LIMIT // MB} MB"
    return None


def shortened(output: bytearray) -> str:
    """The start of what a command printed, and the end, where errors are."""
    if (left_out := len(output) - 2 * OUTPUT_KEPT) > 0:
        output[OUTPUT_KEPT:-OUTPUT_KEPT] = f"\n[{left_out} bytes left out]\n".encode()
    return output.decode(errors="replace")


async def out_of_memory(proc: Path, limit_mb: int) -> str:
    while await asyncio.to_thread(_resident, proc) <= limit_mb * MB:
        await asyncio.sleep(0.1)
    return f"used over {limit_mb} MB of memory"


def _resident(proc: Path) -> int:
    kilobytes = 0
    with suppress(OSError):  # Processes end while they are counted, and so does the sandbox.
        for status in proc.glob("[0-9]*/status"):
            with suppress(OSError):
                kilobytes += sum(map(int, MEMORY_IN_STATUS.findall(status.read_bytes())))
    return kilobytes * 1024


def spare_disk(folder: Path) -> int:
    return shutil.disk_usage(folder).free - DISK_RESERVE


async def disk_nearly_full(folder: Path) -> str:
    """Returns once the command has taken space that the server cannot spare.

    This also sees deleted files that are held open. A command that frees space always may run.
    """
    least = min(0, spare_disk(folder) - MB)
    while spare_disk(folder) >= least:
        await asyncio.sleep(0.05)
    return "the server's disk is nearly full; delete files"
