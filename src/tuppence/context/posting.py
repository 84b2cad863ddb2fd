"""Turns what a model wrote for `send` into what members should read.

Models copy what they see: line heads, notes, and the markup of their own thinking and tool calls.
Code is left as it is, so that the bot can still talk about such things.
"""

import re
from collections.abc import Collection, Sequence

from tuppence.context.line_index import LineIndex
from tuppence.context.lines import ANSWER
from tuppence.context.names import NAME_LENGTH, YOU, Reader
from tuppence.models.json_values import as_object, text_at
from tuppence.models.markup import split_calls, split_thinking
from tuppence.models.types import ToolSpec

CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]+`", re.DOTALL)
STAND_IN = re.compile("\U000f0000(\\d+)\U000f0001")  # for a piece of code, in private-use signs

ESCAPED_BREAK = re.compile(r"(?<![\\\"'“‘])(?:\\r)?\\n(?!abla\b|eq?\b|u\b|otin\b|eg\b)")
ONLY_TALKED_ABOUT = re.compile(r"(?:^|\s)\\n(?:[\s,.?，。]|$)")
WINDOWS_PATH = re.compile(r"\b[A-Za-z]:\\(?!n\\n)|\\\\\w|\\\w+\.\w{2,4}\b")
ONLY_ARGUMENTS = re.compile(r'\s*\{\s*"text"\s*:.*\}\s*', re.DOTALL)
NOTE = re.compile(r"⟦[^⟦⟧]*⟧ ?")
STRAY_MARKUP = re.compile(
    r"</?(?:[｜|]+DSML[｜|]+)?(?:invoke|parameter|tool_calls?|function_calls?|arg_value)\b[^<>]*>"
    r"|</function>|</?send>|<[|｜][\w▁]+[|｜]>|</?(?:start|end)_of_turn>"
)
STAMP = re.compile(r"\A\[(?:[A-Z][a-z]{2} )?(?:\d{4}-\d\d-\d\d )?\d\d:\d\d\]\s*(?!.*\[\d\d:)", re.S)
LINK = r"(?:>[\d?]*)"
SPEAKER_HEAD = re.compile(rf"\d+ ?(?P<label>[^:：>(]+?)(?: \([^()]*\)){{0,2}}{LINK}?[:：]\s*")
LONGEST_LABEL = NAME_LENGTH + len("~#9999")
MENTION = re.compile(r"(?<![A-Za-z0-9_/\[=.@])@")
NAMESAKE_NUMBER = re.compile(r"#\d+")
HANDLE_LETTER = re.compile(r"[A-Za-z0-9_#]")


def for_members(text: str, index: LineIndex, reader: Reader, tools: Sequence[ToolSpec]) -> str:
    """The bare words, with each @Name made a real mention. It is empty if there are none."""
    text = _with_real_breaks(_unwrapped(text, tools))
    pieces: list[str] = []

    def set_aside(code: re.Match[str]) -> str:
        pieces.append(code[0])
        return f"\U000f0000{len(pieces) - 1}\U000f0001"

    prose = CODE.sub(set_aside, STAND_IN.sub("", text))
    _, prose = split_thinking(prose)
    prose = NOTE.sub("", STRAY_MARKUP.sub("", prose)).strip()
    prose = _without_line_heads(prose, index, reader)
    prose = with_mentions(prose, index, reader)
    return STAND_IN.sub(lambda stand_in: pieces[int(stand_in[1])], prose)


def _unwrapped(text: str, tools: Sequence[ToolSpec]) -> str:
    """The words of a whole `send` call that was written out as the text."""
    if ONLY_ARGUMENTS.fullmatch(text):
        return text_at(as_object(text), "text") or text
    if "`" in text:
        return text
    calls, rest = split_calls(text, tools)
    sent = [text_at(as_object(call.arguments), "text") for call in calls if call.name == "send"]
    return "\n".join(sent) or rest


def _with_real_breaks(text: str) -> str:
    """Mends a text whose line breaks were all escaped twice."""
    if "\n" in text or "\\n" not in text:
        return text
    prose = CODE.sub("", text)
    if WINDOWS_PATH.search(prose.replace("\\n\\n", "")) or ONLY_TALKED_ABOUT.search(prose):
        return text
    inline_code = re.compile(rf"((?<!`)`[^`]+`(?!`))|{ESCAPED_BREAK.pattern}")
    return inline_code.sub(lambda found: found[1] or "\n", text)


def _without_line_heads(text: str, index: LineIndex, reader: Reader) -> str:
    text = STAMP.sub("", text)
    own = f"(?i:{YOU}|{re.escape(reader.me.name)})"
    text = re.sub(rf"^(?:\d+ ?{own}{LINK}?|{own}{LINK}|\d+{LINK})[:：] ?", "", text, flags=re.M)
    first, *others = text.split("\n")
    # If other lines begin in the same way, it is a list or a dialogue.
    if not any(re.match(rf"\d|{ANSWER}|[^:：]{{1,24}}[:：]", line) for line in others):
        head = SPEAKER_HEAD.match(first)
        if head and any(label == head["label"] for _, label in index.labels.values()):
            first = first[head.end() :]
        first = re.sub(rf"\A(?:(?:{YOU}|{re.escape(reader.me.name)})[:：]|{ANSWER})\s*", "", first)
    if all(line.startswith("|") and line.count("|") == 1 for line in others):
        others = [line[1:].removeprefix(" ") for line in others]
    return "\n".join([first, *others])


def with_mentions(text: str, index: LineIndex, reader: Reader) -> str:
    """Links each @Name to its member, who may have no username. A label's #2 is dropped."""
    if "@" not in text and "#" not in text:
        return text
    members = {label.casefold(): id for id, (_, label) in index.labels.items()}
    start, *pieces = MENTION.split(text)
    for position, piece in enumerate(pieces):
        lengths = range(min(len(piece), LONGEST_LABEL), 0, -1)
        words = (piece[:length] for length in lengths if not HANDLE_LETTER.match(piece, length))
        label = next((word for word in words if word.casefold() in members or word == YOU), "")
        member = members.get(label.casefold(), 0)
        mention = f"@{reader.me.username}" if label == YOU else f"@{label}"
        if member > 0 and label.lower() not in index.usernames:
            mention = f"[{mention}](tg://user?id={member})"
        pieces[position] = mention + piece[len(label) :]
    return _without_namesake_numbers("".join([start, *pieces]), members)


def _without_namesake_numbers(text: str, labels: Collection[str]) -> str:
    """Members know nothing of the 2 in Ana#2."""
    numbered = tuple(label for label in labels if "#" in label)

    def kept(number: re.Match[str]) -> str:
        before = text[max(number.end() - LONGEST_LABEL, 0) : number.end()]
        return "" if before.casefold().endswith(numbered) else number[0]

    return NAMESAKE_NUMBER.sub(kept, text)
