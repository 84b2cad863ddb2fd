import html
import io
import re
from base64 import b64encode
from contextlib import closing

import httpx2
import pytest
from PIL import Image

from tests.fakes.provider import call, fail, raw_call, say, send, verdict
from tests.fakes.telegram import ANA, BO, GROUP
from tests.panel import made_up
from tests.stage import eventually
from tuppence.archive import charts
from tuppence.archive.database import Database, StorageError
from tuppence.config.files import load
from tuppence.owner.offline import virtual_time
from tuppence.owner.panel.pages import PAGES, render
from tuppence.owner.panel.server import application
from tuppence.services import forgetting
from tuppence.services.reports.money import money

TOKEN = "made-up-token"


def visitor(group, host="127.0.0.1:8722"):
    app = application(load(group.folder / "tuppence.toml"), TOKEN)
    return httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url=f"http://{host}", follow_redirects=True)


async def source(group, page, **choice):
    response = await visitor(group).get(f"/{page}", params={"token": TOKEN, **choice})
    assert response.status_code == 200, response.text
    return response.text.partition("<main>")[2]


async def read(group, page, **choice):
    """Its words, without the markup."""
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", await source(group, page, **choice))).split())


async def test_nothing_is_shown_without_the_token(group):
    group.configure()
    client = visitor(group)
    for path in ("/", "/turns", "/static/panel.css", "/?token=wrong", "/?token=", "/?token=é"):
        assert (await client.get(path)).status_code == 403
    assert (await client.get("/", headers={"Cookie": "tuppence-8722=wrong"})).status_code == 403


async def test_the_token_moves_from_the_address_to_a_cookie(group):
    group.configure()
    client = visitor(group)
    response = await client.get(f"/cache?token={TOKEN}&days=7")
    assert response.url == "http://127.0.0.1:8722/cache?days=7"
    assert {"HttpOnly", "SameSite=lax"} <= set(response.history[0].headers["set-cookie"].split("; "))
    assert response.headers["content-security-policy"].startswith("default-src 'none'")
    assert (await client.get("/turns")).status_code == 200
    assert (await client.post("/turns")).status_code == 405


async def test_another_host_name_is_refused_even_with_the_token(group):
    group.configure()
    assert (await visitor(group, "rebound.example").get(f"/?token={TOKEN}")).status_code == 400
    assert (await visitor(group, "localhost:9000").get(f"/?token={TOKEN}")).status_code == 200


@pytest.mark.parametrize("query", ["days=0", "days=31", "chat=1;DROP", f"call={2**63}", "before=x"])
async def test_a_bad_address_is_refused_by_name(group, query):
    group.configure()
    response = await visitor(group).get(f"/request?token={TOKEN}&{query}")
    assert response.status_code == 400 and query.partition("=")[0] in response.text


async def test_every_page_opens_before_the_first_run_and_creates_nothing(group):
    group.configure(budget={"daily": 0})
    for page in PAGES:
        assert 'class="empty"' in await source(group, page)
        assert 'class="empty"' in await source(group, page, chat=-5, bot=1, days=1)
    assert not (group.folder / "data").exists()
    assert (await visitor(group).get(f"/base?token={TOKEN}")).status_code == 404


async def test_the_command_needs_no_key_and_names_a_port_that_is_taken(group, open_panel):
    group.env = {}
    group.configure()
    link = httpx2.URL(await open_panel())
    async with httpx2.AsyncClient(trust_env=False, follow_redirects=True) as client:
        assert link.host == "127.0.0.1" and "of a $1.00 cap" in (await client.get(link)).text
    status, _, errors = await group.cli("panel", "--port", link.port)
    assert status == 1 and "choose another with --port" in errors


async def test_the_panel_cannot_write_and_the_bot_does_not_wait_for_it(group):
    await group.start()
    with charts.snapshot(group.folder / "data") as db:
        assert db.value("SELECT count(*) FROM turns") == 0
        assert await group.ask()
        assert db.value("SELECT count(*) FROM turns") == 0
        with pytest.raises(StorageError, match="readonly"):
            db.run("DELETE FROM turns")


async def test_spend_and_the_funnel_agree_with_what_happened(group):
    other = group.telegram.add_chat(title="Hikers")
    await group.start(telegram={"chats": [GROUP, other]})
    group.telegram.say("just talk", sender=BO)
    await group.ask("one")
    await group.ask("two")
    await group.ask("three", chat=other)
    [(everything,)] = group.rows("SELECT sum(dollars) FROM calls")
    [(theirs,)] = group.rows("SELECT sum(dollars) FROM calls WHERE chat = ?", other)
    page = await read(group, "spend")
    assert f"Today {money(everything)} of a $1.00 cap" in page and f"Reply {money(everything)}" in page
    assert f"Hikers {money(theirs)} of $0.50" in page
    assert "Messages heard 4 Decisions 3 Turns 3 Posts 3" in page and "I was mentioned. 3" in page
    page = await read(group, "spend", chat=other, days=1)
    assert f"Today {money(theirs)} of a $0.50 cap" in page and "Messages heard 1 Decisions 1 Turns 1 Posts 1" in page
    assert len(group.provider.requests) == 3


async def test_a_period_leaves_out_what_came_before_it(group):
    group.skip(-3 * 86400)
    await group.start()
    await group.ask("then")
    group.skip(3 * 86400)
    await group.ask("now")
    assert "Messages heard 1 Decisions 1 Turns 1 Posts 1" in await read(group, "spend", days=2)
    assert "Messages heard 2 Decisions 2 Turns 2 Posts 2" in await read(group, "spend", days=7)


async def test_each_miss_is_explained(group):
    await group.start(models={"main": {"cache_ttl": "5m"}})
    for pause in (0, 0, 600):
        group.skip(pause)
        group.provider.forget_cache()
        await group.ask()
    await group.start(bots=[{"name": "Renamed", "chattiness": 0}])
    await group.ask()
    each = (await read(group, "cache")).partition("Each miss")[2]
    assert re.search("persona or tools changed.*quiet for longer.*provider did not reuse.*first request", each)
    assert "epoch 2" in await read(group, "context")


@pytest.mark.parametrize("reported", [True, False])
async def test_a_hit_rate_is_marked_when_it_is_a_guess(group, reported):
    group.provider.reports_cache = reported
    await group.start()
    await group.ask("one")
    await group.ask("two")
    first, second = (request.bill.prompt for request in group.provider.requests)
    mark = "" if reported else "≈"
    assert f"Hit rate {mark}{first / (first + second):.1%}" in await read(group, "cache")
    assert f"in, {mark}{first / second:.1%} cached" in await read(group, "turns")


async def test_the_feed_shows_private_text_calls_and_failures(group):
    await group.start()
    script = fail(500), say("let me look") + call("history", query="lunch"), raw_call("send", "{oops"), send("Noon")
    group.provider.script(*script)
    await group.ask("lunch?")
    page = await read(group, "turns")
    assert re.search("lunch\\? private let me look history query: lunch result .*{oops.* send Noon", page)
    assert "Request 1 · transient" in page


async def test_every_request_of_the_epoch_is_shown_as_the_provider_got_it(group):
    await group.start()
    look_up, answer = raw_call("history", '{"query":"x"}'), raw_call("send", '{"text":"one"}')
    group.provider.script(say("hm") + look_up, answer, say("unheard"), send("two"))
    await group.ask("<b>first</b>\n  indented")
    await group.ask("second")
    links = sorted(map(int, re.findall(r"/request\?call=(\d+)", await source(group, "turns"))))
    for link, request in zip(links, group.provider.requests, strict=True):
        page = await source(group, "request", call=link)
        assert html.unescape("\n".join(re.findall('class="exact">\n(.*?)</pre>', page, re.DOTALL))) == request.text
        assert re.findall(r"<summary><pre>(\w+):", page) == request.tools
        parts = [int(part.replace(",", "")) for part in re.findall(r'"figure">≈([\d,]+)', page)]
        assert sum(parts) == pytest.approx(request.bill.prompt, abs=4)


async def test_a_request_shows_its_pictures(group):
    await group.start(media={"mode": "inline"}, models={"main": {"sees": True}})
    picture = io.BytesIO()
    Image.new("RGB", (64, 48), "teal").save(picture, "JPEG")
    group.telegram.send_photo(picture.getvalue(), caption="@mochi_bot what is this?")
    await group.settled()
    [sent] = group.provider.requests[-1].images
    assert f"base64,{b64encode(sent).decode()}" in await source(group, "request", call=1)


async def test_older_turns_are_a_link_away(group, monkeypatch):
    monkeypatch.setattr(charts, "PAGE", 2)
    await group.start()
    for _ in range(3):
        await group.ask()
    page = await source(group, "turns")
    assert re.findall('id="turn-(.)', page) == ["3", "2"] and 'href="/turns?before=2"' in page
    assert re.findall('id="turn-(.)', await source(group, "turns", before=2)) == ["1"]


async def test_a_turn_shows_the_reactions_to_its_posts(group):
    group.telegram.chats[GROUP].admins.add(group.bot.id)
    await group.start()
    [post] = await group.ask()
    for member in ANA, BO:
        group.telegram.react(post.message, "👍", sender=member)
    await group.ask("more")
    assert (await read(group, "turns")).count("👍 2") == 1


async def judged(group, text, probability):
    before = len(group.rows("SELECT 1 FROM verdicts"))
    group.provider.script(verdict(probability))
    message = group.telegram.say(text, sender=ANA)
    await eventually(lambda: len(group.rows("SELECT 1 FROM verdicts")) > before)
    await group.settled()
    return message


async def test_scores_are_counted_against_each_chattiness(group):
    await group.start(bots=[{"name": "Mochi", "chattiness": 0.55}], attention={"lull": "0.01s"})
    await judged(group, "does anyone know how long rice keeps?", 0.22)
    await judged(group, "can someone explain why bread rises?", 0.88)
    page = await read(group, "decider")
    assert "threshold 0.45 · chattiness 0.55" in page
    assert "0.10 0 0.0 a day 0.15 1 " in page and "0.75 1 1.0 a day 0.80 2 " in page
    assert re.search("why bread rises.* joined 0.88 .*rice keeps.* below threshold 0.22", page)


async def test_hidden_words_leave_every_page(group):
    await group.start(bots=[{"name": "Mochi", "chattiness": 0.55}], attention={"lull": "0.01s"})
    message = await judged(group, "does anyone know where I left my diary?", 0.9)
    [(request,)] = group.rows("SELECT max(id) FROM calls")

    async def showing():
        return [page for page in PAGES if "diary" in await read(group, page, call=request)]

    assert await showing() == ["turns", "decider", "request"]
    with closing(Database(group.folder / "data")) as db:
        forgetting.hide_messages(db, GROUP, [message["message_id"]], "a message was hidden")
    await group.ask()
    assert await showing() == []
    assert "not kept" in await read(group, "request", call=request)


def test_the_made_up_chats_of_the_manual_fill_every_page(tmp_path):
    virtual_time.run(made_up.live(tmp_path, days=0.05))
    settings = load(tmp_path / "tuppence.toml").settings
    with charts.snapshot(tmp_path / "data") as db:
        request = {"call": db.value("SELECT max(id) FROM calls WHERE epoch")}
        for page in PAGES:
            assert b'class="empty"' not in render(page, request, db, settings).body, page
