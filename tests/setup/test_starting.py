import subprocess
import sys
import threading

from tests.fakes.telegram import GROUP
from tests.stage import eventually
from tuppence.bot import serve

BUILD = """
import sys
from pathlib import Path
import tuppence.bot.serve, tuppence.config.files
config = tuppence.config.files.load(Path("tuppence.toml"))
tuppence.bot.serve.build_roster(config.settings, config.secrets)
print(*sorted({"pydantic_ai", "openai", "anthropic", "google.genai", "numpy", "PIL"} & set(sys.modules)), end="")
"""


def test_no_large_library_is_needed_before_the_first_poll(group):
    group.configure()
    assert subprocess.check_output([sys.executable, "-c", BUILD], cwd=group.folder, text=True) == ""


async def test_a_question_is_stored_while_the_libraries_load_and_answered_afterwards(group, monkeypatch):
    loaded = threading.Event()
    monkeypatch.setattr(serve, "load_libraries", lambda roster: loaded.wait(20))
    await group.start()
    group.telegram.say("@mochi_bot hello")
    await group.telegram.acknowledged()
    await eventually(lambda: group.rows("SELECT 1 FROM turns"))
    group.telegram.say("/help")
    await group.telegram.wait_for_posts(1)
    assert not group.provider.requests
    loaded.set()
    await group.settled()
    assert len(group.telegram.posts) == 2


async def test_a_bot_that_is_an_admin_as_init_leaves_it_starts_without_a_warning(group, caplog):
    caplog.set_level("INFO", "tuppence")
    group.bot.privacy = True
    group.telegram.chats[GROUP].admins.add(group.bot.id)
    await group.start()
    await group.ask("hello")
    assert [record.levelname for record in caplog.records if "privacy mode" in record.message] == ["INFO"]
