"""A workspace's only way to the network: a private Squid behind a Unix socket.

Squid has a sandbox of its own, which shares the host's network.
"""

import asyncio
import re
import socket
from asyncio.subprocess import Process
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from tuppence.core.errors import OwnerError
from tuppence.web.addresses import NOT_PUBLIC, own_addresses
from tuppence.workspace.sandbox import Mount, Sandbox, wait_for

HOST_NAME = re.compile(r"\.?([a-z0-9][a-z0-9-]*\.)+[a-z][a-z0-9-]*", re.ASCII | re.IGNORECASE)
# Names are checked before addresses: looking up an unlisted name would carry data out through DNS.
SQUID = """http_port 127.0.0.1:{port}
acl names dstdomain -n {names}
acl ports port 80 443
acl inward dst {inward}
http_access deny manager
http_access deny !names
http_access deny !ports
http_access deny inward
http_access allow all
hosts_file /run/hosts
visible_hostname proxy
forwarded_for delete
max_filedescriptors 1024
cache deny all
cache_mem 0
pinger_enable off
pid_filename none
access_log none
cache_log /tmp/log
"""
# Starts Squid and the socket that leads to it. It ends when any of its parts does.
SERVE = """cat > /tmp/squid.conf
{ squid -N -f /tmp/squid.conf; tail -n 9 /tmp/log | grep FATAL; } &
socat -lf /dev/null UNIX-LISTEN:/run/proxy/socket,fork,unlink-early,mode=600,max-children=256 \
    TCP:127.0.0.1:$0 &
knock() { socat -u /dev/null $1,retry=600,interval=0.05; }
{ knock TCP:127.0.0.1:$0 && knock UNIX:/run/proxy/socket && echo listening && sleep infinity; } &
wait -n"""
# Runs inside a workspace, before the command.
BRIDGE = """\
(socat TCP-LISTEN:3128,bind=127.0.0.1,backlog=64,fork UNIX:/run/proxy.sock &> /dev/null &)
socat -u /dev/null TCP:127.0.0.1:3128,retry=1000,interval=0.005
export {http_proxy,https_proxy,HTTP_PROXY,HTTPS_PROXY}=http://127.0.0.1:3128
export no_proxy=localhost,127.0.0.1
"""
HOST_NETWORK = """--share-net --ro-bind-try /etc/resolv.conf /etc/resolv.conf
    --ro-bind-try /etc/hosts /run/hosts"""


@dataclass
class Proxy:
    hosts: Sequence[str]
    folder: Path
    sandbox: Sandbox

    def __post_init__(self) -> None:
        self._names = _squid_names(self.hosts)
        self._stack = AsyncExitStack()
        self._starting = asyncio.Lock()
        self._squid: Process | None = None

    async def socket(self) -> Mount:
        """Starts the proxy if it is not running, and returns the mount that reaches it."""
        async with self._starting:
            if not self._squid or self._squid.returncode is not None:
                await self.close()
                self._squid = await self._start()
        return Mount(self.folder / "socket", "/run/proxy.sock")

    async def close(self) -> None:
        await self._stack.aclose()

    async def _start(self) -> Process:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        config = SQUID.format(port=port, names=" ".join(self._names), inward=" ".join(_inward()))
        mounts = [Mount(self.folder, "/run/proxy", writable=True)]
        squid = self.sandbox.run(
            ["bash", "-c", SERVE, str(port)], mounts, HOST_NETWORK.split(), config.encode()
        )
        running = await self._stack.enter_async_context(squid)
        await wait_for(b"listening\n", running.output, "the proxy")
        return running.process


def _squid_names(hosts: Sequence[str]) -> list[str]:
    """Checks the allowed hosts, and drops those that another covers: Squid would not start."""
    for host in hosts:
        if not HOST_NAME.fullmatch(host):
            raise OwnerError(
                f"`workspace.allowed_hosts` has {host!r}; "
                'write a name like "pypi.org" or ".pypi.org".'
            )
    names = {host.lower() for host in hosts}
    domains = {name for name in names if name.startswith(".")}
    return [name for name in names if not f".{name}".endswith(tuple(domains - {name}))]


def _inward() -> list[str]:
    """The ranges that are not public, and this machine's own addresses."""
    own = (each for each in own_addresses() if not any(each in range for range in NOT_PUBLIC))
    return list(map(str, [*NOT_PUBLIC, *own]))
