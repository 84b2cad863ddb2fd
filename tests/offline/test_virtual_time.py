import asyncio
import time
from pathlib import Path

import pytest

from tuppence.owner.offline import virtual_time
from tuppence.owner.offline.rehearsal import unconfigured
from tuppence.owner.offline.stage import Stage

YEAR = 365 * 86400


def test_sleepers_wake_in_order_and_the_clock_keeps_up_for_years():
    async def live():
        clock, woke = Stage(unconfigured(Path("made-up/tuppence.toml")), 1_800_000_000).clock, []

        async def sleep(seconds):
            await asyncio.sleep(seconds)
            await asyncio.sleep(1e-12)
            woke.append(round(clock() - 1_800_000_000, 3))

        await asyncio.gather(sleep(3 * YEAR), sleep(0.25), sleep(60))
        return woke

    assert virtual_time.run(live()) == [0.25, 60, 3 * YEAR]


def test_a_timeout_fires():
    with pytest.raises(TimeoutError):
        virtual_time.run(asyncio.wait_for(asyncio.Event().wait(), YEAR))


def test_a_thread_is_not_outrun_by_its_timeout():
    def work():
        time.sleep(0.02)
        return "done"

    assert virtual_time.run(asyncio.wait_for(asyncio.to_thread(work), 0.001)) == "done"
