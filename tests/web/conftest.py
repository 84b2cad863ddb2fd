import os
import socket

import pytest

from tests.fakes.web import FakeSite


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """Stands in for DNS. A name has a list of answers, given in turn; the last one repeats."""
    answers, resolve = {"localhost": ["127.0.0.1"]}, socket.getaddrinfo

    def getaddrinfo(host, port, family=0, type=0, proto=0, flags=0):
        queue = answers.get(host.decode() if isinstance(host, bytes) else host)
        hosts = (queue.pop(0) if len(queue) > 1 else queue[0]).split() if queue else [host]
        return [found for one in hosts for found in resolve(one, port, family, type, proto, socket.AI_NUMERICHOST)]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    for variable in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(variable)
    return answers


@pytest.fixture
async def site():
    async with FakeSite() as site:
        yield site
