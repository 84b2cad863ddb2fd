"""Builds the models that the settings name. Nothing here touches the network."""

import time
from functools import cache

from cachetools import cached

from tuppence.config.secrets import Secrets
from tuppence.config.settings import ModelSettings, Settings
from tuppence.core.errors import OwnerError
from tuppence.models.chat import Chat
from tuppence.models.deciders import ChatDecider, DecisionModel
from tuppence.models.embeddings import EmbeddingModel
from tuppence.models.endpoint import Endpoint
from tuppence.models.media import PictureModel, SpeechModel
from tuppence.models.prices import listing
from tuppence.models.providers import DECISIONS, Route, Wire, route_of
from tuppence.models.types import Decider, Roster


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

    main = talker("models.main", roles.main)
    by_chat = {
        chat.id: talker(f"chats[{chat.id}].model", chat.model)
        for chat in settings.chats
        if chat.model
    }
    if roles.decider:
        decider = _decider(roles.decider, secrets)
        decider_by_chat = {}
    else:
        as_decider = cache(_as_decider)
        decider = as_decider(main)
        decider_by_chat = {chat: as_decider(model) for chat, model in by_chat.items()}
    return Roster(
        main=main,
        decider=decider,
        by_chat=dict(by_chat),
        decider_by_chat=decider_by_chat,
        by_bot={
            bot.name: talker(f"bots[{number}].model", bot.model)
            for number, bot in enumerate(settings.bots, 1)
            if bot.model
        },
        fallback=talker("models.fallback", roles.fallback) if roles.fallback else None,
        summary=chat_model("models.summary", roles.summary, secrets) if roles.summary else None,
        vision=chat_model("models.vision", roles.vision, secrets) if roles.vision else None,
        transcriber=_transcriber(roles.transcription, secrets) if roles.transcription else None,
        painter=_painter(roles.image, secrets) if roles.image else None,
        embedder=_embedder(roles.embedding, secrets) if roles.embedding else None,
    )


def load_libraries(roster: Roster) -> None:
    """Does now what would make each model's first use slow. It is meant for a thread."""
    for model in (*roster.chat_models, roster.decider, *roster.decider_by_chat.values()):
        if isinstance(model, Chat | ChatDecider):
            model.load()


def chat_model(key: str, settings: ModelSettings, secrets: Secrets) -> Chat:
    """One model that talks. `key`, such as "models.main", is for errors."""
    route = route_of(key, settings)
    if _only_decides(route, settings):
        raise OwnerError(
            f"`{key}` is a decision model, which cannot talk; use it as `models.decider` only."
        )
    if route.provider.wire is Wire.OPENROUTER and "/" not in route.model:
        raise OwnerError(
            f'`{key}.model` lacks the maker; write it as OpenRouter does, "openrouter:MAKER/NAME".'
        )
    _check_priced_for_text(key, settings)
    return Chat(Endpoint(key, settings, secrets), settings.thinking)


def _check_priced_for_text(key: str, settings: ModelSettings) -> None:
    """Refuses a price by the minute alone, under which every call would count as free."""
    if settings.price and settings.price.model_fields_set == {"minute"}:
        raise OwnerError(
            f"`{key}.price` has only `minute`, which is for speech; "
            "give it `input` and `output`, or `request`."
        )


def _only_decides(route: Route, settings: ModelSettings) -> bool:
    by_name = route.provider.wire is Wire.OPENROUTER and route.named(r"decide|decision|^liquid/d\d")
    return by_name or settings.model.startswith(DECISIONS)


def _decider(settings: ModelSettings, secrets: Secrets) -> Decider:
    key = "models.decider"
    if _only_decides(route_of(key, settings), settings):
        _check_priced_for_text(key, settings)
        return DecisionModel(Endpoint(key, settings, secrets))
    return ChatDecider(chat_model(key, settings, secrets))


def _as_decider(chat: Chat) -> Decider:
    """A talking model as a decider, with thinking off: one word is not worth it."""
    if chat.endpoint.settings.thinking != "off":
        chat = Chat(chat.endpoint, "off")
    return ChatDecider(chat)


def _transcriber(settings: ModelSettings, secrets: Secrets) -> SpeechModel:
    key = "models.transcription"
    route = route_of(key, settings)
    if route.provider.wire in (Wire.ANTHROPIC, Wire.GEMINI):
        raise OwnerError(
            f"`{key}` has no transcription API; "
            "use openai, groq, openrouter or a compatible server."
        )
    if settings.price or (not route.is_custom and listing(route.provider.vendor, route.model)):
        model = SpeechModel(Endpoint(key, settings, secrets))
        price = model.price(time.time())
        if not price.input and not price.output:
            return model
    raise OwnerError(
        f"`{key}` must be priced by time; give it `price = {{ minute = … }}` in dollars."
    )


def _painter(settings: ModelSettings, secrets: Secrets) -> PictureModel:
    key = "models.image"
    if route_of(key, settings).provider.wire is Wire.ANTHROPIC:
        raise OwnerError(
            f"`{key}` has no picture API; use openai, google, openrouter or a compatible server."
        )
    if settings.price is None or settings.price.model_fields_set != {"request"}:
        raise OwnerError(
            f"`{key}` must be priced by the picture; "
            "give it `price = { request = … }` in dollars."
        )
    return PictureModel(Endpoint(key, settings, secrets))


def _embedder(settings: ModelSettings, secrets: Secrets) -> EmbeddingModel:
    key = "models.embedding"
    route = route_of(key, settings)
    if route.provider.vendor in ("anthropic", "deepseek", "groq"):
        raise OwnerError(
            f"`{key}` has no embedding API; "
            "use openai, google, openrouter, ollama or a compatible server."
        )
    _check_priced_for_text(key, settings)
    return EmbeddingModel(Endpoint(key, settings, secrets))
