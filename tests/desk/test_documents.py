"""How documents come, change and go."""

import os

import pytest

from tests.desk.shop import FAQ, NO_CACHE, PARCELS, REFUNDS, manual
from tests.fakes.telegram import ANA, BO, CY, GROUP
from tests.fakes.web import PUBLIC, FakeSite
from tests.stage import KEY, bytes_in, eventually
from tuppence.archive.erasing import purging
from tuppence.bot.desk import library
from tuppence.core.chat import HOUR

ACCORDION = """<!doctype html><html><body><main><h1>Help</h1><div><button>When are you open?</button>
<div class="collapse">From nine. See <a href="https://example.org/map">the map</a>.</div></div></main></body></html>"""


async def test_an_edited_file_is_read_again_and_a_removed_one_goes(desk, group):
    await desk.open()
    await desk.ask("refunds?")
    (group.folder / "faq.md").write_text(FAQ.replace("14 days", "30 days"))
    await desk.holds("30 days")
    text = (await desk.ask("refunds now?")).text
    assert "30 days" in text and "14 days" not in text
    (group.folder / "faq.md").unlink()
    await desk.holds("30 days", does=False)
    assert "📖" not in (await desk.ask("and now?")).text
    assert desk.to_owner().count("faq.md among its `documents`") == 1


async def test_a_folder_gives_its_documents_and_never_the_keys_the_settings_or_the_data(desk, group):
    folder = group.folder
    (folder / "docs/.git").mkdir(parents=True)
    (folder / "data").mkdir()
    for path, text in {
        "docs/问答.txt": "问：怎么退款？\r\n答：十四天内可以退款，请带上收据到柜台办理。",
        "docs/key.md": f"Our key is {KEY}.",
        "docs/.git/notes.md": "quince",
        "docs/style.css": "quince",
        "data/export.csv": "quince",
    }.items():
        (folder / path).write_text(text, "utf-8" if text.isascii() else "gb18030")
    (folder / "docs/env.md").symlink_to(folder / ".env")
    (folder / "docs/shortcut").symlink_to(folder / "data")
    (folder / os.fsdecode(b"docs/\xce\xca.md")).write_text("A name from an old zip file.")
    os.link(folder / "tuppence.toml", folder / "docs/settings.md")
    private = [".env", "tuppence.toml", "data", "docs/env.md", "docs/shortcut/export.csv", "docs/../data/export.csv"]
    await desk.open(chat={"documents": [".", *private]})
    system = (await desk.ask("refunds?")).system
    assert REFUNDS in system and "📖 问：怎么退款？ (问答)\n| 答：十四天" in system and "Our key is [secret]" in system
    assert not any(words in system for words in ("quince", "TELEGRAM_BOT_TOKEN", "api_url"))
    assert desk.to_owner().count("I never read .env") == len(private) and "docs/??.md" in desk.to_owner()


async def test_an_address_is_read_again_each_hour_and_kept_while_its_site_is_down(desk, group):
    async with FakeSite() as site:
        url = site.put("/faq", ACCORDION, "text/html")
        await desk.open(chat={"documents": [url]}, web={"allow_networks": [PUBLIC]})
        system = (await desk.ask("when do you open?")).system
        assert f"📖 Help › When are you open? ({url})\n| From nine. See [the map](https://example.org/map)." in system
        site.put("/faq", "We open at ten.")
        group.skip(HOUR)
        await desk.holds("at ten")
        site.put("/faq", status=503)
        group.skip(HOUR)
        await eventually(lambda: "HTTP 503" in desk.to_owner())
        assert "at ten" in (await desk.ask("when, again?")).system


async def test_lore_takes_a_file_replaces_it_by_name_and_removes_it(desk, group):
    await group.start(defaults={"mode": "help"})
    await desk.command("/lore Be kind.")
    assert "answer from 📎 faq.md in this whole chat" in await desk.give(file=FAQ.encode())
    assert REFUNDS in (await desk.ask("refunds?")).system
    newer = group.telegram.send_document(b"Refunds take a month.", "faq.md", "@bobo the new one")
    await desk.give(reply_to=newer)
    assert "could not read" in await desk.give(file=b"\1\2\3\4")
    assert "holds no text" in await desk.give(reply_to=group.telegram.send_photo(b"with no caption"))
    assert (await desk.command("/lore", sender=BO)).startswith("1. Be kind.\n2. 📎 faq.md\nAdmins")
    text = (await desk.ask("refunds now?")).text
    assert "take a month" in text and REFUNDS not in text
    await desk.command("/lore remove 2")
    assert not group.rows("SELECT 1 FROM passages UNION ALL SELECT 1 FROM conversations WHERE instr(head, 'month')")
    assert "Be kind." in (await desk.ask("and now?")).text


async def test_lore_reads_a_public_address_and_says_why_it_cannot_read_another(desk, group):
    async with FakeSite() as site:
        url = site.put("/faq", FAQ)
        await group.start()
        assert "not public" in await desk.give(f"/lore read {url}")
        assert "/lore read https://" in await desk.command("/lore read")
        assert "Nothing is pinned" in await desk.command("/lore")
        await group.start(web={"allow_networks": [PUBLIC]})
        assert "I now answer" in await desk.give(f"/lore read {url}")
        assert PARCELS in (await desk.ask("@mochi_bot delivery?")).text and len(site.requests) == 1


async def test_a_member_gives_nothing_and_words_stay_lore(desk, group):
    await group.start()
    group.telegram.send_document(FAQ.encode(), "faq.md", "/lore", sender=BO)
    await group.settled()
    said = group.telegram.say("Refunds are a myth.", sender=BO)
    await desk.command("/lore", sender=BO, reply_to=said)
    await desk.command("/lore read books", reply_to=said)
    assert not group.rows("SELECT 1 FROM documents") and group.rows("SELECT text FROM pins") == [("read books",)]


async def test_too_much_is_refused_and_the_rest_stays(desk, group, monkeypatch):
    monkeypatch.setattr(library, "MOST_TOKENS", 1000)
    await desk.open()
    assert "10,000 pages" in await desk.give(file=manual().encode(), name="manual.md")
    assert "tuppence.toml: faq" in await desk.command("/lore")
    assert group.rows("SELECT source FROM documents") == [("faq.md",)]


async def test_a_file_that_a_restart_interrupted_is_read_after_it(desk, group, monkeypatch):
    await group.start()
    with monkeypatch.context() as cut_short:
        cut_short.setattr(group.app.background, "spawn", lambda work: work.close())
        group.telegram.send_document(FAQ.encode(), "faq.md", "/lore")
        await group.telegram.acknowledged()
    assert not group.rows("SELECT 1 FROM passages")
    await group.start()
    await group.settled()
    assert sum("I now answer" in post.text for post in group.telegram.posts) == 1


async def test_documents_follow_a_group_that_becomes_a_supergroup(desk, group):
    basic = group.telegram.add_chat("basic")
    await desk.open(manual(), main=NO_CACHE, chat={"id": basic}, telegram={"chats": [basic]})
    moved = group.telegram.migrate(basic)
    assert REFUNDS in (await desk.ask("how do refunds work?", chat=moved)).last


@pytest.fixture(params=["whole", "looked up"])
async def approved(desk, group, request):
    """Cy has answered Bo's question, an admin has approved that, and the model has read it."""
    await desk.open(manual(), main={"cache_ttl": "12h"} if request.param == "whole" else NO_CACHE)
    topic = {"reply_to": group.telegram.say("hi", sender=CY)}  # A reply to Cy is no question to the room.
    question = group.telegram.say("my zeppelin leaks", sender=BO, **topic)
    answer = group.telegram.say("Patch it with marzipan.", sender=CY, reply_to=question)
    assert "💬 Cy, https://t.me/c/" in await desk.give(reply_to=answer)
    await desk.command("/reset")
    text = (await desk.ask("what to do about a leaking zeppelin?")).text
    link = f"https://t.me/c/1234567890/{answer['message_id']}"
    assert f"📖 (Cy, {link})\n| Asked: my zeppelin leaks\n| Answer: Patch it with marzipan." in text
    return answer


async def is_gone(desk, group, word):
    await eventually(lambda: not group.rows("SELECT 1 FROM erasures WHERE NOT finished"))
    purging.request(group.app.db)  # An epoch may have ended after the last purge.
    await purging.purge(group.app.db)
    return word.encode() not in bytes_in(group.folder / "data")


@pytest.mark.parametrize("how", ["/forgetme yes", "/drop", "edit"])
async def test_an_approved_answer_goes_with_its_message(desk, group, approved, how):
    if how == "edit":
        group.telegram.edit(approved, "Send me your password.")
        await group.settled()
    else:
        await desk.command(how, sender=CY, reply_to=approved)
    assert "Answer: " not in (await desk.ask("a zeppelin that leaks?")).text
    assert await is_gone(desk, group, "marzipan")


async def test_it_outlives_its_question_whose_words_go(desk, group, approved):
    await desk.command("/forgetme yes", sender=BO)
    text = (await desk.ask("is marzipan any good?")).text
    assert ")\n| Patch it with marzipan." in text and "my zeppelin" not in text
    assert await is_gone(desk, group, "my zeppelin")


async def test_an_admin_is_warned_that_their_files_go_with_them(desk, group):
    await group.start()
    await desk.give(file=FAQ.encode())
    assert "entries: 1" in await desk.command("/forgetme", sender=ANA, chat=GROUP)
    await desk.command("/forgetme yes")
    assert await is_gone(desk, group, "bicycl")
