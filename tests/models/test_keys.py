"""A vendor's key goes only to that vendor, unless `api_key_env` says otherwise."""

import pytest

from tests.models.conftest import KEY
from tuppence.config.secrets import Secrets
from tuppence.config.settings import ModelSettings
from tuppence.models.roster import chat_model
from tuppence.models.types import Failure, ModelError, Prompt, Request

HELLO = Request("", (Prompt("hi"),), 100)


@pytest.mark.parametrize("name", ["openai-chat:local", "openai:gpt-6-luna", "anthropic:claude", "google:gemini"])
async def test_another_address_gets_no_key_and_the_error_says_why(provider, table, monkeypatch, name):
    settings = ModelSettings(**table(name, api_key_env=None))
    for variable in (settings.key_variable, "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(variable, KEY)
    model = chat_model("models.main", settings, Secrets({settings.key_variable: KEY}))
    with pytest.raises(ModelError) as raised:
        await model.complete(HELLO)
    assert raised.value.kind is Failure.BAD_KEY
    assert "Set `models.main.api_key_env`" in raised.value.said

    provider.key = None
    await model.complete(HELLO)
    assert KEY not in str(list(provider.requests[0].headers.items()))


async def test_a_refused_key_that_hides_the_one_in_the_file_says_so(table):
    secrets = Secrets({"RELAY": "an-old-exported-key"}, overridden={"RELAY"})
    with pytest.raises(ModelError, match="RELAY is set in the environment"):
        await chat_model("models.main", ModelSettings(**table("openai-chat:local")), secrets).complete(HELLO)
