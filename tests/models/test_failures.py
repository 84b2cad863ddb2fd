import asyncio
import socket
import traceback

import pytest

from tests.fakes.provider import fail, hang_up, say, send
from tuppence.models.types import FREE, UNACCOUNTED, Failure, Image, ModelError, Prompt, Request

CHAT, OPENAI, ROUTER = "deepseek:deepseek-flash", "openai:gpt-6-luna", "openrouter:maker/model"
CLAUDE, GEMINI = "anthropic:claude-haiku-5-5", "google:gemini-3.5-flash-lite"
WIRES = [CHAT, OPENAI, ROUTER, CLAUDE, GEMINI]
HELLO = Request("Be kind.", (Prompt("hi"),), 100)
OUT_OF_QUOTA = "You exceeded your current quota, please check your plan and billing details."
RATE_LIMIT = "This would exceed 50,000 input tokens per minute. Reduce the prompt length, or try again later."


def error(status, message, **fields):
    return fail(status, {"error": {"message": message, **fields}})


def quota(quota_id):
    return error(429, OUT_OF_QUOTA, details=[{"violations": [{"quotaId": quota_id}]}, {"retryDelay": "17s"}])


async def failure_of(model, request=HELLO):
    with pytest.raises(ModelError) as raised:
        await model.complete(request)
    return raised.value


@pytest.mark.parametrize(
    ("name", "reply", "kind"),
    [
        (CHAT, fail(400, "This model's maximum context length is 131072 tokens"), Failure.OVERFLOW),
        (CHAT, error(400, "too big", type="exceed_context_size_error"), Failure.OVERFLOW),
        (CLAUDE, fail(429, RATE_LIMIT, {"Retry-After": "12"}), Failure.TRANSIENT),
        (CLAUDE, fail(429, RATE_LIMIT), Failure.TRANSIENT),
        (CHAT, fail(429, "Request too large; insufficient quota for now", {"Retry-After": "3"}), Failure.TRANSIENT),
        (CHAT, fail(429, "Too many requests were flagged"), Failure.TRANSIENT),
        (CHAT, fail(503, "The moderation service is unavailable"), Failure.TRANSIENT),
        (CHAT, fail(500, "could not check credit balance or context length"), Failure.TRANSIENT),
        (CHAT, fail(401, "This key was flagged"), Failure.BAD_KEY),
        ("openai-chat:local", fail(400, "Unsupported value: this model does not support 'system'"), Failure.REJECTED),
        (OPENAI, error(400, "too big", code="context_length_exceeded"), Failure.OVERFLOW),
        (CLAUDE, fail(400, "prompt is too long: 1000001 tokens"), Failure.OVERFLOW),
        (GEMINI, fail(400, "The input token count exceeds the maximum number of tokens allowed"), Failure.OVERFLOW),
        (CLAUDE, fail(400, "input length and `max_tokens` exceed context limit: 198000 + 8192"), Failure.OVERFLOW),
        (CHAT, fail(400, "This model's maximum prompt length is 131072"), Failure.OVERFLOW),
        (CHAT, error(400, "Failed", code="tool_use_failed", failed_generation="I flagged it"), Failure.TRANSIENT),
        (CHAT, fail(402, "Insufficient Balance"), Failure.NO_MONEY),
        (OPENAI, error(429, OUT_OF_QUOTA, code="insufficient_quota"), Failure.NO_MONEY),
        (CLAUDE, fail(400, "Your credit balance is too low"), Failure.NO_MONEY),
        (GEMINI, quota("GenerateRequestsPerDayPerProjectPerModel"), Failure.NO_MONEY),
        (GEMINI, quota("GenerateRequestsPerMinutePerProjectPerModel"), Failure.TRANSIENT),
        (CLAUDE, fail(529, "Overloaded"), Failure.TRANSIENT),
        (CHAT, fail(502, b"<html>Bad Gateway</html>"), Failure.TRANSIENT),
        (CHAT, fail(400, "Content Exists Risk"), Failure.FILTER),
        (ROUTER, fail(403, "This model requires moderation. Your input was flagged"), Failure.FILTER),
        (CHAT, fail(401, "Authentication Fails"), Failure.BAD_KEY),
        (GEMINI, error(400, "API key not valid", details=[{"reason": "API_KEY_INVALID"}]), Failure.BAD_KEY),
        (CHAT, error(429, "Request too large for model on tokens per min (TPM): Limit 6000"), Failure.OVERFLOW),
        (CHAT, error(429, "Rate limit reached on tokens per min (TPM): Limit 6000, Used 5000"), Failure.TRANSIENT),
        (GEMINI, fail(429, "Your prepayment credits are depleted."), Failure.NO_MONEY),
        (CHAT, error(429, "余额不足或无可用资源包,请充值。", code="1113"), Failure.NO_MONEY),
        (CHAT, error(403, "user quota ran out", code="insufficient_user_quota"), Failure.NO_MONEY),
        (CHAT, fail(401, "该令牌额度已用尽"), Failure.NO_MONEY),
        (OPENAI, fail(403, "Country, region, or territory not supported"), Failure.REJECTED),
        (CHAT, fail(403, "This API key cannot be used in your region"), Failure.REJECTED),
        (CLAUDE, error(403, "Request not allowed", type="forbidden"), Failure.REJECTED),
        (CHAT, fail(403, b"<script>var key = 1</script><h1>You have been blocked</h1>"), Failure.REJECTED),
        (GEMINI, fail(403, "Your API key was reported as leaked."), Failure.BAD_KEY),
        (CHAT, fail(404, "The model some-image-model does not exist"), Failure.REJECTED),
    ],
)
async def test_a_refusal_is_classed_by_its_body_costs_nothing_and_is_not_retried(provider, connect, name, reply, kind):
    provider.script(reply)
    failure = await failure_of(connect(name))
    assert (failure.kind, failure.bill, len(provider.requests)) == (kind, FREE, 1)


@pytest.mark.parametrize(
    ("name", "reply", "kind"),
    [
        (CHAT, say("par", stop="content_filter"), Failure.FILTER),
        (CHAT, say("par", stop="insufficient_system_resource"), Failure.TRANSIENT),
        (OPENAI, say("par", stop="content_filter"), Failure.FILTER),
        (CLAUDE, say("", stop="refusal"), Failure.FILTER),
        (CLAUDE, say("", stop="model_context_window_exceeded"), Failure.OVERFLOW),
        (GEMINI, say("", stop="SAFETY"), Failure.FILTER),
        (GEMINI, say("", stop="MALFORMED_FUNCTION_CALL"), Failure.TRANSIENT),
        (CHAT, say(" \n", stop="length"), Failure.EMPTY),
        *[(name, say(""), Failure.EMPTY) for name in WIRES],
    ],
)
async def test_a_200_that_is_no_answer_fails_with_its_bill(provider, connect, name, reply, kind):
    provider.script(reply)
    failure = await failure_of(connect(name))
    assert (failure.kind, failure.bill.usage.prompt) == (kind, provider.requests[0].bill.prompt)


@pytest.mark.parametrize(
    ("name", "reply", "kind"),
    [
        (ROUTER, error(200, "Upstream fell over", code=502), Failure.TRANSIENT),
        (ROUTER, error(200, "Add credits", code=402), Failure.NO_MONEY),
        (GEMINI, fail(200, {"promptFeedback": {"blockReason": "OTHER"}}), Failure.FILTER),
        (CHAT, fail(504, "Gateway timeout"), Failure.TRANSIENT),
        *[(name, reply, Failure.TRANSIENT) for name in WIRES for reply in (hang_up(), fail(200, b"<html>"))],
    ],
)
async def test_work_that_may_have_been_done_is_unaccounted(provider, connect, name, reply, kind):
    provider.script(reply)
    failure = await failure_of(connect(name))
    assert (failure.kind, failure.bill, len(provider.requests)) == (kind, UNACCOUNTED, 1)


@pytest.mark.parametrize("name", WIRES)
async def test_a_server_that_is_down_costs_nothing(connect, name):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        failure = await failure_of(connect(name, base_url=f"http://127.0.0.1:{deaf.getsockname()[1]}"))
    assert (failure.kind, failure.bill) == (Failure.TRANSIENT, FREE)


async def test_a_silent_server_is_left_at_the_deadline(provider, connect, skip_timers):
    provider.script(send("late").after(asyncio.Event()))
    waiting = asyncio.create_task(failure_of(connect(deadline="2m")))
    await provider.wait_for_requests(1)
    skip_timers(120)
    failure = await waiting
    assert (failure.kind, failure.bill) == (Failure.TRANSIENT, UNACCOUNTED)


async def test_a_deadline_that_passes_before_the_request_is_built_is_no_refusal(connect):
    with pytest.raises(ModelError) as raised:
        await connect(deadline="0.01s").attempt(asyncio.Event().wait(), 100)
    assert (raised.value.kind, raised.value.bill) == (Failure.TRANSIENT, FREE)


async def test_a_bad_picture_is_named_as_such(provider, connect):
    provider.script(fail(400, "Could not process image"))
    failure = await failure_of(connect(CLAUDE), Request("", (Prompt("hi", (Image(b"junk", 1, 1),)),), 100))
    assert failure.kind is Failure.BAD_IMAGE


async def test_the_wait_that_a_provider_asks_for_is_passed_on(provider, connect):
    provider.script(fail(429, "Slow down", {"Retry-After": "7"}), quota("PerMinute"))
    assert (await failure_of(connect())).retry_after == 7
    assert (await failure_of(connect(GEMINI))).retry_after == 17


async def test_the_words_of_openrouters_upstream_are_passed_on(provider, connect):
    provider.respond = lambda seen: error(400, "Provider returned error", metadata={"raw": "tools are not supported"})
    assert (await failure_of(connect(ROUTER))).said == "HTTP 400: tools are not supported"


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (fail(429, "余额不足，请充值"), "HTTP 429: 余额不足，请充值"),
        (fail(502, b"<html><style>h1 {}</style><h1>Bad\nGateway</h1></html>"), "HTTP 502: Bad Gateway"),
        (fail(404, {"detail": "Not Found"}), "HTTP 404: Not Found"),
        (fail(404, b"404 page not found"), "HTTP 404: 404 page not found"),
        (fail(200, {"message": "Slow down"}), "HTTP 200: Slow down"),
        (fail(500, b""), "HTTP 500: (no words)"),
        (fail(200, {"code": 30001, "msg": "no such channel"}), "HTTP 200: no such channel"),
        (fail(200, b'data: {"error": {"message": "upstream died"}}\n\n'), "HTTP 200: upstream died"),
        (fail(400, b'[{"error": {"message": "in a list"}}]'), "HTTP 400: in a list"),
        (fail(200, b"<title>Log in</title>"), "HTTP 200: unreadable reply Log in"),
    ],
)
async def test_the_providers_own_words_are_kept_with_the_status(provider, connect, reply, said):
    provider.script(reply)
    assert (await failure_of(connect())).said == said


async def test_an_answer_that_talks_about_errors_is_an_answer(provider, connect):
    provider.script(say("Content Exists Risk: maximum context length"))
    assert "Risk" in (await connect().complete(HELLO)).value.text


async def test_an_error_is_one_short_line_without_the_key(provider, connect):
    provider.script(fail(401, f"Wrong key\n{provider.key} " + "and more " * 500))
    failure = await failure_of(connect())
    assert provider.key not in "".join(traceback.format_exception(failure))
    assert len(str(failure)) < 300
    assert "\n" not in str(failure)


async def test_calls_at_the_same_time_keep_their_own_outcomes(provider, connect):
    model, gate = connect(), asyncio.Event()
    provider.script(say("first").after(gate), fail(402, "Insufficient Balance"))
    first = asyncio.create_task(model.complete(HELLO))
    await provider.wait_for_requests(1)
    assert (await failure_of(model)).kind is Failure.NO_MONEY
    gate.set()
    assert (await first).value.text == "first"
