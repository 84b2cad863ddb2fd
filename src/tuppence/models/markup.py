"""Takes out of a model's text what its server should have parsed: thinking and tool calls."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from tuppence.models.json_values import Json, as_text, dig, objects, repaired, text_at
from tuppence.models.types import ToolSpec

THINKING_TAG = r"(?:think|thinking|thought|reasoning|seed:think)"
OPENS_THOUGHT = (
    rf"<{THINKING_TAG}>|\[THINK\]|◁think▷|<\|channel>thought"
    r"|<\|channel\|>analysis<\|message\|>"  # gpt-oss's harmony format
)
CLOSES_THOUGHT = rf"</{THINKING_TAG}>|\[/THINK\]|◁/think▷|<channel\|>"
THOUGHT = re.compile(
    rf"(?:{OPENS_THOUGHT})(?P<words>.*?)(?P<end>{CLOSES_THOUGHT}|<\|end\|>|(?=<\|channel\|>)|\Z)",
    re.DOTALL,
)
# Many templates put the opening tag in the prompt. A tag in quotes is only being talked about.
UNOPENED_THOUGHT = re.compile(rf"(?P<words>.*?)(?:{CLOSES_THOUGHT})(?![`\"'”]\W)", re.DOTALL)
# Harmony after a server has dropped its special tokens: "analysis…assistantfinal…".
BARE_HARMONY = re.compile(r"analysis(?P<words>.*?)assistant(?:final|(?=commentary))", re.DOTALL)
HARMONY_FRAME = re.compile(
    r"<\|start\|>assistant|<\|channel\|>\w+|<\|constrain\|>\w+|<\|(?:message|end|return|call)\|>"
)

DSML_TAG = re.compile(r"<(/?)[｜|‖ ]+DSML[｜|‖ ]+")  # DeepSeek's prefix for plain XML tags
NAME = r"(?P<name>[\w.:-]+)"
CALL_FORMS = [
    re.compile(form, re.DOTALL)
    for form in (
        # Hermes and Qwen: the name is inside the JSON.
        r"(?:<(?:tool|function)_calls?>|\[TOOL_CALLS\])\s*(?P<name>)(?P<body>[\[{].*?)"
        r"(?:</(?:tool|function)_calls?>|(?=<tool_call>)|\Z)",
        # GLM
        rf"<tool_call>\s*{NAME}(?P<body>.*?)(?:</tool_call>|\Z)",
        # Qwen Coder and Llama
        rf"<function={NAME}>(?P<body>.*?)(?:</function>|(?=</tool_call>)|\Z)",
        # DeepSeek's DSML, Claude and MiniMax
        rf"<invoke name=\"{NAME}\">(?P<body>.*?)(?:</invoke>|\Z)",
        # older DeepSeek, and Kimi
        rf"<[｜|]tool.call.begin[｜|]>\s*(?:function<｜tool▁sep｜>)?{NAME}\s*(?:<[^<>]*>)?"
        r"(?P<body>.*?)(?:<[｜|]tool.call.end[｜|]>|\Z)",
        # Mistral
        rf"\[TOOL_CALLS\]{NAME}(?:\[ARGS\])?(?P<body>.*?)(?=\[TOOL_CALLS\]|\Z)",
        # harmony, once its frame is gone
        rf"(?:commentary)? ?to=functions\.{NAME}\s*(?:json|code)?\s*"
        r"(?P<body>\{.*?)(?=(?:assistantcommentary)? to=functions\.|\Z)",
    )
]
PARAMETER = re.compile(
    r"(?:<parameter(?:=| name=\")|<arg_key>)(?P<name>[\w.-]+)"
    r"(?:</arg_key>\s*<arg_value>|[^<>]*>)\n?"
    r"(?P<value>.*?)\n?(?:</parameter>|</arg_value>|(?=<parameter[= ])|\Z)",
    re.DOTALL,
)
WRAPPER_TAG = re.compile(r"</?(?:\w+:)?(?:tool_|function_)?calls?>|<[｜|]tool.calls[^<>]*>")
FENCE = re.compile(r"\A\s*```\w*|```\s*\Z")
JSON_CALL = re.compile(
    r"(?:```\w*\s*)?(?:<\|python_tag\|>)?(?P<body>(?:\[\s*)?"
    r"\{\s*[\"'](?:name|type|id|tool|tool_calls|function|arguments)[\"']\s*:(?:.*\}(?:\s*\])?|.*))"
    r"(?:\s*```)?",
    re.DOTALL,
)


class WrittenCall(NamedTuple):
    """A tool call that was found in text."""

    name: str
    arguments: str


def split_thinking(text: str) -> tuple[str, str]:
    """The thinking in a text, and the rest of it."""
    thoughts = []

    def take(found: re.Match[str]) -> str:
        is_unclosed = found.end("words") == len(found.string)
        if is_unclosed and HARMONY_FRAME.sub("", found.string[: found.start()]).strip():
            return found[0]  # In the middle of a text, a lone tag is only being talked about.
        thoughts.append(found["words"])
        return ""

    rest = THOUGHT.sub(take, text)
    if found := BARE_HARMONY.match(rest) or UNOPENED_THOUGHT.match(rest):
        thoughts.append(found["words"])
        rest = rest[found.end() :]
    rest = HARMONY_FRAME.sub("", rest)
    return "".join(thoughts).strip(), text if rest == text else rest.strip()


def split_calls(text: str, tools: Sequence[ToolSpec]) -> tuple[list[WrittenCall], str]:
    """The tool calls that are written out in a text, and the rest of it."""
    if not tools:
        return [], text
    calls, rest = _marked_calls(DSML_TAG.sub(r"<\1", text), tools)
    if not calls:
        calls, rest = _json_calls(text, tools)
    if not calls:
        calls, rest = _python_calls(text, tools), ""
    return (calls, rest.strip()) if calls else ([], text)


def offered_tool(name: str, tools: Sequence[ToolSpec]) -> ToolSpec | None:
    """The tool that a name means. Models write `functions.send`, `Send`, `send:0` and more."""
    words = re.split(r"[^\w-]+", name.lower().removeprefix("functions_"))
    exact = (tool for tool in tools if tool.name == name)
    alike = (tool for word in words for tool in tools if tool.name.lower() == word)
    longer = (tool for tool in tools if name.lower() == f"{tool.name}_message")
    return next(exact, None) or next(alike, None) or next(longer, None)


def _marked_calls(text: str, tools: Sequence[ToolSpec]) -> tuple[list[WrittenCall], str]:
    """Calls in the markup that comes first. Any other kind is then part of an argument."""
    starts = [found for form in CALL_FORMS if (found := form.search(text))]
    if not starts:
        return [], text
    form = min(starts, key=lambda found: found.start()).re
    calls = []
    for found in form.finditer(text):
        if name := found["name"]:
            calls.append(WrittenCall(name, _arguments(found["body"], offered_tool(name, tools))))
        else:
            calls += _calls_in_json(found["body"])
    return calls, WRAPPER_TAG.sub("", form.sub("", text))


def _arguments(body: str, tool: ToolSpec | None) -> str:
    """The arguments of a marked call as JSON. They come as that, or as one tag for each."""
    body = FENCE.sub("", body).strip()
    if not body.startswith("<"):
        return as_text(body)
    schemas = tool.parameters.get("properties", {}) if tool else {}
    values = {
        found["name"]: _typed(found["value"], schemas.get(found["name"]))
        for found in PARAMETER.finditer(body)
    }
    return as_text(values)


def _typed(value: str, schema: Json | None) -> Any:
    """A tag's text as the type that the tool expects."""
    choices = objects(dig(schema, "anyOf") or schema)
    if not any(choice.get("type") == "string" for choice in choices):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _calls_in_json(text: str) -> list[WrittenCall]:
    value = repaired(text)
    calls = []
    for call in objects(dig(value, "tool_calls") or value):
        arguments = dig(call, "function.arguments", "arguments", "parameters", "args", "input")
        if name := text_at(call, "function.name", "name", "tool", "function"):
            calls.append(WrittenCall(name, as_text(arguments)))
    return calls


def _json_calls(text: str, tools: Sequence[ToolSpec]) -> tuple[list[WrittenCall], str]:
    """Calls as bare or fenced JSON. With no markup to go by, only an offered tool's name counts."""
    found = JSON_CALL.search(text)
    if not found:
        return [], text
    names = {prefix + tool.name for tool in tools for prefix in ("", "functions.")}
    calls = [
        call
        for call in _calls_in_json(found["body"])
        if call.name in names and call.arguments != "{}"
    ]
    return calls, text[: found.start()] + text[found.end() :]


def _python_calls(text: str, tools: Sequence[ToolSpec]) -> list[WrittenCall]:
    """Calls such as `send(text="hi")`, if the text is nothing else. Nothing in it is run."""
    source = FENCE.sub("", text).strip()
    if not source.lstrip("[").startswith(tuple(f"{tool.name}(" for tool in tools)):
        return []
    try:
        tree = ast.parse(source, mode="eval").body
        nodes = tree.elts if isinstance(tree, ast.List) else [tree]
        return [_python_call(node, tools) for node in nodes]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return []


def _python_call(node: ast.expr, tools: Sequence[ToolSpec]) -> WrittenCall:
    if not isinstance(node, ast.Call) or not (tool := offered_tool(ast.unparse(node.func), tools)):
        raise ValueError("not a call of a tool")
    given = [ast.literal_eval(argument) for argument in node.args]
    if len(given) == 1 and isinstance(given[0], dict):
        return WrittenCall(tool.name, as_text(given[0]))
    values = dict(zip(tool.parameters.get("properties", {}), given, strict=False))
    values |= {keyword.arg: ast.literal_eval(keyword.value) for keyword in node.keywords}
    return WrittenCall(tool.name, as_text(values))
