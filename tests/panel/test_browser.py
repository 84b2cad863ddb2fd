import os
import shutil

import pytest
from playwright.async_api import async_playwright, expect

from tests.fakes.provider import call, say, send, verdict
from tests.fakes.telegram import person
from tests.stage import eventually

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = '"></title></pre></option><img class=planted src=x><b class=planted>' + "W" * 50
SPILLING = """[...document.querySelectorAll("body *:not(option)")]
    .filter((element) => element.getBoundingClientRect().right > innerWidth).map((element) => element.outerHTML)"""


@pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="Chromium is not on PATH")
async def test_on_a_phone_markup_stays_text_nothing_overflows_and_the_feed_is_live(group, open_panel):
    assert CHROMIUM, "Chromium is not on PATH"
    chat, member = group.telegram.add_chat(title=MARKUP), person(666, MARKUP)
    await group.start(telegram={"chats": [chat]}, bots=[{"name": "Mochi"}], attention={"lull": "0.01s"})
    group.provider.script(verdict(0.9), say(MARKUP * 9) + call("history", query=MARKUP), send(MARKUP))
    group.telegram.say(f"does anyone know how this works? {MARKUP}", chat=chat, sender=member)
    await eventually(lambda: group.telegram.posts)
    link = await open_panel()
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM)
        page, complaints = await browser.new_page(viewport={"width": 340, "height": 700}), []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        await page.goto(link)
        for name in ("Spend", "Cache", "Context", "Decider", "Turns", "Request 2"):
            async with page.expect_navigation():
                await page.get_by_role("link", name=name, exact=True).click()
            assert MARKUP in await page.inner_text("main"), name
            assert not await page.locator(".planted").count(), name
            assert await page.evaluate(SPILLING) == [], name
            assert await page.evaluate("document.documentElement.scrollWidth") == 340, name

        await page.go_back()
        await page.locator("summary").first.click()
        await group.ask("is this live?", chat=chat)
        await expect(page.locator("#feed")).to_contain_text("is this live?", timeout=30_000)
        assert await page.locator("details[open]").count() == 1
        assert not await page.locator(".planted").count()
        assert complaints == []
        await browser.close()
