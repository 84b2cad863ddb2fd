import asyncio
import os

import pytest

from tests.stage import TUPPENCE


@pytest.fixture
def keyless():
    return {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "TERM": "xterm", "COLUMNS": "200"}


@pytest.fixture
def tuppence(tmp_path, keyless):
    """The real command in an empty folder, with no terminal and no key. Gives its status and output."""

    async def run(*words, **variables):
        process = await asyncio.create_subprocess_exec(
            TUPPENCE, *map(str, words), cwd=tmp_path, env=keyless | variables,
            stdin=asyncio.subprocess.DEVNULL, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.STDOUT,
        )  # fmt: skip
        output, _ = await process.communicate()
        assert b"Traceback" not in output, output.decode()
        return process.returncode, output.decode()

    return run
