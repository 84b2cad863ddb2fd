"""Kinds of value that settings take, each with the sentence that an owner gets for a wrong one."""

import re
from contextlib import suppress
from datetime import time
from typing import Annotated, Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def seconds(duration: object) -> float:
    if not isinstance(duration, str) or not re.fullmatch(
        r"(\s*\d+(\.\d+)?\s*[smhdw])+\s*", duration
    ):
        raise ValueError('should be a duration such as "30s", "5m" or "1h30m"')
    return sum(
        float(count) * SECONDS[unit] for count, unit in re.findall(r"([\d.]+)\s*(\w)", duration)
    )


def written(default: str) -> Any:
    """A default as an owner would write it, which is validated into the setting's type like theirs."""
    return default


def hours(span: str) -> tuple[time, time]:
    try:
        start, end = (
            time.fromisoformat(part.strip().zfill(5).replace("24:00", "00:00"))
            for part in span.split("-")
        )
        if start.tzinfo or end.tzinfo:
            raise ValueError
    except ValueError:
        raise ValueError('should be a span of the day such as "08:00-23:30"') from None
    return start, end


def _checked_hours(span: str) -> str:
    hours(span)
    return span


def _checked_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(
            'should be a time zone such as "Europe/London" or "Asia/Shanghai"'
        ) from None
    return name


def _address(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        with suppress(ValueError):  # Its words would quote the address, which may hold a password.
            if (parts := urlsplit(url)).scheme in schemes and parts.hostname and parts.port != 0:
                return url.rstrip("/")
        raise ValueError(
            f"should be an address like {' or '.join(f'{s}://HOST[:PORT]' for s in schemes)}"
        )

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
Zone = Annotated[str, AfterValidator(_checked_zone)]
Url = Annotated[str, _address("http", "https")]
Proxy = Annotated[str, _address("http", "https", "socks5", "socks5h")]
Variable = Annotated[str, AfterValidator(_checked_variable)]
