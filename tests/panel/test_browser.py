"""What only a browser can show: the script and the layout. All these tests share one Chromium."""

import asyncio
import os
import re
import shutil
import socket
from contextlib import AsyncExitStack
from itertools import product

import pytest
import pytest_asyncio
import uvicorn
from playwright.async_api import async_playwright, expect

from tests.fakes.provider import FakeProvider, call, say, send, verdict
from tests.fakes.telegram import GROUP, FakeTelegram, person
from tests.stage import Stage, eventually
from tuppence.config.files import load
from tuppence.owner.panel.pages import PAGES
from tuppence.owner.panel.server import application

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [
    pytest.mark.asyncio(loop_scope="module"),
    pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="Chromium is not on PATH"),
]
expect.set_options(timeout=30_000)

TOKEN = "made-up-token"
MARKUP = '"></title></pre></option><img class=planted src=x><b class=planted>' + "W" * 40
UNREADABLE = """() => {
    const box = (element) => element.getBoundingClientRect();
    const spilling = [...document.querySelectorAll("body *:not(option)")].filter((one) => box(one).right > innerWidth);
    const labels = [...document.querySelectorAll("figure span, figure b, nav a")];
    const collide = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    const colliding = labels.filter((one) => labels.some((other) => one !== other && collide(box(one), box(other))));
    const wrapped = [...document.querySelectorAll(".tile strong")].filter((one) => one.getClientRects().length > 1);
    const narrow = [...document.querySelectorAll("#chat")].filter((one) => box(one).width < 180);
    return [...spilling, ...colliding, ...wrapped, ...narrow, ...document.querySelectorAll(".planted")]
        .map((one) => one.outerHTML);
}"""


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def tab():
    assert CHROMIUM, "Chromium is not on PATH"
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])
        page = await browser.new_page()
        await page.clock.install()  # So that no test waits for the feed's next look.
        yield page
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

    async def go(address=""):
        if not servers:
            app = application(load(group.folder / "tuppence.toml"), TOKEN)
            servers.append(uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none")))
            stack.push_async_callback(stop, servers[0], asyncio.create_task(servers[0].serve([listener])))
        await tab.goto(f"{root}/{address}{'&' if '?' in address else '?'}token={TOKEN}")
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


async def test_choices_keep_the_focus_the_typed_search_and_the_open_card_also_after_back(group, panel):
    other = group.telegram.add_chat(title="Hikers")
    await group.start(telegram={"chats": [GROUP, other]})
    await group.ask("boots?", chat=other)
    await group.ask("a map?", chat=other)
    await group.ask("boots for lunch?")
    page = await panel("spend?period=7")
    chat, replies = page.get_by_label("Chat", exact=True), page.locator(".tile").nth(2)
    await chat.focus()
    for shown in ("1 reply", "2 replies"):
        async with page.expect_navigation():
            await page.keyboard.press("ArrowDown")
        await expect(replies).to_contain_text(re.compile(f"{shown} .*7 days"))
        await expect(chat).to_be_focused()
    await page.go_back()
    await expect(replies).to_contain_text("1 reply")
    await expect(chat).to_have_value(str(GROUP))

    await follow(page, page.get_by_role("link", name="Turns", exact=True))
    search, cards = page.get_by_label("Words or a name"), page.locator("section")
    await search.fill("boots")
    async with page.expect_navigation():
        await chat.select_option(str(other))
    await expect(search).to_have_value("boots")
    await expect(cards).to_contain_text("boots?")
    await search.fill("boots and more")
    await cards.locator("summary").click()
    request = cards.get_by_role("link", name="Request 1")
    await follow(page, request)
    await expect(page.locator("#whole-request")).to_contain_text("boots?")
    await page.go_back()
    await expect(request).to_be_visible()
    await expect(search).to_have_value("boots and more")
    await expect(chat).to_have_value(str(other))


async def test_new_turns_come_in_but_a_turn_stays_put_while_it_is_read(group, panel):
    await group.start()
    await group.ask("lunch?")
    page = await panel("turns")
    await page.mouse.move(0, 0)

    async def later(condition):
        await page.clock.fast_forward(2000)
        await condition

    await group.ask("is this live?")
    await later(expect(page.locator("main")).to_contain_text("is this live?"))
    read = page.locator("#turn-2")
    await read.locator("summary").click()
    place = await read.bounding_box()
    await group.ask("one more")
    await later(expect(page.locator("#news")).to_be_visible())
    assert await read.bounding_box() == place
    await follow(page, page.locator("#news"))
    await expect(page.locator("section").first).to_contain_text("one more")
    await page.context.clear_cookies()
    await later(expect(page.locator("#pulse")).to_contain_text("Not connected"))


async def test_on_a_phone_all_is_readable_in_the_owners_language_and_markup_stays_text(group, panel):
    chat, member = group.telegram.add_chat(title=MARKUP), person(666, MARKUP)
    await group.start(telegram={"chats": [chat]}, bots=[{"name": "Mochi"}], attention={"lull": "0.01s"})
    group.provider.script(verdict(0.9), say(MARKUP * 9) + call("history", query=MARKUP), send(MARKUP))
    group.telegram.say(f"does anyone know how this works? {MARKUP}", chat=chat, sender=member)
    await eventually(lambda: group.telegram.posts)
    await group.settled()
    group.app.db.run("UPDATE chats SET paused = 1")
    group.app.db.run("UPDATE calls SET fresh = 46422136 WHERE purpose = 'decider'")
    for language, address in product(("en", "zh"), PAGES):
        group.configure(defaults={"language": language})
        page = await panel(address)
        await page.set_viewport_size({"width": 320, "height": 640})
        await page.evaluate("document.querySelectorAll('details').forEach((one) => (one.open = true))")
        assert await page.evaluate(UNREADABLE) == [], (language, address)
        assert MARKUP in await page.inner_text("main"), address
        await page.evaluate("document.querySelectorAll('code, .passage').forEach((one) => one.remove())")
        ours = re.sub(f"{re.escape(MARKUP)}|does anyone.*", "", await page.inner_text("body"))
        assert "<" not in ours, address
        if language == "zh":
            names = {"tuppence", "toml", "token", "UTC", "Mochi", "openai", "chat", "local", "main"}
            assert set(re.findall("[A-Za-z]+", ours)) <= names, address
