"""The `tuppence.toml` that `init` starts from, with this machine's language and time zone."""

import os
import warnings
from contextlib import suppress
from typing import Any
from zoneinfo import available_timezones

import tzlocal

from tuppence.config.editing import Address, with_values
from tuppence.config.files import parse, read_table
from tuppence.config.settings import Settings
from tuppence.config.values import language_code
from tuppence.core.texts import packaged_text

Values = dict[Address, Any]

MAIN = ("models", "main")
LOCALE_VARIABLES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")  # The first that is set counts.


def template(name: str) -> str:
    return packaged_text(__package__, name) + "\n"


def text_with(values: Values) -> str:
    return with_values(template("tuppence.toml"), values)


def settings_with(values: Values) -> Settings:
    """Raises `OwnerError` for a wrong value."""
    return parse(read_table(text_with(values)), "the options")


def local_values() -> Values:
    """The machine's language if the bot has phrases in it, and its time zone if it names one."""
    values: Values = {}
    locale = next(filter(None, map(os.environ.get, LOCALE_VARIABLES)), "")
    with suppress(ValueError):
        values["defaults", "language"] = language_code(locale.partition(":")[0])
    # The files that name the zone may disagree, or be unreadable.
    with suppress(LookupError, OSError, ValueError), warnings.catch_warnings(action="ignore"):
        if (zone := tzlocal.get_localzone_name()) in available_timezones() - {"Etc/UTC"}:
            values["defaults", "timezone"] = zone
    return values
