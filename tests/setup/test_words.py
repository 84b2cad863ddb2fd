"""Most of the shell's words are for rare troubles, so a wrong key or blank would show late."""

import ast
import re
from pathlib import Path

import tuppence.owner
from tuppence.owner.words import WORDS

OWNER = Path(tuppence.owner.__file__).parent
SOURCES = [*OWNER.glob("cli/*.py"), *OWNER.glob("setup/*.py"), OWNER / "panel/server.py"]


def uses():
    """Each key that the source spells out, with the blanks that it is given."""
    for source in SOURCES:
        for call in ast.walk(ast.parse(source.read_text())):
            match call:
                case ast.Call(func=ast.Attribute(value=ast.Name("found"), attr="check"), args=[_, ast.Constant(name)]):
                    keys = [f"ok-{name}", f"FAIL-{name}"]
                case ast.Call(
                    func=ast.Name("say" | "words" | "refusal" | "ask" | "confirm") | ast.Attribute(attr="note"),
                    args=[key, *_],
                ):
                    choices = [key.body, key.orelse] if isinstance(key, ast.IfExp) else [key]
                    keys = [each.value for each in choices if isinstance(each, ast.Constant)]
                case _:
                    continue
            yield from ((key, {keyword.arg for keyword in call.keywords}) for key in keys)


def test_every_key_has_its_words_and_every_blank_is_filled():
    found = list(uses())
    assert len(found) > 100
    for key, given in found:
        blanks = set(re.findall(r"{(\w+)", WORDS[key]))
        assert blanks <= given or None in given, key  # None stands for `**blanks`.
