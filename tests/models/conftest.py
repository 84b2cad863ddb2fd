import pytest

from tests.fakes.provider import FakeProvider
from tuppence.config.secrets import Secrets
from tuppence.config.settings import ModelSettings, Settings
from tuppence.models.roster import build_roster, chat_model

KEY = "sk-made-up-0123456789"


@pytest.fixture
async def provider():
    async with FakeProvider(key=KEY) as provider:
        yield provider


@pytest.fixture
def table(provider):
    """A model's settings, pointed at the fake."""

    def make(name, **settings):
        price = {"input": 1, "output": 2}
        return {"model": name, "base_url": provider.url, "api_key_env": "RELAY", "price": price} | settings

    return make


@pytest.fixture
def connect(table):
    def make(name="openai-chat:local", **settings):
        return chat_model("models.main", ModelSettings(**table(name, **settings)), Secrets({"RELAY": KEY}))

    return make


@pytest.fixture
def roster(table):
    def make(**roles):
        models = {"main": table("openai-chat:local")} | roles
        settings = Settings(telegram={"chats": [-1]}, models=models, bots=[{"name": "Mochi"}])
        return build_roster(settings, Secrets({"RELAY": KEY}))

    return make
