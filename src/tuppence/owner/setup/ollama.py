"""What the owner's Ollama says of its models."""

import re
from contextlib import suppress
from typing import Any

import httpx2

from tuppence.models.catalog import OLLAMA_CLOUD_MODELS, OLLAMA_CLOUD_PRICE
from tuppence.models.providers import PROVIDERS

USUAL = httpx2.URL(PROVIDERS["ollama"].url)
CLOUD_PRICE = {"input": OLLAMA_CLOUD_PRICE.input, "output": OLLAMA_CLOUD_PRICE.output}


class Ollama:
    def __init__(self, host: str) -> None:
        self._url = address(host)
        self.talkers: list[str] = []  # the models that can call tools
        self._in_the_cloud: list[str] = []
        with suppress(httpx2.HTTPError, httpx2.InvalidURL, ValueError, LookupError, TypeError):
            response = httpx2.get(f"{self._url}/api/tags", timeout=2, trust_env=False)
            for model in response.json()["models"]:
                name = f"ollama:{model['name']}"
                # An old Ollama names no capabilities.
                if "embed" not in name and "tools" in (model.get("capabilities") or "tools"):
                    self.talkers.append(name)
                if model.get("remote_host"):
                    self._in_the_cloud += name, name.removesuffix(":latest")

    def table_for(self, model: str) -> dict[str, Any]:
        """The `[models.main]` table of any model."""
        table: dict[str, Any] = {"model": model}
        if model.startswith("ollama:"):
            # The bot does not read OLLAMA_HOST, so an unusual address is written down.
            if f"{self._url}/v1" != str(USUAL):
                table |= {"base_url": f"{self._url}/v1", "price": {"request": 0}}
            if model in self._in_the_cloud or re.search(OLLAMA_CLOUD_MODELS, model):
                table["price"] = CLOUD_PRICE
        return table


def address(ollama_host: str) -> str:
    """OLLAMA_HOST holds a URL, a host, a port after a colon, or both."""
    given = ollama_host.rstrip("/")
    if "://" in given:
        return given
    host, port = re.split(r":(?=\w*$)|$", given, maxsplit=1)
    return f"http://{host or USUAL.host}:{port or USUAL.port}"
