"""What the fake provider's wire formats share: a request in neutral terms, the order of calls, and the bill."""

import base64
import itertools
import json
import math
import re
from dataclasses import dataclass, field

IMAGE_TOKENS = 85
CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")
LOOKBACK = 20


class Refusal(Exception):
    """The request breaks a documented rule."""


def require(condition, message):
    if not condition:
        raise Refusal(message)


def check_schema(schema, root=None):
    """Refuses a tool's schema if OpenAI, Anthropic or Gemini would."""
    require(isinstance(schema, dict), "Invalid schema: it must be an object")
    properties = schema.get("properties", {})
    if reference := schema.get("$ref"):
        require(
            reference.rpartition("/")[2] in ("#", *(root or schema).get("$defs", {})), "Invalid schema: no such $ref"
        )
    if root is None:
        require(schema.get("type") == "object", "Invalid schema: it must have type 'object'")
        combined = {"anyOf", "oneOf", "allOf", "enum", "not"} & set(schema)
        require(not combined, "Invalid schema: no anyOf, oneOf, allOf, enum or not at the top level")
        require(all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in properties), "Invalid property key")
    require(schema.get("type") != "array" or "items" in schema, "Invalid schema: array schema missing items")
    inside = [*properties.values(), *schema.get("anyOf", []), *schema.get("$defs", {}).values()]
    for inner in (*inside, *([schema["items"]] if "items" in schema else [])):
        check_schema(inner, root or schema)


def is_json_object(text):
    try:
        return isinstance(json.loads(text, parse_constant=int), dict)  # `int` refuses NaN and Infinity.
    except ValueError:
        return False


def tokens(text):
    return math.ceil(len(text.encode()) / 4)


def decoded(data_url):
    return base64.urlsafe_b64decode(data_url.rpartition(",")[2])


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(content):
    return "\n".join(block["text"] for block in blocks_of(content) if "text" in block)


def unmarked(value):
    """Without cache marks, which move from request to request and are no part of the prompt."""
    if isinstance(value, list):
        return [unmarked(item) for item in value]
    if isinstance(value, dict):
        return {
            name: unmarked(blocks_of(item) if name in ("content", "output") and isinstance(item, str) else item)
            for name, item in value.items()
            if name not in CACHE_MARKS
        }
    return value


def is_marked(value):
    return any(f'"{mark}": {{' in json.dumps(value) for mark in CACHE_MARKS)


@dataclass
class Turn:
    role: str  # user, assistant or tool
    text: str = ""
    calls: list = field(default_factory=list)  # (id, name, arguments as JSON)
    call_id: str | None = None
    images: list = field(default_factory=list)

    @property
    def tokens(self):
        written = self.text + "".join(name + arguments for _, name, arguments in self.calls)
        return 3 + tokens(written) + IMAGE_TOKENS * len(self.images)


@dataclass
class Unit:
    """A piece of the prompt at whose end a cache entry may stand."""

    content: str
    tokens: int
    marked: bool
    uses_lookback: bool = True


@dataclass
class Bill:
    prompt: int  # includes the next two
    cached: int
    written: int
    output: int


@dataclass
class Request:
    format: str
    path: str
    headers: dict = field(repr=False)
    raw: bytes = field(repr=False)
    body: dict = field(repr=False)
    model: str
    system: str = field(default="", repr=False)
    tools: list = field(default_factory=list)  # names
    messages: list = field(default_factory=list, repr=False)  # as on the wire
    turns: list = field(default_factory=list)  # the same as `Turn`s, without the system's
    units: list = field(default_factory=list, repr=False)
    audio: bytes = field(default=b"", repr=False)
    max_output: int | None = None  # the cap that this provider would obey
    thinks: bool = False
    forced_tool: str | None = None  # the tool that the model is made to call
    is_flex: bool = False  # It asks for the slower tier at half the price.
    only_caches: bool = False  # It asks for no output.
    caches_at_end: bool = True  # else only at marks
    charges_writes: bool = False
    bill: Bill | None = None  # once answered

    @property
    def text(self):
        """The system text and every message's, calls' arguments included."""
        pieces = [piece for turn in self.turns for piece in (turn.text, *(call[2] for call in turn.calls))]
        return "\n".join(filter(None, [self.system, *pieces]))

    @property
    def last(self):
        return self.turns[-1].text

    @property
    def results(self):
        return [turn.text for turn in self.turns if turn.role == "tool"]

    @property
    def images(self):
        return [image for turn in self.turns for image in turn.images]

    def extends(self, earlier):
        """Whether this prompt is the earlier one and then more."""
        mine, theirs = ([unit.content for unit in request.units] for request in (self, earlier))
        return mine[: len(theirs)] == theirs

    def offer(self, tools, schema_field, forced):
        """Takes the declarations of the tools. `forced` is a name, True for any tool, or false."""
        self.tools = [tool["name"] for tool in tools]
        for tool in tools:
            check_schema(tool[schema_field])
        require(not forced or tools, "tool_choice is only allowed with tools")
        self.forced_tool = self.tools[0] if forced is True else forced or None

    def add_prefix(self, tools, system, *switches):
        """`switches`: settings that are not text, but whose change loses the cache."""
        content = json.dumps([self.model, switches, unmarked(tools), self.system])
        size = tokens(json.dumps(tools, ensure_ascii=False, separators=(",", ":")) + self.system)
        self.units.append(Unit(content, size, is_marked([tools, system])))

    def add(self, wire, turn=None):
        self.units.append(Unit(json.dumps(unmarked(wire)), turn.tokens if turn else 3, is_marked(wire)))
        if turn:
            self.turns.append(turn)

    def check_order(self):
        """Every call has its result next, and every result its call."""
        require(self.turns, "at least one message is required")
        waiting = []
        for turn in self.turns:
            if turn.role == "tool":
                require(turn.call_id in waiting, f"the result for {turn.call_id} follows no such call")
                waiting.remove(turn.call_id)
            else:
                require(turn.role == "assistant" or not waiting, f"calls {waiting} must be followed by their results")
                waiting += [call_id for call_id, _, _ in turn.calls]
            for _, name, arguments in turn.calls:
                require(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name), f"{name!r} is no valid name for a function")
                require(is_json_object(arguments), "a call's arguments must be a JSON object")
        ids = [call_id for turn in self.turns for call_id, _, _ in turn.calls]
        require(self.format == "gemini" or (all(ids) and len(set(ids)) == len(ids)), "call ids must be unique")
        require(not waiting, f"calls {waiting} must be followed by their results")


class Ledger:
    """What the provider remembers between requests."""

    def __init__(self):
        self.prefixes = set()
        self.reasoning = {}  # by the id of the response's first call: what must come back with it
        self._numbers = itertools.count(1)

    def new_id(self, prefix):
        return f"{prefix}_{next(self._numbers)}"

    def charge(self, request, reply):
        """Only an entry that an earlier request left can be read: after A+B, A+C misses unless A was marked."""
        units = request.units
        keys = list(itertools.accumulate((unit.content for unit in units), lambda a, b: hash((a, b))))
        sizes = list(itertools.accumulate(unit.tokens for unit in units))
        ends = [n for n, unit in enumerate(units) if unit.marked or (request.caches_at_end and n == len(units) - 1)]
        reach = LOOKBACK if request.charges_writes else len(units)
        places = list(itertools.accumulate(unit.uses_lookback for unit in units))
        in_reach = {n for end in ends for n in range(end + 1) if places[end] - places[n] <= reach}
        cached = max((sizes[n] for n in in_reach if keys[n] in self.prefixes), default=0)
        self.prefixes.update(keys[end] for end in ends)
        written = sizes[ends[-1]] - cached if ends and request.charges_writes else 0
        output = tokens(reply.text + "".join(name + arguments for name, arguments in reply.calls))
        return Bill(sizes[-1] if sizes else 0, cached, written, min(output, request.max_output or output))
