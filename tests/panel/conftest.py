import asyncio
from subprocess import PIPE

import pytest

from tests.stage import TUPPENCE


@pytest.fixture
async def open_panel(group):
    """Starts the real command in the group's folder, and returns the link that it prints."""
    processes = []

    async def start():
        command = TUPPENCE, "panel", "--port", "0"
        processes.append(await asyncio.create_subprocess_exec(*command, cwd=group.folder, stdout=PIPE))
        return (await processes[-1].stdout.readline()).decode().strip()

    yield start
    for process in processes:
        process.kill()
        await process.communicate()
