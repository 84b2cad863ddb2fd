import random

import pytest

from tuppence.context.passages import PASSAGE_TOKENS, split
from tuppence.context.tokens import estimate


def cited(text):
    return [(one.citation, one.text) for one in split(text, "faq")]


def test_a_passage_is_cited_by_its_two_nearest_headings_and_its_page():
    text = "Hello.\n# Billing\n## **Refunds**\nSoon.\n[page 7]\nOr later.\n# Shipping\n## [Refunds](#r)\nNever."
    assert cited(text) == [
        ("📖 (faq)", "Hello."),
        ("📖 Billing › Refunds (faq)", "Soon."),
        ("📖 Billing › Refunds (faq, p. 7)", "Or later."),
        ("📖 Shipping › Refunds (faq, p. 7)", "Never."),
    ]


@pytest.mark.parametrize(
    "question", ["Q: Is it free?", "**Is it free?**", "1. Is it free?", "免费吗？", "¿Es gratis?", "❓ Это бесплатно?"]
)
def test_a_question_in_a_line_of_its_own_is_a_heading(question):
    assert cited(f"Intro.\n{question}\nYes.")[1] == (f"📖 {question.strip('*')} (faq)", "Yes.")


def test_a_comment_in_code_and_the_end_of_a_wrapped_sentence_are_not():
    text = "## Install\n```\n# as root\nmake\n```\nWhy would anyone not\nwant this?\n- Is it on?\n• Is it lit?\nNo."
    assert [citation for citation, _ in cited(text)] == ["📖 Install (faq)"]


def test_a_heading_with_nothing_under_it_is_kept():
    assert [text for _, text in cited("## Never share your key\n\n## Help\nAsk.")] == [
        "## Never share your key",
        "Ask.",
    ]


@pytest.mark.parametrize("words", [["word ", "it. ", "x\n", "end\n\n"], ["退款", "需要十四天。"], ["x"]])
def test_long_text_is_cut_to_size_and_loses_nothing(words):
    text = "".join(random.Random(1).choices(words, k=5000))
    passages = split(text, "faq")
    assert "".join("".join(one.text.split()) for one in passages) == "".join(text.split())
    assert max(estimate(one.text) for one in passages) < 1.3 * PASSAGE_TOKENS
