"""Models that turn texts into vectors, for searching by meaning."""

from collections.abc import Sequence

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from tuppence.models.endpoint import Expected, Reply, Service
from tuppence.models.json_values import Json, dig, objects
from tuppence.models.providers import Wire
from tuppence.models.types import Billed, Failure

DIMENSIONS = 512  # asked of the models that can shorten their vectors, since no more are stored
NO_OUTPUT = Expected(output=0)
VECTORS = TypeAdapter(list[list[FiniteFloat]])


class EmbeddingModel(Service):
    async def embed(self, texts: Sequence[str]) -> Billed[list[list[float]]]:
        reply = await self._ask(texts)
        items = objects(dig(reply.body, "data", "embeddings"))
        if all(isinstance(item.get("index"), int) for item in items):
            items.sort(key=lambda item: item["index"])
        try:
            vectors = VECTORS.validate_python([dig(item, "embedding", "values") for item in items])
        except ValidationError:
            vectors = []
        if len(vectors) != len(texts) or len(set(map(len, vectors))) != 1 or not vectors[0]:
            cause = "HTTP 200: the reply does not hold a vector for each text"
            raise self.endpoint.error(Failure.REJECTED, cause, reply.bill)
        return reply.billed(vectors)

    async def _ask(self, texts: Sequence[str]) -> Reply[object]:
        route = self.endpoint.route
        body: Json
        if route.provider.wire is Wire.GEMINI:
            path = f"/v1beta/models/{route.model}:batchEmbedContents"
            each = {"model": f"models/{route.model}", "outputDimensionality": DIMENSIONS}
            body = {
                "requests": [{**each, "content": {"parts": [{"text": text}]}} for text in texts]
            }
        else:
            path = "/embeddings"
            body = {"model": route.model, "input": list(texts)}
            if route.named("text-embedding-3"):
                body["dimensions"] = DIMENSIONS
        return await self.endpoint.post(path, body, NO_OUTPUT)
