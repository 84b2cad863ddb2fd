import tomllib

import pytest

from tests.fakes.telegram import ANA
from tests.stage import eventually
from tuppence.bot.console import live


class Phone:
    """Ana, who is an owner, in her private chat with the bot."""

    def __init__(self, group):
        self.group, self.telegram, self.file = group, group.telegram, group.folder / "tuppence.toml"

    async def start(self, **tables):
        await self.group.start(**{"telegram": {"owners": [ANA["id"]]}} | tables)
        self.telegram.say("/start", chat=ANA["id"])
        await self.settled()

    async def restart(self):
        """With the file as the bot has left it."""
        self.group.settings = self.written
        await self.group.start()

    async def settled(self):
        await self.group.settled()
        await eventually(lambda: not self.group.rows("SELECT 1 FROM changes WHERE is_busy"))
        await self.group.settled()

    async def send(self, text, **how):
        """Returns the last post in the chat."""
        self.telegram.say(text, chat=ANA["id"], **how)
        await self.settled()
        return self.posts[-1]

    async def press(self, label, post=None, **how):
        """Presses the button of that label, or else sends it as the data. Returns what flashes on the screen."""
        post = post or self.posts[-1]
        press = self.telegram.press(post, post.buttons.get(label, label), **how)
        await self.settled()
        await eventually(lambda: self.telegram.presses[press][1] is not None)
        return self.telegram.presses[press][1]

    async def tap(self, *labels):
        for label in labels:
            assert label in self.posts[-1].buttons, (self.screen, self.posts[-1].buttons)
            assert await self.press(label) == ""

    async def told(self, words):
        return await eventually(lambda: [post for post in self.posts if words in post.text])

    @property
    def posts(self):
        return [post for post in self.telegram.posts if post.chat == ANA["id"]]

    @property
    def screen(self):
        """The last post as it now reads."""
        return self.posts[-1].message["text"]

    @property
    def written(self):
        return tomllib.loads(self.file.read_text("utf-8-sig"))


@pytest.fixture
def phone(group, monkeypatch):
    monkeypatch.setattr(live, "WATCH_INTERVAL", 0.02)
    for vendor in ("DEEPSEEK", "OPENAI", "ANTHROPIC", "GOOGLE", "OPENROUTER"):  # No real model is ever offered.
        monkeypatch.delenv(f"{vendor}_API_KEY", raising=False)
    return Phone(group)
