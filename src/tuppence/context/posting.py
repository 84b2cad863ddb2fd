"""Turns what a model wrote for `send` into what members should read.

Models copy what they see: line heads, notes, and the markup of their own thinking and tool calls.
Code is left as it is, so that the bot can still talk about such things.
"""

import re
from collections.abc import Collection, Sequence

import regex

from tuppence.context.escapes import unescaped
from tuppence.context.line_index import LineIndex
from tuppence.context.lines import ANSWER
from tuppence.context.names import NAME_LENGTH, YOU, Reader
from tuppence.models.json_values import as_object, text_at
from tuppence.models.markup import split_calls, split_thinking
from tuppence.models.types import ToolSpec

# Code, and a tag that stands in a sentence like any word: "the <think> tag".
VERBATIM = re.compile(
    r"```.*?```|(?:^|(?<=\n))```.*|`[^`\n]+`"
    r"|(?<=\w )<[^<>\n\"]{1,30}>(?= [a-z\u4e00-\u9fff]|[,.?，。](?:\s|\Z))"
    r"|<[^<>\n\"]{1,30}>(?= ?(?:tags?\b|标签|标记))",
    re.DOTALL,
)
STAND_IN = re.compile("\U000f0000(\\d+)\U000f0001")  # for a verbatim piece, in private-use signs

SEND_ARGUMENTS = {"text", "reply_to", "react", "sticker", "files"}
ONLY_ARGUMENTS = re.compile(r'\s*\{\s*"(?:text|reply_to|react)"\s*:.*\}\s*', re.DOTALL)
# The text ran on into the call's next argument.
NEXT_ARGUMENT = re.compile(
    r"</(?:[｜|]+DSML[｜|]+)?(?:parameter|arg_value|text)>\s*"
    r"<(?:[｜|]+DSML[｜|]+)?(?:parameter|arg_key|reply_to|react)\b.*"
    r"|\", ?\"(?:reply_to|react)\": ?[^\n]{0,40}\Z",
    re.DOTALL,
)
# A note has words in it, which the ⟦x⟧ of mathematics has not.
NOTE = re.compile(r"⟦(?=[^⟦⟧]*?(?:[A-Za-z]{3}|[\u4e00-\u9fff]))(?:[^⟦⟧]*⟧ ?|[^⟦⟧\n]*)")
STRAY_MARKUP = re.compile(
    r"</?(?:[｜|]+DSML[｜|]+)?(?:invoke|parameter|tool_calls?|function_calls?|arg_value)\b[^<>]*>"
    r"|</function>|</?send>|<[|｜][\w▁]+[|｜]>|</?(?:start|end)_of_turn>"
)
WRAPPED = re.compile(r"\A<(answer|reply|response|final|text|message)>([^<]*)</\1>\Z")
STAMP = re.compile(r"\A\[(?:[A-Z][a-z]{2} )?(?:\d{4}-\d\d-\d\d )?\d\d:\d\d\]\s*(?!.*\[\d\d:)", re.S)
NUMBER = r"\d{1,9}"
REMARKS = r"(?: \([^()\n]{1,80}\)){0,2}"
LINK = r"(?: ?> ?[\d?]{0,9})"
COLON = r"(?:\*\*)?[:：](?:\*\*(?= ))? ?"
SPEAKER_HEAD = re.compile(
    rf"{NUMBER} ?(?P<label>[^:：>(]{{1,40}}?){REMARKS}(?P<link>{LINK})?[:：]\s*"
)
DATE = re.compile(r"\d\d? (?:Jan|Mar|April|May|June?|August)[:：]")  # These are names too.
LINK_HEAD = re.compile(rf"{NUMBER}>[\d?]{{0,9}}[:：] ?")
ANY_SPEAKER = re.compile(r"[^:：]{1,24}[:：](?!//|\d\d)")
LONGEST_LABEL = NAME_LENGTH + len("~#9999")
MENTION = re.compile(r"(?<![A-Za-z0-9_/\[=.@])@")
NAMESAKE_NUMBER = re.compile(r"#\d+")
# After it, "@Al" is only the start of a word. Chinese and Thai put no space after a name.
WORD_GOES_ON = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{M}0-9_#]|-\p{Latin}")


def for_members(text: str, index: LineIndex, reader: Reader, tools: Sequence[ToolSpec]) -> str:
    """The bare words, with each @Name made a real mention. It is empty if there are none."""
    text = unescaped(_unwrapped(text, tools))
    pieces: list[str] = []

    def set_aside(verbatim: re.Match[str]) -> str:
        pieces.append(verbatim[0])
        return f"\U000f0000{len(pieces) - 1}\U000f0001"

    prose = VERBATIM.sub(set_aside, re.sub("[\U000f0000\U000f0001]", "", text))
    _, prose = split_thinking(prose)
    prose = STRAY_MARKUP.sub("", NEXT_ARGUMENT.sub("", prose))
    prose = WRAPPED.sub(r"\2", NOTE.sub("", prose).strip()).strip()
    prose = _without_line_heads(prose, index, reader)
    prose = _with_mentions(prose, index, reader)
    return STAND_IN.sub(lambda stand_in: pieces[int(stand_in[1])], prose)


def _unwrapped(text: str, tools: Sequence[ToolSpec]) -> str:
    """The words of a whole `send` call that was written out as the text."""
    if ONLY_ARGUMENTS.fullmatch(text):
        arguments = as_object(text)
        is_for_send = arguments.keys() <= SEND_ARGUMENTS
        return (is_for_send and text_at(arguments, "text")) or text
    calls_outside_code, _ = split_calls(VERBATIM.sub("…", text), tools)
    if not calls_outside_code:
        return text
    calls, rest = split_calls(text, tools)
    sent = [text_at(as_object(call.arguments), "text") for call in calls if call.name == "send"]
    return "\n".join(sent) or rest


def _without_line_heads(text: str, index: LineIndex, reader: Reader) -> str:
    name = re.escape(reader.me.name)
    own = f"(?i:{YOU}|{name}){REMARKS}"
    own_head = rf"^(?:\*\*)?(?:{NUMBER} ?{own}{LINK}?|{own}{LINK}){COLON}"
    first, *others = re.sub(own_head, "", STAMP.sub("", text), flags=re.M).split("\n")

    def without(head: re.Match[str] | None, alike: re.Pattern[str]) -> str:
        """The first line without its head. In a list or a dialogue, the head stays."""
        return first[head.end() :] if head and not any(map(alike.match, others)) else first

    head = SPEAKER_HEAD.match(first)
    labels = {label for _, label in index.labels.values()}
    if head and head["label"] in labels and not DATE.match(first):
        first = without(head, SPEAKER_HEAD)
    first = without(LINK_HEAD.match(first), LINK_HEAD)
    first = without(re.match(rf"(?:\*\*)?(?:{YOU}|{name}){COLON}", first), ANY_SPEAKER)
    first = without(re.match(rf"{ANSWER}\s*", first), re.compile(ANSWER))
    if all(line.startswith("|") and line.count("|") == 1 for line in others):
        others = [line[1:].removeprefix(" ") for line in others]
    return "\n".join([first, *others]).strip()


def _with_mentions(text: str, index: LineIndex, reader: Reader) -> str:
    """Links each @Name to its member, who may have no username. A label's #2 is dropped."""
    if "@" not in text and "#" not in text:
        return text
    members = {label.casefold(): id for id, (_, label) in index.labels.items()}
    start, *pieces = MENTION.split(text)
    for position, piece in enumerate(pieces):
        lengths = range(min(len(piece), LONGEST_LABEL), 0, -1)
        words = (piece[:length] for length in lengths if not WORD_GOES_ON.match(piece, length))
        label = next((word for word in words if word.casefold() in members or word == YOU), "")
        member = members.get(label.casefold(), 0)
        mention = f"@{reader.me.username}" if label == YOU else f"@{label}"
        if member > 0 and label.lower() not in index.usernames:
            mention = f"[{mention}](tg://user?id={member})"
        pieces[position] = mention + piece[len(label) :]
    return _without_namesake_numbers("".join([start, *pieces]), members)


def _without_namesake_numbers(text: str, labels: Collection[str]) -> str:
    """Takes the #2 out of a label such as Ana#2, since members know nothing of it."""
    numbered = tuple(label for label in labels if "#" in label)

    def kept(number: re.Match[str]) -> str:
        before = text[max(number.end() - LONGEST_LABEL, 0) : number.end()]
        return "" if before.casefold().endswith(numbered) else number[0]

    return NAMESAKE_NUMBER.sub(kept, text)
