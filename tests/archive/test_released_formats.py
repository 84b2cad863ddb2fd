import gzip
from contextlib import closing
from hashlib import sha256
from importlib import resources
from pathlib import Path

import pytest

from tests.archive.talk import find
from tests.fakes.telegram import GROUP
from tuppence.archive import ledger
from tuppence.archive.connection import Connection
from tuppence.archive.database import FILE_NAME, Database, migrations
from tuppence.archive.upkeep import damage_in
from tuppence.archive.work import conversations, reminders
from tuppence.core.chat import ConversationId
from tuppence.models.types import Answer, Image, Prompt, Result

RELEASED = ["ef914a44107b", "a946d1870be2", "70aee3e227ce", "73afdeedcdf0"]


def test_a_released_migration_never_changes():
    """Owners' archives have already run these. Add a file, and once it is released, its digest."""
    assert [sha256(script.encode()).hexdigest()[:12] for script in migrations()[: len(RELEASED)]] == RELEASED


def test_migrations_are_numbered_without_a_gap():
    """A file's number is the format that it leads to, and names the copy that is made before it."""
    names = sorted(file.name for file in resources.files("tuppence.archive").joinpath("migrations").iterdir())
    assert [int(name[:2]) for name in names] == list(range(1, len(names) + 1))


@pytest.mark.parametrize("written", sorted(Path(__file__).parent.glob("format_*.db.gz")), ids=lambda path: path.name)
async def test_an_archive_that_a_release_wrote_opens_whole(group, written):
    """Each holds the same made-up chat: a picnic, a pin, a member who opted out, and a turn that set a reminder."""
    (data := group.folder / "data").mkdir()
    (data / FILE_NAME).write_bytes(gzip.decompress(written.read_bytes()))
    with closing(Database(data)) as db:
        assert [find(db, words, chat=GROUP) for words in ("lighthouse", "野餐", "secret")] == [[1], [2], []]
        assert conversations.load(db, ConversationId(group.bot.user["id"], GROUP)).steps[-2].calls[0].name == "send"
        assert reminders.soonest(db).text == "pack the basket"
        assert ledger.spent(db, GROUP, "") == pytest.approx(0.0001244292)
        db.run("DELETE FROM reminders")  # It is overdue by now.
    group.telegram.chats[GROUP].last_id = 100
    await group.start()
    assert len(await group.ask("where again?")) == 1
    read = group.turns[-1].text
    assert "lighthouse" in read and "vegetarian" in read and "Every Saturday" in read and "secret plan" not in read


def format_3(folder):
    """Unpacks that archive, and opens it without migrating it."""
    (folder / FILE_NAME).write_bytes(gzip.decompress(Path(__file__).with_name("format_3.db.gz").read_bytes()))
    return closing(Connection(folder / FILE_NAME))


@pytest.mark.parametrize("table", ["search_0_data", "search_1_idx", "search_0_config"])
def test_an_old_archive_opens_whole_although_its_built_in_index_is_damaged(tmp_path, table):
    with format_3(tmp_path) as old:
        said = old.rows("SELECT key, text FROM messages")
        page, size = old.row("SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = ?", (table,))
    with (tmp_path / FILE_NAME).open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))
    assert damage_in(tmp_path / FILE_NAME)
    with closing(Database(tmp_path)) as db:
        assert db.rows("SELECT key, text FROM messages") == said
        assert find(db, "lighthouse", chat=GROUP) == [1]
    assert not damage_in(tmp_path / FILE_NAME, with_indexes=True)


def test_an_old_epoch_keeps_its_pictures_in_order(tmp_path):
    pictures = Image(b"\xff\xd8one", 3, 4), Image(b"\xff\xd8\0two", 5, 6)
    with format_3(tmp_path) as old:
        id, *conversation = old.row("SELECT id, bot, chat, topic FROM conversations")
        texts = old.column("SELECT text FROM steps WHERE conversation = ? ORDER BY position", (id,))
        for each in pictures:
            old.insert("step_images", id, 0, each.width, each.height, each.jpeg)
    with closing(Database(tmp_path)) as db:
        steps = conversations.load(db, ConversationId(*conversation)).steps
    assert steps[0].images == pictures and [step.text for step in steps] == texts
    assert [type(step) for step in (steps[0], *steps[-2:])] == [Prompt, Answer, Result]
