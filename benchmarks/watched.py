"""The `tuppence` command, with a heartbeat on its event loop that prints each stall."""

import asyncio
import time

BEAT = 0.002
WORTH_PRINTING = 0.010


async def heartbeat():
    while True:
        began = time.perf_counter()
        await asyncio.sleep(BEAT)
        if (late := time.perf_counter() - began - BEAT) > WORTH_PRINTING:
            print(f"stall {1000 * late:.0f}", flush=True)


class Watched(asyncio.DefaultEventLoopPolicy):
    def new_event_loop(self):
        loop = super().new_event_loop()
        self.beating = loop.create_task(heartbeat())
        return loop


if __name__ == "__main__":
    from importlib.metadata import entry_points

    [command] = entry_points(group="console_scripts", name="tuppence")  # wherever this version has it
    main = command.load()

    asyncio.set_event_loop_policy(Watched())
    main()
