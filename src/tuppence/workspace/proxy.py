"""The only way out of a workspace: a private Squid behind a Unix socket, sandboxed but on the host's network."""

import asyncio
import ipaddress
import re
import socket
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from tuppence.core.errors import OwnerError
from tuppence.web.addresses import NOT_PUBLIC
from tuppence.workspace.sandbox import (
    Mount,
    Running,
    WorkspaceError,
    last_line,
    sandbox,
    writable_folder,
)

# Names are checked before addresses, or looking an unlisted name up would carry data out through DNS.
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
# It ends when any of its parts does.
SERVE = """cat > /tmp/squid.conf
{ squid -N -f /tmp/squid.conf; tail -n 9 /tmp/log | grep FATAL; } &
socat -lf /dev/null UNIX-LISTEN:/run/proxy/socket,fork,unlink-early,mode=600,max-children=256 TCP:127.0.0.1:$0 &
knock() { socat -u /dev/null $1,retry=600,interval=0.05; }
{ knock TCP:127.0.0.1:$0 && knock UNIX:/run/proxy/socket && echo listening && sleep infinity; } &
wait -n"""
# Runs inside a workspace, before the command.
BRIDGE = """(socat TCP-LISTEN:3128,bind=127.0.0.1,backlog=64,fork UNIX:/run/proxy.sock &> /dev/null &)
socat -u /dev/null TCP:127.0.0.1:3128,retry=1000,interval=0.005
export {http_proxy,https_proxy,HTTP_PROXY,HTTPS_PROXY}=http://127.0.0.1:3128 no_proxy=localhost,127.0.0.1
"""


class Proxy:
    def __init__(self, hosts: Sequence[str], folder: Path, seccomp: bytes) -> None:
        for host in hosts:
            if not re.fullmatch(
                r"\.?([a-z0-9][a-z0-9-]*\.)+[a-z][a-z0-9-]*", host, re.ASCII | re.IGNORECASE
            ):
                raise OwnerError(
                    f'`workspace.allowed_hosts` has {host!r}; write a name like "pypi.org" or ".pypi.org".'
                )
        # Squid will not start with a name that another one covers.
        names = {host.lower() for host in hosts}
        self._names = [
            n
            for n in names
            if not any(f".{n}".endswith(o) for o in names - {n} if o.startswith("."))
        ]
        self._folder, self._seccomp = folder, seccomp
        self._stack, self._starting = AsyncExitStack(), asyncio.Lock()
        self._running: Running | None = None

    async def socket(self) -> Mount:
        """What a workspace mounts to reach the proxy, which is started if it is not running."""
        async with self._starting:
            if not self._running or self._running.process.returncode is not None:
                await self.close()
                self._running = await self._start()
        return Mount(self._folder / "socket", "/run/proxy.sock")

    async def close(self) -> None:
        self._running = None
        await self._stack.aclose()

    async def _start(self) -> Running:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        config = SQUID.format(port=port, names=" ".join(self._names), inward=" ".join(_inward()))
        mounts = [Mount(await writable_folder(self._folder), "/run/proxy", writable=True)]
        options = "--share-net --ro-bind-try /etc/resolv.conf /etc/resolv.conf --ro-bind-try /etc/hosts /run/hosts"
        running = await self._stack.enter_async_context(
            sandbox(
                ["bash", "-c", SERVE, str(port)],
                mounts,
                self._seccomp,
                options.split(),
                config.encode(),
            )
        )
        try:
            await running.output.readuntil(b"listening\n")
        except asyncio.IncompleteReadError as error:
            raise WorkspaceError(f"the proxy did not start: {last_line(error.partial)}") from None
        return running


def _inward() -> list[str]:
    """The ranges that are not public, and this machine's own addresses."""
    own = re.findall(r"([\d.]+)\n\s+/32 host LOCAL", Path("/proc/net/fib_trie").read_text())
    if (table := Path("/proc/net/if_inet6")).exists():
        own += [
            str(ipaddress.IPv6Address(int(line[:32], 16)))
            for line in table.read_text().splitlines()
        ]
    public = {
        address
        for address in own
        if not any(ipaddress.ip_address(address) in each for each in NOT_PUBLIC)
    }
    return [*map(str, NOT_PUBLIC), *public]
