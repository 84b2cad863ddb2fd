from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fakes.telegram import units
from tuppence.core.messenger import Entity, Text
from tuppence.telegram.client import Telegram
from tuppence.telegram.markdown.writer import from_markdown
from tuppence.telegram.raw import narrow
from tuppence.telegram.splitting import split

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def posts(source, markdown=True):
    return Telegram(None, None).compose(source, markdown=markdown)


def post(source, markdown=True):
    [part] = posts(source, markdown)
    return part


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
    "prices": [
        "$5 or $10",
        "$5-$10",
        "5$ or 10$",
        "US$5/CA$7",
        "$5，或$10",
        "$ 5 and $ 6",
        "$$ or $$$",
        "from $5, to 9$",
    ],
    "code": [
        *("f(**a, **b)", "f(**a,**b)", "f(*a,*b)", "int *p, *q", "__init__.py", "__init__ and __main__", "a[i](x)"),
        *("snake_case_name", "_private and _other", "_init_.py", "文件_副本_1", "a || b || c", "a||b||c", ">>> 1 + 1"),
        *("src/**/a/**/*.py", "**/build/**", "*.py,*.js", "*/5 * * * *", "List<int>", "<div>\nhi\n</div>", "#!/bin/sh"),
        *("a | b\nc | d", "@_ana_ #_tag_", "$HOME/$USER", "${a}${b}", "$a=$b", "$PATH:$(pwd)", "a < b > c & d"),
        *("def f():\n    return 1", "Use the <b> tag", "Box<i> and Vec<u>", "make \\\n  all", "<pre> keeps spaces"),
        *("**/dist and build/**", "**/a,**/b", "**/**/*.js"),
    ],
    "paths": [r"C:\new\*.txt", r"C:\My Files\.git\_old", r"\\server\share", r"..\src\__main__.py", r"\d+\.\d+", "D:\\"],
    "links": [
        "[x](javascript:alert(1))",
        "[x](tg://user?id=0) [x](tg://resolve?domain=a)",
        "https://example.org/?a=*b*&copy=,_d_,~~e~~",
        "[long](https://example.org/" + "a" * 2000 + ")",
        "[note]: soon",
        "Sources\n\n[1]: https://example.org",
    ],
    "talk": [
        *(">_<", ">:(", "-_- fine -_-", "*_* wow *_*", "(*^_^*)", r"¯\_(ツ)_/¯", "f***ing h***", "yay~~~ ok~~~", "#1"),
        *("#hashtag", "don`t and won`t", "3. three\n7. seven", "1) a\n   1) b", "+ fast\n- dear", "2024. What a year"),
    ],
    "blanks": ["#", "```\n```", "a ** **", "a\u2060b", "a\n\nb\nc"],
}


@pytest.mark.parametrize("source", [each for kind in AS_TYPED.values() for each in kind], ids=lambda s: repr(s[:20]))
def test_what_is_not_markup_stays_as_typed(source):
    assert post(source).text == source and {kind for kind, _ in marks(post(source))} <= {"expandable_blockquote"}


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        ("😀 **bold** 😀 `a*b`", "😀 bold 😀 a*b", [("bold", "bold"), ("code", "a*b")]),
        ("**注意：**这是**“重点”**吧", "注意：这是“重点”吧", [("bold", "注意："), ("bold", "“重点”")]),
        ("用**Python**写，API**很好**ok", "用Python写，API很好ok", [("bold", "Python"), ("bold", "很好")]),
        ("- **a\u2060b:** c", "• a\u2060b: c", [("bold", "a\u2060b:")]),
        ("***very*** (**2*3**)", "very (2*3)", [("italic", "very"), ("bold", "very"), ("bold", "2*3")]),
        ("**use `2**3` here**", "use 2**3 here", [("bold", "use 2**3 here"), ("code", "2**3")]),
        ("**it is 2**3 now** **A**lso", "it is 2**3 now Also", [("bold", "it is 2**3 now"), ("bold", "A")]),
        (
            "**https://x.org/** **__init__.py**",
            "https://x.org/ __init__.py",
            [("bold", "https://x.org/"), ("bold", "__init__.py")],
        ),
        ("``a ` b`` `**c**`", "a ` b **c**", [("code", "a ` b"), ("code", "**c**")]),
        ("[**a** `b`](https://x.org)", "a b", [("text_link", "a b"), ("bold", "a")]),
        ("a\n```\n  **x**\n\n\ty\n```\nb", "a\n  **x**\n\n\ty\nb", [("pre", "  **x**\n\n\ty")]),
        ("````md\n```\nx\n```\n````", "```\nx\n```", [("pre", "```\nx\n```")]),
        ("```\ncut short", "cut short", [("pre", "cut short")]),
        ("```print(1)\nprint(2)\n```", "print(1)\nprint(2)", [("pre", "print(1)\nprint(2)")]),
        ("~~~\n# *a*\n~~~\n\n    - $b$ *c*", "# *a*\n\n- $b$ *c*", [("pre", "# *a*"), ("pre", "- $b$ *c*")]),
        ("1. run\n   ```\n   ls\n   ```\n2. see", "1. run\nls\n2. see", [("pre", "ls")]),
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
        (
            "||~~no~~ `a || b`|| ||B||",
            "no a || b B",
            [("spoiler", "no a || b"), ("strikethrough", "no"), ("spoiler", "B")],
        ),
        ("_see [it](https://x.org/a_b)_", "see it", [("italic", "see it"), ("text_link", "it")]),
        (
            "# 😀 Plan #\n### C#\ntext\n\nEnd\n===",
            "😀 Plan\nC#\ntext\n\nEnd",
            [("bold", "😀 Plan"), ("bold", "C#"), ("bold", "End")],
        ),
        ("> a\n>\n> > c\n> - d\n\ne", "a\n\nc\n• d\n\ne", [("blockquote", "a\n\nc\n• d"), ("italic", "c")]),
        ("> ```\n> # x\n> ```", "# x", [("blockquote", "# x"), ("pre", "# x")]),
        (
            "3. a\n   - b\n     * *c*\n- d\n- [x] e\n- [ ] f",
            "3. a\n   ◦ b\n      ◦ c\n• d\n• [x] e\n• [ ] f",
            [("italic", "c")],
        ),
        ("**/help** or **/mode chat**", "/help or /mode chat", [("bold", "/help"), ("bold", "/mode chat")]),
        ("**yes**/**no** ~~20~~15", "yes/no 2015", [("bold", "yes"), ("bold", "no"), ("strikethrough", "20")]),
        (r"\[x\] file\(s\) \(n\)", "[x] file(s) n", []),
        ("```one line```", "one line", [("code", "one line")]),
        (r"boat\_two\. \*\*no\*\* \(see \[1\]\) &amp; &#35;", "boat_two. **no** (see [1]) & #", []),
        ("one\\\ntwo\r\n\r\n***\nthree", "one\ntwo\n\n———\nthree", []),
        ("[Bo](mailto:bo@x.org), <al@x.org>, [call](tel:+155)", "Bo (bo@x.org), al@x.org, call (+155)", []),
        (
            '<https://x.org> ![map](https://x.org/m "Map")',
            "https://x.org map",
            [("text_link", "https://x.org"), ("text_link", "map")],
        ),
        ("See [it][a].\n\n[a]: https://x.org", "See it.", [("text_link", "it")]),
        ("<b>a <i>b</i></b><br>c<br/><U>d</U>", "a b\nc\n<U>d</U>", [("bold", "a b"), ("italic", "b")]),
        ('<a href="https://x.org">x</a> <code>*a* &lt;</code>', "x *a* <", [("text_link", "x"), ("code", "*a* <")]),
        ("<pre><code>*a*\n\n  &lt;b&gt;</code></pre>", "*a*\n\n  <b>", [("pre", "*a*\n\n  <b>")]),
        ("<p>To do</p>\n<ul>\n<li>a</li>\n<li>m<sup>2</sup></li>\n</ul>", "To do\n• a\n• m^2", []),
        ("`<b>a</b> $x$`", "<b>a</b> $x$", [("code", "<b>a</b> $x$")]),
        ("a\n<details>\n\n- b\n\nc\n</details>\nd", "a\n\n• b\n\nc\n\nd", [("expandable_blockquote", "• b\n\nc")]),
        ("<blockquote expandable>a</blockquote>", "a", [("expandable_blockquote", "a")]),
    ],
)
def test_markup_becomes_entities(source, text, expected):
    assert (post(source).text, marks(post(source))) == (text, expected)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (r"$a \times b$ costs $5 or $10", "a × b costs $5 or $10"),
        (r"\(\frac{3}{4}\) of $x$", "3/4 of x"),
        (r"$\frac{1}{2}x$", "1/2 x"),
        (r"面积是$\pi r^2$。", "面积是π r^2。"),
        (r"$$\dfrac{a+b}{2c} \le \sqrt{x^{10} - 1}$$", "(a+b)/(2c) ≤ √(x^10 - 1)"),
        ("\\[\n e^{i\\pi} = -1\n\\]", "e^(iπ) = -1"),
        (r"$\sqrt[3]{8} \equiv 2 \pmod{5} \implies 50\% \text{ at } 90^\circ$", "∛8 ≡ 2 mod 5 ⇒ 50% at 90°"),
        (r"$3\frac{1}{2} \cdot \binom{n}{2} \cdot \gcd(a, b)$", "3 1/2 · C(n, 2) · gcd(a, b)"),
        (r"$a \ne b \neq c$", "a ≠ b ≠ c"),
        (r"$a_1 * b_2 * c$", "a_1 * b_2 * c"),
    ],
)
def test_a_formula_is_made_readable_and_keeps_its_meaning(source, text):
    assert post(source) == Text(text)


def test_links_keep_their_address_and_code_its_language():
    link = Entity("text_link", 0, 2, url="https://example.org/Go_(棋)")
    code = Entity("pre", 4, 1, language="c++")
    assert post("[Go](https://example.org/Go_(棋)).\n```c++\nx\n```") == Text("Go.\nx", (link, code))


def test_a_link_to_a_user_is_a_mention():
    assert post("😀 [Cy [away]](tg://user?id=103)!") == Text("😀 Cy [away]!", (Entity("text_mention", 3, 9, user=103),))


def test_plain_text_stays_as_it_is_but_keeps_a_spoiler_hidden():
    notice = post("1. **a** `b` <b>c</b> [d](https://x.org)\n\n    ||he dies|| ~~Friday~~", markdown=False)
    assert notice.text == "1. **a** `b` <b>c</b> [d](https://x.org)\n\n    he dies Friday"
    assert marks(notice) == [("spoiler", "he dies"), ("strikethrough", "Friday")]


def test_a_very_long_answer_is_folded_below_its_first_paragraph():
    rest = "> quoted\n\n" + "word " * 1000
    first, second = posts(f"In short, yes.\n\n{rest}")
    assert marks(first) == [("expandable_blockquote", first.text.partition("\n\n")[2]), ("italic", "quoted")]
    assert marks(second) == [("expandable_blockquote", second.text)]
    assert not post("word " * 300).entities and not posts(rest, markdown=False)[0].entities


def test_a_narrow_table_becomes_aligned_columns():
    text = post("Totals:\n| Who | Paid |\n|:--|--:|\n| **Ana** | 7 |\n| `a|b` \\| c | 12.50 |\n\nDone")
    table = "Who      Paid\nAna      7\na|b | c  12.50"
    assert (text.text, marks(text)) == (f"Totals:\n{table}\n\nDone", [("pre", table)])


def test_a_chinese_character_takes_two_columns():
    assert post("姓名 | 分\n---|---\n欧阳明 | 9\nBo | 7").text == "姓名    分\n欧阳明  9\nBo      7"


@pytest.mark.parametrize("note", ["far too long to stand beside the others", "[map](https://x.org)"])
def test_a_wide_table_or_one_with_links_becomes_a_paragraph_for_each_row(note):
    text = post(f"| Day | Place | Note |\n|-|-|-|\n| Mon | Inn | {note} |\n| Tue | | ok |")
    assert text.text == f"Day: Mon\nPlace: Inn\nNote: {post(note).text}\n\nDay: Tue\nNote: ok"
    assert [words for kind, words in marks(text) if kind == "bold"] == ["Day: Mon", "Day: Tue"]


def test_a_cell_beyond_the_header_and_a_line_below_the_table_are_kept():
    assert post("a | b\n-|-\n1 | 2 | 3\nDone").text == "a  b\n1  2  3\nDone"


@pytest.mark.parametrize("blank", ["", " \n\t\u3000"])
def test_blank_text_makes_no_message(blank):
    assert posts(blank) == []


@pytest.mark.parametrize(
    ("unit", "ending"),
    [("One line.\nAnd its end\n\n", "its end"), ("a b. c end\n", "end"), ("a word ends. ", "ends."), ("word ", "word")],
)
def test_long_text_is_cut_at_the_best_break(unit, ending):
    parts = posts(unit * 2000, markdown=False)
    assert len(parts) > 1 and all(part.text.endswith(ending) for part in parts)


def test_the_limit_is_counted_in_utf16_units():
    assert [len(part.text) for part in posts("😀" * 2048, markdown=False)] == [2048]
    assert [part.text for part in posts("a" + "😀" * 2048, markdown=False)] == ["a" + "😀" * 2047, "😀"]


def test_a_long_code_block_keeps_its_indentation_in_every_part():
    code = "\n".join(f"    line({number})" for number in range(900))
    parts = posts(f"```python\n{code}\n```")
    assert len(parts) > 1 and "\n".join(part.text for part in parts) == code
    assert all(Entity("pre", 0, len(part.text), language="python") in part.entities for part in parts)


def test_no_part_has_more_entities_than_telegram_shows():
    assert [len(part.entities) for part in posts("**a** " * 250)] == [100, 100, 50]


MARKS = ["**", "*", "`", "```", "\n```\n", "[", "](https://x.org)", "\\", "_", "~~", "||", "\n> ", "\n# ", "\n- ", "$"]
TAGS = ["<b>", "</b>", "<details>", "</details>", "\n|-|-|\n", "|"]
WORDS = [" ", "\n", "\n\n", "q", "字", "😀", "2", "**z** ", "`v`"]
sources = st.lists(st.sampled_from(MARKS + TAGS + WORDS), max_size=40).map("".join)


@seeded
@given(sources)
def test_no_word_is_lost_and_entities_are_such_as_telegram_takes(source):
    parts = posts(source)
    shown = "".join(part.text + "".join(entity.language or "" for entity in part.entities) for part in parts)
    assert all(shown.count(word) >= source.count(word) for word in "q字😀2zv")
    for part in parts:
        assert all(content.strip() for _, content in marks(part))
        quotes = [entity for entity in part.entities if "quote" in entity.type]
        assert all(one.end <= other.offset for one, other in combinations(quotes, 2))


@settings(seeded, max_examples=25)
@given(st.lists(st.tuples(sources, st.integers(1, 200)), max_size=3))
def test_parts_fit_and_lose_neither_text_nor_formatting(runs):
    whole = from_markdown("".join(source * times for source, times in runs))
    parts = list(split(whole))
    assert ink("".join(part.text for part in parts)) == ink(narrow(whole.text))
    for part in parts:
        assert part.text.strip() and len(part.entities) <= 100
        assert units(part.text + "".join(f" ({entity.url})" for entity in part.entities if entity.url)) <= 4096
        assert all(0 <= entity.offset < entity.end <= units(part.text) for entity in part.entities)
    for kind in {entity.type for entity in whole.entities}:
        before = "".join(narrow(whole.text[each.offset : each.end]) for each in whole.entities if each.type == kind)
        after = "".join(content for part in parts for type, content in marks(part) if type == kind)
        assert sorted(ink(after)) == sorted(ink(before))
