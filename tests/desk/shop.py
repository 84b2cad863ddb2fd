"""A made-up shop's FAQ, and its support group."""

import itertools

from tests.fakes.provider import send
from tests.fakes.telegram import ANA, GROUP, person
from tests.stage import eventually

FAQ = """# FAQ

## Refunds

Money comes back within 14 days. Write to the till with your receipt.

## Delivery

Parcels leave on Tuesdays, by bicycle.
"""
REFUNDS, PARCELS = "Money comes back within 14 days", "Parcels leave on Tuesdays"
NO_CACHE = {"price": {"input": 1, "output": 5}}


def manual(entries=120):
    """The FAQ, with too much beside it to be worth sending whole where nothing is cached."""
    filler = "It stands on shelf {0} of the back room, and takes a battery of size {0}, which is sold apart. " * 2
    return FAQ + "".join(f"\n## Gadget g{n}x\n\n{filler.format(n)}\n" for n in range(entries))


class Desk:
    def __init__(self, group):
        self.group, self.telegram, self.provider = group, group.telegram, group.provider
        self._ids = itertools.count(7000)

    async def open(self, text=FAQ, *, main=None, chat=None, **tables):
        (self.group.folder / "faq.md").write_text(text)
        entry = {"id": GROUP, "mode": "help", "documents": ["faq.md"]} | (chat or {})
        await self.group.start(chats=[entry], models={"main": main or {}} | tables.pop("models", {}), **tables)

    async def ask(self, text, *script, sender=None, **how):
        """A newcomer's question to the room. Returns the first request that it led to."""
        before = len(self.group.turns)
        replies = [send(reply) if isinstance(reply, str) else reply for reply in script]
        usual = self.provider.respond
        self.provider.respond = lambda request: replies.pop(0) if replies and request.tools else usual(request)
        self.asked = self.telegram.say(text, sender=sender or person(next(self._ids), "Newcomer"), **how)
        await eventually(lambda: self.group.turns[before:])
        await self.group.settled()
        self.provider.respond = usual
        return self.group.turns[before]

    async def command(self, text, **how):
        """Returns the answer."""
        before = len(self.telegram.posts)
        said = self.telegram.say(text, **how)
        await self.group.settled()
        return next(post.text for post in self.telegram.posts[before:] if post.chat == said["chat"]["id"])

    async def give(self, text="/lore", *, file=None, name="faq.md", **how):
        """An admin gives a document. Returns what the bot says once it has read it."""
        before = len(self.telegram.posts)
        if file is None:
            self.given = self.telegram.say(text, **how)
        else:
            self.given = self.telegram.send_document(file, name, text, **how)
        [post] = await eventually(lambda: [one for one in self.telegram.posts[before:] if "am reading" not in one.text])
        await self.group.settled()
        return post.text

    async def holds(self, words, *, does=True):
        await eventually(lambda: bool(self.group.rows("SELECT 1 FROM passages WHERE instr(text, ?)", words)) == does)
        unfinished = "SELECT 1 FROM passages JOIN documents ON id = document WHERE edition IS NOT documents.digest"
        await eventually(lambda: not self.group.rows(unfinished))

    def to_owner(self):
        return "\n".join(post.text for post in self.telegram.posts if post.chat == ANA["id"])
