"""Rewrites an outsider's tool schema in the part of JSON Schema that every provider accepts.

One schema that a provider refuses makes it refuse every request. The result may allow more than
the original did, since the tool's own server still checks the arguments.
"""

import json
import re
from typing import Any
from urllib.parse import unquote

Schema = dict[str, Any]

MOST_NODES = 2000  # References can make a small schema stand for a huge one.
MOST_DEPTH = 8  # of nested objects and arrays. Anything deeper is left open.
MOST_STEPS = 60  # of all kinds of nesting, references and combinations included
PROPERTY_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")  # Anthropic's rule
JSON_TYPES = {
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
    type(None): "null",
}
TYPE_NAMES = {name: name for name in JSON_TYPES.values()} | {
    kind.__name__: name for kind, name in JSON_TYPES.items()
}
LIMITS = {
    "string": ("minLength", "maxLength"),
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "array": ("minItems", "maxItems"),
}
# Some providers refuse these, so the model reads them in the description instead.
DESCRIBED = ("format", "pattern", "default", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
ANY_TYPE = ("string", "number", "boolean", "object")


class _Unusable(Exception):
    """The schema cannot be rewritten."""


def repaired_schema(schema: Any) -> Schema | None:
    """An object schema for the same arguments, or None if there can be none."""
    if not isinstance(schema, dict):
        return None
    try:
        return _Rewriter(schema).arguments()
    except _Unusable:
        return None


class _Rewriter:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._nodes = 0

    def arguments(self) -> Schema:
        """The top level, which must be one plain object with simple names."""
        top = self._rewrite({"type": "object"} | self._root, trail=("#",), depth=0)
        choices = [choice for choice in _choices(top) if choice["type"] == "object"]
        if not choices:
            raise _Unusable
        whole = _any_of_objects(choices)
        odd_names = {name for name in whole["properties"] if not PROPERTY_NAME.fullmatch(name)}
        if odd_names & set(whole.get("required", ())):
            raise _Unusable
        for name in odd_names:
            del whole["properties"][name]
        return whole

    def _rewrite(self, node: Any, trail: tuple[str, ...], depth: int) -> Schema:
        """`trail` has one entry for each step that led here: a reference, or else a blank."""
        node, trail = self._flattened(node, trail)
        if choices := _list(node.get("anyOf")) or _list(node.get("oneOf")):
            shared = _without(node, "anyOf", "oneOf", "description")
            merged = ({"allOf": [shared, choice]} for choice in choices)
            rewritten = _any_of([self._rewrite(each, trail, depth) for each in merged])
        else:
            rewritten = _any_of([self._typed(node, kind, trail, depth) for kind in _types(node)])
        description = _description(node)
        return rewritten | {"description": description} if description else rewritten

    def _flattened(self, node: Any, trail: tuple[str, ...]) -> tuple[Schema, tuple[str, ...]]:
        """The node with its `$ref` and `allOf` merged into it, and the longer trail."""
        self._nodes += 1
        if self._nodes > MOST_NODES or len(trail) > MOST_STEPS:
            raise _Unusable
        trail = (*trail, "")
        if not isinstance(node, dict):
            return {}, trail
        parts = _list(node.get("allOf"))
        if (reference := node.get("$ref")) in trail and reference:
            parts = [{"type": "object"}, *parts]  # It contains itself, so it is left open here.
        elif reference:
            parts = [self._target(reference), *parts]
            trail = (*trail, reference)
        whole: Schema = {}
        followed: list[str] = []
        for part in parts:
            flat, its_trail = self._flattened(part, trail)
            whole = _merged(whole, flat)
            followed += filter(None, its_trail[len(trail) :])
        return _merged(whole, _without(node, "$ref", "allOf")), (*trail, *followed)

    def _target(self, reference: Any) -> Any:
        """What a reference points to. Only those within the schema are followed."""
        if not isinstance(reference, str) or not reference.startswith("#/"):
            raise _Unusable
        found: Any = self._root
        try:
            for part in unquote(reference).split("/")[1:]:
                name = part.replace("~1", "/").replace("~0", "~")
                found = found[int(name) if isinstance(found, list) else name]
        except (LookupError, TypeError, ValueError):
            raise _Unusable from None
        return found

    def _typed(self, node: Schema, kind: str, trail: tuple[str, ...], depth: int) -> Schema:
        """The node as a schema of this one type."""
        typed: Schema = {"type": kind}
        for limit in LIMITS.get(kind, ()):
            if type(node.get(limit)) in (int, float):
                typed[limit] = node[limit]
        if kind == "string" and (words := _words(node)):
            typed["enum"] = words
        elif kind == "array":
            items = node.get("items") or node.get("prefixItems")
            items = {"anyOf": items} if isinstance(items, list) else items
            typed["items"] = self._rewrite(items if depth < MOST_DEPTH else {}, trail, depth + 1)
        elif kind == "object":
            given = _properties(node) if depth < MOST_DEPTH else {}
            properties = {
                name: self._rewrite(schema, trail, depth + 1)
                for name, schema in given.items()
                if schema is not False
            }
            typed = _object(properties, _list(node.get("required")))
        return typed


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _properties(node: Schema) -> Schema:
    properties = node.get("properties")
    return properties if isinstance(properties, dict) else {}


def _without(node: Schema, *names: str) -> Schema:
    return {name: value for name, value in node.items() if name not in names}


def _merged(first: Schema, second: Schema) -> Schema:
    """A schema with the properties and demands of both. Otherwise the second wins."""
    merged = first | second
    earlier = _properties(first)
    later = _properties(second)
    if earlier and later:
        both = {name: {"allOf": [earlier[name], later[name]]} for name in earlier if name in later}
        merged["properties"] = earlier | later | both
    if required := _list(first.get("required")) + _list(second.get("required")):
        merged["required"] = required
    return merged


def _values(node: Schema) -> list[Any]:
    """The only values that the node allows, if it lists them."""
    return [node["const"]] if "const" in node else _list(node.get("enum"))


def _words(node: Schema) -> list[str]:
    """Those values as an `enum`, which Gemini takes only as words that are not empty."""
    words = [value for value in _values(node) if value is not None]
    return words if all(word and isinstance(word, str) for word in words) else []


def _types(node: Schema) -> list[str]:
    """The types that the node states, or else those that its other keywords imply."""
    stated = [str(name).lower() for name in _list(node.get("type")) or [node.get("type")]]
    if types := [TYPE_NAMES[name] for name in stated if name in TYPE_NAMES]:
        return types
    if "properties" in node:
        return ["object"]
    if "items" in node or "prefixItems" in node:
        return ["array"]
    return [JSON_TYPES[type(value)] for value in _values(node)] or list(ANY_TYPE)


def _description(node: Schema) -> str:
    """The node's description, followed by the rules that cannot be sent as keywords."""
    rules = {name: node[name] for name in DESCRIBED if node.get(name) is not None}
    if _values(node) and not _words(node):
        rules["one of"] = _values(node)
    notes = [f"({name}: {json.dumps(rule, ensure_ascii=False)})" for name, rule in rules.items()]
    own = node.get("description")
    return " ".join([own, *notes] if own and isinstance(own, str) else notes)


def _choices(schema: Schema) -> list[Schema]:
    """The alternatives of a rewritten schema."""
    choices: list[Schema] = schema.get("anyOf", [schema])
    return choices


def _any_of(schemas: list[Schema]) -> Schema:
    """One schema that allows what any of these rewritten ones does."""
    by_content = {json.dumps(choice): choice for schema in schemas for choice in _choices(schema)}
    choices = list(by_content.values())
    return choices[0] if len(choices) == 1 else {"anyOf": choices}


def _any_of_objects(choices: list[Schema]) -> Schema:
    """One object with the properties of all, which requires only what each of them does."""
    properties = {}
    for name in dict.fromkeys(name for choice in choices for name in choice["properties"]):
        forms = [choice["properties"][name] for choice in choices if name in choice["properties"]]
        properties[name] = forms[0] if forms.count(forms[0]) == len(forms) else _any_of(forms)
    required = [
        name for name in properties if all(name in choice.get("required", ()) for choice in choices)
    ]
    return _object(properties, required)


def _object(properties: Schema, required: list[Any]) -> Schema:
    schema: Schema = {"type": "object", "properties": properties}
    if names := [name for name in properties if name in required]:
        schema["required"] = names
    return schema
