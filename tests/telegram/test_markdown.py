import re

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


@pytest.mark.parametrize(
    "source",
    [
        *(
            "2**3**4",
            "2*3*4",
            "x**2 + y**2",
            "α**2+β**2",
            "(a+b)**(c)**(d)",
            "2 ** 3 ** 4",
            "f(**a, **b)",
            "f(**a,**b)",
        ),
        *("__init__.py", "snake_case_name", ">_<", "*sigh*", "f***ing h***", "src/**/a/**/*.py", "**/build/**", "***"),
        *(
            "List<int>",
            "<div>\nhi\n</div>",
            "&amp; &#35;",
            "a || b || c",
            "~~x~~",
            "a[i](x)",
            "[x](javascript:alert(1))",
        ),
        *(r"C:\new\*.txt", r"¯\_(ツ)_/¯", r"\*\*no\*\*", "end\\\nnext", "don`t and won`t", "** **", "` `", "```\n```"),
        *(
            "3. three\n7. seven",
            "# Title\n---\n> quote",
            "| a | b |\n|-|-|",
            "a  \n\n\n\n    b\n\tc\r\nd\0",
            "a\u2060b",
        ),
        "[long](https://example.org/" + "(a)" * 700 + ")",
    ],
    ids=lambda source: repr(source[:20]),
)
def test_what_is_not_markup_stays_as_typed(source):
    assert split(parse(source)) == [Text(source)]


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        ("😀 **bold** 😀 `a*b`", "😀 bold 😀 a*b", [("bold", "bold"), ("code", "a*b")]),
        ("**注意：**这是", "注意：这是", [("bold", "注意：")]),
        ("用**Python**写，API**很好**ok", "用Python写，API很好ok", [("bold", "Python"), ("bold", "很好")]),
        ("- **a\u2060b:** c", "- a\u2060b: c", [("bold", "a\u2060b:")]),
        ("***very*** (**2*3**)", "very (2*3)", [("bold", "very"), ("bold", "2*3")]),
        ("**use `2**3` here**", "use 2**3 here", [("bold", "use 2**3 here"), ("code", "2**3")]),
        ("``a ` b`` `**c**`", "a ` b **c**", [("code", "a ` b"), ("code", "**c**")]),
        ("[**a** `b`](https://x.org)", "a b", [("text_link", "a b"), ("bold", "a")]),
        ("a\n```\n  **x**\n\n\ty\n```\nb", "a\n  **x**\n\n\ty\nb", [("pre", "  **x**\n\n\ty")]),
        ("````md\n```\nx\n```\n````", "```\nx\n```", [("pre", "```\nx\n```")]),
        ("```\ncut short", "cut short", [("pre", "cut short")]),
        ("```print(1)\nprint(2)\n```", "print(1)\nprint(2)", [("pre", "print(1)\nprint(2)")]),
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


FRAGMENTS = [
    "**",
    "*",
    "`",
    "```",
    "\n```\n",
    "[",
    "](https://x.org)",
    " ",
    "\n",
    "\n\n",
    "\\",
    "_",
    "a",
    "字",
    "😀",
    "2",
]
sources = st.lists(st.sampled_from([*FRAGMENTS, "**b** ", "`c`", "\u2060"]), max_size=40).map("".join)


@seeded
@given(st.text(st.characters(exclude_characters="*`[", codec="utf-8")))
def test_text_without_markers_is_untouched(source):
    assert parse(source) == Text(source)


@seeded
@given(sources)
def test_nothing_but_markers_is_removed_and_nothing_is_added(source):
    text = parse(source)
    rest = iter(source)
    assert all(character in rest for character in text.text)
    languages = "".join(entity.language or "" for entity in text.entities)
    markers = re.compile(r"\]\(https://x\.org\)|[*`\[\s]")
    assert sorted(markers.sub("", text.text) + languages) == sorted(markers.sub("", source))
    assert all(content.strip() for _, content in marks(text))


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
    for kind in ("bold", "code", "pre", "text_link"):
        before = "".join(content for type, content in marks(whole) if type == kind)
        after = "".join(content for part in parts for type, content in marks(part) if type == kind)
        assert ink(after) == ink(before)
