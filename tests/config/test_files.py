import pytest

from tuppence.config.files import load
from tuppence.core.errors import OwnerError

GOOD = """
[telegram]
chats = [-1001234567890]
[models.main]
model = "deepseek:deepseek-flash"
[[bots]]
name = "麻糬"
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_read_the_same_however_an_editor_saved_them(tmp_path, encoding, newline):
    (tmp_path / "tuppence.toml").write_text(GOOD, encoding, newline=newline)
    (tmp_path / ".env").write_text('MADE_UP_TOKEN = "1:abc$def" \nexport MADE_UP_KEY=x\n', encoding, newline=newline)
    config = load(tmp_path / "tuppence.toml")
    assert config.settings.bots[0].name == "麻糬"
    assert (config.secrets.get("MADE_UP_TOKEN"), config.secrets.get("MADE_UP_KEY")) == ("1:abc$def", "x")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (GOOD + "chatiness = 0.2", "`bots[1].chatiness` is not a setting; write `chattiness` instead"),
        (GOOD + "chattiness = 2", "`bots[1].chattiness` should be less than or equal to 1"),
        (GOOD.replace("models.main", "models.mian"), "`models.mian` is not a setting; write `main` instead"),
        (GOOD.replace("[-1001234567890]", '["-100"]'), "`telegram.chats[1]` should be a whole number"),
        (GOOD.replace("chats = [-1001234567890]", ""), "`telegram.chats` is missing; add it"),
        (GOOD.replace("[[bots]]", "[bots]"), "`bots` should be a list"),
        (GOOD + "[budget]\ndaily = -1", "`budget.daily` should be greater than or equal to 0"),
        (GOOD + '[budget]\ndaily = "$1"', "`budget.daily` should be a number"),
        (GOOD + '[defaults]\ntimezone = "Mars"', "`defaults.timezone` should be a time zone such as"),
        (GOOD + '[defaults]\nlanguage = "tlh"', "`defaults.language` should be 'en' or "),
        (GOOD + "[attention]\nlull = 5", "`attention.lull` should be a duration such as"),
        (GOOD + '[models.summary]\nmodel = "x"\nprice = { input = 1 }', "needs both `input` and `output`"),
        (GOOD + '[[bots]]\nname = "Two"', "the same `bots.token_env`"),
        (GOOD + 'token_env = "123:a-real-token"', "`bots[1].token_env` should be the upper-case name"),
        (GOOD + "daily = 2", "`bots[1].daily` is not a setting there; move it to `chats` / `budget`"),
        (GOOD + '[web]\nurl = "http://localhost:a-real-token"', "`web.url` should be an address like"),
        (GOOD + '[defaults]\nactive_hours = "08:00Z-20:00Z"', "should be a span of the day"),
        (GOOD.replace("-100", "-100" + "9" * 9), "`telegram.chats[1]` should be greater than"),
        (GOOD.replace("models.main", "models"), "move it to `models.main` / `bots` / `chats`"),
        (GOOD + "name =", "is not valid TOML"),
    ],
)
def test_a_wrong_setting_gets_one_sentence_with_the_key_and_the_fix(tmp_path, text, complaint):
    (tmp_path / "tuppence.toml").write_text(text)
    with pytest.raises(OwnerError) as raised:
        load(tmp_path / "tuppence.toml")
    assert complaint in str(raised.value)
    assert "\n" not in str(raised.value) and "a-real-token" not in str(raised.value)


def test_a_legacy_code_page_is_refused_rather_than_guessed(tmp_path):
    (tmp_path / "tuppence.toml").write_text(GOOD, "gbk")
    with pytest.raises(OwnerError, match="save it as UTF-8"):
        load(tmp_path / "tuppence.toml")


async def test_the_command_prints_the_sentence_and_no_traceback(group):
    assert await group.cli("run") == (
        1,
        "",
        "There is no tuppence.toml; run `tuppence init` to make one, or name yours with --config.\n",
    )
    del group.env["TELEGRAM_BOT_TOKEN"]
    group.configure()
    status, _, errors = await group.cli("run")
    assert (status, errors.count("\n")) == (1, 1) and errors.startswith("TELEGRAM_BOT_TOKEN is not set; put")


@pytest.mark.parametrize(
    ("key", "typed", "meant"),
    [
        *[("language", typed, "zh") for typed in ("zh-CN", "zh_CN", "ZH", "zh_CN.UTF-8", "zh-Hans", "中文")],
        *[("language", typed, "en") for typed in ("EN", "en-GB", "English")],
        ("timezone", "asia/shanghai", "Asia/Shanghai"),
        ("timezone", "America/New York", "America/New_York"),
        ("timezone", "london", "Europe/London"),
        ("timezone", "utc", "UTC"),
        ("timezone", "UTC+8", "Etc/GMT-8"),
    ],
)
def test_a_setting_is_understood_as_people_type_it(tmp_path, key, typed, meant):
    line = f'{key} = "{typed}"\n'
    (tmp_path / "tuppence.toml").write_text(f"{GOOD}[defaults]\n{line}[[chats]]\nid = -1001234567890\n{line}")
    settings = load(tmp_path / "tuppence.toml").settings
    assert getattr(settings.defaults, key) == getattr(settings.chats[0], key) == meant
