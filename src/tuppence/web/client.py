"""The web as the owner set it up."""

from collections.abc import Awaitable, Callable
from functools import partial
from ipaddress import ip_network

from cachetools import TTLCache

from tuppence.config.secrets import Secrets
from tuppence.config.settings import WebSettings
from tuppence.core.errors import OwnerError
from tuppence.web.addresses import AddressRules
from tuppence.web.documents import read_document
from tuppence.web.download import download
from tuppence.web.search import BRAVE_URL, Hit, brave, keyless, searxng

KEPT_PAGES = 16
KEPT_SECONDS = 300


class Web:
    """Its methods raise only `Unreadable`."""

    def __init__(self, settings: WebSettings, secrets: Secrets) -> None:
        try:
            self._rules = AddressRules(
                tuple(map(ip_network, settings.allow_networks)), settings.fake_ip
            )
        except ValueError as error:
            raise OwnerError(
                f'In `web.allow_networks`, {error}; write a network such as "10.1.2.0/24".'
            ) from None
        self._proxy = settings.proxy
        self._pages = TTLCache[tuple[object, str], str](KEPT_PAGES, KEPT_SECONDS)
        self._engine: Callable[..., Awaitable[list[Hit]]] = keyless
        if settings.engine == "searxng":
            if settings.url is None:
                raise OwnerError("SearXNG has no address; set `web.url` to that of your instance.")
            self._engine = partial(searxng, url=settings.url)
        elif settings.engine == "brave":
            if settings.price is None:
                raise OwnerError(
                    "Brave has no price; set `web.price` to the dollars per search, or 0 on a free plan."
                )
            key = secrets.require("BRAVE_API_KEY", "the key for Brave Search")
            self._engine = partial(brave, url=settings.url or BRAVE_URL, key=key)

    async def search(self, query: str) -> list[Hit]:
        return await self._engine(query, proxy=self._proxy)

    async def page(self, url: str, reader: object = None) -> str:
        """The whole main text. It is kept briefly, for this `reader` alone, so that reading on fetches nothing."""
        if (text := self._pages.get((reader, url))) is None:
            found = await download(url.strip(), self._rules, self._proxy)
            text = self._pages[reader, url] = await read_document(
                found.content, found.mime, found.path
            )
        return text
