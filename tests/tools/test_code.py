import asyncio
import json

import psutil
import pytest

from tests.tools.made_up import context_with
from tuppence.archive.database import StorageError
from tuppence.bot.tools import code
from tuppence.bot.tools.code import MOST_CALLS, MOST_POSTS, Scripts
from tuppence.bot.tools.context import Effect, Output, ToolContext
from tuppence.bot.tools.tool import answer_call, tool
from tuppence.config.settings import CodeSettings
from tuppence.context.tokens import estimate
from tuppence.core.errors import ToolFailure
from tuppence.models.types import ToolCall


@pytest.fixture
async def run():
    """Runs a script among made-up tools. `run.sent` holds the context and the text of each `send`."""
    meeting = asyncio.Barrier(3)

    @tool("", posts=True)
    async def send(context: ToolContext, text: str) -> Output:
        await asyncio.sleep(0.01)
        run.sent.append((context, text))
        return Output("7", effect=Effect.DONE)

    @tool("")
    async def price(context: ToolContext, item: str, count: int = 1) -> Output:
        if item == "disk":
            raise StorageError("the disk is full")
        if item != "tea":
            raise ToolFailure(f"no {item}")
        return Output("for the model", {"pence": 2 * count})

    @tool("")
    async def meet(context: ToolContext) -> Output:
        await meeting.wait()
        return Output("met")

    async def run(script):
        output = await answer_call(context, ToolCall("1", "code", json.dumps({"script": script})))
        assert output.effect is not Effect.DONE
        return output.text

    others = [send, price, meet]
    context = context_with([*others, Scripts().tool(CodeSettings(compute="1s", memory_mb=16), others)])
    run.sent = []
    return run


async def test_tools_are_async_functions_that_give_data(run):
    assert await run("a = await price('tea', 3)\nb = await price(item='tea')\nprint(a['pence'], b)") == "6 {'pence': 2}"


async def test_any_tool_takes_a_list_that_is_written_as_json_text():
    @tool("")
    async def pick(context: ToolContext, options: list[str], note: str) -> Output:
        return Output(f"{options[1]} {note}")

    written = json.dumps({"options": '["Soup","Pie"]', "note": '["as is"]'})
    assert (await answer_call(context_with([pick]), ToolCall("1", "pick", written))).text == 'Pie ["as is"]'


async def test_the_usual_ways_of_writing_a_script_work(run):
    assert await run("import asyncio\nasync def main():\n  return await price('tea')\nasyncio.run(main())") == (
        "{'pence': 2}"
    )
    assert await run("x = 2\nreturn x ** 10") == "1024"
    assert await run("x = 2") == "(nothing printed)"
    assert await run("from datetime import datetime\nprint(datetime.now().astimezone().utcoffset())") == "8:00:00"


async def test_calls_run_side_by_side_and_one_failure_sinks_no_other(run):
    script = "await asyncio.gather(meet(), price('gin'), meet(), meet(), return_exceptions=True)"
    assert await run(script) == "['met', RuntimeError('price: no gin'), 'met', 'met']"
    script = "from asyncio import gather\nawait gather(price('gin'), return_exceptions=False)"
    assert (await run(script)).startswith("error: RuntimeError: price: no gin")


async def test_a_send_goes_out_unawaited_and_is_not_the_answer(run):
    await run("send('use asyncio.gather(a, return_exceptions=True)')\nsend('two')")
    assert [(context.key, context.is_closing, text) for context, text in run.sent] == [
        ("k.1", False, "use asyncio.gather(a, return_exceptions=True)"),
        ("k.2", False, "two"),
    ]


async def test_what_was_printed_outlives_a_failure_which_names_its_line(run):
    text = await run("def f(x):\n  return x['cost']\nprint('so far')\nf(await price('tea'))")
    assert text == "so far\nerror: KeyError: cost at: return x['cost']"


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("x = 1\nprint(x x)\nx", "at: print(x x)"),
        ("import requests", "No module named"),
        ("await price('tea', 1, 2)", "it takes only item, count"),
        ("await price(thing='tea')", "item: Field required"),
        ("await code('1')", "NameError"),
        ("await _call('code', '[[\"1\"], {}]')", "KeyError"),
        ("while True: pass", "time limit"),
        ("x = []\nwhile True: x.append('a' * 99999)", "MemoryError"),
        ("['a' * 10**6] * 10**4", "MemoryError"),
        ("await price(['a' * 10**6] * 10**4)", "MemoryError"),
        ("await price('a' * 2 * 10**6)", "too long"),
        ("while True: await price('tea')", f"{MOST_CALLS} calls"),
        ("for _ in range(10**6): price('tea')", "RuntimeError"),
        ("1" + "+1" * 9000, "too deeply"),
    ],
    ids=lambda value: value[:30],
)
async def test_a_bad_script_gets_one_line_and_the_next_one_runs(run, script, problem):
    text = await run(script)
    assert text.startswith("error: ")
    assert problem in text
    assert "\n" not in text
    assert await run("1 + 1") == "2"


async def test_sends_are_capped(run):
    assert "of them posts" in await run("for n in range(9): await send(n)")
    assert len(run.sent) == MOST_POSTS


async def test_waiting_is_capped(run, monkeypatch):
    monkeypatch.setattr(code, "WAITING_SECONDS", 0)
    assert await run("print('waiting')\nawait meet()") == "waiting\nerror: stopped after 1 s"


async def test_a_flood_of_output_is_cut(run):
    text = await run("for n in range(10**7): print('line', n)")
    assert text.startswith("line 0\nline 1\n")
    assert estimate(text) <= 2048


async def test_a_script_sees_neither_files_nor_variables_nor_the_last_script(run, tmp_path, monkeypatch):
    (tmp_path / "canary").write_text("tweet")
    monkeypatch.setenv("CANARY", "tweet")
    await run("kept = 'tweet'")
    for script in (f"open('{tmp_path}/canary').read()", "import os\nos.getenv('CANARY')", "kept"):
        text = await run(script)
        assert text.startswith("error: ")
        assert "tweet" not in text


async def test_a_failing_archive_is_not_the_scripts_to_swallow(run):
    with pytest.raises(StorageError):
        await run("try:\n  await price('disk')\nexcept Exception:\n  pass")


async def test_no_worker_is_left_between_scripts(run):
    assert await asyncio.gather(*(run(f"{n} * 2") for n in range(10))) == [str(n * 2) for n in range(10)]
    while any(child.name() == "monty" and child.status() != "zombie" for child in psutil.Process().children()):
        await asyncio.sleep(0.02)


async def test_a_script_may_use_syntax_that_is_newer_than_the_bots_python(run):
    script = """
found = await asyncio.gather(price("tea"), price("gin"), return_exceptions=True)
print(f"{found[0]["pence"]} {"\\n".join("ab")}")"""
    assert await run(script) == "2 a\nb"


async def test_every_module_that_the_description_names_is_there(run):
    assert await run("".join(f"import {name}\n" for name in code.MODULES.split()) + "print('all')") == "all"


@pytest.mark.parametrize(
    ("script", "printed"),
    [
        ("datetime(2027, 7, 1, 9, tzinfo=tz('Europe/London', '2027-07-01')).isoformat()", "2027-07-01T09:00:00+01:00"),
        ("tz('Europe/London', date(2027, 3, 28)).tzname(None)", "BST"),
        ("tz('Europe/London', datetime(2027, 3, 28, 0, 30)).tzname(None)", "GMT"),
        ("t = datetime(2027, 3, 14, 6, 59, tzinfo=UTC)\nt.astimezone(tz('America/New_York', t)).hour", "1"),
        ("tz('Narnia', '2027-01-01')", "No time zone found with key Narnia"),
    ],
)
async def test_time_zones_have_the_offset_of_the_date(run, script, printed):
    assert printed in await run(f"from datetime import date, datetime, timezone\nUTC = timezone.utc\n{script}")


async def test_sleep_is_capped(run, monkeypatch):
    monkeypatch.setattr(code, "SLEEPING_SECONDS", 0.1)
    assert "sleep" in await run("await asyncio.sleep(5)")
