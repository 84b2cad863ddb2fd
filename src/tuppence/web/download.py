"""Downloads a link, within limits of size and time, and only from permitted addresses."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from ipaddress import ip_address

import httpx2

from tuppence.core.http import client_for, proxy_for
from tuppence.core.isolated import Unreadable
from tuppence.web.addresses import FAKE_IPS, Address, AddressRules
from tuppence.web.links import as_url

MAX_BYTES = 10 << 20
MAX_REDIRECTS = 5
SECONDS = 20
CONNECT_SECONDS = 6
USER_AGENT = "Mozilla/5.0 (compatible; tuppence)"


class BadStatus(Unreadable):
    def __init__(self, status: int) -> None:
        super().__init__(f"the site answered HTTP {status}")
        self.status = status


async def download(
    link: str, rules: AddressRules, proxy: str | None, on_visit: Callable[[str], object] = str
) -> tuple[bytes, str]:
    """Fetches a link and follows its redirects, checking each address. Raises `Unreadable`.

    Returns the content and its stated type. `on_visit` is told each host before it is contacted.
    """
    async with explained():
        url = as_url(link)
        cookies = httpx2.Cookies()  # Some sites redirect until theirs comes back. None is kept.
        for _ in range(MAX_REDIRECTS + 1):
            addresses = await _permitted_addresses(url, rules)
            on_visit(url.raw_host.decode())
            async with new_client(url, proxy) as client:
                request = httpx2.Request("GET", url, cookies=cookies)
                response = await _open(client, request, addresses, proxy_for(url, proxy))
                if not response.has_redirect_location:
                    return await body_of(response), response.headers.get("content-type", "")
                response.request = request  # Cookies belong to the name, not to its address.
                cookies.extract_cookies(response)
                url = url.join(response.headers["location"])
        raise Unreadable("it redirects too often")


@asynccontextmanager
async def explained() -> AsyncIterator[None]:
    """Gives the block one deadline, and turns its network failures into `Unreadable`.

    The libraries' own words are left out, because they may quote a key.
    """
    try:
        async with asyncio.timeout(SECONDS):
            yield
    except (TimeoutError, httpx2.TimeoutException):
        raise Unreadable("the site took too long") from None
    except (httpx2.InvalidURL, UnicodeError):
        raise Unreadable("that is not a valid URL") from None
    except socket.gaierror:
        raise Unreadable("no such host") from None
    except (httpx2.HTTPError, OSError, ValueError) as error:  # ValueError: an unknown kind of proxy
        raise Unreadable(f"the connection failed ({type(error).__name__})") from None


def new_client(url: httpx2.URL | str, proxy: str | None) -> httpx2.AsyncClient:
    timeout = httpx2.Timeout(None, connect=CONNECT_SECONDS)
    return client_for(url, proxy, timeout=timeout, headers={"user-agent": USER_AGENT})


async def body_of(response: httpx2.Response) -> bytes:
    """Reads the body of a successful response, up to `MAX_BYTES`."""
    if not response.is_success:
        raise BadStatus(response.status_code)
    body = bytearray()
    # httpx2 inflates a megabyte at a time, so the cap holds for compression bombs too.
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_BYTES:
            raise Unreadable(f"it is over {MAX_BYTES >> 20} MB")
    return bytes(body)


async def _permitted_addresses(url: httpx2.URL, rules: AddressRules) -> list[Address]:
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) <= 65535:
        raise Unreadable("that is not an http or https URL")
    host = url.raw_host.decode()
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    addresses = [ip_address(address[0]) for *_, address in found]
    if not all(rules.permit(host, address) for address in addresses):
        raise Unreadable("that address is not public")
    return addresses


async def _open(
    client: httpx2.AsyncClient, request: httpx2.Request, addresses: list[Address], proxy: str | None
) -> httpx2.Response:
    """Sends the request to the checked addresses. A second look-up could give other ones."""
    url = request.url

    async def get(target: httpx2.URL) -> httpx2.Response:
        name = {"sni_hostname": url.raw_host.decode()}  # The headers have it too, as Host.
        aimed = client.build_request("GET", target, headers=request.headers, extensions=name)
        return await client.send(aimed, stream=True)

    # Proxies route by name, often because local DNS answers are wrong. Under TLS, the certificate
    # proves that the proxy reached the named host.
    if proxy and (url.scheme == "https" or addresses[0] in FAKE_IPS):
        return await get(url)
    *others, last = (url.copy_with(host=str(address)) for address in addresses)
    for target in others:
        with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
            return await get(target)
    return await get(last)
