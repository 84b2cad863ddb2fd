import html
import io
import re
from base64 import b64encode
from contextlib import closing

import httpx2
import pytest
from PIL import Image
from tuppence.owner.panel.misses import KINDS

from tests.fakes.provider import call, fail, raw_call, say, send, verdict
from tests.fakes.telegram import ANA, BO, GROUP
from tests.panel import made_up
from tests.stage import eventually
from tuppence.archive import chats
from tuppence.archive.database import Database
from tuppence.archive.figures import charts
from tuppence.archive.ledger import CallPurpose
from tuppence.archive.opening import read_only
from tuppence.archive.turns import TurnCause, TurnEnding
from tuppence.config.files import load
from tuppence.models.types import Failure
from tuppence.owner.offline import virtual_time
from tuppence.owner.panel.pages import PAGES, render
from tuppence.owner.panel.server import application
from tuppence.owner.panel.wording import Words, words_of
from tuppence.services.privacy import forgetting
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
    for path in ("/", "/turns", "/static", "/?token=wrong", "/?token=", "/?token=é"):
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


@pytest.mark.parametrize(
    "query", ["days=0", "days=31", "chat=1;DROP", f"call={2**63}", "before=x", "day=9999-12-31", "search=" + "x" * 101]
)
async def test_a_bad_address_is_refused_by_name(group, query):
    group.configure()
    response = await visitor(group).get(f"/request?token={TOKEN}&{query}")
    assert response.status_code == 400 and query.partition("=")[0] in response.text


async def test_the_command_needs_no_key_and_names_a_port_that_is_taken(group, open_panel):
    group.env = {}
    group.configure()
    link = httpx2.URL(await open_panel())
    async with httpx2.AsyncClient(trust_env=False, follow_redirects=True) as client:
        assert link.host == "127.0.0.1" and "tuppence run" in (await client.get(link)).text
    status, _, errors = await group.cli("panel", "--port", link.port)
    assert status == 1 and "choose another with --port" in errors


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
    assert f"Today {money(everything)} of a $1.00 cap" in page and "Replies $" in page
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
    assert re.search("persona or tools changed.*quiet for longer.*did not use its cache.*first request", each)


@pytest.mark.parametrize("reported", [True, False])
async def test_a_hit_rate_is_marked_when_it_is_a_guess(group, reported):
    group.provider.reports_cache = reported
    await group.start()
    await group.ask("one")
    await group.ask("two")
    first, second = (request.bill.prompt for request in group.provider.requests)
    mark = "" if reported else "≈"
    assert f"Cache hit rate {mark}{first / (first + second):.1%}" in await read(group, "cache")
    assert f"in, {mark}{first / second:.1%} cached" in await read(group, "turns")


async def test_the_feed_shows_private_text_calls_and_failures(group):
    await group.start()
    script = fail(500), say("let me look") + call("history", query="lunch"), raw_call("send", "{oops"), send("Noon")
    group.provider.script(*script)
    await group.ask("lunch?")
    page = await read(group, "turns")
    assert re.search("lunch\\? private let me look history query: lunch result .*{oops.* send text: Noon", page)
    assert "Request 1 · The provider was busy" in page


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


@pytest.mark.parametrize(
    ("search", "found"),
    [("ПРИВЕТ", [1]), ("bo 野餐", [2]), ("ana 野餐", []), ("a*[b]?^%", [3]), ("*", [3]), ("_", [3, 2, 1]), ("'\0", [])],
)
async def test_a_search_takes_any_case_any_script_and_no_syntax(group, search, found):
    await group.start()
    await group.ask("привет")
    await group.ask("周六去野餐吗", sender=BO)
    await group.ask("a*[b]?^%")
    page = await source(group, "turns", search=search)
    assert [int(id) for id in re.findall('id="turn-(.)', page)] == found


async def test_a_turn_keeps_its_words_when_the_group_becomes_a_supergroup(group):
    old = group.telegram.add_chat(kind="basic")
    await group.start(telegram={"chats": [old]})
    group.provider.script(send("At noon"))
    await group.ask("lunch?", chat=old)
    group.telegram.migrate(old)
    await group.settled()
    assert "lunch? Mochi At noon" in await read(group, "turns", chat=old)


async def test_every_page_opens_for_a_chat_of_which_nothing_is_known(group):
    await group.start()
    await group.ask()
    group.configure(telegram={"chats": [GROUP, -7], "owners": [5]}, budget={"daily": 0})
    for page in PAGES:
        for chat in (-7, -8, 5):
            assert 'class="empty"' in await source(group, page, chat=chat, bot=1, days=1)
    assert (await visitor(group).get(f"/base?token={TOKEN}")).status_code == 404


def test_each_language_has_every_word_with_the_same_blanks_and_english_stands_in(monkeypatch):
    def blanks(language):
        words = {key: text for key, text in words_of(language).items() if not key.endswith("-one")}
        return {key: set(re.findall(r"{(\w+)", text)) for key, text in words.items()}

    assert blanks("zh") == blanks("en")
    kinds = {"purpose": CallPurpose, "failure": Failure, "cause": TurnCause, "outcome": TurnEnding}
    kinds |= {"miss": KINDS, "advice": KINDS}
    assert not {f"{kind}-{name}" for kind, names in kinds.items() for name in names} - words_of("en").keys()
    monkeypatch.delitem(words_of("zh"), "total")
    assert Words("zh")("total") == "Total"


@pytest.mark.parametrize("language", ["en", "zh"])
async def test_the_command_that_the_chattiness_page_gives_works_and_shows_at_once(group, language):
    await group.start(telegram={"owners": [ANA["id"]]}, defaults={"language": language})
    await group.ask()
    client = visitor(group)
    page = (await client.get(f"/decider?token={TOKEN}")).text
    group.telegram.say(re.search("<code>(/set .*?)</code>", page)[1], sender=ANA)
    await eventually(lambda: "0.4" in group.telegram.posts[-1].text)
    assert "<strong>0</strong>" in page and "<strong>0.4</strong>" in (await client.get("/decider")).text


async def test_notices_name_a_failing_model_a_pause_and_a_broken_file(group):
    await group.start()
    await group.ask()
    client = visitor(group)
    assert 'class="notice' not in (await client.get(f"/?token={TOKEN}")).text
    group.provider.respond = lambda request: fail(401, "Incorrect API key provided")
    group.telegram.say("@mochi_bot hello?")
    await eventually(lambda: group.rows("SELECT 1 FROM calls WHERE outcome = 'bad key'"))
    await group.stop()
    with closing(Database(group.folder / "data")) as db:
        chats.set_paused(db, GROUP, True)
    (group.folder / "tuppence.toml").write_text("[oops")
    notices = re.findall('class="notice .*', (await client.get("/cache")).text)
    assert re.search("has a mistake.*did not accept your key.*is paused in <bdi>Lunch Club", "".join(notices))


async def judged(group, text, probability):
    before = len(group.rows("SELECT 1 FROM verdicts"))
    group.provider.script(verdict(probability))
    message = group.telegram.say(text, sender=ANA)
    await eventually(lambda: len(group.rows("SELECT 1 FROM verdicts")) > before)
    await group.settled()
    return message


async def test_hidden_words_leave_every_page(group):
    await group.start(bots=[{"name": "Mochi", "chattiness": 0.55}], attention={"lull": "0.01s"})
    message = await judged(group, "does anyone know where I left my diary?", 0.9)
    [(request,)] = group.rows("SELECT max(id) FROM calls")

    async def showing():
        return [page for page in PAGES if "diary" in await read(group, page, call=request)]

    assert await showing() == ["day", "turns", "request", "decider"]
    with closing(Database(group.folder / "data")) as db:
        forgetting.hide_messages(db, GROUP, [message["message_id"]])
    await group.ask()
    assert await showing() == []
    assert "not kept" in await read(group, "request", call=request)


def test_the_made_up_chats_of_the_manual_fill_every_page(tmp_path):
    virtual_time.run(made_up.live(tmp_path, days=0.05))
    config = load(tmp_path / "tuppence.toml")
    with read_only(config.data) as db:
        [(call, day)] = db.rows("SELECT max(id), day FROM calls WHERE epoch")
    for page in PAGES:
        body = render(page, {"call": call, "day": day}, config).body
        assert b'class="empty"' not in body and b'class="problem"' not in body, page
