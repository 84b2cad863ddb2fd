import asyncio
import shutil
import subprocess
from ipaddress import ip_address, ip_network

import psutil
import pytest

from tuppence.workspace.proxy import _inward

ALLOWED = [".example.org", "files.example.org"]
STATUS = "curl -s --noproxy '' -o /dev/null -w '%{http_code}' "


def squids(bot):
    return [child for child in psutil.Process(bot.process.pid).children(recursive=True) if child.name() == "squid"]


@pytest.mark.parametrize("as_user", [False, True], ids=["as whoever runs the tests", "as an ordinary user"])
async def test_git_clones_from_an_allowed_host_and_everything_dies_with_the_bot(island, sleeper, as_user):
    bot = await island(as_user=as_user, allowed_hosts=ALLOWED)
    clone = "curl -sO files.example.org/cert; GIT_SSL_CAINFO=$PWD/cert git clone -q https://files.example.org/repo.git"
    assert (await bot.run(f"{clone}; cat repo/README; wait")).output == "cloned\n"

    running = asyncio.create_task(bot.run(sleeper.command))
    await sleeper.started()
    running.cancel()
    [squid] = squids(bot)
    assert 0 not in squid.uids()
    family = psutil.Process(bot.process.pid).children(recursive=True)
    bot.process.kill()
    async with asyncio.timeout(10):
        while any(map(is_alive, family)):
            await asyncio.sleep(0.02)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def test_only_allowed_public_hosts_are_reached(island):
    bot = await island(allowed_hosts=ALLOWED)
    kinds = ("loopback", "private", "carrier", "own", "mixed", "loopback6", "private6", "link6", "mapped")
    inward = [f"{kind}.example.org" for kind in kinds]
    for host in ("unlisted.example.net", "203.0.113.1", "127.0.0.1", "[::1]", "files.example.org:8080", *inward):
        assert (await bot.run(STATUS + f"http://{host}/")).output == "403", host
        assert "403" in (await bot.run(f"curl -sS --noproxy '' https://{host}/")).output, host
    assert (await bot.run(STATUS + "unspecified.example.org")).output != "200"
    assert (await bot.run("curl --noproxy '*' 203.0.113.1")).status == 7
    assert bot.requests == []
    assert (await bot.run("curl -s files.example.org")).output == "hello\n"
    assert bot.requests == ["files.example.org"]


async def test_an_unlisted_name_is_not_even_looked_up(island):
    bot = await island(allowed_hosts=ALLOWED)
    await bot.run("curl smuggled.example.net; curl listed.example.org")
    assert any("listed" in lookup for lookup in bot.lookups)
    assert not any("smuggled" in lookup for lookup in bot.lookups)


async def test_a_proxy_that_crashed_comes_back(island):
    bot = await island(allowed_hosts=ALLOWED)
    [squid] = squids(bot)
    squid.kill()
    async with asyncio.timeout(10):
        while psutil.Process(bot.process.pid).children():
            await asyncio.sleep(0.02)
    await bot.run("true")
    assert (await bot.run("curl -s files.example.org")).output == "hello\n"


async def test_uv_installs_from_an_allowed_host(island, tmp_path):
    # What is on the PATH may be only a version manager's shim.
    real_uv = subprocess.check_output(["uv", "run", "--no-project", "--offline", "printenv", "UV"], text=True).strip()
    (programs := tmp_path / "tools/bin").mkdir(parents=True)
    shutil.copy(real_uv, programs)
    bot = await island(allowed_hosts=ALLOWED, toolchain=str(programs.parent))
    uv = "SSL_CERT_FILE=$PWD/cert uv run -q --default-index https://files.example.org/simple --with greeting"
    assert (await bot.run(f"curl -sO files.example.org/cert; {uv} python -m greeting")).output == "installed\n"


def test_the_proxy_is_told_of_the_cloud_hosts_channel_that_looks_public():
    assert any(ip_address("168.63.129.16") in ip_network(network) for network in _inward())
