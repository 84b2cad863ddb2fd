import asyncio
import time

from tests.fakes.provider import call
from tests.fakes.telegram import ANA, BO, GROUP
from tests.stage import eventually
from tuppence.core.isolated import run_isolated
from tuppence.core.workers import working_for


async def test_one_members_sleeping_scripts_leave_workers_for_others(group):
    other = group.telegram.add_chat()
    forum = group.telegram.add_chat("forum")
    await group.start(telegram={"chats": [GROUP, other, forum]}, budget={"per_member_hourly": 5.0})

    def respond(request):
        script = "await asyncio.sleep(9)\n" * 9 if "nap" in request.last else "6 * 7"
        return None if request.turns[-1].role == "tool" else call("code", script=script)

    group.provider.respond = respond
    for _ in range(5):
        group.telegram.say("@mochi_bot nap", sender=ANA, chat=forum, topic=group.telegram.add_topic(forum))
    await group.provider.wait_for_requests(5)
    for chat in (other, forum):
        group.telegram.say("@mochi_bot sum", sender=BO, chat=chat)
    await eventually(lambda: len(group.telegram.posts) == 2, timeout=8)
    assert [request.results for request in group.turns if request.results] == [["42"], ["42"]]


async def test_one_chats_slow_files_leave_a_parser_for_others():
    with working_for(1):
        slow = [asyncio.create_task(run_isolated(time.sleep, 60, seconds=60)) for _ in range(5)]
    await asyncio.sleep(0)
    try:
        with working_for(2):
            assert await run_isolated(abs, -1, seconds=20) == 1
    finally:
        for task in slow:
            task.cancel()
        await asyncio.wait(slow)
