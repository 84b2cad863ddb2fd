"""The schemas that MCP servers ordinarily give are taken by every provider."""

import copy
import json

import pytest

from tuppence.models.types import Prompt, Request, ToolSpec

TEXT = {"type": "string"}


def of(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


SCHEMAS = [
    {"anyOf": [of("id", id=TEXT), of("wanted", wanted=TEXT)]},
    of(id=TEXT, wanted=TEXT) | {"oneOf": [{"required": ["id"]}, {"required": ["wanted"]}]},
    {"allOf": [of("id", id=TEXT), of(wanted={"type": "integer"})]},
    of(wanted={"anyOf": [{"type": "array"}, {"type": "null"}], "default": None}),
    of(who={"$ref": "#/$defs/Who"}) | {"$defs": {"Who": of("wanted", wanted={"type": "array"})}},
    of(wanted=of(type=TEXT)) | {"$schema": "http://json-schema.org/draft-07/schema#", "additionalProperties": False},
]


@pytest.mark.parametrize(
    "name",
    [
        "deepseek:deepseek-flash",
        "openai:gpt-6-luna",
        "anthropic:claude-haiku-5-5",
        "google:gemini-3.5-flash-lite",
        "openrouter:google/gemini-3.5-flash-lite",
    ],
)
async def test_ordinary_schemas_are_taken_with_their_arguments(provider, connect, name):
    model = connect(name)
    for schema in SCHEMAS:
        original = copy.deepcopy(schema)
        tools = (ToolSpec("shop_find", "Finds.", schema), ToolSpec("shop_hours", "Takes nothing.", {}))
        await model.complete(Request("", (Prompt("hi"),), 100, tools))
        assert '"wanted": {' in json.dumps(provider.requests[-1].body)
        assert schema == original
