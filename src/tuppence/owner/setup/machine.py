"""The language and the time zone of the machine that `init` runs on."""

import os
import warnings
from typing import get_args
from zoneinfo import available_timezones

import tzlocal

from tuppence.config.settings import Language
from tuppence.config.values import language_code

LOCALE_VARIABLES = ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG")  # The first that is set counts.


def language() -> str:
    """English, unless the machine speaks another language that the bot has phrases in."""
    locale = next(filter(None, map(os.environ.get, LOCALE_VARIABLES)), "")
    code = language_code(locale.partition(":")[0])
    return str(code) if code in get_args(Language) else "en"


def timezone() -> str:
    """UTC, unless the machine names its zone."""
    try:
        with warnings.catch_warnings(action="ignore"):
            name = tzlocal.get_localzone_name()
    except (LookupError, OSError, ValueError):  # Its files disagree, or cannot be read.
        return "UTC"
    return name if name in available_timezones() - {"Etc/UTC"} else "UTC"
