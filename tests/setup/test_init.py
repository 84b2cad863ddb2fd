import asyncio
import os
import re
import stat
import subprocess
import sys

import pytest

from tests.fakes.provider import fail, say, send
from tests.fakes.telegram import ANA, BO, GROUP
from tests.stage import KEY
from tuppence.config.files import load
from tuppence.core.errors import OwnerError
from tuppence.owner.cli import setup
from tuppence.owner.setup.ollama import address

IDS = ("--chat", GROUP, "--owner", ANA["id"])


@pytest.fixture
def api(group):
    return "--api-url", group.telegram.url


@pytest.fixture
def token(group, monkeypatch):
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", group.bot.token)


def files(group):
    return sorted(path.name for path in group.folder.iterdir())


def written(group):
    return load(group.folder / "tuppence.toml").settings


async def test_from_an_empty_folder_to_the_first_answer(group, terminal, api, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    telegram, group.provider.key = group.telegram, KEY
    init = terminal("init", *api, "--base-url", group.provider.url, "--price", "input=0.14,output=0.28")
    await init.answer("token", "12345:mistyped")
    await init.answer("token", group.bot.token)
    await init.answer("The model", "")
    await init.answer("DEEPSEEK_API_KEY", "sk-mistyped")
    await init.answer("refuses the key[\\s\\S]*DEEPSEEK_API_KEY", KEY)
    telegram.say(f"/start {await init.link('start')}", chat=ANA["id"])
    [offer] = await telegram.wait_for_posts(1)
    code = await init.link("startgroup")
    assert (offer.chat, f"?startgroup={code}&admin=manage_chat" in offer.text) == (ANA["id"], True)
    telegram.say(f"/start@mochi_bot {code}")
    question = telegram.say("@mochi_bot are you there?")
    await init.answer(r"at most \$0\.\d\d[\s\S]*Go ahead", "")
    assert await init.status() == 0
    assert len(group.provider.requests) == 1
    assert "English" in init.screen and "Asia/Tokyo, where it is" in init.screen
    assert group.bot.token not in init.screen and KEY not in init.screen
    assert files(group) == [".env", "persona.md", "tuppence.toml"]
    assert stat.S_IMODE((group.folder / ".env").stat().st_mode) == 0o600
    assert (written(group).telegram.chats, written(group).telegram.owners) == ([GROUP], [ANA["id"]])

    group.provider.script(send("Here I am."))
    terminal("run")
    await telegram.wait_for_posts(3, timeout=60)
    await group.settled()
    _, greeting, answer = telegram.posts
    assert (greeting.chat, "I'm Mochi" in greeting.text) == (GROUP, True)
    assert (answer.chat, answer.text, answer.reply_to) == (GROUP, "Here I am.", question["message_id"])


async def test_only_the_owner_with_the_right_codes_pairs_and_a_migration_is_followed(
    group, terminal, api, token, ollama
):
    telegram, group.bot.privacy = group.telegram, True
    ollama += [{"name": "nomic-embed-text"}, {"name": "qwen3:8b"}]
    init = terminal("init", *api)
    await init.answer("The model", "")
    first = await init.link("start")
    telegram.say("/start pair0123456789abcdef", chat=BO["id"], sender=BO)
    telegram.say(f"/start@mochi_bot {first}", sender=BO)  # not in private
    telegram.say(f"/start {first}", chat=ANA["id"])
    telegram.say(f"/start {first}", chat=BO["id"], sender=BO)  # too late
    second = await init.link("startgroup")
    telegram.say(f"/start@mochi_bot {second}", sender=BO)
    telegram.say(f"/start@mochi_bot {first}")
    telegram.say(f"/start {second}", chat=ANA["id"])  # not a group
    basic = telegram.add_chat("basic")
    telegram.say(f"/start@mochi_bot {second}", chat=basic)
    supergroup = telegram.migrate(basic)
    await init.shows("Go ahead")
    init.interrupt()
    assert await init.status() == 0
    settings = written(group)
    assert (settings.telegram.chats, settings.telegram.owners) == ([supergroup], [ANA["id"]])
    assert [post.chat for post in telegram.posts] == [ANA["id"], supergroup, supergroup]
    assert "can't hear you" in telegram.posts[-1].text
    assert "/setprivacy" in init.screen
    assert settings.models.main.model == "ollama:qwen3:8b"
    assert settings.models.main.base_url == f"http://{os.environ['OLLAMA_HOST']}/v1"


async def test_a_key_at_hand_chooses_the_model_and_an_interruption_leaves_nothing(
    group, terminal, api, token, monkeypatch
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    init = terminal("init", *api)
    await init.shows(r"(\d)  anthropic:\S+ +\$\d+\.\d\d  ANTHROPIC_API_KEY found[\s\S]*\[\1\](?=: )")
    await init.answer("", "")
    await init.answer("is set in your environment", "")
    await init.shows("It did not answer")
    await init.link("start")
    init.interrupt()
    assert await init.status() != 0
    assert "Traceback" not in init.screen
    assert files(group) == []


async def test_a_relay_is_given_its_key_by_name(group, token, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    relay = {"model": "openai-chat:mine", "base_url": group.provider.url, "price": "input=1,output=2"}
    path = group.folder / "tuppence.toml"
    await asyncio.to_thread(setup.init, path, api_url=group.telegram.url, chat=[GROUP], **relay)
    assert written(group).models.main.api_key_env == "OPENAI_API_KEY"


async def test_a_relays_model_is_asked_its_address_and_price_and_gets_no_vendors_key(group, terminal, api, token):
    (group.folder / ".env").write_text("OPENAI_API_KEY=sk-the-real-one-for-openai")
    group.provider.key = KEY
    init = terminal("init", *api, *IDS)
    await init.answer("The model", "openai-chat:mine")
    await init.answer("Its address", group.provider.url)
    await init.answer("Its price", "cheap")
    await init.answer("Its price", "$0.3, 1,2")
    await init.answer("RELAY_API_KEY", f"“{KEY}”")
    await init.answer("Go ahead", "n")
    assert await init.status() == 0
    main = written(group).models.main
    assert (main.base_url, main.api_key_env) == (group.provider.url, "RELAY_API_KEY")
    assert (main.price.input, main.price.output, len(group.provider.requests)) == (0.3, 1.2, 1)
    assert f"RELAY_API_KEY={KEY}\n" in (group.folder / ".env").read_text()


async def test_an_owner_whose_phone_sends_no_code_is_paired_by_adding_the_bot(group, terminal, api, token):
    init = terminal("init", *api, "--owner", ANA["id"], "--model", "ollama:qwen3")
    await init.link("startgroup")
    strangers, own = group.telegram.add_chat(), group.telegram.add_chat()
    group.telegram.add_to_group(group.bot, strangers, by=BO)
    group.telegram.add_to_group(group.bot, own, by=ANA)
    assert await init.status() == 0
    assert written(group).telegram.chats == [own]


async def init_with(group, **options):
    path = group.folder / "tuppence.toml"
    await asyncio.to_thread(setup.init, path, api_url=group.telegram.url, chat=[GROUP], **options)


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        (fail(401, "Incorrect API key provided"), "refuses the key.*hides the different value in .env"),
        (fail(404, "The model `mine` does not exist"), "does not exist"),
        (say("Hello!"), "cannot call tools"),
    ],
)
async def test_a_key_or_model_that_does_not_work_is_refused(group, token, monkeypatch, reply, complaint):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    (group.folder / ".env").write_text("OPENAI_API_KEY=sk-the-one-that-was-meant")
    group.provider.respond = lambda request: reply
    with pytest.raises(OwnerError, match=complaint):
        await init_with(group, model="openai-chat:mine", base_url=group.provider.url, price="request=0")
    assert files(group) == [".env"]


async def test_a_chinese_machine_with_a_deaf_bot_and_a_stray_key(group, token, monkeypatch, capsys):
    monkeypatch.setenv("LANG", "zh_CN.UTF-8")
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    group.bot.privacy = True
    await init_with(group, model="ollama:qwen3", timezone="asia/shanghai")
    settings = written(group)
    assert (settings.defaults.language, settings.defaults.timezone) == ("zh", "Asia/Shanghai")
    assert "中文" in capsys.readouterr().out
    [notice] = group.telegram.posts
    assert notice.chat == GROUP and "管理员" in notice.text
    assert settings.models.decider is None and KEY not in (group.folder / ".env").read_text()


async def test_ollamas_cloud_is_not_free_and_a_model_without_tools_is_not_offered(group, token, ollama, terminal, api):
    ollama += [
        {"name": "gemma:latest", "capabilities": ["completion"]},
        {"name": "big:120b-cloud", "capabilities": ["tools"]},
        {"name": "mine", "remote_host": "https://cloud.example"},
    ]
    menu = await terminal("init", *api).shows(r"(?s)Likely cost(.*)The model.*\[1\]: ")
    assert re.findall(r"ollama:(\S+) +\$[1-9]", menu[1]) == ["big:120b-cloud", "mine"] and "gemma" not in menu[1]
    await init_with(group, model="ollama:mine")
    assert written(group).models.main.price.input > 0


@pytest.mark.parametrize("command", ["init", "run", "doctor"])
async def test_an_exported_token_that_hides_the_saved_one_is_named(group, api, monkeypatch, command):
    group.configure(budget={"daily": 0})
    monkeypatch.setenv("TELEGRAM_BOT_TOKEN", "12345:an-old-token")
    if command == "init":
        (group.folder / "tuppence.toml").unlink()
    status, out, errors = await group.cli(command, *(api if command == "init" else ()))
    assert status == 1 and "TELEGRAM_BOT_TOKEN is set in the environment" in out + errors


async def test_run_on_a_terminal_begins_with_init(terminal):
    await terminal("run").shows("The bot's token")


async def test_options_need_no_terminal_and_nothing_is_overwritten(group, api, token):
    env, persona = group.folder / ".env", group.folder / "persona.md"
    env.write_text(f"# mine\nOPENROUTER_API_KEY={KEY}")
    persona.write_text("Grumpy.")
    words = ("init", *api, *IDS, "--model", "openrouter:deepseek/deepseek-v4.1-flash", "--name", 'Mo "chi"')
    status, _, errors = await group.cli(*words, "--daily", "0.2")
    assert (status, errors) == (0, "")
    settings = written(group)
    assert (settings.bots[0].name, settings.budget.daily, settings.telegram.chats) == ('Mo "chi"', 0.2, [GROUP])
    assert settings.models.decider.model.startswith("openrouter:")
    assert env.read_text() == f"# mine\nOPENROUTER_API_KEY={KEY}\nTELEGRAM_BOT_TOKEN={group.bot.token}\n"
    assert stat.S_IMODE(env.stat().st_mode) == 0o600
    assert persona.read_text() == "Grumpy."
    assert not group.telegram.called("getUpdates")

    status, _, errors = await group.cli(*words)
    assert status == 1 and "exists already" in errors
    assert written(group) == settings


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        ({}, "--model"),
        ({"model": "deepseek:deepseek-flash"}, "set DEEPSEEK_API_KEY"),
        ({"model": "openai-chat:unheard-of"}, "--price"),
        ({"model": "deepseek:deepseek-chat"}, "retired; take deepseek:deepseek-flash"),
        ({"price": "cheap"}, "per million"),
        ({"timezone": "Mars"}, "time zone"),
    ],
)
async def test_what_is_missing_or_wrong_is_named_and_nothing_is_written(group, token, options, fix):
    path = group.folder / "tuppence.toml"
    with pytest.raises(OwnerError, match=fix):
        await asyncio.to_thread(setup.init, path, api_url=group.telegram.url, chat=[GROUP], **options)
    assert files(group) == []


async def test_an_outage_ends_it_rather_than_asking_for_the_token_again(group, terminal, api):
    group.telegram.down = True
    init = terminal("init", *api)
    await init.answer("token", group.bot.token)
    assert await init.status() == 1
    assert "check the network" in init.screen


def test_help_loads_no_heavy_library():
    script = "import sys, tuppence.owner.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pydantic", "pydantic_ai", "telegram", "httpx2", "PIL", "starlette"} & set(loaded)


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://localhost:11434/v1"),
        (":8000", "http://localhost:8000/v1"),
        ("box", "http://box:11434/v1"),
        ("[::1]", "http://[::1]:11434/v1"),
        ("https://box/", "https://box/v1"),
    ],
)
def test_ollamas_host_is_read_in_each_form(host, url):
    assert f"{address(host)}/v1" == url


async def test_a_malformed_ollama_host_is_refused_in_a_sentence(group, api, token, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", "127.0.0.1:port")
    status, _, errors = await group.cli("init", *api, *IDS, "--model", "ollama:qwen3")
    assert (status, errors.count("\n"), "should be an address" in errors, files(group)) == (1, 1, True, [])
