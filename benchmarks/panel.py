"""How long each page of the real `tuppence panel` takes over HTTP, on a small and two large archives.

The archive is made up, and written straight into the tables: 3,000 or 300,000 calls spread evenly over 365 days,
two in five of them a turn and the rest the decider's, with two messages and two verdicts for each. Every chat
has an open epoch of up to 200 turns.
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx2
import psutil

from tuppence.archive.database import Database
from tuppence.archive.searching import search_index
from tuppence.archive.work.conversations import HEAD, FixedPrefix
from tuppence.context.prompts import PROTOCOL

YEAR, EPOCH_TURNS, LOADS = 365 * 86400, 200, 5
FIRST_CHAT = -1001000000000
LINE = "a made-up line of about the usual length, more or less"

# `n` counts calls. They come in runs of five to a chat, of which the first two are turns.
FILL = (
    """CREATE TEMP TABLE plan AS
    WITH RECURSIVE counting (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counting WHERE n + 1 < :calls)
    SELECT n, :now - :year * (1 - 1.0 * n / :calls) AS at, n / 5 % :chats + 1 AS slot, n % 5 < 2 AS is_turn,
        :first - n / 5 % :chats AS chat, (:calls - 1 - n) / 5 / :chats * 2 / :epoch_turns AS epochs_ago
    FROM counting""",
    "INSERT INTO chats (slot, id, title, arrivals) SELECT DISTINCT slot, chat, 'Made-up chat ' || slot, 1 FROM plan",
    "INSERT INTO standings SELECT id, 1, NULL FROM chats",
    """INSERT INTO messages (key, chat, topic, id, date, sender, name, kind, text, arrival)
    SELECT (slot << 32) + 2147483648 + 2 * n + column1, chat, 0, 2 * n + column1, CAST(at AS INT), 100 + n % 20,
        'Member', 'person', :line, 2 * n + column1 FROM plan CROSS JOIN (VALUES (1), (2))""",
    "INSERT INTO verdicts (chat, message, bot, at, reason) SELECT chat, 2 * n + 1, 1, at, 'low score' FROM plan",
    """INSERT INTO verdicts (chat, message, bot, at, reason, probability, threshold)
    SELECT chat, 2 * n + 2, 1, at, CASE WHEN is_turn THEN 'mention' WHEN n % 97 > 43 THEN 'shadow'
        ELSE 'below threshold' END, iif(is_turn, NULL, n % 97 / 97.0), 0.45 FROM plan""",
    """INSERT INTO turns (id, at, bot, chat, topic, member, cause, outcome, posts)
    SELECT n + 1, at, 1, chat, 0, 100, 'addressed', 'answered', 1 FROM plan WHERE is_turn""",
    """INSERT INTO turn_messages SELECT n + 1, chat, 2 * n + column1, column1 - 1
    FROM plan CROSS JOIN (VALUES (1), (2)) WHERE is_turn""",
    """INSERT INTO calls (at, day, purpose, model, bot, chat, topic, turn, epoch, steps, miss, outcome, fresh, cached,
        output, latency, dollars)
    SELECT at, date(at, 'unixepoch'), iif(is_turn, 'reply', 'decider'), 'made-up', 1, chat, 0,
        iif(is_turn, n + 1, NULL), iif(is_turn, 1000 - epochs_ago, NULL), 3 * :epoch_turns,
        iif(n % 100, NULL, 'quiet'), 'ok', 300, iif(is_turn, 9000, 0), 30, 1.5, 0.0001 FROM plan""",
    """INSERT INTO conversations (id, bot, chat, topic, epoch, meter, head)
    SELECT slot, 1, id, 0, 1000, '{"start": 5000, "prompt": 9300}', :head FROM chats""",
    """INSERT INTO steps SELECT slot, 3 * n + column1, n + 1, column2 FROM plan CROSS JOIN (VALUES
        (0, json_object('text', :line || char(10) || :line, 'images', json_array())),
        (1, json_object('text', '', 'calls', json_array(
            json_object('id', 'call', 'name', 'send', 'arguments', '' || json_object('text', :line))))),
        (2, json_object('call_id', 'call', 'name', 'send', 'text', '12'))
    ) WHERE is_turn AND epochs_ago = 0""",
)


def fill(folder: Path, calls: int, chats: int) -> None:
    listed = [FIRST_CHAT - number for number in range(chats)]
    config = f'telegram.chats = {listed}\nmodels.main.model = "deepseek:deepseek-flash"\nbots = [{{ name = "Mochi" }}]'
    (folder / "tuppence.toml").write_text(config)
    values = {"calls": calls, "year": YEAR, "epoch_turns": EPOCH_TURNS, "first": FIRST_CHAT, "line": LINE}
    values |= {"chats": chats, "now": time.time(), "head": HEAD.dump_json(FixedPrefix("", PROTOCOL, ())).decode()}
    with closing(Database(folder / "data")) as db:
        db.run("PRAGMA cache_size = -500000")
        with db.transaction():
            for statement in FILL:
                db.run(statement, values)
        search_index.catch_up(db)


def measure(folder: Path, calls: int, chat: int) -> None:
    long_ago = datetime.now(UTC).date() - timedelta(days=200)
    pages = [f"/{page}" for page in ("spend", "turns", "request", "cache", "chattiness")]
    pages += [f"{page}?chat={chat}" for page in pages] + [f"/spend?period={long_ago}"]
    pages += [f"/turns?day={long_ago}", "/turns?search=usual", "/turns?search=nowhere"]
    command = Path(sys.executable).with_name("tuppence"), "panel", "--port", "0"
    with (
        subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as panel,
        httpx2.Client(trust_env=False, timeout=60) as client,
    ):
        try:
            link, process = httpx2.URL(panel.stdout.readline().strip()), psutil.Process(panel.pid)
            client.get(link)
            print(f"  {'':32}{'first':>8}{'median':>8}{'CPU':>8}  (ms){'kB':>6}")
            for page in pages:
                computed = sum(process.cpu_times()[:2])
                loads = [client.get(link.join(page)).raise_for_status() for _ in range(LOADS)]
                computed = (sum(process.cpu_times()[:2]) - computed) * 1000 / LOADS
                assert "nowhere" in page or not re.search('class="(empty|problem)"', loads[0].text), page
                times, size = [load.elapsed.total_seconds() * 1000 for load in loads], len(loads[0].content) / 1000
                print(f"  {page:32}{times[0]:8.0f}{statistics.median(times):8.0f}{computed:8.0f}{size:12.0f}")
            print(f"  memory: {process.memory_info().rss / 2**20:.0f} MB")
        finally:
            panel.terminate()


def main(traces: Path | None = None) -> None:
    """It needs no traces."""
    for calls, chats in ((3000, 1), (300_000, 1), (300_000, 1000)):
        with tempfile.TemporaryDirectory() as folder:
            print(f"{calls:,} calls in {chats:,} chat(s), over the longest period; the limit is 300 ms")
            fill(Path(folder), calls, chats)
            measure(Path(folder), calls, FIRST_CHAT - max(chats - 20, 0))  # It has a miss, and was active today.


if __name__ == "__main__":
    main()
