import asyncio
import re

import pexpect
import pytest

from tests.fakes.provider import Reply, send, verdict
from tests.fakes.server import failing_proxy
from tests.stage import KEY, TUPPENCE
from tuppence.config.files import load
from tuppence.owner.offline.demo import play


@pytest.fixture
def demo(tmp_path, capsys):
    """With the folder's configuration, in this process, which has the providers' libraries loaded already."""

    async def run():
        await asyncio.to_thread(play, load(tmp_path / "tuppence.toml"), stand_in=False)
        return " ".join(capsys.readouterr().out.split())

    return run


async def test_it_plays_through_with_nothing_set_up(tuppence, tmp_path):
    status, output = await tuppence("demo")
    assert status == 0
    assert "made-up" in output
    assert "STAND-IN" in output
    assert output.count("↳") == 8
    for reason in ("called me by name", "I was mentioned", "kept quiet", "joining in"):
        assert reason in output
    assert float(re.search(r"8 messages and 3 replies: \$([\d.]+)", output)[1]) > 0
    assert not list(tmp_path.iterdir())


async def test_a_key_that_is_merely_at_hand_is_not_used_unasked(tuppence):
    async with failing_proxy("http", stalls=False) as proxy:
        status, output = await tuppence("demo", DEEPSEEK_API_KEY=KEY, HTTPS_PROXY=proxy)
    assert status == 0 and "--yes" in output and "STAND-IN" in output and "with your key" not in output


async def test_it_uses_the_configured_model_and_nothing_else_of_the_deployment(demo, group, tmp_path):
    server = {"name": "marker", "command": ["touch", str(tmp_path / "started")], "tools": ["any"]}
    group.configure(workspace={"enabled": True}, mcp=[server])
    group.provider.respond = lambda request: send("Hello from the model") if request.tools else verdict(0.1)
    output = await demo()
    assert output.count("Hello from the model") == 2
    assert "STAND-IN" not in output
    assert "at most $0.10" in output
    assert {path.name for path in tmp_path.iterdir()} == {"tuppence.toml", ".env"}
    assert not group.telegram.called("getMe")


@pytest.mark.parametrize("decider_works", [False, True])
async def test_a_failing_model_gives_way_to_the_stand_in(demo, group, decider_works):
    group.configure()
    refusal = Reply(failure=(401, {"error": {"message": f"Incorrect API key provided: {KEY}"}}, {}))
    group.provider.respond = lambda request: verdict(0.1) if decider_works and not request.tools else refusal
    output = await demo()
    assert output.index("The model failed") < output.index("STAND-IN") < output.index("Jean Valjean")
    assert KEY not in output


async def test_a_dear_model_stays_under_the_cap(demo, group):
    group.configure(models={"main": {"price": {"input": 1000, "output": 1000}}}, budget={"daily": 1000})
    output = await demo()
    assert not group.provider.requests
    assert output.endswith("$0")


def test_a_visitor_can_join_in_and_what_they_type_stays_text(tmp_path, keyless):
    terminal = pexpect.spawn(TUPPENCE, ["demo"], cwd=tmp_path, env=keyless, encoding="utf-8", timeout=60, echo=False)
    terminal.expect_exact("Type to join in")
    terminal.sendline("Mochi, [/bold] :smile: \x1b]0;title")
    terminal.expect_exact("Mochi, [/bold] :smile:  ]0;title")
    terminal.expect_exact("I'm a stand-in")
    terminal.expect_exact("Type to join in")
    terminal.sendeof()
    terminal.expect_exact("The bill for 4 messages and 2 replies: $")
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0
