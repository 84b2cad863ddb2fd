"""Spares a long history most of the libraries' work on every call. Check these again when one of them is upgraded.

Given the usual way, each message is prepared and checked against the SDK's types on every call. For a long chat that
is most of the bot's own time, and on Gemini enough to stall every other chat.
"""

import base64
from functools import cache
from typing import Any

from httpx2 import AsyncClient
from pydantic.alias_generators import to_camel
from pydantic_ai._special_tokens import break_special_tokens_in_messages
from pydantic_ai.messages import ModelMessage, ThinkingPart
from pydantic_ai.models import Model
from pydantic_core import to_json

GEMINI_PAYLOADS = ("args", "response")  # A tool's own JSON, whose keys are not Gemini's to rename.
_camel = cache(to_camel)


def prepared(model: Model, message: ModelMessage) -> ModelMessage:
    """All that `direct.model_request` would do to it: a server must not read its text as a template's control token."""
    return break_special_tokens_in_messages(
        [message], model.profile, model.accepts_stateless_artifacts
    )[0]


def map_once(model: Any) -> None:
    """For Chat Completions. A message keeps its wire form in its own metadata."""
    map_each = model._map_each_message

    async def map_new(
        messages: list[ModelMessage], backfill_field: str | None, *, backfill: bool
    ) -> list[Any]:
        mapped = []
        for message in messages:
            if message.metadata is None:
                thinks = backfill or any(isinstance(part, ThinkingPart) for part in message.parts)
                message.metadata = {
                    "wire": await map_each([message], backfill_field, backfill=thinks),
                    "thinks": thinks,
                }
            backfill = message.metadata[
                "thinks"
            ]  # From the first thought on, every call must have the field.
            mapped += message.metadata["wire"]
        return [dict(each) for each in mapped]  # The caller adds fields to them.

    model._map_each_message = map_new


def speed_up_openai(client: Any, http: AsyncClient, resource: Any, path: str, reply: Any) -> None:
    from openai import NotGiven, Omit

    url = client.base_url.join(path)
    usual = {
        name: value
        for name, value in (client.default_headers | client.auth_headers).items()
        if value
    }

    async def create_unchecked(
        *, extra_headers: Any, extra_body: Any, timeout: Any, **arguments: Any
    ) -> Any:
        body = {
            name: value
            for name, value in arguments.items()
            if not isinstance(value, Omit | NotGiven)
        }
        response = await http.post(
            url, content=to_json(body | extra_body), headers=usual | extra_headers
        )
        return reply.construct(
            **response.raise_for_status().json() | {"usage": None}
        )  # `replies` reads the bill.

    resource.create = create_unchecked


def speed_up_gemini(resource: Any, extra_body: dict[str, Any]) -> None:
    generate = resource.generate_content

    async def generate_unchecked(*, model: str, contents: list[Any], config: dict[str, Any]) -> Any:
        options = config["http_options"] | {
            "extra_body": {"contents": _as_json(contents)} | extra_body
        }
        # The SDK would otherwise follow a cut-off answer with more paid requests.
        config = config | {"http_options": options, "automatic_continuation": False}
        return await generate(model=model, contents="replaced", config=config)

    resource.generate_content = generate_unchecked


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            _camel(name): item if name in GEMINI_PAYLOADS else _as_json(item)
            for name, item in value.items()
            if item is not None
        }
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    return base64.urlsafe_b64encode(value).decode() if isinstance(value, bytes) else value
