"""Builds the models that the settings name. Nothing here touches the network."""

import time
from contextlib import suppress
from typing import TypeVar

from cachetools import cached

from tuppence.config.secrets import Secrets
from tuppence.config.settings import ModelSettings, Settings
from tuppence.core.errors import OwnerError
from tuppence.models.catalog import Facts
from tuppence.models.chat import Chat
from tuppence.models.deciders import DecisionModel
from tuppence.models.endpoint import Endpoint
from tuppence.models.media import EmbeddingModel, PictureModel, SpeechModel
from tuppence.models.providers import Route, Wire
from tuppence.models.types import Roster

M = TypeVar("M", bound=Endpoint)

# The vendors that have no API for a kind of model.
UNSERVED = {
    SpeechModel: ("anthropic", "google"),
    PictureModel: ("anthropic",),
    EmbeddingModel: ("anthropic", "deepseek", "groq"),
}


def build_roster(settings: Settings, secrets: Secrets) -> Roster:
    """All the models of a configuration. Raises `OwnerError` for one that cannot work."""
    roles = settings.models

    # A thousand chats may name the same model, and each connection takes a megabyte.
    @cached({}, key=lambda key, model: repr(model))
    def connect(key: str, model: ModelSettings) -> Chat:
        return chat_model(key, model, secrets)

    def talker(key: str, model: ModelSettings) -> Chat:
        chat = connect(key, model)
        if settings.media.mode == "inline" and not chat.sees:
            raise OwnerError(
                f'`media.mode` is "inline", but `{key}` is not known to see pictures; '
                f'use "describe", or set `{key}.sees = true` if it can.'
            )
        return chat

    def as_decider(chat: Chat) -> Chat:
        """One word is not worth any thinking."""
        return connect(chat.key, chat.settings.model_copy(update={"thinking": "off"}))

    def optional(role: str, kind: type[M]) -> M | None:
        model = getattr(roles, role)
        return _checked(kind, f"models.{role}", model, secrets) if model else None

    main = talker("models.main", roles.main)
    by_chat = {
        chat.id: talker(f"chats[{chat.id}].model", chat.model)
        for chat in settings.chats
        if chat.model
    }
    only_decides = roles.decider and Route("models.decider", roles.decider).only_decides
    decider = optional("decider", DecisionModel) if only_decides else optional("decider", Chat)
    return Roster(
        main=main,
        decider=decider or as_decider(main),
        by_chat=dict(by_chat),
        decider_by_chat={chat: as_decider(own) for chat, own in by_chat.items() if not decider},
        by_bot={
            bot.name: talker(f"bots[{number}].model", bot.model)
            for number, bot in enumerate(settings.bots, 1)
            if bot.model
        },
        fallback=talker("models.fallback", roles.fallback) if roles.fallback else None,
        summary=optional("summary", Chat),
        vision=optional("vision", Chat),
        transcriber=optional("transcription", SpeechModel),
        painter=optional("image", PictureModel),
        embedder=optional("embedding", EmbeddingModel),
    )


def load_libraries(roster: Roster) -> None:
    """Does now what would make each model's first use slow. It is meant for a thread."""
    for model in (*roster.chat_models, roster.decider, *roster.decider_by_chat.values()):
        if isinstance(model, Chat):
            model.load()


def chat_model(key: str, settings: ModelSettings, secrets: Secrets) -> Chat:
    """One model that talks. `key`, such as "models.main", is for errors."""
    return _checked(Chat, key, settings, secrets)


def _checked(kind: type[M], key: str, settings: ModelSettings, secrets: Secrets) -> M:
    if fault := _fault(kind, Route(key, settings), settings):
        raise OwnerError(f"`{key}` {fault}.")
    return kind(key, settings, secrets)


def _fault(kind: type[Endpoint], route: Route, settings: ModelSettings) -> str | None:
    """Why a model cannot do this job, or would count as free at it."""
    rates = settings.price.model_fields_set if settings.price else set()
    if kind is Chat and route.only_decides:
        return "is a decision model, which cannot talk; use it as `models.decider` only"
    if kind is Chat and route.wire is Wire.OPENROUTER and "/" not in route.model:
        return 'lacks the maker; write it as OpenRouter does, "openrouter:MAKER/NAME"'
    if route.vendor in UNSERVED.get(kind, ()):
        return f"has no API at {route.vendor}; use openai, openrouter or a compatible server"
    if kind is PictureModel and rates != {"request"}:
        return "must be priced by the picture; give it `price = { request = … }` in dollars"
    if kind is SpeechModel and not _is_priced_by_time(settings):
        return "must be priced by time; give it `price = { minute = … }` in dollars"
    if kind is not SpeechModel and rates == {"minute"}:
        return "is priced by the `minute`, like speech; give it `input` and `output`, or `request`"
    return None


def _is_priced_by_time(settings: ModelSettings) -> bool:
    with suppress(OwnerError):  # It has no price at all.
        price = Facts("", settings).price(time.time())
        return not price.input and not price.output
    return False
