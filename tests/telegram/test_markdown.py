import re
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fakes.telegram import units
from tuppence.core.messenger import Entity, Text
from tuppence.telegram.markdown import parse
from tuppence.telegram.splitting import split

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def covered(text, entity):
    """Fails if the entity cuts a surrogate pair."""
    return text.text.encode("utf-16-le")[2 * entity.offset : 2 * (entity.offset + entity.length)].decode("utf-16-le")


def marks(text):
    return [(entity.type, covered(text, entity)) for entity in text.entities]


def ink(text):
    return "".join(text.split())


AS_TYPED = {
    "sums": [
        *("2**3**4", "2*3*4", "a*b*c", "x**2 + y**2", "α**2+β**2", "(a+b)**(c)**(d)", "2 ** 3 ** 4", "2 * 3 * 4"),
        *("长*宽*高", "(a)*(b)*(c)", "3米*4米*5米", "||v|| = 1", "~5 to ~7", "-5 degrees", ">= 5", "1*2, then 3*4"),
    ],
    "code": [
        *("f(**a, **b)", "f(**a,**b)", "f(*a,*b)", "int *p, *q", "__init__.py", "__init__ and __main__", "a[i](x)"),
        *("snake_case_name", "_private and _other", "_init_.py", "文件_副本_1", "a || b || c", "a||b||c", ">>> 1 + 1"),
        *("src/**/a/**/*.py", "**/build/**", "*.py,*.js", "*/5 * * * *", "List<int>", "<div>\nhi\n</div>", "#!/bin/sh"),
        *(r"C:\new\*.txt", r"\*\*no\*\*", "&amp; &#35;", "a | b\nc | d", "ls | wc\n---", "@_ana_ #_tag_"),
    ],
    "links": [
        "[x](javascript:alert(1))",
        "[x](tg://user?id=0) [x](tg://resolve?domain=a)",
        "https://example.org/?a=*b*&c=,_d_,~~e~~",
        "[long](https://example.org/" + "(a)" * 700 + ")",
    ],
    "talk": [
        *(">_<", ">:(", "-_- fine -_-", "*_* wow *_*", "(*^_^*)", r"¯\_(ツ)_/¯", "f***ing h***", "yay~~~ ok~~~", "#1"),
        *("#hashtag", "don`t and won`t", "3. three\n7. seven", "1) a\n   2) b", "+ fast\n- dear", "* * *", "---"),
    ],
    "blanks": ["***", "** **", "` `", "```\n```", ">", "end\\\nnext", "a  \n\n\n\n    b\n\tc\r\nd\0", "a\u2060b"],
}


@pytest.mark.parametrize("source", [each for kind in AS_TYPED.values() for each in kind], ids=lambda s: repr(s[:20]))
def test_what_is_not_markup_stays_as_typed(source):
    assert split(parse(source)) == [Text(source)]


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        ("😀 **bold** 😀 `a*b`", "😀 bold 😀 a*b", [("bold", "bold"), ("code", "a*b")]),
        ("**注意：**这是", "注意：这是", [("bold", "注意：")]),
        ("用**Python**写，API**很好**ok", "用Python写，API很好ok", [("bold", "Python"), ("bold", "很好")]),
        ("- **a\u2060b:** c", "• a\u2060b: c", [("bold", "a\u2060b:")]),
        ("***very*** (**2*3**)", "very (2*3)", [("bold", "very"), ("italic", "very"), ("bold", "2*3")]),
        ("**use `2**3` here**", "use 2**3 here", [("bold", "use 2**3 here"), ("code", "2**3")]),
        ("``a ` b`` `**c**`", "a ` b **c**", [("code", "a ` b"), ("code", "**c**")]),
        ("[**a** `b`](https://x.org)", "a b", [("text_link", "a b"), ("bold", "a")]),
        ("a\n```\n  **x**\n\n\ty\n```\nb", "a\n  **x**\n\n\ty\nb", [("pre", "  **x**\n\n\ty")]),
        ("````md\n```\nx\n```\n````", "```\nx\n```", [("pre", "```\nx\n```")]),
        ("```\ncut short", "cut short", [("pre", "cut short")]),
        ("```print(1)\nprint(2)\n```", "print(1)\nprint(2)", [("pre", "print(1)\nprint(2)")]),
        (
            "*so* _very good_, __I mean it__",
            "so very good, I mean it",
            [("italic", "so"), ("italic", "very good"), ("bold", "I mean it")],
        ),
        (
            "这是*重点*。~~旧的~~结局是||他死了||",
            "这是重点。旧的结局是他死了",
            [("italic", "重点"), ("strikethrough", "旧的"), ("spoiler", "他死了")],
        ),
        ("**a *b*** *c **d** e*", "a b c d e", [("bold", "a b"), ("italic", "b"), ("italic", "c d e"), ("bold", "d")]),
        ("||~~no~~ `a || b`||", "no a || b", [("spoiler", "no a || b"), ("strikethrough", "no"), ("code", "a || b")]),
        ("_see [it](https://x.org/a_b)_", "see it", [("italic", "see it"), ("text_link", "it")]),
        ("# 😀 **Plan** #\n### C#\ntext", "😀 Plan\nC#\ntext", [("bold", "😀 Plan"), ("bold", "C#")]),
        ("> a *b*\n>\n> > c\n> - d\ne", "a b\n\n> c\n• d\ne", [("blockquote", "a b\n\n> c\n• d"), ("italic", "b")]),
        ("> ```\n> # x\n> ```", "# x", [("blockquote", "# x"), ("pre", "# x")]),
        ("```\n# a\n> b\n- *c*\n```", "# a\n> b\n- *c*", [("pre", "# a\n> b\n- *c*")]),
        ("3. a\n   - b\n     * *c*\n- d\n- [x] e\n- [ ] f", "3. a\n   ◦ b\n     ◦ c\n• d\n☑ e\n☐ f", [("italic", "c")]),
        ("```one line```", "one line", [("code", "one line")]),
    ],
)
def test_markup_becomes_entities(source, text, expected):
    [part] = split(parse(source))
    assert (part.text, marks(part)) == (text, expected)


def test_links_keep_their_address_and_code_its_language():
    text = parse("[Go](https://example.org/Go_(game)).\n```c++\nx\n```")
    link = Entity("text_link", 0, 2, url="https://example.org/Go_(game)")
    assert text == Text("Go.\nx", (link, Entity("pre", 4, 1, language="c++")))


def test_a_link_to_a_user_is_a_mention():
    assert parse("😀 [Cy [away]](tg://user?id=103)!") == Text(
        "😀 Cy [away]!", (Entity("text_mention", 3, 9, user=103),)
    )


def test_a_narrow_table_becomes_aligned_columns():
    text = parse("Totals:\n| Who | Paid |\n|:--|--:|\n| **Ana** | 7 |\n| `a|b` \\| c | 12.50 |\n\nDone")
    table = "Who       Paid\nAna          7\na|b | c  12.50"
    assert (text.text, marks(text)) == (f"Totals:\n{table}\n\nDone", [("pre", table)])


def test_chinese_columns_line_up_however_wide_the_font_draws_them():
    lines = parse("姓名 | 城市 | 分\n---|---|---\n欧阳小明 | 北京 | 9\nBo | 乌鲁木齐 | 7").text.split("\n")
    before_last_column = {(sum(c > "\u2e80" for c in line[:-1]), sum(c.isascii() for c in line[:-1])) for line in lines}
    assert before_last_column == {(8, 6)} and [line[-1] for line in lines] == ["分", "9", "7"]


@pytest.mark.parametrize("note", ["far too long to stand beside the others", "[map](https://x.org)"])
def test_a_wide_table_or_one_with_links_becomes_a_paragraph_for_each_row(note):
    text = parse(f"| Day | Place | Note |\n|-|-|-|\n| Mon | Inn | {note} |\n| Tue | | ok |")
    assert text.text == f"Day: Mon\nPlace: Inn\nNote: {parse(note).text}\n\nDay: Tue\nNote: ok"
    assert [words for kind, words in marks(text) if kind == "bold"] == ["Day: Mon", "Day: Tue"]


def test_a_cell_beyond_the_header_is_kept():
    assert parse("a | b\n-|-\n1 | 2 | 3").text == "a: 1\nb: 2\n3"


@pytest.mark.parametrize("blank", ["", " \n\t\u3000"])
def test_blank_text_makes_no_message(blank):
    assert split(parse(blank)) == []


@pytest.mark.parametrize(
    ("unit", "ending"),
    [("One line.\nAnd its end\n\n", "its end"), ("a b. c end\n", "end"), ("a word ends. ", "ends."), ("word ", "word")],
)
def test_long_text_is_cut_at_the_best_break(unit, ending):
    parts = split(Text(unit * 2000))
    assert len(parts) > 1 and all(part.text.endswith(ending) for part in parts)


def test_the_limit_is_counted_in_utf16_units():
    assert [len(part.text) for part in split(Text("😀" * 2048))] == [2048]
    assert [part.text for part in split(Text("a" + "😀" * 2048))] == ["a" + "😀" * 2047, "😀"]


def test_a_long_code_block_keeps_its_indentation_in_every_part():
    code = "\n".join(f"    line({number})" for number in range(900))
    parts = split(parse(f"```python\n{code}\n```"))
    assert len(parts) > 1 and "\n".join(part.text for part in parts) == code
    assert all(part.entities == (Entity("pre", 0, len(part.text), language="python"),) for part in parts)


def test_no_part_has_more_entities_than_telegram_shows():
    assert [len(part.entities) for part in split(parse("**a** " * 250))] == [100, 100, 50]


MARKS = ["**", "*", "`", "```", "\n```\n", "[", "](https://x.org)", "\\", "_", "~~", "||", "\n> ", "\n# "]
WORDS = [" ", "\n", "\n\n", "a", "字", "😀", "2", "**b** ", "`c`", "\u2060"]
sources = st.lists(st.sampled_from(MARKS + WORDS), max_size=40).map("".join)


@seeded
@given(st.text(st.characters(exclude_characters="*`[_~|#>+-", codec="utf-8")))
def test_text_without_markers_is_untouched(source):
    assert parse(source) == Text(source)


@seeded
@given(sources)
def test_nothing_but_markers_is_removed_and_nothing_is_added(source):
    text = parse(source)
    rest = iter(source)
    assert all(character in rest for character in text.text.replace("•", "*").replace("◦", "*"))
    languages = "".join(entity.language or "" for entity in text.entities)
    markers = re.compile(r"\]\(https://x\.org\)|[*`\[\s_~|#>•◦]")
    assert sorted(markers.sub("", text.text + languages)) == sorted(markers.sub("", source))
    assert all(content.strip() for _, content in marks(text))
    for outer, inner in combinations(text.entities, 2):
        end = outer.offset + outer.length
        assert outer.offset <= inner.offset and (inner.offset >= end or inner.offset + inner.length <= end)


@settings(seeded, max_examples=60)
@given(st.lists(st.tuples(sources, st.integers(1, 400)), max_size=3))
def test_parts_fit_and_lose_neither_text_nor_formatting(runs):
    whole = parse("".join(source * times for source, times in runs))
    parts = split(whole)
    assert ink("".join(part.text for part in parts)) == ink(whole.text)
    for part in parts:
        assert part.text.strip() and len(part.entities) <= 100
        assert units(part.text + "".join(f" ({entity.url})" for entity in part.entities if entity.url)) <= 4096
        assert all(0 <= entity.offset < entity.offset + entity.length <= units(part.text) for entity in part.entities)
    for kind in {entity.type for entity in whole.entities}:
        before = "".join(content for type, content in marks(whole) if type == kind)
        after = "".join(content for part in parts for type, content in marks(part) if type == kind)
        assert ink(after) == ink(before)
