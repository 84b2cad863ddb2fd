"""Files and links, from a member's message to what the main model is told."""

import re

import pytest

from tests.fakes.provider import call, say, send
from tests.fakes.web import PUBLIC, FakeSite, pdf
from tests.media.samples import animation, heic, picture, size_of
from tests.web.samples import bound, scan, slides, word, workbook
from tuppence.bot.tools.web import UNTRUSTED

WEB = {"allow_networks": [PUBLIC]}


@pytest.fixture
async def site():
    async with FakeSite() as site:
        yield site


async def result(group, tool, **arguments):
    """What the model is told when it makes this call."""
    replies = iter([call(tool, **arguments), send("Seen")])
    usual = group.provider.respond
    group.provider.respond = lambda request: next(replies) if "send" in request.tools else usual(request)
    await group.ask()
    group.provider.respond = usual
    return group.turns[-1].results[-1]


async def test_office_files_are_read_with_default_settings_and_a_script_can_add_up_a_sheet(group):
    await group.start()
    group.telegram.send_document(word("Bring a tent"), "plan.docx")
    group.telegram.send_document(slides("预算"), "talk.pptx")
    group.telegram.send_document(workbook(Paid=[["小明", number] for number in range(2000)]), "paid.xlsx")
    group.telegram.send_document("明天下午三点开会".encode("gbk"), "note.txt", mime="text/plain")
    group.telegram.send_document(bound(pdf("Pay"), password="sesame"), "pay.pdf", mime="application/pdf")
    assert await result(group, "look", line=1) == "Bring a tent"
    assert await result(group, "look", line=2) == "## Slide 1\n\n## 预算"
    script = "rows = (await look(3)).splitlines()[2:]\nprint(sum(int(row.split('|')[2]) for row in rows))"
    assert (await result(group, "code", script=script)).strip() == str(sum(range(2000)))
    assert await result(group, "look", line=4) == "明天下午三点开会"
    assert "locked with a password" in await result(group, "look", line=5)
    assert group.provider.requests == group.turns


async def test_pictures_sent_as_files_reach_the_vision_model(group, aides):
    await group.start()
    group.telegram.send_document(heic("blue"), "IMG_0001.HEIC")
    group.telegram.send_document(animation("red", "lime", "blue"), "lights.gif", mime="image/gif")
    assert await result(group, "look", line=1, question="What colour?") == "all blue"
    assert "all red then lime then blue" in group.turns[0].last
    assert aides.calls("eyes")[-1].last == "What colour?"


async def test_a_scan_is_read_in_one_call_that_the_asker_pays_for_and_reading_on_is_free(group, aides):
    await group.start()
    group.telegram.send_document(bound(pdf("Cover letter"), scan("red", "blue")), "lease.pdf", mime="application/pdf")
    aides.instead["eyes"] = say("The rent is 900. " * 450 + "Signed.")
    start = re.search(r"start=(\d+)", await result(group, "look", line=1))[1]
    assert re.search(r"Signed\.\n.*\n\[page 1]\n.*Cover letter", await result(group, "look", line=1, start=int(start)))
    [request] = aides.calls("eyes")
    assert aides.seen == ["red blue"] and max(size_of(request.images[0])) == 1536
    assert group.rows("SELECT member FROM calls WHERE purpose = 'vision'") == [(101,)]


async def test_with_no_model_that_sees_a_pdf_still_gives_its_text(group):
    await group.start()
    group.telegram.send_document(bound(scan("red"), pdf("Chapter one")), "book.pdf")
    told = await result(group, "look", line=1)
    assert "no model here can see" in told and told.endswith("Chapter one")


async def test_a_link_to_a_picture_or_a_scan_is_looked_at(group, aides, site):
    await group.start(web=WEB)
    photo = site.put("/photo", picture("lime"), "image/jpeg")
    letter = site.put("/letter", scan("blue"), "application/pdf")
    group.telegram.say(f"{photo} {letter}")
    assert await result(group, "web", url=photo, query="Is it green?") == f"{UNTRUSTED}\nall lime"
    assert aides.calls("eyes")[-1].last == "Is it green?"
    assert (await result(group, "web", url=letter)).startswith(f"{UNTRUSTED}\n[from the scanned pages]\nall blue")


async def test_with_media_off_no_link_is_looked_at(group, aides, site):
    await group.start(web=WEB, media={"mode": "off"})
    photo = site.put("/photo", picture(), "image/jpeg")
    group.telegram.say(photo)
    assert "turned off" in await result(group, "web", url=photo)
    assert not aides.calls("eyes")
