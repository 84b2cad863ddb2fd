"""Spares a long history the libraries' checks on every call, which would stall every other chat.

This leans on the insides of pydantic-ai, openai and google-genai, so pyproject.toml pins them
exactly. Check it again when one of them is upgraded.
"""

import base64
from functools import cache
from typing import Any

from httpx2 import AsyncClient
from pydantic.alias_generators import to_camel
from pydantic_ai._special_tokens import break_special_tokens_in_messages
from pydantic_ai.messages import ModelMessage
from pydantic_ai.models import Model
from pydantic_core import to_json

GEMINI_PAYLOADS = ("args", "response")  # A tool's own JSON, whose keys are not Gemini's to rename.
_camel = cache(to_camel)


def prepared(model: Model, message: ModelMessage) -> ModelMessage:
    """The message with any control tokens in its text broken, so that a server reads them as text.

    Of all that `direct.model_request` does to a history, only this applies to ours.
    """
    [message] = break_special_tokens_in_messages(
        [message], model.profile, model.accepts_stateless_artifacts
    )
    return message


def speed_up_openai(client: Any, http: AsyncClient, resource: Any, path: str, reply: Any) -> None:
    """Makes `resource.create` post its arguments unchecked, in a fifth of the time."""
    from openai import NotGiven, Omit

    url = client.base_url.join(path)
    all_headers = client.default_headers | client.auth_headers
    headers = {name: value for name, value in all_headers.items() if value}

    async def create(*, extra_headers: Any, extra_body: Any, timeout: Any, **fields: Any) -> Any:
        body = {
            name: value for name, value in fields.items() if type(value) not in (Omit, NotGiven)
        }
        content = to_json(body | extra_body)
        response = await http.post(url, content=content, headers=headers | extra_headers)
        return reply.construct(**response.raise_for_status().json())

    resource.create = create


def speed_up_gemini(resource: Any, extra_body: dict[str, Any]) -> None:
    """Makes `resource.generate_content` send the messages unchecked, in a twentieth of the time."""
    generate = resource.generate_content

    async def generate_content(*, model: str, contents: list[Any], config: dict[str, Any]) -> Any:
        body = {"contents": _as_gemini_json(contents)} | extra_body
        options = config["http_options"] | {"extra_body": body}
        # The SDK would otherwise follow a cut-off answer with more paid requests.
        config = config | {"http_options": options, "automatic_continuation": False}
        return await generate(model=model, contents="replaced", config=config)

    resource.generate_content = generate_content


def _as_gemini_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            _camel(name): item if name in GEMINI_PAYLOADS else _as_gemini_json(item)
            for name, item in value.items()
            if item is not None
        }
    if isinstance(value, list):
        return [_as_gemini_json(item) for item in value]
    return base64.urlsafe_b64encode(value).decode() if isinstance(value, bytes) else value
