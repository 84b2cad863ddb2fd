import asyncio

import pytest

from tuppence.workspace import CommandResult, WorkspaceError


async def test_background_jobs_end_with_their_command(workspaces, sleeper):
    outcome = await workspaces.run(1, f'{sleeper.command} & setsid bash -c "{sleeper.command}" & sleep 0.1; echo done')
    assert outcome == CommandResult(0, "done\n")
    assert await sleeper.gone()


async def test_a_slow_command_is_stopped_and_its_output_kept(open_workspaces, sleeper):
    workspaces = await open_workspaces(timeout="1.5s")
    outcome = await workspaces.run(1, f"echo begun; exec >&- 2>&-; {sleeper.command}")
    assert outcome == CommandResult(None, "begun\n", "ran over 1.5 s")
    assert await sleeper.gone()


async def test_a_command_cancelled_at_any_moment_leaves_nothing_running(workspaces, sleeper):
    for milliseconds in range(0, 70, 2):
        running = asyncio.create_task(workspaces.run(1, sleeper.command))
        await asyncio.sleep(milliseconds / 1000)
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
    assert await sleeper.gone()


async def test_long_output_keeps_both_ends(workspaces):
    output = (await workspaces.run(1, "seq 100000")).output
    assert output.startswith("1\n2\n")
    assert output.endswith("99999\n100000\n")
    assert "bytes left out" in output
    assert len(output) < 7000


async def test_endless_output_is_stopped(workspaces):
    assert (await workspaces.run(1, "yes")).limit == "printed over 16 MB"


async def test_processes_are_capped(workspaces):
    outcome = await workspaces.run(1, "perl -e 'for (1..400) { fork // last or sleep 60; $n++ } print $n'")
    assert 200 < int(outcome.output) < 256


async def test_memory_is_capped_for_one_process_and_for_all_together(open_workspaces):
    workspaces = await open_workspaces(memory_mb=50)
    assert "memory exhausted" in (await workspaces.run(1, "dd if=/dev/zero of=/dev/null bs=60M count=1")).output
    outcome = await workspaces.run(1, "for _ in 1 2 3; do dd if=/dev/zero bs=30M | sleep 60 & done; wait")
    assert outcome.limit == "used over 50 MB of memory"


async def test_few_commands_run_at_once_and_one_in_a_chat(workspaces):
    command = "date +%s%N; sleep 0.2; date +%s%N"
    outcomes = await asyncio.gather(*(workspaces.run(key, command) for key in (1, 1, 2, 3, 4)))
    spans = [[int(moment) for moment in outcome.output.split()] for outcome in outcomes]
    assert spans[0][1] < spans[1][0]
    assert max(sum(start <= moment < end for start, end in spans) for moment, _ in spans) <= 2


async def test_one_file_cannot_pass_the_quota(open_workspaces, tmp_path):
    workspaces = await open_workspaces(disk_mb=1)
    with pytest.raises(WorkspaceError, match="/work is full"):
        await workspaces.write(1, "big", bytes(9 << 20))
    outcome = await workspaces.run(1, "fallocate -n -l 9M reserved; head -c 9M /dev/zero > big")
    assert outcome.limit == "/work is full; delete files"
    assert sum(file.stat().st_blocks * 512 for file in (tmp_path / "workspaces/1").iterdir()) <= 1 << 20


@pytest.mark.parametrize(
    "filling",
    ["for n in 1 2 3; do head -c 500K /dev/zero > junk/$n; done; chmod 0 junk", "touch junk/{1..400}"],
    ids=["in a locked folder", "with empty files"],
)
async def test_a_chat_over_its_quota_is_stopped_and_can_still_clear_up(open_workspaces, filling):
    workspaces = await open_workspaces(disk_mb=1)
    await workspaces.write(1, "note", b"old")
    assert await workspaces.run(1, f"mkdir junk; {filling}; sleep 60") == CommandResult(
        None, "", "/work is full; delete files"
    )
    with pytest.raises(WorkspaceError, match="/work is full"):
        await workspaces.write(1, "note", b"new")
    assert await workspaces.read(1, "note", 10) == b"old"
    await workspaces.write(2, "note", b"another chat")
    assert await workspaces.run(1, "sleep 0.7; chmod 700 junk; rm -r junk; ls") == CommandResult(0, "note\n")
    await workspaces.write(1, "note", b"new")


async def test_a_command_may_not_take_the_last_of_the_servers_disk(island):
    small = await island()
    outcome = await small.run("exec 3> a 4> b; rm a b; head -c 30M /dev/zero | tee /dev/fd/3 >&4; sleep 60")
    assert outcome.limit == "the server's disk is nearly full; delete files"
