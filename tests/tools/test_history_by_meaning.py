"""`history` with `[models.embedding]`. To the fake model, a physician is a doctor."""

import asyncio
from contextlib import closing

import pytest

from tests.archive.talk import BO, erase_member, message
from tests.exports.samples import chat, entry, write
from tests.fakes.provider import call, fail, say, send
from tests.fakes.provider_formats import Embeddings
from tests.fakes.telegram import GROUP, person
from tests.stage import eventually
from tuppence.archive.database import Database
from tuppence.archive.searching import side_file, vectors
from tuppence.archive.talk.importing import import_messages
from tuppence.bot.jobs import embeddings
from tuppence.services import models
from tuppence.services.privacy import forgetting

OWNER = 77


@pytest.fixture
def start(group, monkeypatch):
    """Starts the bot on a past of three stretches, none of which is in its context."""
    monkeypatch.setattr(side_file, "PAUSE", 0.01)
    monkeypatch.setattr(models, "RETRY_PAUSES", ())
    group.telegram.chats[GROUP].last_id = 1000

    async def start(respond=lambda request: None, price=0.02, **tables):
        await group.start()
        await group.ask()
        await group.stop()
        said = [message(id, f"w{id}", chat=GROUP) for id in range(1, 600, 10)]
        with closing(Database(group.folder / "data")) as db:
            import_messages(db, GROUP, GROUP, [*said, message(300, "doctor Okafor", BO, chat=GROUP)])
        group.provider.respond = lambda request: respond(request) if request.model == "embed" else talk(request)
        await group.start(models={"embedding": group.model("embed", price={"input": price})}, **tables)

    def talk(request):
        is_result = request.turns[-1].role == "tool"
        return send(f"answer {len(group.turns)}") if is_result else call("history", query=request.last.split()[-1])

    return start


async def caught_up(group):
    await eventually(lambda: not vectors.unfinished(group.app.db, "openai-chat:embed", [GROUP]))


def embedded(group):
    return [turn.text for request in group.provider.requests if request.model == "embed" for turn in request.turns]


async def look_up(group, word):
    await group.ask(word)
    return group.turns[-1].results[-1]


async def test_the_past_and_new_messages_are_embedded_once_and_found_by_meaning(group, start):
    await start()
    await caught_up(group)
    assert "doctor Okafor" in await look_up(group, "physician")
    await eventually(lambda: any("@mochi_bot physician" in text for text in embedded(group)))
    assert len(embedded(group)) == len(set(embedded(group)))
    assert group.rows("SELECT DISTINCT chat FROM calls WHERE purpose = 'embedding' AND dollars > 0") == [(GROUP,)]


async def test_while_the_model_is_down_words_are_searched_and_later_it_catches_up(group, start):
    await start(lambda request: fail(503))
    assert "doctor Okafor" in await look_up(group, "doctor")
    assert "doctor Okafor" in await look_up(group, "okafor")
    assert "okafor" not in embedded(group)  # It does not wait for the model again at once.
    group.provider.respond = lambda request: None
    await caught_up(group)


async def test_a_search_does_not_wait_long_for_the_model(group, start, monkeypatch):
    monkeypatch.setattr(embeddings, "QUERY_PATIENCE", 0.05)
    gate = asyncio.Event()
    await start(lambda request: say("").after(gate))
    assert "doctor Okafor" in await look_up(group, "doctor")
    gate.set()


@pytest.mark.parametrize("status", [400, 413, 500])
async def test_a_server_that_takes_ten_texts_and_refuses_one_embeds_all_the_rest(group, start, status):
    def respond(request):
        if len(request.turns) > 10 or "Ana: w321" in request.text:
            return fail(status, "Invalid input")
        accepted.update(turn.text for turn in request.turns)
        return None

    accepted = set()
    await start(respond)
    await eventually(lambda: len(vectors.unfinished(group.app.db, "openai-chat:embed", [GROUP])) == 1)
    assert {f"Ana: w{id}" for id in range(1, 600, 10)} - accepted == {"Ana: w321"}
    assert "doctor Okafor" in await look_up(group, "physician")
    await eventually(lambda: any("@mochi_bot physician" in text for text in accepted))
    alone = [each for each in group.provider.requests if [turn.text for turn in each.turns] == ["Ana: w321"]]
    assert len(alone) <= 3  # one call with its retries: it is not asked for in each round


async def test_a_dear_backlog_is_announced_and_leaves_half_the_cap_for_answers(group, start):
    group.telegram.say("/start", chat=OWNER, sender=person(OWNER, "Olga"))
    await start(price=1000, budget={"daily": 0.9, "per_member_hourly": 1}, telegram={"owners": [OWNER]})
    await eventually(lambda: any("will cost about $0." in post.text for post in group.telegram.posts))
    await eventually(lambda: "Bo Li: doctor Okafor" in embedded(group))
    assert "doctor Okafor" in await look_up(group, "doctor")
    [(spent,)] = group.rows("SELECT sum(dollars) FROM calls WHERE purpose = 'embedding'")
    assert spent <= 0.45 and "Ana: w1" not in embedded(group)


async def test_what_is_hidden_during_a_call_is_not_sent_in_the_next(group, start, monkeypatch):
    monkeypatch.setattr(embeddings, "BATCH", 3)

    def hide(request):
        if "Ana: w261" in request.text:
            forgetting.ignore_member(group.app.db, GROUP, BO.id)

    await start(hide)
    await caught_up(group)
    assert "Ana: w301" in embedded(group) and "Bo Li: doctor Okafor" not in embedded(group)


async def test_an_erasure_leaves_no_byte_of_a_vector(group, start):
    await start()
    await caught_up(group)
    vector = vectors.packed(Embeddings().vector("Bo Li: doctor Okafor"))

    def is_stored():
        stored = b"".join(file.read_bytes() for file in (group.folder / "data").glob("*.db*"))
        return vector[:64] in stored

    assert is_stored()
    await erase_member(group.app.db, GROUP, BO.id, group.clock())
    assert not is_stored()


async def test_an_import_states_what_embedding_will_cost(group):
    group.configure(models={"embedding": group.model("embed", price={"input": 100})})
    export = write(group.folder, chat(*(entry(id, "ten bytes.") for id in range(1, 101)), id=-GROUP - 10**12))
    _, printed, _ = await group.cli("import", export)
    assert "will embed 100 messages with openai-chat:embed, which will cost about $0.050." in printed
    assert not group.provider.requests
