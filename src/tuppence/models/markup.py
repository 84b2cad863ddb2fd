"""Takes out of a model's text what its server should have parsed: thinking and tool calls.

Only forms that were really seen, and that ordinary words cannot be taken for, belong here. After
any other, the agent loop asks the model to call `send`.
"""

import re
from collections.abc import Sequence

from tuppence.models.json_values import as_text, dig, repaired
from tuppence.models.types import ToolCall, ToolSpec

# Thinking comes first, and the output limit may cut it off.
THOUGHT = re.compile(
    r"\s*<(think|thinking|thought)>.*?(?:</\1>|\Z)"
    r"|\s*\[THINK].*?(?:\[/THINK]|\Z)"  # Mistral's (isaiah-harville/Primer#109)
    # gpt-oss's channels, with or without their tokens (ml-explore/mlx-lm#875)
    r"|<\|channel\|>analysis.*?(?:final<\|message\|>|\Z)|analysis\w.*?assistantfinal"
    # The template opened the tag (openvinotoolkit/model_server#3829). A tag that is only talked
    # about follows a space or a quote.
    r"|(?:(?!<think>).)*?(?<![ `\"'“])</think>",
    re.DOTALL,
)
DSML_TAG = re.compile(r"<(/?)[｜|‖]+DSML[｜|‖]+")  # DeepSeek's prefix for plain XML tags
# DeepSeek's (sgl-project/sglang#40236), and Qwen's (ollama/ollama#16686)
XML_CALL = re.compile(r'<(?:invoke name="|function=)([\w-]+)"?>(.*?)</(?:invoke|function)>', re.S)
XML_ARGUMENT = re.compile(r'<parameter(?: name="|=)([\w.-]+)[^<>]*>\n?(.*?)\n?</parameter>', re.S)
# In its tag, or as the whole text (ollama/ollama#12174)
JSON_CALL = re.compile(
    r"<tool_call>\s*(\{.*?)(?:</tool_call>|\Z)|\A\s*+(?:```json)?\s*+(\{.*})[\s`]*+\Z", re.S
)
WRAPPER_TAG = re.compile(r"</?(?:tool|function)_calls?>")


def split_thinking(text: str) -> tuple[str, str]:
    """The thinking that a text begins with, and the rest of it."""
    found = THOUGHT.match(text)
    return (found[0], text[found.end() :].strip()) if found else ("", text)


def split_calls(text: str, tools: Sequence[ToolSpec]) -> tuple[list[ToolCall], str]:
    """The calls of these tools that are written out in a text, with no ids, and the rest."""
    names = [tool.name for tool in tools]
    calls = []

    def take(found: re.Match[str]) -> str:
        if found.re is XML_CALL:  # Each value stays text. The tool gives it its type.
            name, arguments = found[1], dict(XML_ARGUMENT.findall(found[2])) or found[2].strip()
        else:
            call = repaired(found[1] or found[2])
            name, arguments = dig(call, "name"), dig(call, "arguments", "parameters")
        if arguments is None or name not in names:
            return found[0]
        calls.append(ToolCall("", name, as_text(arguments)))
        return ""

    rest = JSON_CALL.sub(take, XML_CALL.sub(take, DSML_TAG.sub(r"<\1", text)))
    return calls, WRAPPER_TAG.sub("", rest).strip() if calls else text
