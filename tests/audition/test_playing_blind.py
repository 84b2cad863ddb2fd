"""`benchmarks.audition`, as a player uses it."""

import threading
from contextlib import contextmanager
from http.client import HTTPConnection

from benchmarks.audition import OVER, Table, chat_in
from tuppence.owner.offline.audition.situation import chosen


@contextmanager
def served(folder, situations):
    def curl(path, reply=None):
        connection = HTTPConnection(table.url)
        connection.request("POST" if reply else "GET", path, reply and reply.encode())
        return connection.getresponse().read().decode()

    with Table(folder, situations) as table:
        threading.Thread(target=table.serve_forever, args=[0.01]).start()
        try:
            yield curl
        finally:
            table.shutdown()


def test_a_player_sees_each_request_once_and_nothing_of_the_scoring(tmp_path):
    situations = chosen(only=["en-old-plumber"])
    with served(tmp_path, situations) as curl:
        first = curl("/1")
        assert "== tools ==" in first and "name of the plumber" in first and curl("/1") == first
        second = curl("/1", 'CALL history {"query": "plumber"}')
        assert "Okafor" in second and "== tools ==" not in second and "== tools ==" in curl("/1/whole")
        assert "en-old" not in first + second + curl("/") and "Okafor" not in first
        assert curl("/1", 'CALL send {"text": "Okafor"}') == OVER
    assert "1/1" in (tmp_path / "scores.txt").read_text()
    with served(tmp_path, situations) as curl:
        assert curl("/1") == OVER


def test_a_player_can_be_the_bot_through_a_script(tmp_path):
    (script := tmp_path / "week.txt").write_text(
        "Ana: @bot wake me in 2 hours\n... 1 day\nBo: 我烤的面包糊了，怎么办？\n"
    )
    with served(tmp_path, [chat_in(script, language="en", timezone="UTC")]) as curl:
        curl("/1")
        assert "yes or no" in curl("/1", 'CALL remind {"when": "2h", "text": "up!"}\nCALL send {"react": "👌"}')
        curl("/1", "Yes.")
        assert curl("/1", 'CALL send {"text": "刮掉"}') == OVER
    chat = (tmp_path / "chat.txt").read_text("utf-8").splitlines()
    assert chat[0].startswith("Mon 09:00   Ana:") and chat[0].endswith("[Mochi: 👌]")
    assert chat[1].startswith("Mon 11:00 * Mochi") and "up!" in chat[1]
    assert chat[-1].startswith("Tue 09:00 * Mochi") and chat[-1].endswith("刮掉")
