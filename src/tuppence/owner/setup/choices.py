"""The models that `init` offers, and what each is likely to cost."""

import time
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import httpx2

from tuppence.config.secrets import Secrets
from tuppence.config.settings import ModelSettings
from tuppence.models.catalog import POPULAR, facts_of
from tuppence.models.providers import PROVIDERS
from tuppence.models.types import Usage

REPLIES_A_DAY = 100
USUAL_REPLY = Usage(cached=12_000, written=250, output=40)  # with its share of epochs and summaries
HOURS_OF_A_WEEK = range(7 * 24)
OLLAMA = httpx2.URL(PROVIDERS["ollama"].url)
MOST_LOCAL_MODELS = 4


@dataclass(frozen=True)
class Offer:
    model: str
    monthly: float
    is_ready: bool  # it needs no key, or its key is at hand
    remark: str


def choices(secrets: Secrets) -> list[Offer]:
    offered = []
    for popular in POPULAR:
        facts, has_key = (
            facts_of("--model", ModelSettings(model=popular.model)),
            secrets.get(popular.key_variable),
        )
        reply = fmean(
            facts.price(time.time() + hour * 3600).of(USUAL_REPLY) for hour in HOURS_OF_A_WEEK
        )
        remark = f"{popular.key_variable} found" if has_key else ""
        offered.append(Offer(popular.model, 30 * REPLIES_A_DAY * reply, bool(has_key), remark))
    return offered + [
        Offer(f"ollama:{name}", 0, True, "in your Ollama") for name in _local_models(secrets)
    ]


def model_table(model: str, secrets: Secrets) -> dict[str, Any]:
    """For `[models.main]`. The bot does not read OLLAMA_HOST, so another address than the usual is written down."""
    if model.startswith("ollama:") and (url := f"{_ollama(secrets)}/v1") != PROVIDERS["ollama"].url:
        return {"model": model, "base_url": url, "price": {"request": 0}}
    return {"model": model}


def _ollama(secrets: Secrets) -> str:
    """OLLAMA_HOST is an address, or a host and a port of which either may be left out."""
    if "://" in (given := (secrets.get("OLLAMA_HOST") or "").rstrip("/")):
        return given
    host, _, port = (
        (given, "", "") if given.endswith("]") or ":" not in given else given.rpartition(":")
    )
    return f"http://{host or OLLAMA.host}:{port or OLLAMA.port}"


def _local_models(secrets: Secrets) -> list[str]:
    try:
        listed = httpx2.get(f"{_ollama(secrets)}/api/tags", timeout=2, trust_env=False).json()[
            "models"
        ]
        return [model["name"] for model in listed if "embed" not in model["name"]][
            :MOST_LOCAL_MODELS
        ]
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, LookupError, TypeError):
        return []
