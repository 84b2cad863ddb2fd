"""The models that `init` offers, and what each is likely to cost."""

import time
from dataclasses import dataclass
from typing import Any

import httpx2

from tuppence.config.secrets import Secrets
from tuppence.config.settings import ModelSettings
from tuppence.models.catalog import POPULAR, facts_of
from tuppence.models.providers import PROVIDERS
from tuppence.services.reports.monthly import monthly_cost

OLLAMA = httpx2.URL(PROVIDERS["ollama"].url)
MOST_LOCAL_MODELS = 4


@dataclass(frozen=True)
class Offer:
    model: str
    monthly: float
    is_ready: bool  # it needs no key, or its key is at hand
    remark: str


def choices(secrets: Secrets) -> list[Offer]:
    """The popular models, then those of an Ollama on this machine."""
    offers = []
    for popular in POPULAR:
        has_key = bool(secrets.get(popular.key_variable))
        remark = f"{popular.key_variable} found" if has_key else ""
        offers.append(Offer(popular.model, _monthly_cost(popular.model), has_key, remark))
    for name in _local_models(secrets):
        offers.append(Offer(f"ollama:{name}", 0, True, "in your Ollama"))
    return offers


def _monthly_cost(model: str) -> float:
    return monthly_cost(facts_of("--model", ModelSettings(model=model)).price, time.time())


def model_table(model: str, secrets: Secrets) -> dict[str, Any]:
    """The `[models.main]` table for a chosen model."""
    url = f"{_ollama(secrets)}/v1"
    # The bot does not read OLLAMA_HOST, so an unusual address is written down.
    if model.startswith("ollama:") and url != PROVIDERS["ollama"].url:
        return {"model": model, "base_url": url, "price": {"request": 0}}
    return {"model": model}


def _ollama(secrets: Secrets) -> str:
    """Ollama's address. OLLAMA_HOST holds a URL, a host, a port after a colon, or both."""
    given = (secrets.get("OLLAMA_HOST") or "").rstrip("/")
    if "://" in given:
        return given
    if given.endswith("]") or ":" not in given:
        given += ":"
    host, _, port = given.rpartition(":")
    return f"http://{host or OLLAMA.host}:{port or OLLAMA.port}"


def _local_models(secrets: Secrets) -> list[str]:
    try:
        response = httpx2.get(f"{_ollama(secrets)}/api/tags", timeout=2, trust_env=False)
        names = [model["name"] for model in response.json()["models"]]
        return [name for name in names if "embed" not in name][:MOST_LOCAL_MODELS]
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, LookupError, TypeError):
        return []
