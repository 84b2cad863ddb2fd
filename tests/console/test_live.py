"""Edits to the owner's files while the bot runs."""

import asyncio
import gc
import re
import tomllib
import weakref

import pytest

from tests.fakes.provider import fail, send
from tests.fakes.telegram import ANA, BO, GROUP
from tests.stage import KEY, eventually
from tuppence.config.editing import write
from tuppence.config.files import parse
from tuppence.config.mistakes import line_of
from tuppence.core.chat import Place
from tuppence.core.errors import OwnerError

OWNER = ANA["id"]


async def edit(group, **tables):
    running = group.app.live.config
    before = running.settings
    group.configure(**tables)
    await eventually(lambda: running.settings is not before)


async def test_an_edit_disturbs_neither_a_call_under_way_nor_the_epoch(group, phone):
    await phone.start()
    group.provider.script(send("Noon.").after(gate := asyncio.Event()))
    group.telegram.say("@mochi_bot lunch?")
    await group.provider.wait_for_requests(1)
    await edit(group, budget={"daily": 3}, defaults={"language": "zh"}, code={"memory_mb": 32})
    gate.set()
    await group.settled()
    await group.ask("and dinner?")
    assert [post.text for post in group.telegram.posts].count("Noon.") == 1
    assert group.rows("SELECT outcome, epoch FROM calls") == [("ok", 1), ("ok", 1)]
    assert group.app.live.caps.shared(GROUP, group.clock())[-1].dollars == 3
    await eventually(lambda: "花费" in str(group.bot.commands[None]))


async def test_a_persona_takes_effect_and_saving_it_in_another_encoding_changes_nothing(group, phone):
    persona = group.folder / "cat.md"
    persona.write_text("A cat.\nIt purrs.")
    await phone.start(bots=[{"name": "Mochi", "chattiness": 0, "persona": "cat.md"}])
    await group.ask()
    persona.write_text("A dog.\nIt barks.")
    await eventually(lambda: "dog" in group.app.bots.personas["cat.md"])
    await group.ask()
    assert "A dog.\nIt barks." in group.turns[-1].system
    persona.write_bytes("A dog.\r\nIt barks.\r\n".encode("utf-16"))
    await edit(group, budget={"daily": 3})
    await group.ask()
    assert group.rows("SELECT epoch FROM calls") == [(1,), (2,), (2,)]


async def test_a_new_key_answers_the_waiting_question_and_both_keys_stay_secret(group, phone):
    await phone.start()
    new_key = "sk-another-made-up-key-42"
    group.provider.respond = lambda request: (
        send("Back.") if new_key in str(request.headers) else fail(401, "Incorrect API key provided")
    )
    group.telegram.say("@mochi_bot there?")
    await phone.told("refuses its key")
    group.env["OPENAI_API_KEY"] = new_key
    await edit(group)
    await group.settled()
    assert group.telegram.posts[-1].text == "Back."
    assert group.app.live.config.secrets.redact(f"{KEY} {new_key}") == "[secret] [secret]"


async def test_a_broken_edit_changes_nothing_and_names_its_line(group, phone):
    await phone.start(budget={"daily": 2})
    file = group.folder / "tuppence.toml"
    good = file.read_text()
    line = good.splitlines().index("daily = 2") + 1
    for wrong, words in (("daily = $3", "not valid TOML"), ("dayly = 3", "write `daily`")):
        file.write_text(good.replace("daily = 2", wrong))
        [alert] = await phone.told(words)
        assert f"Line {line} " in alert.text
    file.write_text(good + '\n[web]\nengine = "brave"\n')  # It parses, but the tool cannot work.
    await phone.told("Brave has no price")
    assert await group.ask()
    assert group.app.live.config.settings.web.engine == "keyless"
    file.write_text(good)
    await phone.told("in order again")
    env = group.folder / ".env"
    env.write_text(env.read_text().replace("OPENAI_API_KEY=", '\nOPENAI_API_KEY="'))
    [alert] = await phone.told("Line 3 of .env")
    assert KEY not in alert.text
    assert await group.ask()


async def test_a_broken_edit_is_told_wholly_in_the_owners_language(group, phone):
    await phone.start(defaults={"language": "zh"}, budget={"daily": 2})
    good = phone.file.read_text()
    for wrong, words in (
        ("daily ＝ 3", "半角"),
        ("dayly = 3", "请改成 `daily`"),
        ('daily = "3"', "应该是数字"),
        ("daily = -3", "不能设成"),
        ('[web]\nengine = "brave"', "查看详情"),
    ):
        phone.file.write_text(good.replace("daily = 2", wrong))
        [alert] = await phone.told(words)
        assert not re.search("[a-z]", re.sub("`.+?`|tuppence.toml", "", alert.text))


async def test_what_needs_a_restart_says_so_and_the_rest_holds(group, phone):
    await phone.start()
    group.env["SECOND"] = group.telegram.add_bot("Tofu").token
    group.env["TELEGRAM_BOT_TOKEN"] += "x"
    bots = [*group.settings["bots"], {"name": "Tofu", "token_env": "SECOND"}]
    chats = [{"id": GROUP, "bots": ["Tofu"], "language": "zh"}]
    await edit(group, bots=bots, chats=chats, telegram={"sends_per_minute": 5})
    await phone.told("needs a restart of the bot: telegram.sends_per_minute, bots, TELEGRAM_BOT_TOKEN.")
    assert group.app.chats[GROUP].language == "zh"
    assert [bot.name for bot in group.app.chats.bots(GROUP)] == ["Mochi"]


async def test_a_changed_proxy_needs_a_restart_though_the_old_one_was_exported(group, phone, monkeypatch):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, "")
    group.env["NO_PROXY"] = "127.0.0.1,a.example"
    await phone.start()
    group.env["NO_PROXY"] = "127.0.0.1,b.example"
    group.configure()
    await phone.told("needs a restart of the bot: NO_PROXY")


async def test_a_chat_that_is_removed_during_a_turn_gets_nothing_more(group, phone):
    other = group.telegram.add_chat()
    await phone.start()
    group.provider.script(send("Too late.").after(gate := asyncio.Event()))
    group.telegram.say("@mochi_bot lunch?")
    await group.provider.wait_for_requests(1)
    await edit(group, telegram={"chats": [other]})
    gate.set()
    await eventually(lambda: group.app.is_idle)
    group.telegram.say("@mochi_bot hello", chat=other)
    await eventually(lambda: group.telegram.posts[-1].chat == other)
    assert GROUP not in {post.chat for post in group.telegram.posts}


async def test_no_part_of_the_bot_keeps_the_old_settings_or_models(group, phone):
    """If this fails, read the setting at each use, renew it in `Config.on_change`, or add it to RESTART_KEYS."""
    tables = {name: {} for name in type(parse(group.settings)).model_fields if name not in group.settings}
    await phone.start(**tables | {"chats": [], "mcp": []})
    await group.ask()
    settings = group.app.live.config.settings
    old = {name: weakref.ref(part) for name, part in settings if not isinstance(part, list) and name != "workspace"}
    old |= {"all": weakref.ref(settings), "model": weakref.ref(group.app.models.roster.main)}
    del settings
    await edit(group, models={"main": group.model("other")})
    await group.ask()
    gc.collect()
    assert not [name for name, part in old.items() if part()]


async def test_an_owner_is_served_in_private_unlisted_and_halves_no_share(group, phone):
    await phone.start(budget={"daily": 2})
    group.telegram.say("hello", chat=BO["id"], sender=BO)
    group.telegram.say("hello", chat=OWNER)
    await group.settled()
    assert len(group.turns) == 1
    assert group.telegram.posts[-1].chat == OWNER
    for listed in ([GROUP], [GROUP, OWNER]):
        await edit(group, telegram={"chats": listed}, turn={"calls": len(listed)})
        assert group.app.live.caps.shared(GROUP, group.clock())[-1].dollars == 2


async def test_each_character_has_its_own_model_and_ears_and_knows_the_others(group, phone):
    group.env["SECOND"] = group.telegram.add_bot("Tofu").token
    tofu = {"name": "Tofu", "token_env": "SECOND", "model": group.model("tofu"), "mentions_only": True}
    await phone.start(bots=[*group.settings["bots"], tofu])
    for text in ("Tofu, are you there?", "Mochi, are you?", "@tofu_bot and now?"):
        group.telegram.say(text)
        await group.settled()
    group.telegram.say("just us", chat=OWNER)
    await group.settled()
    mochi, tofu, alone = group.turns
    assert (mochi.model, tofu.model) == ("main", "tofu")
    assert mochi.system.endswith("Other characters here: Tofu.")
    assert tofu.system.endswith("Other characters here: Mochi.")
    assert "Other characters" not in alone.system
    assert not bool(group.app.chats.listeners(Place(GROUP)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_written_back_as_it_was_saved(tmp_path, encoding):
    file = tmp_path / "tuppence.toml"
    file.write_bytes("# 猫\r\na = 1\r\n".encode(encoding))
    write(file, "# 猫\na = 2\n")
    assert file.read_bytes() == "# 猫\r\na = 2\r\n".encode(encoding)


def test_no_line_is_named_where_it_would_be_a_guess():
    assert line_of("two entries have the same `bots.name`", FILE) is None
    assert line_of("`persona` names a.md, which is not a file", FILE) is None


FILE = """# mine
[telegram]
chats = [
  -5,
  -6,
]
[models.main]
model = "a:b"
[[bots]]
name = "A"
[[bots]]
name = "B"
token_env = "B"
chattiness = 0.5
[[chats]]
id = -5
daily = 1
"""


@pytest.mark.parametrize(
    ("right", "wrong", "line"),
    [("-6", '"-6"', 5), ("0.5", "5", 14), ("daily", "dayly", 17), ('name = "B"', "", 13), ('"a:b"', "4", 8)],
)
def test_the_line_of_a_wrong_value_is_found(right, wrong, line):
    text = FILE.replace(right, wrong)
    with pytest.raises(OwnerError) as problem:
        parse(tomllib.loads(text))
    assert line_of(str(problem.value), text) == line
