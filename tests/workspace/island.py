"""Workspaces in a made-up internet. Runs in new network and mount namespaces, with one JSON command a line as input.

Every address here is on the namespace's own loopback device, so no packet can leave it.
"""

import asyncio
import ctypes
import dataclasses
import json
import os
import socket
import ssl
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import thread  # noqa: F401  (the interpreter's files may be out of an ordinary user's reach)
from encodings import idna  # noqa: F401
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil  # noqa: F401
import pyseccomp  # noqa: F401

from tuppence.config.settings import WorkspaceSettings
from tuppence.workspace import Workspaces

SET_UP = """
ip link set lo up
ip route add local 203.0.113.0/24 dev lo
ip address add 198.51.100.1/32 dev lo
ip route add local 10.0.0.0/24 dev lo
ip route add local 100.64.0.0/24 dev lo
echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start
mount -n -t tmpfs -o size=300m island /mnt
cd /mnt
mkdir -p site/simple/greeting
echo hello > site/index.html
cat > hosts <<END
203.0.113.1 files.example.org unlisted.example.net mixed.example.org
127.0.0.1 loopback.example.org mixed.example.org
10.0.0.1 private.example.org
100.64.0.1 carrier.example.org
0.0.0.0 unspecified.example.org
::1 loopback6.example.org
fd00::1 private6.example.org
fe80::1 link6.example.org
::ffff:10.0.0.1 mapped.example.org
198.51.100.1 own.example.org
END
echo nameserver 127.0.0.1 > resolv.conf
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out site/cert -subj /CN=files \
  -addext subjectAltName=DNS:files.example.org -addext basicConstraints=CA:FALSE -config /dev/null 2> /dev/null
git -c init.defaultBranch=main init -q source
echo cloned > source/README
git -C source add README
git -C source -c user.name=Ana -c user.email=ana@example.org commit -qm First
git clone -q --bare source site/repo.git
git -C site/repo.git update-server-info
chmod -R a+rX .
mount -n --bind hosts /etc/hosts
mount -n --bind resolv.conf /etc/resolv.conf
"""
requests, lookups = [], []


class Site(SimpleHTTPRequestHandler):
    def log_request(self, *_):
        requests.append(self.headers["Host"])

    def log_message(self, *_):
        pass


def serve_site():
    with zipfile.ZipFile("simple/greeting/greeting-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("greeting.py", "print('installed')")
        wheel.writestr("greeting-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1\n")
        wheel.writestr("greeting-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("greeting-1.dist-info/RECORD", "")
    for port in (80, 443, 8080):
        server = ThreadingHTTPServer(("", port), Site)
        if port == 443:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain("cert", "../key")
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()


def deny_all_names(listener):
    while True:
        query, sender = listener.recvfrom(512)
        lookups.append(query[12:].decode("latin-1"))
        listener.sendto(query[:2] + b"\x81\x83" + query[4:], sender)


async def main(settings):
    workspaces = await Workspaces.open(settings, Path("/mnt/workspaces"))
    print("open", flush=True)
    while line := await asyncio.to_thread(sys.stdin.readline):
        outcome = await workspaces.run(1, json.loads(line))
        print(json.dumps(dataclasses.asdict(outcome) | {"requests": requests, "lookups": lookups}), flush=True)


if __name__ == "__main__":
    assert not Path("/proc/net/route").read_text().splitlines()[1:], "not in a network namespace of its own"
    as_user, table = json.loads(sys.argv[1])
    subprocess.run(["sh", "-ec", SET_UP], check=True, env={"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"})
    # Unless we are root, `unshare` lent us capabilities that children would inherit, and bubblewrap refuses those.
    ctypes.CDLL(None).prctl(47, 4, 0, 0, 0)  # PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL
    os.chdir("/mnt/site")
    serve_site()
    (resolver := socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", 53))
    threading.Thread(target=deny_all_names, args=[resolver], daemon=True).start()
    if as_user and os.geteuid() == 0:
        os.setgroups([])
        os.setgid(60_998)
        os.setuid(60_998)
    asyncio.run(main(WorkspaceSettings(**table)))
