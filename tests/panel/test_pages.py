import gzip
import html
import io
import re
from base64 import b64encode
from contextlib import closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from importlib import import_module
from pathlib import Path

import httpx2
import pytest
from PIL import Image

from tests.fakes.provider import call, fail, raw_call, say, send, verdict
from tests.fakes.telegram import ANA, BO, GROUP
from tests.panel import made_up
from tests.stage import eventually
from tuppence.archive.database import FILE_NAME, Database
from tuppence.archive.ledger import CallPurpose
from tuppence.archive.talk import chats
from tuppence.archive.work import endings
from tuppence.archive.work.conversations import Ending
from tuppence.archive.work.turns import TurnCause, TurnEnding
from tuppence.config.files import load
from tuppence.models.types import Failure
from tuppence.owner.offline import virtual_time
from tuppence.owner.panel.pages import PAGES, render
from tuppence.owner.panel.server import application
from tuppence.owner.panel.wording import Phrasebook, words_of
from tuppence.services.privacy import forgetting
from tuppence.services.reports.money import money

TOKEN = "made-up-token"
FORMATS = ("openai-chat:local", "openai:gpt-6-luna", "anthropic:claude-haiku-5-5", "google:gemini-3.5-flash-lite")
PRICE = {"input": 2, "cache_read": 0.2, "cache_write": 2.5, "output": 8}


def visitor(group, host="127.0.0.1:8722"):
    app = application(load(group.folder / "tuppence.toml"), TOKEN)
    return httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url=f"http://{host}", follow_redirects=True)


async def source(group, page, **choice):
    response = await visitor(group).get(f"/{page}", params={"token": TOKEN, **choice})
    assert response.status_code == 200, response.text
    return response.text.partition("</header>")[2]


async def read(group, page, **choice):
    """Its words, without the markup."""
    return words_in(await source(group, page, **choice))


def words_in(markup):
    inline = re.sub("</?(bdi|code)>", "", markup)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", inline)).split())


def card(page, id):
    return re.search(f'<section id="{id}".*?</section>', page, re.DOTALL)[0]


def rows(markup):
    """Each name with its figure."""
    found = re.findall(r'dir="auto">([^\n]*)</a>\s*<strong>(.*?)</strong>', markup)
    return {words_in(name): words_in(figure) for name, figure in found}


def turns_in(page):
    return [int(id) for id in re.findall(r'id="turn-(\d+)', page)]


async def notices(group, **choice):
    return [words_in(each) for each in re.findall('<p class="notice.*?</p>', await source(group, "cache", **choice))]


def days_ago(days):
    return datetime.now(UTC).date() - timedelta(days=days)


async def test_nothing_is_shown_without_the_token(group):
    group.configure()
    client = visitor(group)
    for path in ("/", "/turns", "/static", "/?token=wrong", "/?token=", "/?token=é"):
        assert (await client.get(path)).status_code == 403
    assert (await client.get("/", headers={"Cookie": "tuppence-8722=wrong"})).status_code == 403


async def test_the_token_moves_from_the_address_to_a_cookie(group):
    group.configure()
    client = visitor(group)
    response = await client.get(f"/cache?token={TOKEN}&period=7")
    assert response.url == "http://127.0.0.1:8722/cache?period=7"
    assert {"HttpOnly", "SameSite=lax"} <= set(response.history[0].headers["set-cookie"].split("; "))
    assert response.headers["content-security-policy"].startswith("default-src 'none'")
    assert (await client.get("/turns")).status_code == 200
    assert (await client.post("/turns")).status_code == 405


async def test_another_host_name_is_refused_even_with_the_token(group):
    group.configure()
    assert (await visitor(group, "rebound.example").get(f"/?token={TOKEN}")).status_code == 400
    assert (await visitor(group, "localhost:9000").get(f"/?token={TOKEN}")).status_code == 200


@pytest.mark.parametrize(
    "query",
    ["period=0", "period=31", "chat=1;DROP", f"call={2**63}", "before=x", "day=9999-12-31", "search=" + "x" * 101],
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
    assert re.search(
        "lunch\\? private let me look history query: lunch result .*{oops.* send text: Noon Request 1", page
    )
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
        passages = re.findall(r'"passage (\w+)".*?<pre dir="auto">\n(.*?)</pre>', page, re.DOTALL)
        assert html.unescape("\n".join(text for style, text in passages if style != "aside")) == request.text
        assert re.findall(r">tool</b>.*?\n(\w+): ", page, re.DOTALL) == request.tools
        parts = [int(part.replace(",", "")) for part in re.findall(r"<strong>≈([\d,]+) ·", page)]
        assert sum(parts) == pytest.approx(request.bill.prompt, abs=4)


async def test_a_request_shows_its_pictures_also_after_its_epoch(group):
    await group.start(media={"mode": "inline"}, models={"main": {"sees": True}})
    picture = io.BytesIO()
    Image.new("RGB", (64, 48), "teal").save(picture, "JPEG")
    group.telegram.send_photo(picture.getvalue(), caption="@mochi_bot what is this?")
    await group.settled()
    [sent] = group.provider.requests[-1].images
    page = await source(group, "request", call=1)
    assert f"base64,{b64encode(sent).decode()}" in page
    await group.ask("and now?")
    before = card(await source(group, "request", call=2), "whole-request")
    endings.end_epochs(group.app.db, GROUP, Ending.OWNER)
    assert card(await source(group, "request", call=2), "whole-request") == before


async def test_a_turn_shows_the_reactions_to_its_posts(group):
    group.telegram.chats[GROUP].admins.add(group.bot.id)
    await group.start()
    [post] = await group.ask()
    for member in ANA, BO:
        group.telegram.react(post.message, "👍", sender=member)
    await group.ask("more")
    assert (await read(group, "turns")).count("👍 2") == 1


async def test_a_turn_keeps_its_words_when_the_group_becomes_a_supergroup(group):
    old = group.telegram.add_chat(kind="basic")
    await group.start(telegram={"chats": [old]})
    group.provider.script(send("At noon"))
    await group.ask("lunch?", chat=old)
    group.telegram.migrate(old)
    await group.settled()
    assert "lunch? Mochi At noon" in await read(group, "turns", chat=old)


async def test_notices_name_a_stopped_bot_a_failing_model_a_pause_and_a_broken_file(group):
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
    notices = re.findall('class="notice.*', (await client.get("/cache")).text)
    assert re.search(
        "not running.*has a mistake.*did not accept your key.*is paused in <bdi>Lunch Club", "".join(notices)
    )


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

    assert await showing() == ["spend", "turns", "request", "chattiness"]
    with closing(Database(group.folder / "data")) as db:
        forgetting.hide_messages(db, GROUP, [message["message_id"]])
    await group.ask()
    assert await showing() == []
    assert "not kept" in await read(group, "request", call=request)


async def test_spend_and_the_posts_agree_with_what_happened(group):
    other = group.telegram.add_chat(title="Hikers")
    group.skip(-3 * 86400)
    await group.start(telegram={"chats": [GROUP, other]})
    await group.ask("then")
    group.skip(3 * 86400)
    group.telegram.say("just talk", sender=BO)
    await group.ask("one")
    await group.ask("two")
    await group.ask("three", chat=other)
    [(today,)] = group.rows("SELECT sum(dollars) FROM calls WHERE id > 1")
    [(theirs,)] = group.rows("SELECT sum(dollars) FROM calls WHERE chat = ?", other)
    page = await read(group, "spend")
    assert f"Today {money(today)} of a $1.00 cap" in page and f"Hikers {money(theirs)} of a $0.50 cap" in page
    assert f"Today {money(theirs)} of a $0.50 cap" in await read(group, "spend", chat=other)
    for choice, heard, asked in (
        ({}, 5, 4),
        ({"period": 2}, 4, 3),
        ({"period": str(days_ago(3))}, 1, 1),
        ({"chat": other}, 1, 1),
    ):
        shown = rows(await source(group, "chattiness", **choice))
        assert shown["Messages heard"] == str(heard)
        assert {shown[name] for name in ("Posts, asked for", "Turns", "I was mentioned.")} == {str(asked)}
    assert "a lower chattiness would change nothing" in await read(group, "chattiness")
    assert len(group.provider.requests) == 4


def dollars(bill):
    tokens = bill.prompt - bill.cached - bill.written, bill.cached, bill.written, bill.output
    return sum(count * rate for count, rate in zip(tokens, PRICE.values(), strict=True)) / 1e6


async def test_a_day_adds_up_and_a_miss_shows_its_extra_cost_in_every_providers_format(group):
    for library in ("openai", "anthropic", "google"):  # Or the first answer waits for all of them to load.
        import_module(f"pydantic_ai.models.{library}")
    chats = {group.telegram.add_chat(title=name): name for name in FORMATS}
    own = [{"id": chat, "model": group.model("", model=name, price=PRICE)} for chat, name in chats.items()]
    group.skip(-86400)
    await group.start(telegram={"chats": list(chats)}, chats=own, budget={"daily": 9, "per_member_hourly": 9})
    bills = {}
    for chat, name in chats.items():
        await group.ask("one " * 900, chat=chat)
        group.provider.forget_cache()
        await group.ask("two " * 900, chat=chat)
        bills[name] = [request.bill for request in group.provider.requests[-2:]]
    assert len({request.format for request in group.provider.requests}) == len(FORMATS)
    copy = "INSERT INTO calls (at, day, purpose, model, chat, dollars) SELECT at, day, ?, model, ?, ? FROM calls"
    group.app.db.run(f"{copy} LIMIT 1", ("image", next(iter(chats)), 0.04))
    group.app.db.run(f"{copy} LIMIT 1", ("doctor", None, 0.00123))

    page = await source(group, "spend", period=str(days_ago(1)))
    by_chat, by_purpose = (
        {name: Decimal(figure[1:]) for name, figure in rows(card(page, id)).items()} for id in ("by-chat", "by-purpose")
    )
    assert by_chat.pop("Total") == sum(by_chat.values()) == by_purpose.pop("Total") == sum(by_purpose.values())
    spent = {name: sum(map(dollars, each)) for name, each in bills.items()} | {"Not in any chat": 0.00123}
    spent[FORMATS[0]] += 0.04
    assert {name: float(amount) for name, amount in by_chat.items()} == pytest.approx(spent, abs=2e-5)
    assert set(by_purpose) == {"Replies", "Drawing pictures", "Setup checks"}

    page = await read(group, "cache")
    assert re.search(r"did not use its cache, though it could have. \S+ 4 times. A few are normal", page)
    for name, (first, missed) in bills.items():
        extra = first.prompt * (PRICE["cache_write" if missed.written else "input"] - PRICE["cache_read"]) / 1e6
        assert money(extra) != money(dollars(missed))
        row = re.escape(money(extra)), re.escape(f"{name} · the whole call cost {money(dollars(missed))}")
        assert re.search("could have. {} [^·]* · {}".format(*row), page)


async def test_a_day_of_the_chart_opens_with_the_same_amount_after_a_change_of_time_zone(group):
    await group.start()
    await group.ask()
    noon = datetime.now(UTC).replace(hour=12).timestamp() - 3 * 86400
    for hours, amount in ((-8, 0.1), (8, 0.2), (32, 0.4)):
        insert = (
            "INSERT INTO calls (at, day, purpose, model, dollars) VALUES (?1, date(?1, 'unixepoch'), 'task', '', ?2)"
        )
        group.app.db.run(insert, (noon + hours * 3600, amount))
    group.configure(defaults={"timezone": "Asia/Tokyo"})
    columns = re.findall(r'period=([\d-]+)"[^>]*title="[^"]*· (\$0\.\d\d)"', await source(group, "spend"))
    assert columns == [(str(days_ago(3)), "$0.10"), (str(days_ago(2)), "$0.20"), (str(days_ago(1)), "$0.40")]
    for day, amount in columns:
        assert rows(await source(group, "spend", period=day))["Total"] == f"{amount}00"


async def test_a_chat_that_its_cap_has_stopped_is_named_until_the_cap_is_raised(group):
    other = group.telegram.add_chat(title="Hikers")
    await group.start(telegram={"chats": [GROUP, other]})
    await group.ask(chat=other)
    [(spent,)] = group.rows("SELECT sum(dollars) FROM calls")
    await group.start(chats=[{"id": other, "daily": 1.4 * spent}])
    await group.ask(chat=other)
    assert "This chat's daily cap had no room" in await read(group, "turns")
    for cap, words in (
        (1.4 * spent, "stopped answering in Hikers"),
        (1.3 * spent, "stopped answering in Hikers"),
        (0, "Hikers is $0, which is too small"),
    ):
        group.configure(chats=[{"id": other, "daily": cap}])
        [notice] = await notices(group)
        assert words in notice
    assert re.search(r"Hikers \S+ of a \$0 cap: stopped", await read(group, "spend"))
    assert not await notices(group, chat=GROUP)
    group.configure(chats=[{"id": other, "daily": 0.4}])
    assert not await notices(group)


async def test_a_cap_that_never_had_room_for_an_answer_promises_nothing_for_tomorrow(group):
    await group.start(budget={"daily": 0.0001, "monthly": 5})
    await group.ask()
    [notice] = await notices(group)
    assert "too small for any answer" in notice and "Waiting will not help" in notice


@pytest.mark.parametrize(("scores", "advice"), [((0.88, 0.22, 0.77), "/set chattiness"), ((1, 0, 1), "yes or no")])
async def test_chattiness_counts_what_was_asked_for_and_what_was_not_and_says_what_would_help(group, scores, advice):
    await group.start(bots=[{"name": "Mochi", "chattiness": 0.55}], attention={"lull": "0.01s"})
    for number, probability in enumerate(scores):
        await judged(group, f"does anyone know why bread number {number} rises?", probability)
        group.skip(130)
    await group.ask()
    page = await source(group, "chattiness")
    shown = rows(page)
    assert [shown[name] for name in ("Posts, asked for", "Posts, not asked for", "Chances to speak")] == ["1", "2", "4"]
    assert shown["Ana: does anyone know why bread number 1 rises?"] == f"{scores[1]:.2f}"
    assert sum(map(int, rows(card(page, "scores")).values())) == 3
    help = words_in(card(page, "advice"))
    assert "Nobody asked for 2 of its 3 posts" in help and "/mode mentions" in help and advice in help


@pytest.mark.parametrize("language", ["en", "zh"])
async def test_the_chattiness_that_the_advice_gives_can_be_set_and_shows_at_once(group, language):
    await group.start(telegram={"owners": [ANA["id"]]}, defaults={"language": language})
    await group.ask()
    group.telegram.say(re.search("`(/set .*?)`", words_of(language)["try-chattiness"])[1], sender=ANA)
    await eventually(lambda: "0.3" in group.telegram.posts[-1].text)
    assert words_in(card(await source(group, "chattiness"), "posts-by-chat")).endswith(" 0.3")


async def test_turns_are_found_by_the_archives_own_search_by_name_by_day_and_page_by_page(group, monkeypatch):
    group.skip(-86400)
    await group.start()
    group.provider.script(send("By the duck pond"))
    await group.ask("привет, I don’t know the way")
    group.skip(86400)
    await group.ask("備份在哪里", sender=BO)
    await group.ask("the way I know")
    for search, found in {
        "ПРИВЕТ": [1],
        "don't": [1],
        "ducks": [1],
        "备份": [2],
        "bo": [2],
        "know way": [3, 1],
        '"know the way"': [1],
        "'\0*": [],
    }.items():
        assert turns_in(await source(group, "turns", search=search)) == found, search
    assert "know the way Mochi By the duck pond" in await read(group, "turns", day=str(days_ago(1)))
    assert turns_in(await source(group, "turns", day=str(days_ago(1)), search="way")) == [1]
    for module in ("viewing", "pages.turns"):
        monkeypatch.setattr(f"tuppence.owner.panel.{module}.PAGE", 1)
    page = await source(group, "turns", search="way")
    assert turns_in(page) == [3] and 'href="/turns?search=way&amp;before=3"' in page
    assert turns_in(await source(group, "turns", search="way", before=3)) == [1]


async def test_a_turn_that_failed_says_why_and_leads_to_the_next_try(group):
    await group.start()
    group.provider.script(fail(400, "This model's maximum context length is 900 tokens"))
    await group.ask("lunch?")
    failed = card(await source(group, "turns"), "turn-1")
    assert re.search(r"lunch\?.*too long for the model.*tried this question again", words_in(failed))
    assert "not kept" not in failed
    last_try = await source(group, "turns", before=re.search(r"before=(\d+)", failed)[1])
    assert turns_in(last_try)[0] == 2
    assert re.search("asked answered.*This question was tried before", words_in(card(last_try, "turn-2")))


async def test_the_request_page_opens_on_the_latest_and_leads_to_each_open_conversation(group):
    forum = group.telegram.add_chat("forum", "Hikers")
    await group.start(telegram={"chats": [GROUP, forum]})
    topic = group.telegram.add_topic(forum)
    await group.ask("in the topic " * 50, chat=forum, topic=topic)
    await group.ask(chat=forum)
    await group.ask()
    page = await source(group, "request")
    assert "Lunch Club · Mochi" in words_in(card(page, "sizes"))
    assert next(iter(rows(card(page, "open")))) == f"Hikers · topic {topic} · Mochi"
    assert "in the topic" in await read(group, "request", call=re.search(r"call=(\d+)", card(page, "open"))[1])


async def test_every_page_opens_for_a_chat_of_which_nothing_is_known(group):
    await group.start()
    await group.ask()
    group.configure(telegram={"chats": [GROUP, -7], "owners": [5]}, budget={"daily": 0})
    for page in PAGES:
        for chat in (-7, -8, 5):
            assert re.search("Nothing in this period|was found", await read(group, page, chat=chat, period=1))
    assert (await visitor(group).get(f"/base?token={TOKEN}")).status_code == 404


async def test_when_there_is_nothing_to_show_the_page_says_what_to_do_and_changes_nothing(group):
    async def advice(token=TOKEN):
        return words_in((await visitor(group).get(f"/?token={token}")).text)

    group.configure()
    assert "Open the whole link" in await advice("wrong")
    assert "Start it with tuppence run" in await advice()
    data = group.folder / "data"
    assert not data.exists()
    with closing(Database(data)) as db:
        start = db.value("PRAGMA page_size") * (db.value("SELECT rootpage FROM sqlite_master WHERE name = 'spent'") - 1)
    whole = (data / FILE_NAME).read_bytes()
    older = gzip.decompress((Path(__file__).parents[1] / "archive/format_3.db.gz").read_bytes())
    for content, words in ((older, "Restart the bot"), (whole[:start] + b"\xff" * 99 + whole[start + 99 :], "backup")):
        (data / FILE_NAME).write_bytes(content)
        assert words in await advice()
        assert (data / FILE_NAME).read_bytes() == content


def test_each_language_has_every_word_with_the_same_blanks_and_english_stands_in(monkeypatch):
    def blanks(language):
        words = {key: text for key, text in words_of(language).items() if not key.endswith("-one")}
        return {key: set(re.findall(r"{(\w+)", text)) for key, text in words.items()}

    assert blanks("zh") == blanks("en")
    kinds = {"part": CallPurpose, "failure": Failure, "cause": TurnCause, "outcome": TurnEnding}
    kinds |= {"miss": Ending, "advice": Ending}
    assert not {f"{kind}-{name}" for kind, names in kinds.items() for name in names} - words_of("en").keys()
    monkeypatch.delitem(words_of("zh"), "total")
    assert Phrasebook("zh")("total") == Phrasebook("fa")("total") == "Total"


def test_the_made_up_chats_of_the_manual_fill_every_page_with_no_word_missing(tmp_path):
    virtual_time.run(made_up.live(tmp_path, days=0.05))
    config = load(tmp_path / "tuppence.toml")
    for page in PAGES:
        body = render(page, {}, config).body.decode()
        assert 'class="empty"' not in body and 'class="problem"' not in body, page
        assert not re.findall(r">[a-z]+(?:-[a-z]+)+ ?<", body), page  # A key shows in place of missing words.
