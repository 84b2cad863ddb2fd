"""Searches and reads the web, with the owner's engine, proxy and address rules."""

from collections.abc import Callable
from ipaddress import ip_network
from typing import Protocol

from cachetools import TTLCache

from tuppence.config.secrets import Secrets
from tuppence.config.settings import WebSettings
from tuppence.core.errors import OwnerError
from tuppence.web.addresses import AddressRules
from tuppence.web.documents import Document, read_document
from tuppence.web.download import download
from tuppence.web.search import Hit, search

KEPT_PAGES = 16  # One with scans may take a few megabytes.
KEPT_SECONDS = 300


class WebAccess(Protocol):
    """Searches and reads pages: those of the real web, or made-up ones."""

    async def search(self, query: str) -> list[Hit]: ...

    async def page(
        self, url: str, reader: object, on_visit: Callable[[str], object]
    ) -> Document: ...


class Web:
    """Searches and reads pages. Its methods raise only `Unreadable`."""

    def __init__(self, settings: WebSettings, secrets: Secrets) -> None:
        self._settings = settings
        self._rules = _address_rules(settings)
        self._brave_key = ""
        if settings.engine == "searxng" and not settings.url:
            raise OwnerError("SearXNG has no address; set `web.url` to that of your instance.")
        if settings.engine == "brave":
            if settings.price is None:
                raise OwnerError(
                    "Brave has no price; "
                    "set `web.price` to the dollars per search, or 0 on a free plan."
                )
            self._brave_key = secrets.require("BRAVE_API_KEY", "the key for Brave Search")
        self._pages = TTLCache[object, Document](KEPT_PAGES, KEPT_SECONDS)

    async def fetch(self, url: str, on_visit: Callable[[str], object] = str) -> tuple[bytes, str]:
        """A link's content and its stated type."""
        return await download(url.strip(), self._rules, self._settings.proxy, on_visit)

    async def search(self, query: str) -> list[Hit]:
        return await search(query, self._settings, self._brave_key)

    async def page(
        self, url: str, reader: object = None, on_visit: Callable[[str], object] = str
    ) -> Document:
        """Fetches and reads a link: a page's whole main text, a document, or a picture.

        It is kept briefly, for this `reader` alone, so that reading on fetches nothing.
        """
        if not (document := self._pages.get((reader, url))):
            content, mime = await self.fetch(url, on_visit)
            document = await read_document(content, mime, is_from_web=True)
            if document.text:  # A picture has nothing to read on in.
                self._pages[reader, url] = document
        return document


def _address_rules(settings: WebSettings) -> AddressRules:
    try:
        allowed = tuple(map(ip_network, settings.allow_networks))
    except ValueError as error:
        raise OwnerError(
            f'In `web.allow_networks`, {error}; write a network such as "10.1.2.0/24".'
        ) from None
    return AddressRules(allowed, settings.fake_ip)
