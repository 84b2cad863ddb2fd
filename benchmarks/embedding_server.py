# /// script
# requires-python = ">=3.11"
# dependencies = ["aiohttp", "sentence-transformers"]
# ///
"""Serves a small embedding model in OpenAI's format on loopback, for `benchmarks.recall`.

Usage: uv run benchmarks/embedding_server.py [PORT [MODEL]]
"""

import sys

from aiohttp import web
from sentence_transformers import SentenceTransformer

PORT = 8077
MODEL = "ibm-granite/granite-embedding-107m-multilingual"


def main(port: int | str = PORT, name: str = MODEL) -> None:
    model = SentenceTransformer(name, model_kwargs={"dtype": "float32"})
    known = {}  # so that a second run is quick

    async def embeddings(request: web.Request) -> web.Response:
        texts = (await request.json())["input"]
        tokens = sum(map(len, model.tokenizer(texts)["input_ids"]))
        if new := [text for text in texts if text not in known]:
            known.update(zip(new, model.encode(new, batch_size=16), strict=True))
        data = [{"index": index, "embedding": known[text].tolist()} for index, text in enumerate(texts)]
        return web.json_response({"data": data, "usage": {"prompt_tokens": tokens, "total_tokens": tokens}})

    app = web.Application()
    app.router.add_post("/v1/embeddings", embeddings)
    web.run_app(app, host="127.0.0.1", port=int(port))


if __name__ == "__main__":
    main(*sys.argv[1:])
