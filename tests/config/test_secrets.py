import os
from urllib.request import getproxies

import pytest

from tuppence.config.files import load
from tuppence.config.secrets import PROXY_VARIABLES, Secrets

SETTINGS = """
[telegram]
chats = [-1]
proxy = "socks5://me:tunnel%2Fpass@127.0.0.1:1080"
[models.main]
model = "openai-chat:local"
headers = { X-Team = "team ${TEAM}", Authorization = "Bearer written-0ut-1234", X-Auth-Mode = "password" }
[models.vision]
model = "google:gemini"
headers = { X-Title = "Lunch-Club-2027" }
[[chats]]
id = -1
model = { model = "groq:small", api_key_env = "OTHER" }
[[bots]]
name = "Mochi"
[[mcp]]
name = "shop"
command = ["shop", "--database", "postgresql://shop:db-pass-1234@localhost/shop"]
env = ["SHOP"]
tools = ["find"]
[[mcp]]
name = "news"
url = "http://localhost:1/mcp?api_key=in-the-address-1&sort=relevance"
tools = ["find"]
"""
NAMED = ("TELEGRAM_BOT_TOKEN", "OPENAI_API_KEY", "GOOGLE_API_KEY", "OTHER", "TEAM", "SHOP", "BRAVE_API_KEY")


@pytest.fixture
def secrets_with(tmp_path, monkeypatch):
    """Loads the settings beside a `.env`, in an environment with no proxy that is put back afterwards."""
    for name in (*NAMED, *PROXY_VARIABLES, *map(str.upper, PROXY_VARIABLES)):
        monkeypatch.setenv(name, "")

    def loaded(**saved):
        (tmp_path / "tuppence.toml").write_text(SETTINGS)
        (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in saved.items()))
        return load(tmp_path / "tuppence.toml").secrets

    return loaded


def test_every_secret_that_the_settings_name_is_redacted_as_soon_as_they_load(secrets_with):
    saved = {name: f"made-up-{name.lower()}" for name in NAMED}
    secrets = secrets_with(**saved, HTTPS_PROXY="me:proxy-pass-1@127.0.0.1:1")
    written = ("tunnel%2Fpass", "tunnel/pass", "written-0ut-1234", "db-pass-1234", "in-the-address-1", "proxy-pass-1")
    for secret in (*saved.values(), *written):
        assert secrets.redact(f"it is {secret}!") == "it is [secret]!"


def test_nothing_else_is_redacted(secrets_with, monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    monkeypatch.setenv("DATABASE_URL", "mysql://root:database@localhost/x")
    secrets = secrets_with(SIGNING_KEY="keyboard")
    talk = "Lunch-Club-2027 sorts its postgres database by relevance; the password is under the keyboard"
    assert secrets.redact(talk) == talk


def test_any_key_in_the_file_is_a_secret_whether_or_not_it_is_in_use(secrets_with, tmp_path, monkeypatch):
    secrets_with()
    monkeypatch.setenv("OTHER", "exported")
    keys = [f"made-up-key-number-{number}" for number in range(7)]
    lines = "GROQ_API_KEY={}\nexport SPARE = '{}'\n# OLD={}\nSHOP={}\nSHOP=“{}”\nOTHER={} # hidden\nDB=pg://me:{}@db"
    (tmp_path / ".env").write_text(lines.format(*keys) + "\nTZ=America/New_York\nSITE=https://example.org/v1/page")
    secrets = load(tmp_path / "tuppence.toml").secrets
    assert secrets.redact(" ".join(keys)).split() == ["[secret]"] * 7
    assert secrets.get("SHOP") == keys[4]
    assert "[secret]" not in secrets.redact("America/New_York, https://example.org/v1/page")


def test_a_bot_token_is_redacted_in_an_address_too(secrets_with):
    secrets = secrets_with(TELEGRAM_BOT_TOKEN="123456789:made-up-tail")
    assert secrets.redact("/bot123456789%3Amade-up-tail/getMe") == "/bot123456789%3A[secret]/getMe"


def test_secrets_that_overlap_leave_no_tail():
    secrets = Secrets({})
    for secret in ("abcdefgh", "abcdefgh-and-more", "-and-more-still"):
        secrets.protect(secret)
    assert secrets.redact("1 abcdefgh-and-more-still 2 abcdefgh") == "1 [secret] 2 [secret]"


def test_there_is_a_hint_only_when_an_exported_value_hides_another(secrets_with, monkeypatch):
    monkeypatch.setenv("OTHER", "exported")
    monkeypatch.setenv("TEAM", "same")
    secrets = secrets_with(OTHER="saved", TEAM="same", SHOP="saved")
    assert secrets.get("OTHER") == "exported"
    assert "OTHER is set in the environment" in secrets.hint("OTHER")
    assert secrets.hint("TEAM") == secrets.hint("SHOP") == ""


def test_a_proxy_in_the_file_counts_as_one_in_the_environment_and_no_key_does(secrets_with, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:1")
    secrets_with(HTTPS_PROXY="http://127.0.0.1:2", http_proxy="http://127.0.0.1:3", NO_PROXY="localhost", SHOP="key")
    assert os.environ["SHOP"] == ""
    assert {scheme: getproxies().get(scheme) for scheme in ("https", "no")} == {
        "https": "http://127.0.0.1:2",
        "no": "localhost",
    }
    assert "127.0.0.1:3" not in str(getproxies())
