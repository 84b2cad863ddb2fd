"""`import`, `search`, `forget` and `backup`, with no token or key."""

import io
import json
import shutil
import signal
import time
from contextlib import closing

import pytest

from tests.archive.talk import BO, OTHER_CHAT, say
from tests.exports.samples import CHAT, account, chat, entry, write
from tests.stage import bytes_in
from tuppence.archive.connection import Connection
from tuppence.archive.talk import chats, pins, renumbering
from tuppence.archive.work import reminders
from tuppence.archive.work.reminders import Reminder
from tuppence.core.chat import Sender
from tuppence.owner import backup
from tuppence.owner.cli import main

SETTINGS = f"""
[telegram]
chats = [{CHAT}, -5, 6]
[models.main]
model = "deepseek:deepseek-flash"
[[bots]]
name = "Mochi"
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Returns standard output, or standard error if `fails`."""
    (tmp_path / "tuppence.toml").write_text(SETTINGS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tuppence.config.logs.configure", lambda *_: None)  # These two would outlast the test.
    monkeypatch.setattr("os.umask", lambda _: None)

    def run(*arguments, fails=False):
        monkeypatch.setattr("sys.argv", ["tuppence", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        output = capsys.readouterr()
        assert bool(exit.value.code) == fails, output
        return f"{output.err} {exit.value.code}" if fails else output.out

    return run


@pytest.fixture
def found(run):
    def found(*arguments, field="text"):
        return [json.loads(line)[field] for line in run("search", "--json", *arguments).splitlines()]

    return found


def test_only_listed_groups_of_an_account_are_stored_and_the_rest_are_named(run, found, tmp_path):
    export = account(
        chat(entry(1, "club tea")),
        chat(entry(2, "work tea"), id=42, name="Work"),
        chat(entry(3, "private tea"), type="personal_chat", id=6, name="Dad"),
        left=[chat(entry(4, "family tea"), type="private_group", id=5)],
    )
    output = run("import", write(tmp_path, export))
    assert f"Skipped Work ({OTHER_CHAT})" in output and "Skipped Dad (6)" in output
    assert found("tea") == ["club tea", "family tea"]
    assert "Stored 0 messages" in run("import", tmp_path)
    run("import", tmp_path, f"--chat={OTHER_CHAT}=6")
    assert found("work", field="chat") == [6]
    assert "whole account" in run("import", tmp_path, "--chat=6", fails=True)
    assert "has no chat -9" in run("import", tmp_path, "--chat=-9=6", fails=True)  # though others are listed


def test_an_unlisted_chat_is_mapped_by_hand_to_a_listed_one(run, found, tmp_path):
    path = write(tmp_path, chat(entry(1), id=42))
    assert "--chat" in run("import", path, fails=True)
    assert "not listed" in run("import", path, "--chat=-77", fails=True)
    assert "takes a chat's id" in run("import", path, "--chat=club", fails=True)
    run("import", path, "--chat", CHAT)
    assert found("hello", field="chat") == [CHAT]


def test_a_basic_groups_export_goes_to_the_supergroup_that_it_became(run, found, db, tmp_path):
    renumbering.migrate(db, -5, OTHER_CHAT)
    run("import", write(tmp_path, chat(entry(1), type="private_group", id=5)))
    assert found("hello", field="chat") == [OTHER_CHAT]


def test_secrets_are_not_imported(run, found, tmp_path):
    (tmp_path / ".env").write_text("DEEPSEEK_API_KEY=sk-pasted-by-mistake")
    run("import", write(tmp_path, chat(entry(1, "try sk-pasted-by-mistake"))))
    assert found("try") == ["try [secret]"]


def test_an_import_keeps_to_the_retention_period_in_force(run, found, tmp_path):
    path = write(tmp_path, chat(entry(1, "old"), entry(2, "new", date_unixtime=str(int(time.time())))))
    (tmp_path / "tuppence.toml").write_text(f"{SETTINGS}[archive]\nretention_days = 30")
    run("import", path)
    assert found() == ["new"]
    run("forget", "--before", "2024-01-01", "--yes")
    (tmp_path / "tuppence.toml").write_text(SETTINGS)
    run("import", path)
    assert found() == ["old", "new"]


def test_search_covers_the_listed_chats_and_prints_the_newest(run, found, db):
    say(db, 1, "tea one")
    say(db, 2, "tea two", BO, chat=-5)
    say(db, 3, "tea \x1b[2J three", reply_to=1)
    say(db, 4, "tea unlisted", chat=OTHER_CHAT)
    assert found("tea", "--limit", 2, field="id") == [2, 3]
    assert found("--sender", "@bo_li") == found("tea", "--chat=-5") == ["tea two"]
    assert found("--thread", 3, field="id") == found("--around", 1, field="id") == [1, 3]
    assert found("--until", "2023-11-13") == []
    assert run("search", "three") == f"Tue 2023-11-14 22:13  {CHAT}/3  Ana: tea  [2J three\n"
    assert "2025-12-31" in run("search", "--since", "yesterday", fails=True)


def test_forget_asks_first_and_never_guesses_who_is_meant(run, found, db, monkeypatch):
    say(db, 1, "mine")
    say(db, 2, "his", BO)
    say(db, 3, "a namesake's", Sender(3, "Ana"))
    assert "[1, 3]" in run("forget", "ana", "--yes", fails=True)
    assert "Nobody" in run("forget", "Bo", "--yes", fails=True)
    assert "future" in run("forget", "--before", "2999-01-01", "--yes", fails=True)
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    run("forget", "1", fails=True)
    assert "Erased 1 " in run("forget", "@bo_li", "--yes")
    assert found() == ["mine", "a namesake's"]


def test_a_whole_chat_is_erased_though_it_is_no_longer_listed(run, found, db):
    say(db, 1, "kept")
    say(db, 1, "gone zqxj", Sender(8, "Zqxj"), chat=OTHER_CHAT)
    chats.seen(db, OTHER_CHAT, "The zqxj club", 99)
    pins.add(db, OTHER_CHAT, 8, "zqxj")
    reminders.save(db, Reminder(99, OTHER_CHAT, 0, 8, 1, "zqxj", 2e9, None, False))
    locked = db.folder / "workspaces" / str(chats.state(db, OTHER_CHAT).slot) / "locked"
    locked.mkdir(parents=True)
    (locked / "notes").write_text("zqxj")
    locked.chmod(0)
    (unfinished := db.folder / ".unfinished-backup-1").mkdir()
    (unfinished / "copy").write_text("zqxj")
    (db.folder / ".unfinished-backup-1.note").write_text(str(db.folder))
    assert "The zqxj club  (not listed)" in run("forget", fails=True)
    assert "with a stored chat" in run("forget", "--chat=-77", "--yes", fails=True)
    run("forget", "", f"--chat={OTHER_CHAT}", "--yes", fails=True)
    assert "Erased 1 " in run("forget", f"--chat={OTHER_CHAT}", "--yes")
    assert b"zqxj" not in bytes_in(db.folder).lower() and not locked.exists()
    assert found() == ["kept"]
    say(db, 2, "still stored")
    assert found() == ["kept", "still stored"]


def test_an_owner_lists_and_cancels_anyones_reminders(run, db):
    say(db, 1, "hello", BO, chat=OTHER_CHAT)
    for text in "water the ferns", "feed the cat":
        reminders.save(db, Reminder(99, OTHER_CHAT, 0, BO.id, 1, text, 2e9, "0 9 * * *", False))
    assert f"1  Wed 2033-05-18 03:33, then every day, at 09:00  {OTHER_CHAT}  Bo Li: water the ferns\n2 " in run(
        "reminders"
    )
    assert "no reminder 3" in run("reminders", "--cancel", "3", fails=True)
    run("reminders", "--cancel", "1")
    assert "ferns" not in run("reminders") and "cat" in run("reminders")
    reminders.save(db, Reminder(99, OTHER_CHAT, 0, reminders.NOBODY, None, "/report 1d", 2e9, "0 21 * * *", False))
    assert "📰: /report 1d" in run("reminders")


def test_a_backup_to_a_missing_folder_is_refused(run, tmp_path):
    assert "cannot be written" in run("backup", "safe/", fails=True)
    (tmp_path / "safe").mkdir()
    run("backup", "safe/")
    assert [path.suffix for path in (tmp_path / "safe").iterdir()] == [".zip"]


def test_a_backup_is_searchable_once_unpacked_elsewhere(run, found, db, tmp_path):
    say(db, 1, "tea")
    run("backup")
    shutil.unpack_archive(next(tmp_path.glob("tuppence-*.zip")), tmp_path / "restored")
    say(db, 2, "later tea")
    assert found("tea", "--config", "restored/tuppence.toml") == ["tea"]


def test_nothing_that_steers_a_terminal_is_printed_and_json_loses_nothing(run, found, tmp_path):
    steering = "\x1b\x7f\x9b\u061c\u200f\u2028\u202e\u2067"
    text = f"茶 {steering} tea"
    export = write(tmp_path, chat(entry(1, text, **{"from": f"Eve{steering}"}), name=f"Club{steering}"))
    outputs = [run("import", export), run("search", "tea"), run("search", "--json", "tea"), run("why")]
    outputs.append(run("forget", f"Nobody{steering}", fails=True))
    assert not set(steering) & set("".join(outputs))
    assert "茶" in outputs[2] and found("tea") == [text]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_backup_that_is_told_to_stop_leaves_nothing(run, tmp_path, monkeypatch, number):
    run("search")
    before = set(tmp_path.rglob("*"))
    monkeypatch.setattr(backup, "_add_workspaces", lambda *_: signal.raise_signal(number))
    earlier = signal.signal(number, signal.default_int_handler)  # The tests may run under nohup.
    try:
        assert run("backup", fails=True).endswith(str(128 + number))
    finally:
        signal.signal(number, earlier)
    assert set(tmp_path.rglob("*")) == before


def zero_page(path, table):
    with closing(Connection(path)) as file:
        [(page, size)] = file.rows(
            "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size WHERE name = ?", (table,)
        )
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))


@pytest.mark.parametrize("table", ["messages", "chats"])
def test_a_damaged_archive_gets_no_backup_and_says_so(run, tmp_path, table):
    run("import", write(tmp_path, chat(entry(1))))
    zero_page(tmp_path / "data/tuppence.db", table)
    assert "The archive is damaged" in run("backup", fails=True)
    assert not [*tmp_path.rglob("*.zip"), *tmp_path.rglob("*backup*")]


def test_a_damaged_search_index_is_reported_and_made_again(run, found, tmp_path):
    run("import", write(tmp_path, chat(entry(1, "tea"), entry(900))))
    zero_page(tmp_path / "data/search.db", "words_data")
    assert "search index was damaged" in run("backup", "first.zip")
    assert found("tea") == ["tea"] and "damaged" not in run("backup", "second.zip")


def test_a_ranked_search_takes_a_question_and_prints_the_best_first(run, found, db):
    say(db, 1, "the boiler is mended")
    say(db, 2, "who mends bikes?", BO)
    assert found("who mended my bike?") == []
    assert found("--ranked", "who mended my bike?", field="id") == [2, 1]
    assert found("--ranked", "bike", "--sender", "Ana", field="id") == [1]
    assert "needs a question" in run("search", "--ranked", fails=True)
