"""Builds the models that the settings name. Nothing here touches the network."""

import time
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from cachetools import cached

from tuppence.config.secrets import Secrets
from tuppence.config.settings import ModelSettings, Settings
from tuppence.core.errors import OwnerError
from tuppence.models.chat import Chat
from tuppence.models.deciders import ChatDecider, DecisionModel
from tuppence.models.endpoint import Endpoint
from tuppence.models.media import EmbeddingModel, PictureModel, SpeechModel
from tuppence.models.prices import listing
from tuppence.models.providers import Wire, route_of
from tuppence.models.types import Decider, Roster

M = TypeVar("M")

# The vendors that have no API for a role.
UNSERVED = {
    "models.transcription": ("anthropic", "google"),
    "models.image": ("anthropic",),
    "models.embedding": ("anthropic", "deepseek", "groq"),
}


def build_roster(settings: Settings, secrets: Secrets) -> Roster:
    """All the models of a configuration. Raises `OwnerError` for one that cannot work."""
    roles = settings.models

    # A thousand chats may name the same model, and each connection takes a megabyte.
    @cached({}, key=lambda key, model: repr(model))
    def talker(key: str, model: ModelSettings) -> Chat:
        chat = chat_model(key, model, secrets)
        if settings.media.mode == "inline" and not chat.sees:
            raise OwnerError(
                f'`media.mode` is "inline", but `{key}` is not known to see pictures; '
                f'use "describe", or set `{key}.sees = true` if it can.'
            )
        return chat

    def optional(role: str, make: Callable[[str, ModelSettings, Secrets], M]) -> M | None:
        model = getattr(roles, role)
        return make(f"models.{role}", model, secrets) if model else None

    main = talker("models.main", roles.main)
    by_chat = {
        chat.id: talker(f"chats[{chat.id}].model", chat.model)
        for chat in settings.chats
        if chat.model
    }
    as_decider = cache(_as_decider)
    judges = {} if roles.decider else by_chat
    return Roster(
        main=main,
        decider=optional("decider", _decider) or as_decider(main),
        by_chat=dict(by_chat),
        decider_by_chat={chat: as_decider(model) for chat, model in judges.items()},
        by_bot={
            bot.name: talker(f"bots[{number}].model", bot.model)
            for number, bot in enumerate(settings.bots, 1)
            if bot.model
        },
        fallback=talker("models.fallback", roles.fallback) if roles.fallback else None,
        summary=optional("summary", chat_model),
        vision=optional("vision", chat_model),
        transcriber=optional("transcription", _transcriber),
        painter=optional("image", lambda *given: PictureModel(_endpoint(*given))),
        embedder=optional("embedding", lambda *given: EmbeddingModel(_endpoint(*given))),
    )


def load_libraries(roster: Roster) -> None:
    """Does now what would make each model's first use slow. It is meant for a thread."""
    for model in (*roster.chat_models, roster.decider, *roster.decider_by_chat.values()):
        if isinstance(model, Chat | ChatDecider):
            model.load()


def chat_model(key: str, settings: ModelSettings, secrets: Secrets) -> Chat:
    """One model that talks. `key`, such as "models.main", is for errors."""
    route = route_of(key, settings)
    if route.only_decides:
        raise OwnerError(
            f"`{key}` is a decision model, which cannot talk; use it as `models.decider` only."
        )
    if route.wire is Wire.OPENROUTER and "/" not in route.model:
        raise OwnerError(
            f'`{key}.model` lacks the maker; write it as OpenRouter does, "openrouter:MAKER/NAME".'
        )
    return Chat(_endpoint(key, settings, secrets), settings.thinking)


def _endpoint(key: str, settings: ModelSettings, secrets: Secrets) -> Endpoint:
    """Refuses a vendor that cannot do the job, and a price under which it would count as free."""
    route = route_of(key, settings)
    if route.vendor in UNSERVED.get(key, ()):
        raise OwnerError(
            f"`{key}` has no API at {route.vendor}; use openai, openrouter or a compatible server."
        )
    rates = settings.price and settings.price.model_fields_set
    if key == "models.image" and rates != {"request"}:
        raise OwnerError(
            f"`{key}` must be priced by the picture; "
            "give it `price = { request = … }` in dollars."
        )
    if key != "models.transcription" and rates == {"minute"}:
        raise OwnerError(
            f"`{key}.price` has only `minute`, which is for speech; "
            "give it `input` and `output`, or `request`."
        )
    return Endpoint(key, settings, secrets)


def _decider(key: str, settings: ModelSettings, secrets: Secrets) -> Decider:
    if route_of(key, settings).only_decides:
        return DecisionModel(_endpoint(key, settings, secrets))
    return ChatDecider(chat_model(key, settings, secrets))


def _as_decider(chat: Chat) -> Decider:
    """A talking model as a decider, with thinking off: one word is not worth it."""
    return ChatDecider(chat if chat.thinking == "off" else Chat(chat.endpoint, "off"))


def _transcriber(key: str, settings: ModelSettings, secrets: Secrets) -> SpeechModel:
    route = route_of(key, settings)
    if settings.price or (not route.is_custom and listing(route.vendor, route.model)):
        model = SpeechModel(_endpoint(key, settings, secrets))
        price = model.price(time.time())
        if not price.input and not price.output:
            return model
    raise OwnerError(
        f"`{key}` must be priced by time; give it `price = {{ minute = … }}` in dollars."
    )
