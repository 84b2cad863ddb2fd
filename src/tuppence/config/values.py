"""The kinds of value that settings take, each with the sentence that a wrong one gets."""

import re
from contextlib import suppress
from datetime import time
from typing import Annotated, Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
DURATION_PART = r"\s*(\d+(?:\.\d+)?)\s*([smhdw])"
LANGUAGE_NAMES = {"english": "en", "chinese": "zh", "cn": "zh", "中文": "zh", "简体中文": "zh"}
OFFSET = re.compile(r"(?:utc|gmt)([+-]\d\d?)(?::00)?")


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


def language_code(typed: object) -> object:
    """A language's bare code, from a form such as "EN", "zh-CN", "zh_CN.UTF-8" or "Chinese"."""
    if not isinstance(typed, str):
        return typed
    name = re.split(r"[-_.]", typed.strip().lower())[0]
    return LANGUAGE_NAMES.get(name, name)


def _checked_hours(span: str) -> str:
    hours(span)
    return span


def _zone_name(typed: str) -> str:
    """A time zone's official name, from a form such as "asia/shanghai", "New York" or "UTC+8"."""
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(typed).key
    wanted = "_".join(typed.lower().split())
    if offset := OFFSET.fullmatch(wanted.replace("_", "")):
        wanted = f"etc/gmt{-int(offset[1]):+}"  # These names have the sign reversed.
    zones = sorted(available_timezones(), key=lambda zone: (zone.count("/"), zone))
    same = (zone for zone in zones if zone.lower() == wanted)
    of_that_city = (zone for zone in zones if zone.lower().endswith(f"/{wanted}"))
    if zone := next(same, None) or next(of_that_city, None):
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
Hours = Annotated[str, AfterValidator(_checked_hours)]
Zone = Annotated[str, AfterValidator(_zone_name)]
Url = Annotated[str, _address("http", "https")]
Proxy = Annotated[str, _address("http", "https", "socks5", "socks5h")]
Variable = Annotated[str, AfterValidator(_checked_variable)]
