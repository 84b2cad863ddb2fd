import pytest

from tests.fakes.provider import fail, picture, say, verdict
from tuppence.config.secrets import Secrets
from tuppence.config.settings import Settings
from tuppence.core.errors import OwnerError
from tuppence.models.roster import build_roster
from tuppence.models.types import ModelError, Question

QUESTION = Question("Should the bot speak?", "Ana: anyone?")
DECIDER = "openrouter:perplexity/pplx-decider-v1.2"
FLASH = {"model": "deepseek:deepseek-flash"}
KEYS = Secrets({"DEEPSEEK_API_KEY": "made-up-key", "OPENAI_API_KEY": "made-up-key", "ODD": "made-up-kéy"})


def settings_with(models, **sections):
    return Settings(telegram={"chats": [-1]}, models={"main": FLASH} | models, bots=[{"name": "Mochi"}], **sections)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *[(name, 0.7) for name in (DECIDER, "deepseek:deepseek-flash", "openai:gpt-6-luna", "openai-chat:local")],
        ("anthropic:claude-haiku-5-5", 1),
        ("google:gemini-3.5-flash-lite", 1),
    ],
)
async def test_a_decider_gives_the_probability_of_yes(provider, roster, table, name, expected):
    provider.script(verdict(0.7))
    decider = roster(decider=table(name)).decider
    billed = await decider.decide(QUESTION)
    [seen] = provider.requests
    assert billed.value == pytest.approx(expected)
    assert (billed.usage.prompt, billed.usage.written) == (seen.bill.prompt, 0)
    assert (seen.last, seen.max_output or 0) == (QUESTION.state, decider.max_output)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[(text, 1) for text in ("Yes.", "**Yes**", "是", "是的，应该回复", "答案：是", '{"answer": "yes"}')],
        *[(text, 0) for text in ("**no**", " NO, they are busy", "否。", "不是", "不用", "The answer is no.")],
        ("<think>Yes? They are busy.</think>No", 0),
    ],
)
async def test_without_logprobs_the_word_counts(provider, roster, text, expected):
    provider.script(say(text))
    assert (await roster().decider.decide(QUESTION)).value == expected


@pytest.mark.parametrize(
    ("name", "text"), [("openai-chat:local", "Nobody knows"), ("openai-chat:local", "是否回复呢"), (DECIDER, "")]
)
async def test_any_other_answer_is_a_failure_with_its_bill(provider, roster, table, name, text):
    provider.script(say(text))
    with pytest.raises(ModelError) as raised:
        await roster(decider=table(name)).decider.decide(QUESTION)
    assert raised.value.bill.usage.prompt > 0


async def test_a_thinking_main_model_decides_without_thinking(provider, roster, table):
    await roster(main=table("deepseek:deepseek-flash", thinking="high")).decider.decide(QUESTION)
    assert not provider.requests[0].thinks


@pytest.mark.parametrize("name", ["openai:gpt-transcribe", "groq:whisper-large-v3", "openrouter:openai/gpt-transcribe"])
async def test_speech_is_transcribed_and_priced_by_the_minute(provider, roster, table, name):
    provider.script(say(" 你好 there "))
    transcriber = roster(transcription=table(name, price={"minute": 0.006})).transcriber
    billed = await transcriber.transcribe(b"OggS made up", "audio/ogg")
    assert (billed.value, provider.requests[0].audio) == ("你好 there", b"OggS made up")
    assert transcriber.price(0).of(billed.usage, seconds=30) == pytest.approx(0.003)


@pytest.mark.parametrize("name", ["openai:text-embedding-3-small", "google:gemini-embedding-2", "ollama:granite"])
async def test_texts_are_embedded_in_order(provider, roster, table, name):
    embedder = roster(embedding=table(name, price={"input": 0.02})).embedder
    provider.reshape = lambda body: {**body, "data": body["data"][::-1]} if "data" in body else body
    doctor, physician, car = (await embedder.embed(["doctor", "physician", "car"])).value
    assert doctor == physician != car


@pytest.mark.parametrize("vectors", [[], [[1.0]], [[1.0], [1.0, 2.0]], [[], []], [[1.0], ["x"]], [[1.0], None]])
async def test_a_reply_without_a_vector_for_each_text_is_an_error(provider, roster, table, vectors):
    provider.script(fail(200, {"data": [{"embedding": vector} for vector in vectors]}))
    with pytest.raises(ModelError, match="a vector for each"):
        await roster(embedding=table("ollama:granite")).embedder.embed(["a", "b"])


@pytest.mark.parametrize("name", ["openai:gpt-image-2", "google:gemini-image", "openrouter:maker/painter"])
async def test_a_picture_is_drawn_and_priced_by_the_piece(provider, roster, table, name):
    provider.script(picture(b"\x89PNG made up"), fail(200, {}))
    painter = roster(image=table(name, price={"request": 0.04})).painter
    billed = await painter.draw("a cat")
    assert (billed.value, provider.requests[0].last) == (b"\x89PNG made up", "a cat")
    assert painter.price(0).of(billed.usage) == 0.04
    with pytest.raises(ModelError, match="no picture"):
        await painter.draw("a dog")


@pytest.mark.parametrize(
    ("models", "words"),
    [
        ({"main": {"model": "deepseek-flash"}}, "`models.main.model`.*PROVIDER:NAME"),
        ({"summary": {"model": "anthropic:claude-haiku-5-5"}}, "ANTHROPIC_API_KEY is not set.*`models.summary`"),
        ({"main": {"model": "openai:gpt-unheard-of"}}, "No price is known for `models.main`"),
        ({"fallback": FLASH | {"base_url": "http://localhost:1"}}, "`models.fallback` has its own `base_url`"),
        ({"main": FLASH | {"extra_body": {"max_tokens": 9}}}, "`models.main.extra_body` sets `max_tokens`"),
        ({"main": FLASH | {"extra_body": {"generationConfig": {"maxOutputTokens": 9}}}}, "sets `generationConfig.max"),
        ({"main": FLASH | {"api_key_env": "ODD"}}, "`models.main` holds a character"),
        ({"main": FLASH | {"price": {"minute": 0.01}}}, "`models.main` is priced by the `minute`"),
        ({"decider": {"model": DECIDER, "price": {"minute": 0.01}}}, "`models.decider` is priced by the `minute`"),
        ({"main": {"model": DECIDER}}, "cannot talk"),
        ({"main": {"model": "openrouter:haiku"}}, "MAKER/NAME"),
        ({"embedding": FLASH}, "`models.embedding` has no API at deepseek"),
        ({"image": {"model": "openai:gpt-image-2"}}, "`models.image` must be priced by the picture"),
        ({"transcription": {"model": "openai:gpt-6-luna"}}, "`models.transcription` must be priced by time"),
    ],
)
def test_a_model_that_cannot_work_does_not_start(models, words):
    with pytest.raises(OwnerError, match=words):
        build_roster(settings_with(models), KEYS)


def test_inline_pictures_need_a_model_that_sees():
    inline = {"media": {"mode": "inline"}}
    assert build_roster(settings_with({}, **inline), KEYS).main.sees
    with pytest.raises(OwnerError, match="not known to see"):
        build_roster(settings_with({"main": {"model": "deepseek:deepseek-v4-pro"}}, **inline), KEYS)


def test_a_local_server_needs_no_key():
    local = {"model": "openai-chat:small", "base_url": "http://localhost:8080/v1", "price": {"request": 0}}
    roster = build_roster(settings_with({"main": local, "summary": {"model": "ollama:qwen3"}}), Secrets({}))
    assert roster.main.price(0).input == roster.summary.price(0).input == 0


def test_a_chat_with_its_own_model_is_judged_by_it():
    roster = build_roster(settings_with({}, chats=[{"id": -1, "model": "openai:gpt-6-luna"}]), KEYS)
    assert roster.by_chat[-1].name == roster.decider_by_chat[-1].name == "openai:gpt-6-luna"
    assert roster.decider.name == roster.main.name


def test_chats_that_name_the_same_model_share_its_connection():
    pro = {"model": "deepseek:deepseek-v4-pro", "thinking": "low"}
    chats = [{"id": -1, "model": pro}, {"id": -2, "model": pro}, {"id": -3, "model": pro | {"calls_per_day": 5}}]
    settings = Settings(telegram={"chats": [-1, -2, -3]}, models={"main": FLASH}, bots=[{"name": "Mochi"}], chats=chats)
    roster = build_roster(settings, KEYS)
    for by_chat in (roster.by_chat, roster.decider_by_chat):
        assert by_chat[-1] is by_chat[-2] is not by_chat[-3]
