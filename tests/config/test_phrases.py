import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path
from string import Formatter

import pytest

import tuppence
from tuppence.config.phrases import LANGUAGES, names, phrase, phrases, written_date

AT = datetime(2027, 1, 5, 9, tzinfo=UTC)


def test_a_date_in_a_phrase_is_written_in_its_language():
    assert phrase("en", "reminder-late", bell="", text="", due=AT).endswith("due Tue 2027-01-05 09:00.)")
    assert phrase("zh", "reminder-late", bell="", text="", due=AT).endswith("2027年1月5日 周二 09:00。）")
    assert written_date("en", AT, "%A %-d %B") == "Tuesday 5 January"
    assert written_date("zh", AT.replace(month=12), "%b %A") == "12月 周日"


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_list_is_as_long_as_the_english_one(language):
    lists = [key for key in phrases("en") if key.startswith(("weekdays", "months", "often"))]
    assert [len(names(language, key)) for key in lists] == [len(names("en", key)) for key in lists]


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_language_has_every_phrase_with_its_blanks_and_commands(language):
    def blanks(text):
        return {name for _, name, _, _ in Formatter().parse(text) if name}

    def commands(text):
        return set(re.findall(r"(?<![a-zA-Z./])/[a-z]{3,}", text))

    assert phrases(language).keys() == phrases("en").keys()
    for key, english in phrases("en").items():
        own = phrases(language)[key]
        # The details of a mistake come in English, so another language may leave them out.
        details = {"source", "cause", "complaint", "purpose", "problem"} if key.startswith("mistake-") else set()
        assert blanks(english) - details <= blanks(own) <= blanks(english), key
        assert commands(own) == commands(english), key


def test_a_new_language_is_one_file(tmp_path):
    shutil.copytree(Path(tuppence.__file__).parent, tmp_path / "tuppence")
    file = tmp_path / "tuppence/config/phrases/eo.toml"
    file.write_text(
        'language = "Esperanto"\nlanguage-names = "esperanto"\ntyped-on = "jes"\nkey-pause = "Paŭzo"', "utf-8"
    )
    script = (
        "from tuppence.bot.console import settings, typed; from tuppence.config.settings import ChatDefaults;"
        "print(ChatDefaults(language='Esperanto').language, 'eo' in settings.SETTINGS['language'].choices,"
        "settings.keys_by_name()['Paŭzo'], typed.switch('Jes'))"
    )
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout == "eo True pause True\n", run.stderr
