"""The chat traces that the benchmarks replay: JSON lines of `id`, `date`, `user`, `text` and `reply_to`."""

import sys
from pathlib import Path

from tuppence.core.chat import Message
from tuppence.owner.offline.forecast.past import read_trace
from tuppence.owner.offline.messenger import GROUP

NAMES = ("zh", "en", "en-busy", "threads")
"""Each is `NAME.jsonl` in the traces' folder."""

CHAT = GROUP.chat
WHERE = "The traces are not in this repository. docs/benchmarks.md gives their public sources and their format."


def load(path: Path) -> list[Message]:
    """A trace as one supergroup's messages. Speakers are numbered from 1, in order of appearance."""
    if not path.is_file():
        sys.exit(f"There is no {path}. {WHERE}")
    return list(read_trace(path))
