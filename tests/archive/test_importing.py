from contextlib import closing
from threading import Timer

import pytest

from tests.archive.talk import CHAT, DATE, OTHER_CHAT, find, message, say
from tuppence.archive import database
from tuppence.archive.talk import importing, messages, renumbering
from tuppence.archive.talk.importing import import_messages
from tuppence.core.chat import EARLIER_ERA, Media, Place
from tuppence.core.errors import OwnerError
from tuppence.services.privacy import forgetting

GROUP = -5


def stored(db, chat=CHAT):
    return messages.newest(db, Place(chat), 100)


def test_messages_are_stored_whole_and_wake_nobody(db):
    past = [message(1), message(2, "", reply_to=1, forwarded_from="0", media=Media("voice", seconds=3), edited=9)]
    assert import_messages(db, CHAT, CHAT, past) == (2, 2)
    assert stored(db) == past
    assert messages.arrived(db, Place(CHAT), 0, 10) == ([], 0)


def test_live_messages_are_never_overwritten_or_unhidden(db):
    say(db, 1, "as edited")
    say(db, 2, "offensive")
    forgetting.hide_messages(db, CHAT, [2])
    assert import_messages(db, CHAT, CHAT, [message(id, "as exported") for id in (1, 2, 3)]) == (3, 1)
    assert [m.text for m in stored(db)] == ["as edited", "as exported"]
    assert find(db, "exported") == [3]


def test_an_interrupted_import_is_completed_by_repeating_it(db, monkeypatch):
    monkeypatch.setattr(importing, "BATCH", 5)

    def interrupted():
        yield from map(message, range(1, 13))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        import_messages(db, CHAT, CHAT, interrupted())
    assert import_messages(db, CHAT, CHAT, map(message, range(1, 21))) == (20, 10)
    assert find(db, "hello") == list(range(1, 21))


def test_a_writer_waits_for_the_lock_and_gives_up_in_the_end(db, monkeypatch):
    with closing(database.Database(db.folder)) as importer:
        importer.run("BEGIN IMMEDIATE")
        with monkeypatch.context() as impatient, pytest.raises(database.StorageError, match="locked"):
            impatient.setattr("tuppence.archive.connection.LOCK_PATIENCE", 0.01)
            say(db, 1)
        Timer(0.05, importer.run, ["ROLLBACK"]).start()
        say(db, 2)
    assert find(db) == [2]


def import_group(db, into):
    """Its owner's account numbered three messages from 1; the bot heard the last of them, as its own 1."""
    past = [message(1, "one"), message(2, "two", reply_to=1), message(3, "three")]
    return import_messages(db, into, GROUP, past).stored


def test_a_basic_groups_ids_collide_with_nothing_and_what_was_heard_live_is_not_doubled(db):
    say(db, 1, "three", chat=GROUP, date=DATE + 3)
    assert import_group(db, GROUP) == 2
    assert [(m.id, m.text, m.reply_to) for m in stored(db, GROUP)] == [
        (1 - EARLIER_ERA, "one", None),
        (2 - EARLIER_ERA, "two", 1 - EARLIER_ERA),
        (1, "three", None),
    ]


@pytest.mark.parametrize(("ids", "seconds"), [((71, 72, 73), (1, 2, 3)), ((2, 3, 4), (1, 2, 3)), ((3, 4), (90, 91))])
def test_another_accounts_export_of_a_basic_group_is_refused_and_the_same_accounts_is_not(db, ids, seconds):
    import_group(db, GROUP)
    with pytest.raises(OwnerError, match="same account"):
        import_messages(db, GROUP, GROUP, [message(id, date=DATE + at) for id, at in zip(ids, seconds, strict=True)])
    later = [message(4, "same second", date=DATE + 3), message(5, "five")]
    assert import_messages(db, GROUP, GROUP, later).stored == 2
    assert import_messages(db, GROUP, GROUP, [message(1, "one"), message(3, "three"), message(6)]).stored == 1


@pytest.mark.parametrize("imported_before", [False, True])
def test_a_migrated_group_gets_its_past_once_from_either_export(db, imported_before):
    say(db, 1, "three", chat=GROUP, date=DATE + 3)
    if imported_before:
        import_group(db, GROUP)
    renumbering.migrate(db, GROUP, CHAT)
    import_group(db, CHAT)
    of_the_supergroup = [message(1 - EARLIER_ERA, "one", date=DATE + 1), message(1, "four", date=DATE + 4)]
    import_messages(db, CHAT, CHAT, of_the_supergroup)
    assert [m.text for m in stored(db)] == ["one", "two", "three", "four"]


@pytest.mark.parametrize(("exported_as", "id"), [(OTHER_CHAT, 7 - EARLIER_ERA), (CHAT - 2**33, 7), (None, 7)])
def test_only_the_chats_own_export_keeps_its_ids(db, exported_as, id):
    import_messages(db, CHAT, exported_as, [message(7)])
    assert find(db) == [id]
