import shutil
import sys
from contextlib import closing

import pytest

from tests.archive.talk import message
from tests.audition.player import plays_well
from tests.fakes.provider import fail, raw_call, say, send
from tests.fakes.telegram import ANA, GROUP
from tests.tools.test_mcp import SERVER
from tuppence.archive.database import Database
from tuppence.archive.searching import vectors
from tuppence.archive.talk.importing import import_messages
from tuppence.config.files import load
from tuppence.core.errors import OwnerError
from tuppence.owner.setup import probes
from tuppence.owner.setup.doctor import examine
from tuppence.services.reports.money import money


@pytest.fixture
def report(group, capsys, monkeypatch):
    """Examines a healthy setup with these changes, and returns the lines that are not "ok"."""
    monkeypatch.setattr(probes, "CACHE_PAUSES", (0, 0, 0))
    group.provider.respond = plays_well
    group.telegram.say("/start", chat=ANA["id"])
    group.configure(telegram={"owners": [ANA["id"]]})
    (group.folder / ".env").chmod(0o600)

    async def examined(**tables):
        group.configure(**tables)
        is_well = await examine(load(group.folder / "tuppence.toml"))
        group.report = capsys.readouterr().out
        lines = [line for line in group.report.splitlines() if line.startswith(("warn", "FAIL"))]
        assert is_well == all(line.startswith("warn") for line in lines)
        return lines

    return examined


def garbage(request):
    return raw_call("send", '{"text": "text reply_to 12 Ana"}') if request.tools else None


def uncached(group):
    return lambda request: group.provider.forget_cache() or plays_well(request)


async def test_it_works_beside_a_running_bot_and_exits_by_the_result(group, report):
    await group.start()
    await group.settled()
    status, out, errors = await group.cli("doctor")
    assert (status, errors) == (0, ""), out
    assert [post.chat for post in group.telegram.posts if "doctor" in post.text] == [ANA["id"]]
    assert group.rows("SELECT purpose, dollars > 0 FROM calls") == [("doctor", True)] * len(group.provider.requests)
    group.configure(models={"main": {"price": None}})
    assert (await group.cli("doctor"))[0] == 1


async def test_a_missing_persona_is_a_fault_of_the_configuration(report):
    with pytest.raises(OwnerError, match=r"gone\.md"):
        await report(chats=[{"id": GROUP, "persona": "gone.md"}])


async def test_it_never_polls_and_tries_each_model_but_the_painter(group, report):
    roles = {role: group.model(role) for role in ("fallback", "decider", "summary", "vision", "embedding")}
    roles |= {"transcription": group.model("ear", price={"minute": 1}), "image": group.model("x", price={"request": 1})}
    [line] = await report(models=roles, chats=[{"id": GROUP, "model": group.model("own")}])
    assert line.startswith("warn  models.image")
    asked = {request.model for request in group.provider.requests}
    assert asked == {"main", "fallback", "own", "decider", "summary", "vision", "embedding", "ear"}
    assert not group.telegram.called("getUpdates")


async def test_every_chat_is_checked_and_a_model_that_they_share_is_paid_for_once(group, report):
    listed = [GROUP - number for number in range(20)]
    for chat in listed[1:-1]:
        group.telegram.add_chat(id=chat)
    [line] = await report(telegram={"chats": listed}, chats=[{"id": id, "model": group.model("own")} for id in listed])
    assert f"{listed[-1]}: it cannot post" in line
    assert group.report.count("it may post") == 19
    assert [request.model for request in group.provider.requests] == ["main"] * 7 + ["own"] * 7
    assert group.report.endswith(f"cost {money(group.rows('SELECT total(dollars) FROM calls')[0][0])}.\n")


@pytest.mark.parametrize("model", ["anthropic:claude-haiku-4-5", "openai:gpt-6-luna", "google:gemini-3.5-flash-lite"])
async def test_the_probe_is_long_enough_for_each_cache(group, report, model):
    url = group.provider.url if "gpt" in model else group.provider.url.removesuffix("/v1")
    assert await report(models={"main": {"model": model, "base_url": url}}) == []
    assert group.provider.requests[0].bill.prompt >= (1024 if "gpt" in model else 4096)


@pytest.mark.parametrize(
    ("spoil", "fix"),
    [
        (lambda group: setattr(group.bot, "revoked", True), "@BotFather"),
        (lambda group: setattr(group.telegram, "down", True), "network"),
        (lambda group: setattr(group.bot, "privacy", True), "/setprivacy"),
        (lambda group: setattr(group.bot, "webhook", "https://example.org/hook"), "deleteWebhook"),
        (lambda group: group.telegram.kick(group.bot), "add or unmute"),
        (lambda group: group.bot.known_users.clear(), "press Start"),
        (lambda group: group.env.pop("OPENAI_API_KEY"), "OPENAI_API_KEY"),
        (lambda group: setattr(group.provider, "key", "another"), "working key"),
        (lambda group: group.provider.script(fail(402, "Insufficient Balance")), "top up"),
        (lambda group: setattr(group.provider, "respond", lambda _: say("Hello")), "calls tools"),
        (lambda group: setattr(group.provider, "respond", garbage), "passed 0 of 4"),
        (lambda group: setattr(group.provider, "respond", uncached(group)), "missed the cache"),
        (lambda group: group.configure(models={"main": {"price": None}}), "price = "),
        (lambda group: group.configure(budget={"daily": 0}), "raise it"),
        (lambda group: group.configure(workspace={"enabled": True, "toolchain": "nowhere"}), "workspace"),
    ],
)
async def test_each_fault_is_one_failure_with_its_fix_and_the_rest_is_still_checked(group, report, spoil, fix):
    spoil(group)
    [line] = await report()
    assert line.startswith("FAIL") and fix in line
    assert "disk" in group.report and "workspace" in group.report


async def test_the_settings_of_a_chat_that_is_not_served_are_only_a_warning(report):
    [line] = await report(chats=[{"id": GROUP - 1, "persona": "gone.md"}])
    assert line.startswith(f"warn  [[chats]] {GROUP - 1}: it is not served")


async def test_a_full_disk_is_a_failure(report, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=50 << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    [line] = await report()
    assert line.startswith("FAIL  disk: only 50 MB")


async def test_an_admin_needs_no_change_of_privacy(group, report):
    group.bot.privacy = True
    group.telegram.chats[GROUP].admins.add(group.bot.id)
    assert await report() == []


async def test_one_slip_and_geminis_cache_are_only_warnings(group, report):
    group.provider.respond = lambda request: send("不知道") if "包间" in request.text else uncached(group)(request)
    gemini = {"model": "google:gemini-3.5-flash-lite", "base_url": group.provider.url.removesuffix("/v1")}
    cache, slip = await report(models={"main": gemini}, defaults={"language": "zh"})
    assert cache.startswith("warn") and "Gemini" in cache
    assert slip.startswith("warn") and "3 of 4" in slip and "zh-room" in slip


async def test_a_provider_that_refuses_an_mcp_schema_is_a_failure(group, report):
    refusal = fail(400, "Invalid schema for function 'shop_stock'")
    group.provider.respond = lambda request: refusal if "shop_stock" in request.tools else plays_well(request)
    [line] = await report(mcp=[{"name": "shop", "command": SERVER, "tools": ["stock"]}])
    assert line.startswith("FAIL  models.main with the MCP tools") and "shop_stock" in line


async def test_no_owner_no_cache_figures_and_an_open_env_are_only_warnings(group, report):
    group.provider.reports_cache = False
    (group.folder / ".env").chmod(0o644)
    lines = await report(telegram={"owners": []})
    assert [line.partition(":")[0] for line in lines] == ["warn  .env", "warn  alerts", "warn  models.main"]


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
async def test_the_sandbox_is_really_tried(group, report):
    assert await report(workspace={"enabled": True}) == []
    assert "the sandbox runs" in group.report
    assert not [path for path in (group.folder / "data").iterdir() if path.is_dir()]


async def test_it_notices_an_extra_that_is_needed_and_missing(report, monkeypatch):
    for module in ("av", "mcp"):
        monkeypatch.setitem(sys.modules, module, None)
    assert await report() == []
    mcp, video = await report(
        models={"main": {"sees": True}}, mcp=[{"name": "shop", "command": ["shop"], "tools": ["a"]}]
    )
    assert mcp.startswith("FAIL") and "uv tool install --compile-bytecode 'tuppence[mcp] @ file:" in mcp
    assert video.startswith("warn") and "'tuppence[video,mcp] @ file:" in video


async def test_it_counts_the_messages_that_have_long_lacked_a_vector(group, report):
    said = [message(1, "refused", chat=GROUP), message(2, "fine", chat=GROUP), message(3, "", chat=GROUP)]
    with closing(Database(group.folder / "data")) as db:
        import_messages(db, GROUP, GROUP, [*said, message(4, "new", chat=GROUP, date=int(group.clock()))])
        [where] = vectors.unfinished(db, "openai-chat:embed", [GROUP])
        vectors.store(db, "openai-chat:embed", where, {"Ana: fine": bytes(64)})
    [line] = await report(models={"embedding": group.model("embed")})
    assert line.startswith("warn  models.embedding: 1 older")
