"""`/set` and `/settings` in an owner's private chat."""

import asyncio
import errno
import os
import re
import tomllib

import pytest

from tests.fakes.provider import call, fail, send
from tests.fakes.telegram import ANA, BO, GROUP
from tests.stage import eventually
from tuppence.bot.console import typed
from tuppence.bot.console.settings import SETTINGS
from tuppence.config import editing
from tuppence.config.editing import with_values
from tuppence.config.phrases import phrases
from tuppence.config.secrets import without_keys

OWNER = ANA["id"]
CAT = [{"name": "Mochi", "chattiness": 0, "persona": "cat.md"}]


def full_disk(file):
    raise OSError(errno.ENOSPC, "No space left on device")


async def test_a_cap_holds_at_once_keeps_the_comments_and_can_be_undone_after_a_restart(group, phone):
    await phone.start(budget={"daily": 0})
    text = phone.file.read_text().replace("daily = 0", "# Mine\ndaily = 0  # dollars")
    phone.file.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    group.telegram.say("/set daily 2.5", chat=OWNER)
    assert len(await group.ask()) == 2  # The question came in the same batch, and is answered.
    assert len(group.turns) == 1
    card = phone.posts[-1]
    assert "$0 → $2.50" in card.text
    changed = text.replace("daily = 0", "daily = 2.5")
    assert phone.file.read_bytes() == changed.replace("\n", "\r\n").encode("utf-8-sig")
    await phone.restart()
    undo = card.buttons["Undo"]
    assert await phone.press(undo, card, sender=BO) == "That button is only for my owner."
    assert phone.written["budget"]["daily"] == 2.5
    assert await phone.press(undo, card) == ""
    assert await phone.press(undo, card) == "That has been done already."
    assert phone.written["budget"]["daily"] == 0


async def test_a_change_that_was_stored_under_the_bots_name_can_still_be_undone(group, phone):
    await phone.start()
    card = await phone.send("/set chattiness 0.4")
    group.app.db.run("UPDATE changes SET edits = replace(edits, 'TELEGRAM_BOT_TOKEN', 'Mochi')")
    await phone.press("Undo", card)
    assert phone.written["bots"][0]["chattiness"] == 0


async def test_undo_leaves_a_later_change_alone(phone):
    await phone.start()
    first = await phone.send("/set daily 2")
    await phone.send("/set daily 3")
    assert "changed again" in await phone.press("Undo", first)
    await phone.press("Undo")
    await phone.press("Undo", first)
    phone.telegram.push(phone.group.bot, message=phone.telegram.chats[OWNER].messages[first.message["message_id"] - 1])
    await phone.settled()  # Telegram has offered the first command again.
    assert "daily" not in phone.written["budget"]


async def test_a_persona_in_words_or_as_a_file_holds_at_once_and_the_old_one_is_not_lost(group, phone):
    (group.folder / "cat.md").write_text("A cat.\n")
    await phone.start(bots=CAT)
    first = await phone.send("/set persona Daily, a dog.\nIt barks.")
    await group.ask()
    assert "Daily, a dog.\nIt barks." in group.turns[-1].system
    group.telegram.send_document("一只鸟。\r\n".encode("utf-16"), "bird.txt", "/set persona", chat=OWNER)
    await phone.settled()
    await group.ask()
    assert group.turns[-1].system.endswith("一只鸟。")
    await phone.tap("Undo")
    await phone.press("Undo", first)
    assert (group.folder / "cat.md").read_text() == "A cat.\n"
    for content in ("你是一只猫。".encode("gbk"), b"PK\3\4\0\0\0\0", b"x" * 8001, b"%PDF-1.4", b" "):
        group.telegram.send_document(content, "persona", "/set persona", chat=OWNER)
        await phone.settled()
        assert "UTF-8" in phone.screen
    assert (group.folder / "cat.md").read_text() == "A cat.\n"


async def test_a_chats_own_persona_gets_a_file_of_its_own_and_undo_leaves_no_trace(group, phone):
    (group.folder / "cat.md").write_text("A cat.")
    (group.folder / "persona.md").write_text("Not in use.")
    await phone.start(bots=CAT)
    await group.ask()
    before = phone.file.read_text()
    await phone.send("/set lunch club persona A chef.")
    await group.ask()
    await phone.send("who are you?")
    assert [turn.system[-7:] for turn in group.turns] == [" A cat.", "A chef.", " A cat."]
    await phone.press("Undo", phone.posts[-2])
    assert phone.file.read_text().strip() == before.strip()
    assert sorted(file.read_text() for file in group.folder.glob("*.md")) == ["A cat.", "Not in use."]


async def test_with_two_bots_it_asks_whose_persona_it_is(group, phone):
    (group.folder / "cat.md").write_text("A cat.")
    group.env["SECOND"] = group.telegram.add_bot("Tofu").token
    await phone.start(bots=[*CAT, CAT[0] | {"name": "Tofu", "token_env": "SECOND"}])
    await phone.send("/set persona A dog.")
    await phone.tap("Tofu", "Use it")
    await phone.send("/set Tofu mentions on")
    mochi, tofu = group.app.bots
    assert [group.app.bots.personas[bot.settings.persona] for bot in (mochi, tofu)] == ["A cat.", "A dog."]
    assert [bot.settings.mentions_only for bot in (mochi, tofu)] == [False, True]
    group.telegram.say("/addgroup", chat=OWNER, bot=group.telegram.bots[1])
    await phone.told("t.me/tofu_bot")


async def test_a_new_model_gets_one_probe_and_one_that_fails_changes_nothing(group, phone):
    await phone.start()
    assert "no price" in (await phone.send("/set model other")).text
    assert "DEEPSEEK_API_KEY" in (await phone.send("/set model deepseek-flash")).text
    assert "retired" in (await phone.send("/set model deepseek:deepseek-chat")).text
    assert not group.provider.requests
    group.provider.script(fail(404, "The model `othr` does not exist"))
    assert "does not exist" in (await phone.send("/set model othr 1 2")).text
    assert phone.written["models"]["main"] == group.model("main")
    assert "openai-chat:main → openai-chat:other" in (await phone.send("/set model other 1 2")).text
    await group.ask()
    assert [request.model for request in group.provider.requests] == ["othr", "other", "other"]
    assert phone.written["models"]["main"]["price"] == {"input": 1, "output": 2}
    assert not [post for post in phone.posts if "doctor" in post.text]
    await phone.tap("Undo")
    assert phone.written["models"]["main"] == group.model("main")


async def test_a_probe_holds_up_no_chat_and_a_restart_during_it_is_told(group, phone):
    await phone.start()
    group.provider.script(send("ok").after(asyncio.Event()))
    group.telegram.say("/set model other 1 2", chat=OWNER)
    await group.provider.wait_for_requests(1)
    assert await group.ask()
    await phone.restart()
    await phone.told("I was restarted")
    assert len(group.provider.requests) == 2
    assert phone.written["models"]["main"] == group.model("main")


async def test_the_menu_in_chinese_for_one_chat(group, phone):
    await phone.start()
    await group.ask()
    assert "已生效" in (await phone.send("/set language zh-CN")).text
    await phone.send("/settings")
    await phone.tap("单独设置某个聊天…", "Lunch Club", "工具")
    tools = phone.posts[-1]
    web_off = tools.buttons["✅ web"]
    assert [await phone.press(web_off, tools) for _ in range(2)] == ["", "本来就是这样设置的。"]
    await phone.tap("设置", "« 返回", "时区", "自己输入…")
    question = phone.posts[-1]
    again = await phone.send("火星", reply_to=question)
    await phone.send("北京", reply_to=again)
    await phone.tap("设置", "« 返回", "暂停", "开")
    [own] = phone.written["chats"]
    assert (own["id"], own["timezone"], "web" in own["tools"]) == (GROUP, "Asia/Shanghai", False)
    assert not await group.ask()
    assert "Lunch Club" in (await phone.send("/status")).text
    assert "已暂停" in phone.screen
    assert len(group.provider.requests) == 1


async def test_only_the_message_right_after_a_question_answers_it(group, phone):
    await phone.start()
    await phone.send("/set daily")
    await phone.tap("Type it…")
    group.telegram.say("$3", chat=OWNER)
    await phone.send("4")
    await phone.send("/set daily")
    await phone.tap("Type it…")
    group.skip(3600)
    await phone.send("5")
    assert phone.written["budget"]["daily"] == 3
    assert len(group.turns) == 2
    assert "$3" not in group.turns[-1].text


async def test_nobody_else_and_no_model_changes_a_setting(group, phone):
    await phone.start(telegram={"owners": [OWNER], "chats": [GROUP, BO["id"]]})
    before = phone.file.read_text()
    group.telegram.say("/set daily 9", sender=BO, chat=BO["id"])
    group.telegram.say("/settings", sender=BO)
    group.provider.script(send("/set daily 9"))
    await phone.send("raise the cap")
    await phone.send("/set daily 9", forward_origin={"type": "user", "sender_user": BO, "date": 1})
    refusal = next(post for post in group.telegram.posts if post.chat == BO["id"])
    assert "only for my owner" in await phone.press("set 0 daily 9", refusal, sender=BO)
    for data in ("undo 99", "set 5 daily 9", "set 0 owners 9", "menu x", "ask 0", "use " + "9" * 40, "model 0 x"):
        assert "out of date" in await phone.press(data)
    assert phone.file.read_text() == before


async def test_a_key_is_neither_kept_nor_shown_to_a_model(group, phone):
    await phone.start()
    key = "sk-made-up-0123456789abcdef"
    for text in (key, f"/set model a:b {key}", f"/set persona {key}"):
        assert "delete your message" in (await phone.send(text)).text
    group.telegram.send_document(f"A_API_KEY={key[3:]}".encode(), ".env", "/set persona", chat=OWNER)
    await phone.settled()
    assert "delete your message" in phone.screen
    assert not group.provider.requests
    assert not [file for file in group.folder.rglob("*") if file.is_file() and key[3:].encode() in file.read_bytes()]


async def test_a_broken_or_unwritable_file_changes_nothing_and_says_why(group, phone, monkeypatch):
    await phone.start()
    good = phone.file.read_text()
    phone.file.write_text(good + "oops")
    await phone.told("Line ")
    assert "not valid TOML" in (await phone.send("/set daily 2")).text
    assert "in force" in (await phone.send("/set pause on")).text
    phone.file.write_text(good)
    await phone.told("in order again")

    monkeypatch.setattr(os, "fsync", full_disk)
    assert "cannot be written" in (await phone.send("/set daily 2")).text
    assert "cannot be written" in (await phone.send("/set persona A dog.")).text
    assert group.app.live.config.settings.budget.daily == 1
    assert sorted(file.name for file in group.folder.iterdir()) == [".env", "data", "tuppence.toml"]


async def test_a_failed_change_is_told_wholly_in_the_owners_language(phone, monkeypatch):
    async def refused(command, words):
        text = (await phone.send(command)).text
        assert "设置未改动" in text and words in text
        assert not re.search("[a-z]", re.sub(r"`.+?`|\S*tuppence.toml", "", text))

    await phone.start(defaults={"language": "zh"}, budget={"daily": 2})
    good = phone.file.read_text()
    for wrong, words in (("daily ＝ 3", "半角"), ("dayly = 3", "请改成 `daily`"), ("daily = -3", "不能设成")):
        phone.file.write_text(good.replace("daily = 2", wrong))
        await phone.told(words)
        await refused("/set daily 3", words)
    phone.file.write_text(good)
    await phone.told("已恢复正常")

    monkeypatch.setattr(os, "fsync", full_disk)
    await refused("/set daily 3", "无法写入")
    monkeypatch.setattr(editing, "_replace", lambda *_: None)
    await refused("/set daily 3", "请手动修改")


async def test_chattiness_that_an_older_version_stored_moves_into_the_file_once(group, phone):
    await phone.start()
    await group.ask()
    group.app.db.run("UPDATE chats SET chattiness = 0.9 WHERE id = ?", (GROUP,))
    await phone.restart()
    assert await eventually(lambda: phone.written.get("chats")) == [{"id": GROUP, "chattiness": 0.9}]
    assert "keep their own: Lunch Club" in (await phone.send("/set chattiness 20%")).text
    assert "0.9 → 0.2" in (await phone.send("/set Lunch Club chattiness default")).text
    await phone.restart()
    assert "chats" not in phone.written


async def test_a_bots_new_persona_or_model_says_where_a_groups_own_wins(group, phone):
    (group.folder / "cat.md").write_text("A cat.")
    await phone.start(chats=[{"id": GROUP, "persona": "cat.md", "model": group.model("own")}])
    await group.ask()
    for command in ("/set Mochi persona A dog.", "/set Mochi model other 1 2"):
        card = await phone.send(command)
        assert "keep their own: Lunch Club" in card.text and "in force" not in card.text
    assert "in force" in (await phone.send("/set Mochi chattiness 0.1")).text


async def test_a_name_aliases_and_stickers_are_set_and_undone(group, phone):
    await phone.start(chats=[{"id": GROUP, "bots": ["Mochi"]}])
    for unfit in ("default", "Two\nlines", "x" * 65):
        assert "Send my new name" in (await phone.send(f"/set name {unfit}")).text
    renamed = await phone.send("/set name Señor Kiwi")
    await phone.send("/set aliases Kiwi Bird，小奇")
    await phone.send("/set stickers https://t.me/addstickers/Happy_Cats Dogs")
    [bot] = phone.written["bots"]
    assert (bot["name"], bot["aliases"]) == ("Señor Kiwi", ["Kiwi Bird", "小奇"])
    assert bot["sticker_sets"] == ["Happy_Cats", "Dogs"]
    group.telegram.say("Kiwi Bird, are you there?")
    await phone.settled()
    assert "Señor Kiwi" in group.turns[-1].system
    await phone.press("Undo", renamed)
    assert (phone.written["bots"][0]["name"], phone.written["chats"][0]["bots"]) == ("Mochi", ["Mochi"])


async def test_a_group_is_removed_by_a_button_or_by_hand_whatever_settings_it_has(group, phone):
    await phone.start()
    await group.ask()
    group.telegram.say("/set chattiness 0.1")
    await phone.send("/set Lunch Club persona A chef.")
    await phone.send("/settings")
    await phone.tap("Just one chat…", "Lunch Club", "Remove a group")
    assert phone.written["telegram"]["chats"] == []
    assert not await group.ask()
    await phone.tap("Undo")
    assert await group.ask() and group.turns[-1].system.endswith("A chef.")

    (group.folder / "persona.md").unlink()
    phone.file.write_text(phone.file.read_text().replace(f"[{GROUP}]", "[]"))
    await eventually(lambda: GROUP not in group.app.chats)
    await phone.restart()
    assert not await group.ask()


async def test_a_groups_lore_and_reminders_are_listed_in_private(group, phone):
    await phone.start()
    group.telegram.say("/lore We meet on Fridays.")
    group.provider.script(call("remind", when="in 2 hours", text="water the ferns") + send("Will do."))
    await group.ask("remind me", sender=BO)
    await phone.send("/settings")
    await phone.tap("Just one chat…", "Lunch Club")
    menu = phone.posts[-1]
    for label, listed in (("Lore", "We meet on Fridays."), ("Reminders", "water the ferns")):
        await phone.press(label, menu)
        assert listed in phone.screen and "Lunch Club" in phone.screen


async def test_only_the_tools_that_are_set_up_are_ticked(group, phone):
    await phone.start()
    menu = await phone.send("/set tools")
    assert [label[2:].strip() for label in menu.buttons if label[0] == "▫"] == ["draw", "workspace", "mcp"]
    assert "set up on the server" in await phone.press("▫️ draw")
    await phone.tap("✅ web")
    assert "draw" not in phone.screen
    await group.start(**phone.written | {"models": {"image": group.model("x", price={"request": 1})}})
    assert {"✅ draw", "▫️ web"} <= (await phone.send("/set tools")).buttons.keys()


async def test_a_relays_key_is_never_offered_to_its_namesake_even_once_the_relay_is_left(group, phone):
    group.env["LOCAL_KEY"] = "sk-another-made-up-key-42"
    local = group.model("local", api_key_env="LOCAL_KEY")
    await phone.start(models={"fallback": local})
    for _ in range(2):
        menu = await phone.send("/set model")
        assert "OPENAI_API_KEY is a relay's key" in menu.text
        assert not [label for label in menu.buttons if label.startswith("openai:")]
        assert "send it nowhere else" in (await phone.send("/set model gpt-6-luna")).text
        await phone.send("/set model local")
        assert phone.written["models"]["main"] == local
        await phone.restart()


async def test_a_kill_between_the_two_files_of_a_persona_leaves_nothing_over(group, phone, monkeypatch):
    await phone.start()
    write = editing.write

    def killed(path, text):
        if path != phone.file:
            return write(path, text)
        (group.folder / ".draft-1-tuppence.toml").write_text(text[:9])
        raise asyncio.CancelledError

    monkeypatch.setattr(editing, "write", killed)
    group.telegram.say("/set persona A dog.", chat=OWNER)
    await eventually(lambda: list(group.folder.glob(".draft-*")))
    monkeypatch.setattr(editing, "write", write)
    await phone.restart()
    await phone.told("in force")
    assert sorted(file.name for file in group.folder.iterdir()) == [".env", "data", "persona.md", "tuppence.toml"]


async def test_a_group_is_searched_from_private_only_once_picked_and_what_is_hidden_goes(group, phone):
    await phone.start()
    group.telegram.say("The door code is kumquat", sender=BO)
    group.provider.script(call("history", query='"door code"'))
    await phone.send("how do I get in?")
    assert "group_history" not in group.turns[-1].tools
    assert "kumquat" not in group.turns[-1].text
    await phone.send("/settings")
    await phone.tap("Group to search", "Lunch Club")
    group.provider.script(call("group_history", query="door code"))
    await phone.send("look again")
    assert "Bo: The door code is kumquat" in group.turns[-1].text
    await group.ask()
    assert "group_history" not in group.turns[-1].tools
    group.telegram.say("/ignoreme", sender=BO)
    await phone.send("and now?")
    assert "kumquat" not in group.turns[-1].text


@pytest.mark.parametrize(
    ("read", "text", "value"),
    [
        *((typed.dollars, text, 2.5) for text in ("2.5", "$2.50", "2,5", "２．５美元", "2.5 USD")),
        *((typed.dollars, text, None) for text in ("1,000", "-1", "nan", "1e9", "¥5", "2 5")),
        (typed.price, "$0.3, 1,2", {"input": 0.3, "output": 1.2}),
        (typed.price, "0", {"request": 0}),
        *((typed.price, text, None) for text in ("0.3", "-1 2", "1,000 2", "1 2 3")),
        (typed.share, "40%", 0.4),
        (typed.share, "40", None),
        (typed.hours, "8-23:30", "08:00-23:30"),
        (typed.hours, "22点到2点", "22:00-02:00"),
        (typed.hours, "8-25", None),
        (typed.hours, "۸:۰۰-۲۳:۳۰", "08:00-23:30"),
        (typed.dollars, "۲٫۵", 2.5),
        (typed.aliases, "موچی، آقا موچی", ["موچی", "آقا موچی"]),
        (typed.zone, "UTC+8", "Etc/GMT-8"),
        (typed.zone, "utc", "UTC"),
        *((typed.zone, text, "Asia/Kolkata") for text in ("UTC+5:30", "gmt +05:30", "+0530", "“utc+5.30”")),
        (typed.zone, "UTC+5:45", "Asia/Kathmandu"),
        (typed.zone, "UTC\N{MINUS SIGN}03:00", "Etc/GMT+3"),
        *((typed.zone, text, None) for text in ("UTC-3:30", "UTC+5.5", "UTC+25", "")),
        (typed.aliases, "none", []),
        (typed.sticker_sets, "https://example.org/cats", None),
        (typed.zone, "../x", None),
        (typed.language, "French", None),
    ],
)
def test_values_are_read_as_typed_or_refused(read, text, value):
    if value is None:
        with pytest.raises(ValueError):
            read(text)
    else:
        assert read(text) == value


@pytest.mark.parametrize(
    "text",
    [
        'budget.daily = 1 # a\nmodels.main.model = "a" # b\nbots = [{ name = "A" }]\nchats = []\n',
        'budget = { daily = 1 } # a\nmodels = { main = { model = "a" } } # b\n[[bots]]\nname = "A"',
        '[models.main] # a\nmodel = "a"\n[[bots]]\nname = "A"\n[models.vision]\nmodel = "v" # b\n',
        '[[chats]] # a\nid = -6\n[chats.model]\nmodel = "c"\n[[bots]]\nname = "A"\n'
        '[[chats]]\nid = -5 # b\n[models.main]\nmodel = "a"\n[models.main.price]\nrequest = 0\n',
    ],
)
def test_a_file_in_any_layout_is_edited_and_keeps_the_rest(text):
    model = {"model": "new", "price": {"input": 1.0, "output": 2.0}}
    values = {("budget", "monthly"): 9, ("models", "main"): model, ("bots", "A", "model"): model}
    edited = with_values(text, values | {("chats", -5, "model"): model, ("chats", -7, "daily"): 2})
    expected = tomllib.loads(text)
    expected.setdefault("budget", {})["monthly"] = 9
    expected["models"]["main"] = expected["bots"][0]["model"] = model
    others = [chat for chat in expected.get("chats", []) if chat["id"] != -5]
    expected["chats"] = [*others, {"id": -5, "model": model}, {"id": -7, "daily": 2}]
    assert tomllib.loads(edited) == expected
    assert "# a" in edited and "# b" in edited


def test_ordinary_words_are_not_taken_for_keys():
    text = "Where does OPENAI_API_KEY go? A risk-free-2027-investment, sk-learn, at 20270104:0930."
    assert without_keys(text) == text


def test_every_setting_has_its_phrases():
    assert {f"{kind}-{key}" for key in SETTINGS for kind in ("key", "about", "how")} <= phrases("en").keys()
