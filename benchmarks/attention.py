"""What it costs to know when to speak: `python -m benchmarks.attention TRACES_DIR`.

Each trace passes through the real gates in virtual time, as an ordinary group with default settings.
The decider's requests are counted with DeepSeek's tokenizer, and its answers are drawn by chance.

A message was "considered" if the decider judged it, or the bot itself read it in a turn while it waited.
"""

import statistics
import sys
from collections import namedtuple
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

from benchmarks.cost import ORDINARY, configured, first, provider, replayed
from benchmarks.fit_score import evaluate
from benchmarks.traces import NAMES, load
from tuppence.archive.database import Database
from tuppence.archive.work import verdicts
from tuppence.bot.attention.score import is_question

TO_THE_ROOM = """
    SELECT text, id IN (SELECT reply_to FROM messages WHERE kind = 'person') AS drew_a_reply,
        reason, probability, at - date AS wait
    FROM messages m LEFT JOIN verdicts v ON (v.chat, v.message) = (m.chat, m.id)
    WHERE kind = 'person' AND reply_to IS NULL"""
Said = namedtuple("Said", "text drew_a_reply reason probability wait")
DECIDER = "SELECT count(*), total(fresh + cached), max(fresh + cached) FROM calls WHERE purpose = 'decider'"


def considered(rows):
    waits = [row.wait for row in rows if row.probability is not None or row.reason == "busy"]
    return f"{len(waits) / len(rows):.0%} after {statistics.median(waits):3.0f} s"


def measure(trace):
    past = first(None, trace)
    with closing(Database(None)) as db:
        replayed(past, ORDINARY, configured(provider("lasting")), db)
        calls, read, largest = db.row(DECIDER)
        rows = [row for row in db.records(Said, TO_THE_ROOM) if row.reason not in verdicts.ADDRESSED]
    questions = [row for row in rows if is_question(row.text)]
    remarks = [row for row in rows if row.drew_a_reply and not is_question(row.text)]
    return (
        f"{1000 * calls / past.total:4.0f} calls {1000 * read / past.total:7,.0f} tokens (at most {largest}); "
        f"considered: questions {considered(questions)}, remarks that drew a reply {considered(remarks)}"
    )


def main(traces: Path) -> None:
    paths = {name: traces / f"{name}.jsonl" for name in NAMES}
    print("The local score, on proxy labels and on the traces that it was fitted to:")
    for name, path in paths.items():
        print(f"  {name:8} {evaluate(load(path))}")
    print("The decider, per 1,000 member messages. Waits are medians:")
    with ProcessPoolExecutor() as pool:
        for name, figures in zip(NAMES, pool.map(measure, paths.values()), strict=True):
            print(f"  {name:8} {figures}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
