"""`web`: a search, or a page."""

import re
from dataclasses import asdict, dataclass
from functools import partial

from pydantic import NonNegativeInt

from tuppence.archive.ledger import CallPurpose
from tuppence.bot.media.service import MediaService
from tuppence.bot.tools.context import Output, Tool, ToolContext
from tuppence.bot.tools.outside import OutsideText
from tuppence.bot.tools.tool import part_of, tool
from tuppence.config.settings import WebSettings
from tuppence.core.errors import ToolFailure
from tuppence.core.isolated import Unreadable
from tuppence.models.types import UNACCOUNTED, Billed, Failure, ModelError, Price, Usage
from tuppence.services.budget import WorstCase
from tuppence.services.models import Models
from tuppence.web.client import WebAccess
from tuppence.web.download import BadStatus
from tuppence.web.links import address_of, addresses_in
from tuppence.web.search import Hit

UNTRUSTED = "[untrusted outside text]"


@dataclass
class _PaidEngine:
    name: str
    dollars: float
    account: str = "search"
    deadline: float = 30
    calls_per_day: int | None = None

    def price(self, at: float, prompt_tokens: int = 0) -> Price:
        return Price(request=self.dollars)


def web_tool(
    settings: WebSettings,
    client: WebAccess,
    models: Models,
    outside: OutsideText,
    media: MediaService | None,
) -> Tool:
    """`media` is None where the owner has turned pictures off."""

    async def read(context: ToolContext, url: str, question: str) -> str:
        await outside.admit(context, url)
        on_visit = partial(outside.note_visit, context)
        document = await client.page(url, context.archive.slot, on_visit)
        if media:
            text = await media.perception.text_of(document, question, context.charge)
        elif not (text := document.text):
            raise ToolFailure("it is a picture, and pictures are turned off here")
        outside.note_read(context)
        await outside.note_result(context, text, asked=question, links=[url])  # It may read on.
        return text

    async def search(context: ToolContext, query: str) -> list[Hit]:
        outside.note_visit(context, f"search:{settings.engine}")
        if settings.price is None:
            hits = await client.search(query)
        else:
            engine = _PaidEngine(settings.engine, settings.price)
            charge = context.charged_as(CallPurpose.SEARCH)
            hits = (
                await models.pay(engine, charge, WorstCase(), lambda: _billed(client, query))
            ).value
        if hits:
            outside.note_read(context)
            words = "\n".join(f"{hit.title} {hit.snippet}" for hit in hits)
            links = [hit.url for hit in hits if not _echoes(hit, query)]
            await outside.note_result(context, words, asked=query, links=links)
        return hits

    @tool(
        "For recent or unsure facts from outside this chat, and for links. query: words to search"
        " for. url: a page to read, copied exactly. start: where to read on.",
        returns_outside_text=True,
        script_result="[{title,url,snippet}] or {text}",
    )
    async def web(
        context: ToolContext, query: str = "", url: str = "", start: NonNegativeInt = 0
    ) -> Output:
        if re.fullmatch(r"https?://\S+", query):
            url = url or query
            query = ""
        if url:
            text = await read(context, url, question=query[:2000])
            return Output(
                f"{UNTRUSTED}\n{part_of(text, start)}", {"url": url, "text": text[start:]}
            )
        if not 0 < len(query.strip()) <= 400:
            raise ToolFailure("give a url, or a query of up to 400 characters")
        hits = await search(context, query.strip())
        lines = "\n".join(f"{hit.title} {hit.url}\n{hit.snippet}" for hit in hits)
        return Output(
            f"{UNTRUSTED}\n{lines}" if hits else "no results", [asdict(hit) for hit in hits]
        )

    return web


def _echoes(hit: Hit, query: str) -> bool:
    """Whether the engine may just be giving back an address that the model wrote."""
    address = address_of(hit.url) or ""
    is_home_page = not re.search("[/?@]", address)  # Searching for a site by name finds that.
    return not is_home_page and address in addresses_in(query)


async def _billed(client: WebAccess, query: str) -> Billed[list[Hit]]:
    try:
        return Billed(await client.search(query), Usage())
    except BadStatus as refusal:
        passing = refusal.status == 429 or refusal.status >= 500
        raise ModelError(Failure.TRANSIENT if passing else Failure.REJECTED, str(refusal)) from None
    except Unreadable as error:
        raise ModelError(Failure.TRANSIENT, str(error), UNACCOUNTED) from None
