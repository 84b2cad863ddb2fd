"""Turns and tasks share their guards and their choice of model."""

from functools import reduce
from operator import add

from tests.fakes.provider import call, fail, say, send
from tests.stage import eventually


def in_task(request):
    return "background task" in request.system[:80]


async def run_task(group, work):
    """Returns the text of the post that tells the task's result."""

    def respond(request):
        if in_task(request):
            return work(request)
        if request.results:
            return send("On it")
        return call("task", goal="count the stars") if "count the stars?" in request.last else None

    group.provider.respond = respond
    group.telegram.say("@mochi_bot count the stars?")
    return (await eventually(lambda: [post for post in group.telegram.posts if post.text != "On it"], 5))[0].text


async def test_a_task_that_fills_its_members_cap_still_has_its_result_told(group):
    await group.start(models={"main": group.model("main", price={"input": 0, "output": 300})}, budget={"daily": 100})
    assert "Very many." in await run_task(group, lambda request: say("Very many. " * 300))


async def test_a_task_turns_to_the_fallback_when_the_main_model_is_out_of_credit(group):
    await group.start(models={"fallback": group.model("spare")})
    told = await run_task(group, lambda request: fail(402) if request.model == "main" else say("Very many."))
    assert "Very many." in told


async def test_a_task_runs_at_most_eight_calls_of_one_response(group):
    await group.start()
    sixty = reduce(add, (call("history", query=f"star{number}") for number in range(60)))
    await run_task(group, lambda request: say("Very many.") if request.results else sixty)
    results = [request for request in group.provider.requests if in_task(request)][-1].results
    assert sum("at most 8" in result for result in results) == 52


async def test_one_model_on_two_keys_has_two_allowances_of_calls(group):
    group.env["SECOND_KEY"] = "sk-second-key-0123456789"
    first = group.model("main", calls_per_day=2)
    await group.start(models={"main": first, "fallback": first | {"api_key_env": "SECOND_KEY"}})
    posts = [(await group.ask())[0].text for _ in range(5)]
    assert [text.startswith("Reply") for text in posts] == [True] * 4 + [False]
    assert ["second" in request.headers["Authorization"] for request in group.turns] == [False, False, True, True]


async def test_code_names_no_tool_that_is_off(group):
    await group.start(defaults={"tools": ["code"]})
    await group.ask()
    offered = str(group.turns[0].body["tools"])
    assert "web" not in offered and "history" not in offered
