"""The kinds of value that settings take, each with the sentence that a wrong one gets."""

import re
from contextlib import suppress
from datetime import time
from typing import Annotated, Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field

from tuppence.config.phrases import LANGUAGES, phrases

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
DURATION_PART = r"\s*(\d+(?:\.\d+)?)\s*([smhdw])"
OFFSET = re.compile(r"(?:utc|gmt)?([+-])0?(\d\d?)[:.]?(\d\d)?")
# Only whole hours have zones of their own. These places keep the other offsets all year.
UNEVEN_OFFSETS = {
    "+3:30": "tehran",
    "+4:30": "kabul",
    "+5:30": "kolkata",
    "+5:45": "kathmandu",
    "+6:30": "yangon",
    "+9:30": "darwin",
}


def seconds(duration: object) -> float:
    """The seconds in a duration such as "1h30m"."""
    if not isinstance(duration, str) or not re.fullmatch(rf"({DURATION_PART})+\s*", duration):
        raise ValueError('should be a duration such as "30s", "5m" or "1h30m"')
    return sum(float(count) * SECONDS[unit] for count, unit in re.findall(DURATION_PART, duration))


def written(default: str) -> Any:
    """Marks a default that is written as an owner would write it, and is converted like theirs."""
    return default


def hours(span: str) -> tuple[time, time]:
    """The start and the end of a span of the day such as "08:00-23:30"."""
    with suppress(ValueError):
        parts = (part.strip().zfill(5).replace("24:00", "00:00") for part in span.split("-"))
        start, end = map(time.fromisoformat, parts)
        if not start.tzinfo and not end.tzinfo:
            return start, end
    raise ValueError('should be a span of the day such as "08:00-23:30"')


def language_code(typed: str) -> str:
    """The code of a language that has phrases, from a form such as "EN", "zh_CN" or "Chinese"."""
    name = typed.strip().lower().replace("_", "-").partition(".")[0]
    for code in (name, name.partition("-")[0]):
        if code in LANGUAGES:
            return code
    for code in LANGUAGES:
        if name in phrases(code).get("language-names", "").split():
            return code
    raise ValueError(f"should be {' or '.join(map(repr, LANGUAGES))}")


def checked_hours(span: str) -> str:
    hours(span)
    return span


def zone_name(typed: str) -> str:
    """A time zone's official name, from a form such as "asia/shanghai", "New York" or "UTC+8"."""
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(typed).key
    wanted = "_".join(typed.lower().split())
    if offset := OFFSET.fullmatch(wanted.replace("_", "").replace("\N{MINUS SIGN}", "-")):
        sign, hour, minutes = offset.groups("00")
        wanted = f"etc/gmt{-int(sign + hour):+}"  # These names have the sign reversed.
        if minutes != "00":
            wanted = UNEVEN_OFFSETS.get(f"{sign}{hour}:{minutes}", "")
    for zone in sorted(available_timezones(), key=lambda zone: (zone.count("/"), zone)):
        if f"/{zone.lower()}".endswith(f"/{wanted}"):
            return zone
    raise ValueError('should be a time zone such as "Europe/London" or "Asia/Shanghai"')


def _address(*schemes: str) -> AfterValidator:
    """A check for an address with one of these schemes."""

    def check(url: str) -> str:
        with suppress(ValueError):  # Its words would quote the address, which may hold a password.
            parts = urlsplit(url)
            if parts.scheme in schemes and parts.hostname and parts.port != 0:
                return url.rstrip("/")
        examples = " or ".join(f"{scheme}://HOST[:PORT]" for scheme in schemes)
        raise ValueError(f"should be an address like {examples}")

    return AfterValidator(check)


def _checked_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError(
            "should be the upper-case name of an environment variable, whose value goes in .env"
        )
    return name


Duration = Annotated[float, BeforeValidator(seconds)]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
Id = Annotated[int, Field(gt=-(2**63), lt=2**63)]  # what the archive can hold
Count = Annotated[int, Field(gt=0)]
Name = Annotated[str, Field(min_length=1)]
Hours = Annotated[str, AfterValidator(checked_hours)]
Zone = Annotated[str, AfterValidator(zone_name)]
Url = Annotated[str, _address("http", "https")]
Proxy = Annotated[str, _address("http", "https", "socks5", "socks5h")]
Variable = Annotated[str, AfterValidator(_checked_variable)]
