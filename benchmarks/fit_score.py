"""Fit the local score and rewrite its weights: `uv run --group fit python -m benchmarks.fit_score TRACES_DIR`.

Each active member (50 messages or more in a trace) plays the bot in turn. A case is someone else's message that
neither replies to that member nor names them; its label is whether the member replied to it. That is a proxy: whom
people answered on IRC, not where a bot would have been welcome.

Figures come for two populations. `whole` is every case, including the easy ones when the member was away. `present`
keeps those within an hour of something that the member said, before or after. The fit uses `present`, because a bot
is never away.
"""

import sys
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from math import exp
from pathlib import Path
from typing import NamedTuple

from benchmarks.traces import NAMES, load
from tuppence.bot.attention.score import LOOKBACK, Features, features, score
from tuppence.config import score_weights
from tuppence.core.chat import Message

ACTIVE = 50  # messages
PRESENT = 3600  # seconds
RECALL = 0.9
STRIDE = 10  # Unanswered cases are nearly all, so one in ten stands for the rest.

HEADER = '''"""The local score's weights. Written by `python -m benchmarks.fit_score`; do not edit.

The labels are a proxy: which messages the active members of IRC channels answered without being
addressed.

Fitted on the public-domain logs of #ubuntu, #ubuntu-uk and #ubuntu-cn
(https://irclogs.ubuntu.com/), and on reply links adapted from Kummerfeld, Gouravajhala, Peper,
Athreya, Gunasekara, Ganhotra, Patel, Polymenakos and Lasecki, "A Large-Scale Corpus for
Conversation Disentanglement", ACL 2019, https://aclweb.org/anthology/papers/P/P19/P19-1374/,
under CC BY 4.0 (https://creativecommons.org/licenses/by/4.0/).
"""
'''


class Case(NamedTuple):
    message: Message
    earlier: Sequence[Message]
    member: int
    answered: bool
    present: bool


class Example(NamedTuple):
    features: Features
    answered: bool
    present: bool


class Quality(NamedTuple):
    auc: float
    dropped: float  # the share of all cases below the score that keeps 90% of the answered ones

    def __str__(self) -> str:
        return f"AUC {self.auc:.3f}, {self.dropped:.0%} dropped"


class Fit(NamedTuple):
    bias: float
    weights: list[float]

    def score(self, values: Features) -> float:
        return 1 / (1 + exp(-self.bias - sum(w * value for w, value in zip(self.weights, values, strict=True))))


def cases(messages: Sequence[Message]) -> Iterator[Case]:
    """Every answered case, and every `STRIDE`th of the others."""
    authors = {message.id: message.sender.id for message in messages}
    counts = Counter(message.sender for message in messages)
    for member in (sender for sender, count in counts.items() if count >= ACTIVE):
        own = [message for message in messages if message.sender.id == member.id]
        replied_to = {message.reply_to for message in own}
        dates = [message.date for message in own]
        for index, message in enumerate(messages):
            answered = message.id in replied_to
            if not answered and (index + member.id) % STRIDE:
                continue
            if member.id in (message.sender.id, authors.get(message.reply_to)) or member.name in message.text:
                continue
            present = bisect_left(dates, message.date - PRESENT) < bisect_right(dates, message.date + PRESENT)
            yield Case(message, messages[max(0, index - LOOKBACK) : index], member.id, answered, present)


def pass_mark(answered_scores: Sequence[float]) -> float:
    return sorted(answered_scores)[int(len(answered_scores) * (1 - RECALL))]


def quality(scored: Iterable[tuple[float, bool]]) -> Quality:
    """Of pairs of a score and its label, sampled as `cases` does."""
    ranked = sorted(scored)
    yes = [value for value, answered in ranked if answered]
    no = [value for value, answered in ranked if not answered]
    wins = sum(bisect_left(no, value) + bisect_right(no, value) for value in yes) / 2  # A tie is half a win.
    mark = pass_mark(yes)
    dropped = bisect_left(yes, mark) + STRIDE * bisect_left(no, mark)
    return Quality(wins / (len(yes) * len(no)), dropped / (len(yes) + STRIDE * len(no)))


def evaluate(messages: Sequence[Message], *, present_only: bool = False) -> Quality:
    """The committed weights on one trace. On the traces that they were fitted to, this is not a held-out figure."""
    chosen = (case for case in cases(messages) if case.present or not present_only)
    return quality((score(case.message, case.earlier, case.member), case.answered) for case in chosen)


def fit(examples: Iterable[Example]) -> Fit:
    from sklearn.linear_model import LogisticRegression

    values, labels, _ = zip(*(example for example in examples if example.present), strict=True)
    model = LogisticRegression(solver="newton-cholesky", class_weight={True: 1, False: STRIDE}).fit(values, labels)
    return Fit(round(float(model.intercept_[0]), 3), [round(float(weight), 3) for weight in model.coef_[0]])


def write_weights(examples: Sequence[Example]) -> None:
    model = fit(examples)
    mark = pass_mark([model.score(example.features) for example in examples if example.answered])
    rows = "".join(f'    "{name}": {weight},\n' for name, weight in zip(Features._fields, model.weights, strict=True))
    Path(score_weights.__file__).write_text(
        f"{HEADER}\nPASS_MARK = {mark:.3g}  # {RECALL:.0%} of the answered messages reach it\n"
        f"BIAS = {model.bias}\nWEIGHTS = {{\n{rows}}}\n",
        encoding="utf-8",
    )


def main(traces: Path) -> None:
    examples = {
        name: [
            Example(features(case.message, case.earlier, case.member), case.answered, case.present)
            for case in cases(load(traces / f"{name}.jsonl"))
        ]
        for name in NAMES
    }
    print(f"Each trace by a fit to the others; dropped at {RECALL:.0%} recall on that trace.")
    for name, unseen in examples.items():
        model = fit(example for other in NAMES if other != name for example in examples[other])
        whole = quality((model.score(example.features), example.answered) for example in unseen)
        present = quality((model.score(example.features), example.answered) for example in unseen if example.present)
        answered = sum(example.answered for example in unseen)
        print(f"{name:8} {answered:5} answered   whole: {whole}   present: {present}")
    write_weights([example for name in NAMES for example in examples[name]])
    print(f"Wrote {score_weights.__file__}, fitted to all.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
