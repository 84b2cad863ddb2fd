"""What the owner's Ollama says of its models."""

import re
from contextlib import suppress
from typing import Any

import httpx2

from tuppence.config.secrets import Secrets
from tuppence.core.errors import OwnerError
from tuppence.models.catalog import OLLAMA_CLOUD_MODELS, OLLAMA_CLOUD_PRICE
from tuppence.models.providers import PROVIDERS

USUAL = httpx2.URL(PROVIDERS["ollama"].url)
NO_TOOLS = "cannot call tools, so nobody would hear it; choose one that can."


class Ollama:
    def __init__(self, secrets: Secrets) -> None:
        self._url = address(secrets.get("OLLAMA_HOST") or "")
        self._listed: dict[str, dict[str, Any]] = {}
        with suppress(httpx2.HTTPError, httpx2.InvalidURL, ValueError, LookupError, TypeError):
            response = httpx2.get(f"{self._url}/api/tags", timeout=2, trust_env=False)
            self._listed = {f"ollama:{model['name']}": model for model in response.json()["models"]}

    def talkers(self) -> list[str]:
        return [model for model in self._listed if "embed" not in model and self._has_tools(model)]

    def table_for(self, model: str) -> dict[str, Any]:
        """The `[models.main]` table of any model. Raises `OwnerError` if it cannot call tools."""
        table: dict[str, Any] = {"model": model}
        if not model.startswith("ollama:"):
            return table
        if not self._has_tools(model):
            raise OwnerError(f"{model} {NO_TOOLS}")
        # The bot does not read OLLAMA_HOST, so an unusual address is written down.
        if f"{self._url}/v1" != str(USUAL):
            table |= {"base_url": f"{self._url}/v1", "price": {"request": 0}}
        if self._details(model).get("remote_host") or re.search(OLLAMA_CLOUD_MODELS, model):
            table["price"] = {
                "input": OLLAMA_CLOUD_PRICE.input,
                "output": OLLAMA_CLOUD_PRICE.output,
            }
        return table

    def _details(self, model: str) -> dict[str, Any]:
        return self._listed.get(model) or self._listed.get(f"{model}:latest", {})

    def _has_tools(self, model: str) -> bool:
        return "tools" in (
            self._details(model).get("capabilities") or "tools"
        )  # An old one does not say.


def address(ollama_host: str) -> str:
    """OLLAMA_HOST holds a URL, a host, a port after a colon, or both."""
    given = ollama_host.rstrip("/")
    if "://" in given:
        return given
    host, port = re.split(r":(?=\w*$)|$", given, maxsplit=1)
    return f"http://{host or USUAL.host}:{port or USUAL.port}"
