"""The cleaning of what a model wrote, in both directions. The names are made up."""

from zoneinfo import ZoneInfo

import pytest

from tuppence.context import targets
from tuppence.context.line_index import LineIndex
from tuppence.context.names import Reader
from tuppence.context.posting import for_members
from tuppence.context.slips import is_closing_remark, is_silence, is_silence_marker
from tuppence.core.chat import Sender
from tuppence.models.types import ToolSpec

READER = Reader(Sender(7, "Mochi", "mochi_bot", "bot"), ZoneInfo("UTC"))
INDEX = LineIndex(labels={id: (name, name) for id, name in enumerate(["Ana", "May", "Al"], 1)})
SEND = ToolSpec("send", "", {"properties": {"text": {"type": "string"}}})


def cleaned(text):
    return for_members(text, INDEX, READER, [SEND])


@pytest.mark.parametrize(
    "text",
    [
        *("3 May: dentist", "Compare:\n5>3: true\n2>4: false", "⟦x⟧ is what x denotes", "@Alé and @you-know-who"),
        *(r"a \neq b or $a \nmid b$", r'print("hi\n")', r"用\n换行", r"[^\n]+ works", r"Split on \n\n for paragraphs"),
        *("Use the <parameter> element", "Close it with </think> and go on", "It puts <think> and </think> round it"),
        *("The token <|endoftext|> ends it", "放在<think>标签和</think>标签之间", "Use <function=foo> syntax"),
        *(r"\u4f60 is 你", r'Write "a \"b\" c"', r"In JSON that is \u4f60\u597d"),
        *("[00:42] is the solo", "Mochi: a rice cake", "3>2: true", "→ means implies", "2 Ana: 5 points", "you: 你"),
        *("2 apples>1: yes", r"It is in docs\notes", r"C:\new\nb", "type A =\n| x\n| y", "<answer>42</answer>"),
        *("⟦Expr⟧ is its meaning", "End it with </parameter>", "a\tb\nto\tton", "Tea\t$5\tto go\t$6", "`@Ana`"),
        '```json\n{"name": "send", "arguments": {"text": "hi"}}\n```',
        *('{"text": "hello"}', "You: the one I love\nunder the moon", "Mochi: hi\nAna: hello"),
    ],
)
def test_ordinary_words_stay(text):
    assert cleaned(text) == text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        *((head + "hi", "hi") for head in ("2 you>1: ", "12 you: ", "4 you>:", "[Mon 12:30]\n7 you: ")),
        ('hi</parameter>\n<parameter name="reply_to">3</parameter>', "hi"),
        ("hi</｜DSML｜parameter>\n</｜DSML｜invoke>", "hi"),
        ("⟦Line 3 awaits you.⟧\nhi\n⟦Members hear only `send`.⟧", "hi"),
        ("<think>use ``` here</think>hi", "hi"),
        ('<tool_call>{"name": "send", "arguments": {"text": "use `x`"}}</tool_call>', "use `x`"),
        (r"Yes.\nUse `a\nb`\nthen", "Yes.\nUse `a\\nb`\nthen"),
        (r"Files:\n- a.txt\nreadme.md", "Files:\n- a.txt\nreadme.md"),
        ("$a \times \beta \neq \frac12 \rho \to 0$", r"$a \times \beta \neq \frac12 \rho \to 0$"),
        ("In C:\temp\files now", r"In C:\temp\files now"),
        ("@al, @you and @Ana's `@May`", "[@al](tg://user?id=3), @mochi_bot and [@Ana](tg://user?id=1)'s `@May`"),
    ],
)
def test_slips_go(text, words):
    assert cleaned(text) == words


@pytest.mark.parametrize(
    "text", ["<pass/>", "pass (not meant for me)", "pass（不是在叫我）", "（无需回应）", "NO_REPLY"]
)
def test_a_marker_with_its_reason_is_silence(text):
    assert is_silence_marker(text) and is_silence(text)


def test_only_a_remark_on_the_work_closes_a_turn():
    assert all(map(is_closing_remark, ["Done.", "I've answered both.", "My reply covered line 2", "两个问题都已回复"]))
    assert not any(map(is_closing_remark, ["The parcel was sent on Monday", "Not done yet", "作业要周五前完成"]))


@pytest.mark.parametrize(
    ("target", "lines"),
    [
        *((words, [3]) for words in ("3>1", "L3", "line_3", "消息3", "3 Ana", "3 Ana (owner)>1", "Ana (line 3)")),
        *((words, []) for words in ("Ana: 3 apples", "Room 101: hi", "Ana#2", "-1")),
    ],
)
def test_the_line_that_a_target_names(target, lines):
    assert targets.line_numbers(target) == lines
