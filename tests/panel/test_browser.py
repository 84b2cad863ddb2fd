"""The panel as an owner uses it, in one Chromium that all these tests share."""

import asyncio
import gzip
import os
import re
import shutil
import socket
from contextlib import AsyncExitStack, closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from importlib import import_module
from pathlib import Path

import pytest
import pytest_asyncio
import uvicorn
from playwright.async_api import async_playwright, expect

from tests.fakes.provider import FakeProvider, call, fail, say, send, verdict
from tests.fakes.telegram import BO, GROUP, FakeTelegram, person
from tests.stage import Stage, eventually
from tuppence.archive.database import FILE_NAME, Database
from tuppence.archive.figures import charts
from tuppence.config.files import load
from tuppence.owner.panel.server import application
from tuppence.services.privacy import forgetting
from tuppence.services.reports.money import money

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [
    pytest.mark.asyncio(loop_scope="module"),
    pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="Chromium is not on PATH"),
]
expect.set_options(timeout=30_000)

TOKEN = "made-up-token"
FORMATS = ("openai-chat:local", "openai:gpt-6-luna", "anthropic:claude-haiku-5-5", "google:gemini-3.5-flash-lite")
PRICE = {"input": 2, "cache_read": 0.2, "cache_write": 2.5, "output": 8}
MARKUP = '"></title></pre></option><img class=planted src=x><b class=planted>' + "W" * 40
UNREADABLE = """() => {
    const box = (element) => element.getBoundingClientRect();
    const spilling = [...document.querySelectorAll("body *:not(option)")].filter((one) => box(one).right > innerWidth);
    const labels = [...document.querySelectorAll("svg text, .ticks span, nav a")];
    const collide = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    const colliding = labels.filter((one) => labels.some((other) => one !== other && collide(box(one), box(other))));
    const wrapped = [...document.querySelectorAll(".tile strong")].filter((one) => one.getClientRects().length > 1);
    const narrow = [...document.querySelectorAll("[name=chat]:is(select)")].filter((one) => box(one).width < 180);
    return [...spilling, ...colliding, ...wrapped, ...narrow, ...document.querySelectorAll(".planted")]
        .map((one) => one.outerHTML);
}"""


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def tab():
    assert CHROMIUM, "Chromium is not on PATH"
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        yield await browser.new_page()
        await browser.close()


@pytest_asyncio.fixture(loop_scope="module")
async def group(tmp_path):
    async with FakeTelegram() as telegram, FakeProvider() as provider:
        stage = Stage(tmp_path, telegram, provider)
        yield stage
        await stage.stop()


@pytest_asyncio.fixture(loop_scope="module")
async def panel(tab, group):
    """Serves the group's panel, and opens one of its addresses. An error in a script fails the test."""
    errors = []
    listener = socket.create_server(("127.0.0.1", 0))
    root = f"http://127.0.0.1:{listener.getsockname()[1]}"
    servers = []

    async def stop(server, serving):
        server.should_exit = True
        await serving

    async def go(address="", token=TOKEN):
        if not servers:
            app = application(load(group.folder / "tuppence.toml"), TOKEN)
            servers.append(uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none")))
            stack.push_async_callback(stop, servers[0], asyncio.create_task(servers[0].serve([listener])))
        await tab.goto(f"{root}/{address}{'&' if '?' in address else '?'}token={token}")
        return tab

    def note(error):
        errors.append(error)

    tab.on("pageerror", note)
    await tab.set_viewport_size({"width": 900, "height": 600})
    async with AsyncExitStack() as stack:
        yield go
    tab.remove_listener("pageerror", note)
    assert errors == []


async def follow(page, link):
    async with page.expect_navigation():
        await link.click()


async def amounts(page, selector):
    return [Decimal(text.rpartition("$")[2]) for text in await page.locator(selector).all_inner_texts()]


def dollars(bill):
    tokens = bill.prompt - bill.cached - bill.written, bill.cached, bill.written, bill.output
    return sum(count * rate for count, rate in zip(tokens, PRICE.values(), strict=True)) / 1e6


async def test_a_day_adds_up_and_a_miss_shows_its_extra_cost_in_every_providers_format(group, panel):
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
        await group.ask("three", chat=chat)
        bills[name] = [request.bill for request in group.provider.requests[-3:]]
    assert len({request.format for request in group.provider.requests}) == len(FORMATS)
    copy = "INSERT INTO calls (at, day, purpose, model, chat, dollars) SELECT at, day, ?, model, ?, ? FROM calls"
    group.app.db.run(f"{copy} LIMIT 1", ("image", next(iter(chats)), 0.04))
    group.app.db.run(f"{copy} LIMIT 1", ("doctor", None, 0.00123))

    page = await panel()
    await follow(page, page.locator(".chart svg a").nth(28))
    spent = {name: sum(map(dollars, each)) for name, each in bills.items()} | {"Not in any chat": 0.00123}
    spent[FORMATS[0]] += 0.04
    names = await page.locator("#by-chat bdi").all_inner_texts()
    by_chat = await amounts(page, "#by-chat td.figure")
    assert dict(zip(names, map(float, by_chat), strict=True)) == pytest.approx(spent, abs=2e-4)
    [total] = await amounts(page, "#by-chat .total")
    assert total == sum(by_chat) == sum(await amounts(page, "#by-purpose td.figure"))
    assert total == sum(await amounts(page, "#by-chat li"))
    purposes = await page.locator("#by-purpose td:first-child").all_inner_texts()
    assert set(purposes) == {"Replies", "Drawing pictures", "Setup checks"}
    colours = await page.locator("#by-purpose rect").evaluate_all("all => all.map(one => getComputedStyle(one).fill)")
    assert len(set(colours)) == 3

    await follow(page, page.get_by_role("link", name="Cache", exact=True))
    await expect(page.locator("#causes tr").first).to_contain_text(re.compile(r"did not use.*× 4\s+A few are normal"))
    for name, (first, missed, _) in bills.items():
        extra = first.prompt * (PRICE["cache_write" if missed.written else "input"] - PRICE["cache_read"]) / 1e6
        row = page.locator("#misses tr", has_text=name).first
        assert (await row.inner_text()).split()[-3:] == ["·", "Request", money(extra)]
        assert f"whole call cost {money(dollars(missed))}" in await row.inner_text()
        assert money(extra) != money(dollars(missed))


async def test_yesterdays_answer_is_found_by_date_or_by_words_and_can_be_read(group, panel, monkeypatch):
    monkeypatch.setattr(charts, "PAGE", 2)
    group.skip(-86400)
    await group.start()
    group.provider.script(send("By the duck pond"))
    await group.ask("where is the picnic?", sender=BO)
    group.skip(86400)
    forgetting.end_epochs(group.app.db, GROUP, "cheaper")
    for _ in range(2):
        await group.ask()
    card = re.compile(r"Bo\s*@mochi_bot where is the picnic\?\s*Mochi\s*By the duck pond")
    yesterday = datetime.now(UTC).date() - timedelta(days=1)
    page = await panel("turns")
    await expect(page.locator("#feed")).not_to_contain_text("picnic")
    for day, words in ((str(yesterday), ""), ("", "DUCK bo")):
        await page.get_by_label("Go to a day").fill(day)
        await page.get_by_label("Words or a name").fill(words)
        await follow(page, page.get_by_role("button", name="Find"))
        await expect(page.locator("#feed section")).to_contain_text(card)


async def test_a_chat_that_its_cap_has_stopped_is_named_at_the_top_until_the_cap_is_raised(group, panel):
    other = group.telegram.add_chat(title="Hikers")
    await group.start(telegram={"chats": [GROUP, other]}, chats=[{"id": other, "daily": 0.0001}])
    await group.ask()
    await group.ask(chat=other)
    assert not group.rows("SELECT 1 FROM calls WHERE chat = ?", other)
    page = await panel()
    await expect(page.locator(".notice.bad")).to_contain_text("stopped answering in Hikers")
    assert await page.locator("#caps tr", has_text="Hikers").locator("rect.bad").count() == 1
    await follow(page, page.get_by_role("link", name="Turns", exact=True))
    await expect(page.locator("#feed section").first).to_contain_text("This chat's daily cap had no room")
    group.configure(chats=[{"id": other, "daily": 0.4}])
    await page.reload()
    assert not await page.locator(".notice").count()


async def test_the_chattiness_is_the_one_that_is_set_and_the_posts_follow_the_real_rules(group, panel):
    await group.start(bots=[{"name": "Mochi", "chattiness": 0.55}], attention={"lull": "0.01s"})
    for number, probability in enumerate((0.88, 0.22, 0.77, 0.66, 0.6), 1):
        group.provider.script(verdict(probability))
        group.telegram.say(f"does anyone know why bread number {number} rises?")
        await eventually(lambda number=number: len(group.rows("SELECT 1 FROM verdicts")) == number)
        await group.settled()
        group.skip(130)
    assert len(group.telegram.posts) == 3  # After three remarks, 0.6 is no longer enough.
    page = await panel("decider")
    assert await page.locator(".tile strong").all_inner_texts() == ["0.55", "≈3.0", "3.0", "5"]
    assert "0.2 ≈1.0 0.3 ≈2.0" in " ".join((await page.inner_text("#levels")).split())
    await expect(page.locator("code").first).to_have_text("/set chattiness 0.4")
    group.configure(chats=[{"id": GROUP, "chattiness": 0.25}])
    await page.reload()
    assert (await page.locator(".tile strong").all_inner_texts())[:2] == ["0.25", "≈2.0"]


async def test_when_there_is_nothing_to_show_the_page_says_what_to_do_and_changes_nothing(group, panel):
    group.configure()
    page = await panel(token="wrong")
    await expect(page.locator(".problem")).to_contain_text("Open the whole link")
    await expect(page.locator("h1")).to_have_css("font-size", "20px")
    await panel("turns")
    await expect(page.locator(".problem")).to_contain_text("Start it with tuppence run")
    data = group.folder / "data"
    assert not data.exists()
    with closing(Database(data)) as db:
        db.run("INSERT INTO chats (id, arrivals) VALUES (?, 1)", (GROUP,))
        start = 4096 * (db.value("SELECT rootpage FROM sqlite_master WHERE name = 'spent'") - 1)
    whole = (data / FILE_NAME).read_bytes()
    older = gzip.decompress((Path(__file__).parents[1] / "archive/format_3.db.gz").read_bytes())
    for content, advice in ((older, "Restart the bot"), (whole[:start] + b"\xff" * 99 + whole[start + 99 :], "backup")):
        (data / FILE_NAME).write_bytes(content)
        await page.reload()
        await expect(page.locator(".problem")).to_contain_text(advice)
        assert (data / FILE_NAME).read_bytes() == content


async def test_selectors_figures_and_focus_agree(group, panel):
    forum = group.telegram.add_chat("forum", "Hikers")
    await group.start(telegram={"chats": [GROUP, forum]})
    topic = group.telegram.add_topic(forum)
    await group.ask(chat=forum, topic=topic)
    await group.ask(chat=forum)
    await group.ask()
    page = await panel()
    chat, replies = page.get_by_label("Chat", exact=True), page.locator(".tile").nth(2)
    await chat.focus()
    for shown in ("1 reply", "2 replies"):
        await page.keyboard.press("ArrowDown")
        await expect(replies).to_contain_text(shown)
        await expect(chat).to_be_focused()
    await page.go_back()
    await expect(replies).to_contain_text("1 reply")
    await expect(chat).to_have_value(str(GROUP))
    await page.wait_for_load_state()
    await page.go_back()
    await expect(replies).to_contain_text("3 replies")
    await expect(chat).to_have_value("0")

    await follow(page, page.get_by_role("link", name="Context"))
    await follow(page, page.get_by_role("link", name=f"topic {topic}"))
    await page.get_by_label("Period").select_option("7")
    await expect(page).to_have_url(re.compile("days=7"))
    await expect(page.locator("h2").first).to_contain_text(f"Hikers · topic {topic}")
    await chat.select_option(str(GROUP))
    await expect(page.locator("h2").first).to_contain_text("Lunch Club · Mochi")
    await follow(page, page.get_by_role("link", name="Spend"))
    await expect(replies).to_contain_text(re.compile("1 reply .* in 7 days"))
    await page.go_back()
    await expect(page.locator("h2").first).to_contain_text("Lunch Club · Mochi")
    await expect(chat).to_have_value(str(GROUP))


async def test_a_turn_stays_put_while_it_is_read_and_a_retried_one_is_explained(group, panel):
    await group.start()
    group.provider.script(fail(400, "This model's maximum context length is 900 tokens"), send("Noon"))
    await group.ask("lunch?")
    page = await panel("turns")
    await page.mouse.move(0, 0)
    await page.evaluate("document.activeElement.blur()")
    failed = page.locator("#turn-1")
    await expect(failed).to_contain_text(
        re.compile(r"lunch\?.*too long for the model.*tried this question again", re.S)
    )
    await expect(failed).not_to_contain_text("not kept")
    await group.ask("is this live?")
    await expect(page.locator("#feed")).to_contain_text("is this live?")

    await failed.locator("summary").first.click()
    place = await failed.bounding_box()
    await group.ask("one more")
    await expect(page.locator("#news")).to_be_visible()
    assert await failed.bounding_box() == place
    await follow(page, page.locator("#news"))
    await expect(page.locator("#feed section").first).to_be_in_viewport()
    await expect(page.locator("#feed section").first).to_contain_text("one more")
    await follow(page, failed.get_by_role("link", name="See its last try"))
    await expect(page.locator("#feed section").first).to_contain_text("Noon")


@pytest.mark.parametrize("language", ["en", "zh"])
async def test_on_a_phone_all_is_readable_in_the_owners_language_and_markup_stays_text(group, panel, language):
    chat, member = group.telegram.add_chat(title=MARKUP), person(666, MARKUP)
    settings = {"bots": [{"name": "Mochi"}], "attention": {"lull": "0.01s"}, "defaults": {"language": language}}
    await group.start(telegram={"chats": [chat]}, **settings)
    group.provider.script(verdict(0.9), say(MARKUP * 9) + call("history", query=MARKUP), send(MARKUP))
    group.telegram.say(f"does anyone know how this works? {MARKUP}", chat=chat, sender=member)
    await eventually(lambda: group.telegram.posts)
    await group.settled()
    group.app.db.run("UPDATE chats SET paused = 1")
    group.app.db.run("UPDATE calls SET fresh = 46422136 WHERE purpose = 'decider'")
    for address in ("spend", "day", "turns", "request?call=3", "cache", "context", "decider"):
        page = await panel(address)
        await page.evaluate("document.querySelectorAll('details').forEach((one) => (one.open = true))")
        for width in (320, 360):
            await page.set_viewport_size({"width": width, "height": 640})
            assert await page.evaluate(UNREADABLE) == [], (address, width)
        text = await page.inner_text("body")
        assert MARKUP in await page.inner_text("main") and "<code>" not in text, address
        if address == "spend":
            [(spent,)] = group.rows("SELECT sum(dollars) FROM calls")
            await expect(page.locator(".figures li")).to_contain_text(money(spent))
        if language == "zh" and address not in ("turns", "request?call=3"):  # Those quote the model's requests.
            ours = re.sub("|".join([re.escape(MARKUP), "does anyone.*"]), "", text)
            for code in await page.locator("code").all_inner_texts():
                ours = ours.replace(code, "")
            assert set(re.findall("[A-Za-z]+", ours)) <= {"tuppence", "toml", "token", "UTC", "Mochi"}, address
