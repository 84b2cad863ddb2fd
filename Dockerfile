# UNTESTED: this image has never been built. The manual says how to use it.
FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/tuppence uv sync --frozen --no-dev --no-editable --all-extras --no-cache

FROM python:3.13-slim
COPY --from=build /opt/tuppence /opt/tuppence
RUN useradd --uid 1000 tuppence && install -d -o tuppence -m 700 /bot
ENV PATH=/opt/tuppence/bin:$PATH PYTHONUNBUFFERED=1
USER tuppence
# tuppence.toml, .env, the persona and data/
VOLUME /bot
WORKDIR /bot
ENTRYPOINT ["tuppence"]
CMD ["run"]
