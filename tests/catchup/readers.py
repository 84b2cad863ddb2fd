"""A made-up club, and a model that finds exactly the lines which say "agreed"."""

import re

from tests.fakes.provider import call, say
from tests.fakes.telegram import BO, CY, GROUP
from tests.stage import eventually

SMALL_WINDOW = 4096  # A stretch then holds about 200 of these messages.


def is_digest(request):
    return "decided" in request.system and not request.tools


def is_merge(request):
    return "these notes" in request.system


def careful(request):
    found = re.findall(r"^\D*(\d+).*?(agreed.*)", request.last, re.MULTILINE)
    return say("\n".join(f"decided [{line}] {words}" for line, words in found[:15]) or "none")


def links(post):
    return [entity["url"] for entity in post.entities if entity["type"] == "text_link"]


def link(message):
    return f"https://t.me/c/1234567890/{message['message_id']}"


class Club:
    def __init__(self, group):
        self.group = group
        self.telegram = group.telegram
        self.digest = careful
        self.period = "7d"  # what the main model asks for
        group.provider.respond = self._respond

    def _respond(self, request):
        if is_digest(request):
            return self.digest(request)
        return call("catchup", period=self.period) if "miss" in request.last else None

    async def start(self, **tables):
        models = {"summary": self.group.model("summary", context_window=SMALL_WINDOW)}
        await self.group.start(models=models, **tables)

    def talk(self, count, *, hours_ago=1, **how):
        date = self.group.clock() - hours_ago * 3600
        return [self.telegram.say(f"remark number {n}", sender=CY, date=date, **how) for n in range(count)]

    def say(self, text, *, hours_ago=1, **how):
        return self.telegram.say(text, date=self.group.clock() - hours_ago * 3600, **how)

    async def done(self):
        await self.group.settled()
        await eventually(lambda: not self.group.rows("SELECT 1 FROM tasks"))
        await self.group.settled()

    async def ask(self, text="/catchup 7d", sender=BO, chat=GROUP, **how):
        """Returns the one post that it led to."""
        before = len(self.telegram.posts)
        self.telegram.say(text, sender=sender, chat=chat, **how)
        await self.done()
        [post] = self.telegram.posts[before:]
        return post

    async def held(self, text="/catchup 7d", calls=1, **how):
        """Asks, and returns once the model has been called so often."""
        self.telegram.say(text, sender=BO, **how)
        await eventually(lambda: len(self.requests) >= calls)

    @property
    def requests(self):
        return [request for request in self.group.provider.requests if is_digest(request)]

    @property
    def readings(self):
        return [request for request in self.requests if not is_merge(request)]
