"""How long each `tuppence` command takes as a real process, start-up included, on a small and a large input.

Small is one listed chat, an empty archive and an export of 8,000 messages. Large is 1,000 listed chats, the year's
archive of `benchmarks.panel` and an export of 80,000. An account's export has as many again in a chat that is not
listed. Telegram, 30 ms away, and the provider are fakes on loopback. CPU and memory include child processes.
"""

import asyncio
import os
import resource
import sys
import time
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryDirectory

import httpx2
import psutil

from benchmarks import panel
from benchmarks.archive import write_export
from benchmarks.traces import load
from tests.audition.player import plays_well
from tests.fakes.provider import FakeProvider
from tests.fakes.telegram import FakeTelegram
from tests.stage import TUPPENCE, Stage
from tuppence.core.chat import Message

SIZES = {"small": (1, 8_000), "large": (1000, 80_000)}  # listed chats, exported messages
ROUND_TRIP = 0.03
CHAT, OTHER = -1002000000001, -1002000000002  # exported alone, and in an account


class DistantTelegram(FakeTelegram):
    async def _answer(self, request):
        await asyncio.sleep(ROUND_TRIP)
        return await super()._answer(request)


def measure(stage: Stage, words: str) -> str:
    """`panel` is timed to its first page."""
    began, before, peak = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), 0
    environment, is_panel = {"PATH": os.environ["PATH"]} | stage.env, words.startswith("panel")
    pipes = {"stdin": DEVNULL, "stdout": PIPE if is_panel else DEVNULL, "stderr": PIPE}
    with psutil.Popen([TUPPENCE, *words.split()], cwd=stage.folder, env=environment, **pipes) as process:
        if is_panel:
            link = process.stdout.readline().decode().strip()
            httpx2.get(link, follow_redirects=True, trust_env=False, verify=False).raise_for_status()
            peak = process.memory_info().rss
            process.kill()
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
            time.sleep(0.01 + (time.perf_counter() - began) / 100)
        assert is_panel or not process.returncode, f"tuppence {words}: {process.stderr.read().decode()}"
    computed = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return f"{time.perf_counter() - began:8.2f}{computed:8.2f}{peak / 2**20:8.0f}"


def prepare(stage: Stage, talk: list[Message], chats: int, messages: int) -> None:
    folder, listed = stage.folder, [CHAT, *(panel.FIRST_CHAT - number for number in range(chats - 1))]
    if chats > 1:
        panel.fill(folder, 300_000, chats)
    for chat in listed:
        stage.telegram.add_chat(id=chat)
    stage.configure(telegram={"chats": listed}, bots=[{"name": "Mochi"}])
    stage.env["DEEPSEEK_API_KEY"] = "made-up"
    (folder / "new").mkdir()
    exports = []
    for chat in (OTHER - 1, OTHER, CHAT):
        write_export(folder / "chat.json", chat, talk, messages)
        exports.append((folder / "chat.json").read_text("utf-8"))
    (folder / "account.json").write_text(f'{{"chats": {{"list": [{exports[0]}, {exports[1]}]}}}}', "utf-8")


def commands(stage: Stage) -> dict[str, str]:
    """Each one's label, and its further options."""
    listed = stage.settings["telegram"]["chats"]
    answers = (
        f"--model deepseek:deepseek-flash --base-url {stage.provider.url} "
        "--price input=0.14,cache_read=0.0028,output=0.28 "
        f"--api-url {stage.telegram.url} --chat={' --chat='.join(map(str, listed))}"
    )
    return {
        "--help": "",
        "init": f"--config new/tuppence.toml {answers}",
        "demo": "--stand-in",
        "audition": "--yes",
        **dict.fromkeys(("doctor", "service", "status", "why", "import chat.json"), ""),
        "import account.json": f"--chat={OTHER}={listed[-1]}",
        "search the": "",
        "forecast chat.json --json": "--config new/tuppence.toml",
        "forecast chat.json": "--config new/tuppence.toml",
        "backup": "",
        "panel": "--port 0",
        "forget": "1 --yes",
    }


async def each_command(talk: list[Message], size: str, only: list[str]) -> None:
    print(f"{size:30}{'seconds':>8}{'CPU':>8}{'MB':>8}")
    async with DistantTelegram() as telegram, FakeProvider() as provider:
        with TemporaryDirectory() as folder:
            stage = Stage(Path(folder), telegram, provider)
            provider.respond = plays_well
            prepare(stage, talk, *SIZES[size])
            for label, options in commands(stage).items():
                if not only or label.split()[0] in ("init", *only):
                    print(f"  {label:28}{await asyncio.to_thread(measure, stage, f'{label} {options}')}", flush=True)


def main(traces: Path, *only: str) -> None:
    """`only` names the commands to time, if not all. `init` always runs, since `forecast` reads what it writes."""
    for size in SIZES:
        asyncio.run(each_command(load(traces / "en-busy.jsonl"), size, list(only)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
