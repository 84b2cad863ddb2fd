"""What every HTTP client of ours shares: which proxy it takes, and whether a request has left.

The HTTP library's own reading of the proxy variables refuses what GNOME and Clash write in them,
and sends requests for this machine to the proxy.
"""

from contextlib import suppress
from fnmatch import fnmatch
from functools import cache
from ipaddress import ip_address, ip_network
from typing import Any
from urllib.request import getproxies

import httpx2

THIS_MACHINE = "localhost,127.0.0.0/8,::1,0.0.0.0"
# Loading them takes 25 ms, and a change of settings makes every model's client anew.
_certificates = cache(httpx2.create_ssl_context)


class SendProgress:
    """Watches one request, which has posted and cost nothing until it begins to leave.

    Put `trace` in its extensions: errors do not say how far it got.
    """

    has_begun = False

    async def trace(self, event: str, details: dict[str, Any]) -> None:
        # A CONNECT only opens a proxy's tunnel.
        if event == "http11.send_request_headers.started":
            self.has_begun |= details["request"].method != b"CONNECT"


def proxy_for(address: httpx2.URL | str, configured: str | None) -> str | None:
    """The proxy that the settings name, else the environment's for this address, if it has one."""
    url = httpx2.URL(address)
    variables = getproxies()
    exceptions = f"{THIS_MACHINE},{variables.get('no', '')}".lower().replace(",", " ").split()
    proxy = variables.get(url.scheme) or variables.get("all")
    if configured or not proxy or any(_covers(each, url) for each in exceptions):
        return configured
    # To GNOME, `socks` is SOCKS5. With the `h`, names are looked up by the proxy.
    return proxy.replace("socks://", "socks5h://") if "://" in proxy else f"http://{proxy}"


def client_for(
    address: httpx2.URL | str, configured_proxy: str | None, **options: Any
) -> httpx2.AsyncClient:
    """A client for one server. Raises `ValueError` or `InvalidURL` for an unusable proxy."""
    proxy = proxy_for(address, configured_proxy)
    return httpx2.AsyncClient(proxy=proxy, trust_env=False, verify=_certificates(), **options)


def _covers(exception: str, url: httpx2.URL) -> bool:
    """Whether an entry of `no_proxy`, a network or a name with all below it, holds this address."""
    with suppress(ValueError):
        return ip_address(url.host) in ip_network(exception.strip("[]"), strict=False)
    hosts = (f".{url.host}", f".{url.host}:{url.port}")
    return any(fnmatch(host, f"*.{exception.lstrip('.')}") for host in hosts)
