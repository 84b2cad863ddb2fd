"""`/set` and `/settings` in an owner's private chat."""

import asyncio
import re
import tomllib

import pytest

from tests.fakes.provider import call, fail, send
from tests.fakes.telegram import ANA, BO, GROUP
from tuppence.archive import chats
from tuppence.bot.console import typed
from tuppence.config import editing
from tuppence.config.phrases import phrases
from tuppence.config.secrets import without_keys
from tuppence.config.toml_values import with_values
from tuppence.core.errors import OwnerError

OWNER = ANA["id"]
CAT = [{"name": "Mochi", "chattiness": 0, "persona": "cat.md"}]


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

    def refuse(path, text):
        raise OwnerError(f"{path.name} cannot be written")

    monkeypatch.setattr(editing, "write", refuse)
    assert "cannot be written" in (await phone.send("/set daily 2")).text
    assert group.app.live.config.settings.budget.daily == 1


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

    def refuse(*_):
        raise OwnerError("it cannot be done")

    monkeypatch.setattr(editing, "write", refuse)
    await refused("/set daily 3", "无法写入")
    monkeypatch.setattr("tuppence.bot.console.editor.with_values", refuse)
    await refused("/set daily 3", "请手动修改")


async def test_chattiness_that_an_older_version_stored_gives_way_to_the_file(group, phone):
    await phone.start()
    await group.ask()
    chats.set_chattiness(group.app.db, GROUP, 0.9)
    assert "keep their own: Lunch Club" in (await phone.send("/set chattiness 20%")).text
    assert "0.9 → 0.2" in (await phone.send("/set Lunch Club chattiness default")).text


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
        (typed.share, "40%", 0.4),
        (typed.share, "40", None),
        (typed.hours, "8-23:30", "08:00-23:30"),
        (typed.hours, "22点到2点", "22:00-02:00"),
        (typed.hours, "8-25", None),
        (typed.zone, "UTC+8", "Etc/GMT-8"),
        (typed.zone, "utc", "UTC"),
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


def test_both_languages_have_every_phrase():
    assert phrases("zh").keys() == phrases("en").keys()
