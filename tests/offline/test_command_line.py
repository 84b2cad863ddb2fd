"""What every command does with odd surroundings and odd options."""

import os
import subprocess

import pytest

from tests.stage import TUPPENCE

SETTINGS = '[telegram]\nchats = [-5]\n[models.main]\nmodel = "deepseek:deepseek-flash"\n[[bots]]\nname = "Mochi"\n'


@pytest.fixture(autouse=True)
def configured(tmp_path):
    (tmp_path / "tuppence.toml").write_text(SETTINGS)


def test_a_closed_pipe_ends_a_command_in_silence(tmp_path, keyless):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([TUPPENCE, "status"], cwd=tmp_path, env=keyless, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_a_closed_input_counts_as_no_terminal(tmp_path, keyless):
    command = ["sh", "-c", '"$0" init --config new.toml <&-', TUPPENCE]
    assert b"no terminal" in subprocess.run(command, cwd=tmp_path, env=keyless, capture_output=True).stderr


async def test_help_cuts_no_summary_short(tuppence):
    assert "...\n" not in (await tuppence("--help"))[1].partition("Commands:")[2]


async def test_config_may_stand_before_or_after_the_command(tuppence, tmp_path):
    (tmp_path / "other.toml").write_text(SETTINGS.replace("-5", "-7"))
    expected = (0, "Nothing has been heard in chat -7.\n")
    assert await tuppence("--config", "other.toml", "why") == expected
    assert await tuppence("why", "--config", "other.toml") == expected


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["status", "--config", "."], "is a directory"),
        (["import", "x" * 300], "File name too long"),
        (["forecast", "lost.jsonl"], "does not exist"),
        (["forecast", "tuppence.toml", "--messages-a-day", "5"], "for the made-up group"),
        (["forget", "5", "--chat", "9" * 20, "--yes"], "nothing has that id"),
        (["forget", "5", "--chat", "0", "--yes"], "nothing has that id"),
        (["search", "--thread", "9" * 20], "nothing has that id"),
        (["forget", "\udcff"], "Nobody is called"),
        (["search", "tea", "--thread", "1"], "stand alone"),
        (["init", "--config", "new.toml", "--price", ""], "dollars per million"),
    ],
)
async def test_odd_options_are_refused_with_their_cause(tuppence, words, cause):
    status, output = await tuppence(*words)
    assert status != 0
    assert cause in output


async def test_mapping_a_chat_that_the_export_lacks_lists_those_that_it_has(tuppence, tmp_path):
    (tmp_path / "result.json").write_text('{"type": "private_group", "id": 6, "messages": []}')
    status, output = await tuppence("import", "result.json", "--chat=-9=-5")
    assert (status, "(no name) (-6)" in output) == (1, True)
