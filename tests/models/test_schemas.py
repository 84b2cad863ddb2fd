import copy

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fakes.provider_base import check_schema
from tuppence.models.schemas import repaired_schema
from tuppence.models.types import ModelError, Prompt, Request, ToolSpec

TEXT = {"type": "string"}


def of(required=(), **properties):
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


# Each has arguments that the tool's server would take.
BAD = [
    ({"anyOf": [of(["id"], id=TEXT), of(["name"], name=TEXT)]}, {"name": "Ana"}),
    (of(a=TEXT, b=TEXT) | {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, {"b": "x"}),
    ({"oneOf": [of(["do"], do={"const": "add"}), of(["do"], do={"const": "list"})]}, {"do": "list"}),
    ({"allOf": [of(["a"], a=TEXT), of(b={"type": "integer"})]}, {"a": "x", "b": 1}),
    (of(tags={"type": "array"}), {"tags": ["a", 1]}),
    (of(point={"type": "array", "items": [TEXT, {"type": "number"}]}), {"point": ["a", 1.5]}),
    (of(who={"$ref": "#/$defs/Who"}) | {"$defs": {"Who": of(["name"], name=TEXT)}}, {"who": {"name": "Ana"}}),
    ({"$ref": "#/definitions/A", "definitions": {"A": of(a=TEXT)}}, {"a": "x"}),
    (of(child={"$ref": "#"}, name=TEXT), {"child": {"child": {"name": "x"}}}),
    ({"properties": {"value": {"description": "Anything."}, "on": True}}, {"value": 3, "on": False}),
    (of(level={"enum": [1, 2]}, mode={"type": ["string", "null"], "enum": ["a", None]}), {"level": 2, "mode": None}),
    (of(["gone"], count={"type": "int"}, **{"$filter": TEXT}), {"count": 1}),
    ({}, {}),
]


@pytest.mark.parametrize(("schema", "arguments"), BAD)
async def test_a_schema_that_providers_refuse_is_repaired(provider, connect, schema, arguments):
    def offering(parameters):
        return Request("", (Prompt("hi"),), 100, (ToolSpec("shop_find", "Finds.", parameters),))

    model = connect()
    with pytest.raises(ModelError, match="Invalid"):
        await model.complete(offering(schema))
    provider.violations.clear()
    original = copy.deepcopy(schema)
    repaired = repaired_schema(schema)
    await model.complete(offering(repaired))
    jsonschema.validate(arguments, repaired)
    assert set(arguments) <= set(repaired["properties"])
    assert schema == original


def test_a_plain_schema_stays_as_it_is():
    size = {"type": "integer", "minimum": 1, "description": "How many."}
    schema = of(["kind"], kind=TEXT | {"enum": ["a", "b"]}, size=size, tags={"type": "array", "items": TEXT})
    assert repaired_schema(schema) == schema


def test_a_rule_that_cannot_be_sent_is_told_in_words():
    repaired = repaired_schema(of(day=TEXT | {"format": "date", "description": "When."}, n={"enum": [1, 2]}))
    assert repaired["properties"] == {
        "day": TEXT | {"description": 'When. (format: "date")'},
        "n": {"type": "integer", "description": "(one of: [1, 2])"},
    }


def test_a_type_that_is_used_twice_is_written_out_twice():
    point = {"$ref": "#/$defs/P"}
    repaired = repaired_schema(of(a=point, b=point) | {"$defs": {"P": of(x=TEXT)}})
    assert repaired == of(a=of(x=TEXT), b=of(x=TEXT))


DOUBLING = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(25)} | {"25": TEXT}


@pytest.mark.parametrize(
    "schema",
    [
        None,
        TEXT,
        of(a={"$ref": "other.json"}),
        of(a={"$ref": "#/$defs/Missing"}),
        of(["城市"], 城市=TEXT),
        of(a={"$ref": "#/$defs/0"}) | {"$defs": DOUBLING},
    ],
)
def test_a_schema_beyond_repair_gives_none(schema):
    assert repaired_schema(schema) is None


KEYWORDS = ["type", "properties", "items", "anyOf", "oneOf", "allOf", "$ref", "enum", "const", "required", "a"]
WORDS = st.sampled_from(["object", "array", "string", "a", "", "#", "#/properties/a", None, True, 1])
JUNK = st.recursive(
    WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS), inner, max_size=4)
)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(JUNK)
def test_anything_gives_an_accepted_schema_or_none(junk):
    for schema in (junk, of(a=junk)):
        if (repaired := repaired_schema(schema)) is not None:
            check_schema(repaired)
