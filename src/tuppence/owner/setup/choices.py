"""The models that `init` offers, and what each is likely to cost."""

import re
import time
from dataclasses import dataclass, replace
from typing import Any

import httpx2

from tuppence.config.secrets import Secrets
from tuppence.config.settings import ModelSettings
from tuppence.models.catalog import OLLAMA_CLOUD_MODELS, OLLAMA_CLOUD_PRICE, POPULAR, facts_of
from tuppence.models.prices import flat_tariff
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
    for name, details in _ollama_models(secrets).items():
        if "embed" not in name and _has_tools(details):
            offers.append(_ollama_offer(name, details))
    return offers[: len(POPULAR) + MOST_LOCAL_MODELS]


def _ollama_offer(name: str, details: dict[str, Any]) -> Offer:
    """A model in Ollama's cloud is paid for, so it is never the default."""
    model = f"ollama:{name}"
    if _is_in_cloud(name, details):
        facts = facts_of("--model", ModelSettings(model=model))
        monthly = monthly_cost(replace(facts, tariff=flat_tariff(OLLAMA_CLOUD_PRICE)), time.time())
        return Offer(model, monthly, False, "in Ollama's paid cloud; the price is a cautious guess")
    return Offer(model, 0, True, "in your Ollama")


def _monthly_cost(model: str) -> float:
    return monthly_cost(facts_of("--model", ModelSettings(model=model)), time.time())


def lacks_tools(model: str, secrets: Secrets) -> bool:
    """Whether this is a model of which the owner's Ollama says that it cannot call tools."""
    return not _has_tools(_details(model, secrets))


def model_table(model: str, secrets: Secrets) -> dict[str, Any]:
    """The `[models.main]` table for a chosen model."""
    table: dict[str, Any] = {"model": model}
    if not model.startswith("ollama:"):
        return table
    # The bot does not read OLLAMA_HOST, so an unusual address is written down.
    if (url := f"{_ollama(secrets)}/v1") != PROVIDERS["ollama"].url:
        table |= {"base_url": url, "price": {"request": 0}}
    if _is_in_cloud(model, _details(model, secrets)):
        table["price"] = {"input": OLLAMA_CLOUD_PRICE.input, "output": OLLAMA_CLOUD_PRICE.output}
    return table


def _details(model: str, secrets: Secrets) -> dict[str, Any]:
    """What Ollama lists of a model. It is empty for any other."""
    provider, _, name = model.partition(":")
    listed = _ollama_models(secrets) if provider == "ollama" else {}
    return listed.get(name) or listed.get(f"{name}:latest", {})


def _has_tools(details: dict[str, Any]) -> bool:
    return "tools" in (details.get("capabilities") or ["tools"])  # An older Ollama does not say.


def _is_in_cloud(name: str, details: dict[str, Any]) -> bool:
    return bool(details.get("remote_host") or re.search(OLLAMA_CLOUD_MODELS, name))


def _ollama(secrets: Secrets) -> str:
    """Ollama's address. OLLAMA_HOST holds a URL, a host, a port after a colon, or both."""
    given = (secrets.get("OLLAMA_HOST") or "").rstrip("/")
    if "://" in given:
        return given
    if given.endswith("]") or ":" not in given:
        given += ":"
    host, _, port = given.rpartition(":")
    return f"http://{host or OLLAMA.host}:{port or OLLAMA.port}"


def _ollama_models(secrets: Secrets) -> dict[str, dict[str, Any]]:
    try:
        response = httpx2.get(f"{_ollama(secrets)}/api/tags", timeout=2, trust_env=False)
        return {str(model["name"]): model for model in response.json()["models"]}
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, LookupError, TypeError):
        return {}
