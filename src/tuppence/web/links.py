"""Finds web addresses in text, and tells when two are the same."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import httpx2

MOST_LINKS = 2000  # in one text
LONGEST = 2000  # characters
START = re.compile(
    r"https?://|(?<![A-Za-z0-9@./_-])(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2}", re.IGNORECASE
)
RUN = re.compile(rf'[^\s<>"`\\]{{1,{LONGEST}}}')
# Where an address may end before the next space: Chinese leaves none, nor do Markdown and tables.
ENDINGS = tuple(map(re.compile, (r"[^!-~]", r"[^\w!-~]", r"[)\]'|]", r",")))
PUNCTUATION = ".,;:!?)]}'*_~"


def as_url(link: str) -> httpx2.URL:
    """Reads a link, with or without its scheme. Raises `httpx2.InvalidURL` or `UnicodeError`."""
    return httpx2.URL(link if re.match(r"\w+://", link) else f"https://{link}")


def address_of(link: str) -> str | None:
    """What a site would learn from a request for the link, or None if it is no link.

    The scheme and a last slash make no difference, since people leave them out.
    """
    with suppress(httpx2.InvalidURL, ValueError):
        url = as_url(link.strip())
        if url.host:
            whole = str(url.copy_with(fragment=None))
            return whole.partition("://")[2].removesuffix("/")
    return None


def host_of(link: str) -> str:
    """The host of a link that `address_of` accepts, spelled as in the link."""
    url = as_url(link.strip())
    return url.host if url.host in link.lower() else url.raw_host.decode()


def addresses_in(text: str) -> set[str]:
    """Every address in the text, under each fair reading of where it ends."""
    starts = islice(START.finditer(text), MOST_LINKS)
    runs = {run[0] for start in starts if (run := RUN.match(text, start.start()))}
    readings = {reading for run in runs for reading in _readings(run)}
    return {address for reading in readings if (address := address_of(reading))}


def _readings(run: str) -> Iterator[str]:
    cuts = (run[: found.start()] for ending in ENDINGS if (found := ending.search(run)))
    for reading in (run, *cuts):
        yield reading
        bare = len(reading.rstrip(PUNCTUATION))
        yield reading[:bare]
        yield reading[: bare + 1]  # as in wiki/Mercury_(planet).
