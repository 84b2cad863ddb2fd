"""Makes LaTeX readable, since Telegram shows no formulas."""

import re
from functools import cache
from typing import Any

# What the library would show with another meaning.
MENDS = {
    r"\\[dt]frac": r"\\frac",
    r"(?<=\d)\\frac": r" \\frac",
    r"(\\frac\{\w+\}\{\w+\})(?=\w)": r"\1 ",  # 1/2 x is not 1/2x.
    r"\\binom\{(.+?)\}\{(.+?)\}": r"C(\1, \2)",
    r"\\pmod": "mod ",
    r"\\sqrt\[3\]": "∛",
    r"\\sqrt\[(.+?)\]": r"root \1 of ",
    r"\^\{?\\circ\}?": "°",
    r"\\implies": "⇒",
    r"\\ne\b": "≠",
    r"\\\|": "‖",
    r"(?<!\\)%": r"\\%",  # It would begin a comment.
    r"(\\[a-zA-Z]+) (?!\{)": r"\1\\ ",  # The space after a command would be lost.
}
ONLY_LAYOUT = re.compile(r"left|right|[bB]igg?[lr]?|displaystyle|limits|boxed|operatorname|\W")


def readable(formula: str) -> str:
    mended = formula
    for pattern, replacement in MENDS.items():
        mended = re.sub(pattern, replacement, mended)
    try:
        return re.sub(" +", " ", _converter().latex_to_text(mended)).strip()
    except Exception:  # The library fails in many ways on a broken formula.
        return formula


@cache
def _converter() -> Any:
    from pylatexenc.latex2text import LatexNodes2Text

    class Converter(LatexNodes2Text):  # type: ignore[misc]
        def macro_node_to_text(self, node: Any) -> str:
            name = node.macroname
            if name == "frac":  # The library writes (a+b)/2 as a+b/2.
                return "/".join(map(self.node_to_text, node.nodeargd.argnlist))
            if self.latex_context.get_macro_spec(name) or ONLY_LAYOUT.fullmatch(name):
                return str(super().macro_node_to_text(node))
            given = filter(None, node.nodeargd.argnlist if node.nodeargd else ())
            return " ".join([name, *map(self.node_to_text, given)])  # It would drop them all.

        def group_node_to_text(self, node: Any) -> str:
            inner = self.nodelist_to_text(node.nodelist)
            return str(inner) if re.fullmatch(r"[\d.]*|.", inner) else f"({inner})"

    return Converter()
