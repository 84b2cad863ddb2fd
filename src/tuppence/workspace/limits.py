"""Limits on a command as a whole. The kernel's are for one process or one file, so these are kept by watching."""

import asyncio
import re
import shutil
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from tuppence.workspace.sandbox import CHUNK

MB = 1 << 20
DISK_RESERVE = 256 * MB  # left for the archive, whatever the chats' own limits add up to
OUTPUT_KEPT = 3000  # bytes from each end
OUTPUT_LIMIT = 16 * MB
FULL = "/work is full; delete files"


class Printout:
    """The start of what a command printed, and the end, where errors are."""

    def __init__(self) -> None:
        self._kept, self._total = bytearray(), 0

    async def collect(self, stream: asyncio.StreamReader) -> str | None:
        while chunk := await stream.read(CHUNK):
            self._total += len(chunk)
            self._kept += chunk
            del self._kept[OUTPUT_KEPT:-OUTPUT_KEPT]
            if self._total > OUTPUT_LIMIT:
                return f"printed over {OUTPUT_LIMIT // MB} MB"
        return None

    def text(self) -> str:
        gap = (
            f"\n[{left_out} bytes left out]\n"
            if (left_out := self._total - len(self._kept))
            else ""
        )
        return (self._kept[:OUTPUT_KEPT] + gap.encode() + self._kept[OUTPUT_KEPT:]).decode(
            errors="replace"
        )


async def out_of_memory(proc: Path, limit_mb: int) -> str:
    while await asyncio.to_thread(_resident, proc) <= limit_mb * MB:
        await asyncio.sleep(0.1)
    return f"used over {limit_mb} MB of memory"


def _resident(proc: Path) -> int:
    kilobytes = 0
    with suppress(OSError):  # Processes end while they are counted, and so does the sandbox.
        for status in proc.glob("[0-9]*/status"):
            with suppress(OSError):
                kilobytes += sum(
                    map(
                        int,
                        re.findall(rb"\n(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", status.read_bytes()),
                    )
                )
    return kilobytes * 1024


async def over_quota(usage: Callable[[], Awaitable[int]], most: int) -> str:
    await asyncio.sleep(0.5)
    while await usage() <= most:
        await asyncio.sleep(0.5)
    return FULL


def spare_disk(folder: Path) -> int:
    return shutil.disk_usage(folder).free - DISK_RESERVE


async def disk_nearly_full(folder: Path) -> str:
    """This also sees files that were deleted but are held open. Only taking space counts, so deleting always works."""
    least = min(0, spare_disk(folder) - MB)
    while spare_disk(folder) >= least:
        await asyncio.sleep(0.05)
    return "the server's disk is nearly full; delete files"
