"""Vectors follow the archive, and add to the ranking. Here a vector is random, by a text's last word."""

import random
from datetime import UTC, datetime

import pytest

from tests.archive.talk import BO, CHAT, DATE, OTHER_CHAT, message, say
from tuppence.archive.erasing import hiding
from tuppence.archive.searching import vectors
from tuppence.archive.searching.recall import recall
from tuppence.archive.searching.search import Query
from tuppence.archive.searching.vectors import Meaning
from tuppence.archive.talk.importing import import_messages
from tuppence.services.privacy import forgetting


def embedding(text, size=100):
    dice = random.Random(text.split()[-1])
    return [dice.gauss(0, 1) for _ in range(size)]


def embed_all(db, model="m", size=100):
    """Returns the texts that it had to embed."""
    sent = []
    for where in vectors.unfinished(db, model, [CHAT, OTHER_CHAT]):
        texts = vectors.missing(db, model, where.stretch).values()
        vectors.store(db, model, where, {text: vectors.packed(embedding(text, size)) for text in texts})
        sent += texts
    return sent


def nearest(db, word, *, model="m", size=100, known=()):
    given = datetime.now(UTC), Meaning(model, embedding(word, size))
    return [each.id for each in recall(db, Query(CHAT, "unheard of", without=frozenset(known)), 1, *given).messages]


@pytest.fixture
def talk(db):
    import_messages(db, CHAT, CHAT, (message(id, f"w{id}") for id in range(1, 600)))


@pytest.mark.parametrize("size", [100, 1536])
def test_the_nearest_message_is_found_with_no_word_in_common(db, talk, monkeypatch, size):
    monkeypatch.setattr(vectors, "NEAREST", 40)
    say(db, 700, "w300", chat=OTHER_CHAT)
    embed_all(db, size=size)
    assert [nearest(db, f"w{id}", size=size) for id in (1, 300, 599)] == [[1], [300], [599]]
    assert nearest(db, "w300", size=size, known={300}) != [300]


def test_only_what_is_new_or_changed_is_embedded_again(db, talk):
    assert len(embed_all(db)) == 599
    assert vectors.unfinished(db, "m", [CHAT]) == []
    say(db, 5, "changed", edited=DATE + 999)
    say(db, 600, "new")
    assert embed_all(db) == ["Ana: new", "Ana: changed"]
    assert (nearest(db, "changed"), nearest(db, "w6")) == ([5], [6])


def test_another_models_vectors_are_not_compared_but_replaced(db, talk):
    embed_all(db)
    assert nearest(db, "w7", model="other") == nearest(db, "w7", size=300) == []
    assert len(embed_all(db, "other", 300)) == 599
    assert nearest(db, "w7", model="other", size=300) == [7]


def test_what_no_model_may_see_is_neither_sent_nor_found(db):
    say(db, 1, "early", BO)
    embed_all(db)
    forgetting.ignore_member(db, CHAT, BO.id)
    say(db, 2, "late", BO)
    say(db, 3, "rude")
    forgetting.hide_messages(db, CHAT, [3])
    assert (embed_all(db), nearest(db, "early")) == ([], [])
    hiding.stop_ignoring(db, CHAT, BO.id, hiding.Cause.OWN_WISH)
    assert (embed_all(db), nearest(db, "early")) == (["Bo Li: late"], [1])


async def test_a_purge_leaves_no_byte_of_an_erased_messages_vector(db):
    for id in random.Random(1).sample(range(1, 20_000), 60):  # Small rows out of order, which SQLite moves about.
        say(db, id, f"w{id}", BO)
        embed_all(db)
    ids = [id for (id,) in db.rows("SELECT id FROM messages")]

    def left():
        stored = b"".join(path.read_bytes() for path in db.folder.glob("vectors.db*"))
        packed = {id: vectors.packed(embedding(f"w{id}")) for id in ids}
        return [id for id in ids if packed[id][:40] in stored]

    assert left() == ids
    db.run("DELETE FROM messages WHERE id % 2")
    await vectors.FILE.purge(db)
    assert left() == [id for id in ids if id % 2 == 0]


def test_a_vector_that_arrives_after_its_message_was_erased_is_not_stored(db):
    say(db, 1, "secret")
    (where,) = vectors.unfinished(db, "m", [CHAT])
    (text,) = vectors.missing(db, "m", where.stretch).values()
    db.run("DELETE FROM messages")
    vector = vectors.packed(embedding(text))
    vectors.store(db, "m", where, {text: vector})
    assert vector not in (db.folder / "vectors.db").read_bytes()


def test_a_damaged_file_is_replaced_and_meanwhile_words_are_searched(db, talk):
    embed_all(db)
    with (db.folder / "vectors.db").open("r+b") as file:
        file.seek(4096)
        file.write(bytes(4096))
    given = datetime.now(UTC), Meaning("m", embedding("w7"))
    assert recall(db, Query(CHAT, "w9"), 1, *given).messages[0].id == 9
    assert len(embed_all(db)) == 599
