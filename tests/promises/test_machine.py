"""Any order of talk, albums, joins, commands, whispers, faults, erasures, time and crashes keeps the promises."""

import asyncio
import itertools
import json
import os
import re
from collections import Counter
from dataclasses import replace

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.promises.world import (
    ANA,
    ARRIVED_UNSEEN,
    BO,
    CHATS,
    CY,
    DAY,
    HOUR,
    MIDNIGHT,
    MINUTE,
    POISON,
    World,
    calling,
    hang_up,
    outage,
)
from tuppence.core.chat import Media, Place, Sender, Source
from tuppence.core.messenger import FIRST_WHISPER, ChatFacts, MembersJoined, Refused, TryLater, Unknown, is_whisper
from tuppence.models.types import Answer, Failure, ModelError, Prompt, Result, ToolCall
from tuppence.owner.offline.virtual_time import VirtualLoop
from tuppence.services.privacy import forgetting

TWO = CHATS[:2]
NEWCOMER = Sender(104, "Di")
TOKEN = re.compile(r"word\d+\.")
ECHO = re.compile(r"main answer \d+ to (\d+\.)")  # The bot's answer stands for the words that it repeats.
COMMANDS = ["/ignoreme", "/ignoreme off", "/forgetme yes", "/remember", "/remember remove all", "/status"]
# A call takes a second and a post a fifth of one, so these end in the middle of each.
PAUSES = st.sampled_from([0.01, 0.5, 1.05, 1.15, 3, 20, 700])
SEND_FAULTS = st.sampled_from([TryLater("429", 5), TryLater("down"), Refused("no"), Unknown("lost"), ARRIVED_UNSEEN])
NUMBERS = itertools.count()


def answers_to(lines, *, copies=1):
    """One `send` for each line, whose text shows which question it was written for."""
    sends = [{"text": f"main answer {next(NUMBERS)} to {token[4:]}", "reply_to": line} for line, token in lines]
    calls = [ToolCall("id", "send", json.dumps(arguments)) for arguments in sends for _ in range(copies)]
    return Answer("", tuple(calls)) if calls else None


MODEL_FAULTS = {
    "outage": lambda lines: outage(),
    "hang-up": lambda lines: hang_up(),
    "no money": lambda lines: ModelError(Failure.NO_MONEY, "no"),
    "overflow": lambda lines: ModelError(Failure.OVERFLOW, "too long"),
    "private text": lambda lines: Answer("hm"),
    "look-up": lambda lines: calling("history", query="talk"),
    "listing": lambda lines: calling("history", since="2000-01-01"),
    "answers all at once": answers_to,
    "answers the last first": lambda lines: answers_to(lines[-1:]),
    "sends twice": lambda lines: answers_to(lines[:1], copies=2),
}
# Why an epoch may begin. A restart is not among them.
REASONS = re.compile("first|cheaper|full|refused|cap|quiet|removed")


class Promises(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.runner = asyncio.Runner(loop_factory=VirtualLoop)
        self.numbers = itertools.count()
        self.said = []  # each as it was first heard
        self.words = {}  # by token: its message
        self.latest = {}  # by message id: its token
        self.questions = set()  # ids of the messages that addressed the bot
        self.hidden = {}  # by token: how many calls had been made when it was hidden
        self.excused = set()  # ids of the hidden
        self.commands = []  # messages, in order
        self.done = {}  # by id of request: the ids of the commands that were carried out before it
        self.forwarded = set()  # ids of the originals
        self.pinning = []  # each /remember with words, as it was first heard
        self.numbered = {}  # by id of command: a number above those of all tokens before it
        self.positions = {}  # by id of whisper: where it falls among the ids of messages
        self.joins = []  # the messages that told of them
        self.earliest = {}  # by epoch and step: the lowest id that a result there may hold
        self.leaks = []  # ids that a result held though they are lower
        self.parts = []  # what the bot tried to post, and in reply to what
        self.jumps = 0
        self.epochs = {}  # by id of request: its chat and epoch
        self.next_faults, self.used_faults = [], Counter()
        self.checked, self.last_calls, self.is_full = 0, {}, False

    @initialize(daily=st.sampled_from([1000, 1000, 0.08]))
    def start(self, daily):
        async def start():
            self.world, self.daily = World(), daily
            self.world.model.respond, self.world.model.bills_the_most = self.respond, daily < 1
            self.complete, self.world.model.complete = self.world.model.complete, self.note_and_complete
            self.post, self.world.messenger.post = self.world.messenger.post, self.note_and_post
            self.world.messenger.facts = lambda chat: asyncio.sleep(0, ChatFacts(newcomers_see_history=False))
            await self.world.start(
                telegram={"chats": TWO},
                budget={"daily": daily, "per_chat_daily": daily},
                context={"keep_messages": 3, "span": 60},
                turn={"output_tokens": 400, "calls": 30},
            )

        self.runner.run(start())

    async def note_and_complete(self, request):
        self.done[id(request)] = self.carried_out()
        return await self.complete(request)

    async def note_and_post(self, place, part, reply_to):
        self.parts.append((part, reply_to))
        return await self.post(place, part, reply_to)

    def carried_out(self):
        return set(self.world.column("SELECT message FROM verdicts WHERE reason = 'command'"))

    def position(self, message):
        return self.positions.get(message.id, message.id)

    def gone(self, done):
        """The tokens that these commands have erased, and those that they have only hidden."""
        erased, unpinned, ignoring = set(), set(), set()
        for command in (command for command in self.commands if command.id in done):
            who = (command.chat, command.sender)
            earlier = {t: m for t, m in self.words.items() if self.position(m) < self.position(command)}
            theirs = {t: m for t, m in earlier.items() if (m.chat, m.sender) == who}
            match command.text:
                case "/forgetme yes":
                    erased |= set(theirs)
                case "/drop":
                    album = self.world.messenger.transcript[command.reply_to - 1].album or "none"
                    erased |= {t for t, m in theirs.items() if m.id == command.reply_to or m.album == album}
                case "/remember remove all":
                    pinned = {token for token, message in theirs.items() if message.text.startswith("/")}
                    unpinned |= {token for token in pinned if int(token[4:-1]) < self.numbered[command.id]}
                case "/ignoreme":
                    ignoring.add(who)
                case "/ignoreme off":
                    ignoring.discard(who)
        return erased, unpinned | {token for token, m in self.words.items() if (m.chat, m.sender) in ignoring}

    def respond(self, request):
        if not request.cache_key:  # a summary or a probe
            return None
        query = "SELECT chat, epoch, reason FROM conversations WHERE 'c' || id = ?"
        self.epochs[id(request)] = tuple(self.world.db.row(query, (request.cache_key,)))
        self.hold_results_to_the_joins(request)
        lines = self.awaiting(request)
        strays = self.next_faults and not request.force_tool
        return (strays and self.next_faults.pop()(lines)) or answers_to(lines[:1])

    def page(self, request):
        query = "SELECT page FROM conversations WHERE 'c' || id = ?"
        return json.loads(self.world.db.value(query, (request.cache_key,)))

    def hold_results_to_the_joins(self, request):
        """Notes how far back a look-up may reach if it is called now, and checks those that were."""
        epoch = self.epochs[id(request)]
        query = "SELECT member, message FROM debts WHERE turn = (SELECT max(id) FROM turns WHERE chat = ?)"
        self.earliest[epoch, len(request.steps) + 1] = max(
            (
                join.id
                for member, asked in self.world.db.rows(query, epoch[:1])
                for join in self.joins
                if (join.chat, join.sender.id) == (epoch[0], member) and join.id < self.positions.get(asked, asked)
            ),
            default=0,
        )
        for number, step in enumerate(request.steps):
            if isinstance(step, Result) and step.name == "history":
                found = [self.page(request)["lines"][int(line) - 1] for line in re.findall(r"(?m)^\d+", step.text)]
                self.leaks += [id for id in found if id < self.earliest[epoch, number]]

    def awaiting(self, request):
        """The lines that wait for an answer, each with its token, as far as the request tells."""
        text = "\n".join(step.text for step in request.steps if isinstance(step, Prompt))
        tokens = dict(re.findall(r"(\d+)[^\n:]*: ?(?:\[quoting \S+ |\[file\] )?@you (word\d+\.)", text))
        owed = self.world.column("SELECT message FROM debts WHERE turn IS NOT NULL")
        lines = [str(line) for line, message in enumerate(self.page(request)["lines"], 1) if message in owed]
        return [(line, tokens[line]) for line in lines if line in tokens]

    def wait(self, seconds):
        self.runner.run(asyncio.sleep(seconds))

    def note(self, heard):
        [token] = TOKEN.findall(heard.message.text)
        self.words[token], self.latest[heard.message.id] = heard.message, token
        if heard.mentions:
            self.questions.add(heard.message.id)
        return heard

    @rule(chat=st.sampled_from(TWO), sender=st.sampled_from([ANA, BO]), pause=PAUSES, remarks=st.integers(0, 3))
    def ask(self, chat, sender, pause, remarks):
        for text in [*["some talk"] * remarks, "@mochi_bot"]:
            self.said.append(self.note(self.world.say(f"{text} word{next(self.numbers)}.", sender, chat)))
        self.wait(pause)

    @rule(chat=st.sampled_from(TWO), sender=st.sampled_from([ANA, BO]), pause=PAUSES)
    def join_and_have_the_past_read(self, chat, sender, pause):
        self.world.say("talk before the joining", CY, chat)
        heard = self.world.messenger.say(sender, f"[joined: {sender.name}]", None, Place(chat))
        self.joins.append(heard.message)
        self.world.push(MembersJoined(chat, heard.message.id, heard.message.date, (sender.id,)))
        self.world.push(heard)
        self.make_the_model_stray("listing", 1)
        self.ask(chat, sender, pause, remarks=0)

    @rule(chat=st.sampled_from(TWO), sender=st.sampled_from([ANA, BO]), gap=st.sampled_from([0, 0.5]), pause=PAUSES)
    def ask_with_an_album(self, chat, sender, gap, pause):
        album, messenger = str(next(self.numbers)), self.world.messenger
        for text in ("@mochi_bot", "and"):
            number = next(self.numbers)
            heard = messenger.say(sender, f"{text} word{number}.", None, Place(chat))
            messenger.transcript[-1] = part = replace(heard.message, album=album, media=Media("file", f"f{number}"))
            self.said.append(self.note(self.world.push(replace(heard, message=part))))
            self.wait(gap)
        self.wait(pause)

    @rule(chat=st.sampled_from(TWO), addressed=st.booleans())
    def say_something_that_is_refused(self, chat, addressed):
        self.world.say(f"{'@mochi_bot' * addressed} {POISON}", BO, chat)

    @precondition(lambda self: self.said)
    @rule(index=st.integers(0, 5), pause=PAUSES)
    def edit_to_address_the_bot(self, index, pause):
        self.note(self.world.edit(self.said[-1 - index % len(self.said)], f"@mochi_bot word{next(self.numbers)}."))
        self.wait(pause)

    def earlier(self, index):
        return self.said[-1 - index % len(self.said)].message

    @precondition(lambda self: self.said)
    @rule(index=st.integers(0, 5), how=st.sampled_from(["reply", "quote", "quote from elsewhere", "forward"]))
    def pass_on_and_ask(self, index, how):
        original = self.earlier(index)
        said = self.world.messenger.say
        if how == "forward":
            heard = said(CY, original.text, None, Place(original.chat))
            forward = replace(heard.message, forwarded_from=original.sender.name, media=original.media)
            source = Source(original.sender.id, original.date)
            if self.latest[original.id] in original.text and original.id not in self.excused:
                self.world.push(replace(heard, message=forward, mentions=frozenset(), sources=(source,)))
                self.forwarded.add(original.id)
            return
        is_reply = how != "quote from elsewhere"
        heard = said(CY, f"@mochi_bot word{next(self.numbers)}.", original.id if is_reply else None, original.place)
        if how != "reply":
            heard = replace(heard, message=replace(heard.message, quote=TOKEN.search(original.text)[0]))
        if not is_reply:
            heard = replace(heard, sources=(Source(original.sender.id, original.date, original.id, is_quote=True),))
        self.note(self.world.push(heard))
        self.wait(0.5)

    @rule(chat=st.sampled_from(TWO), sender=st.sampled_from([ANA, BO]), text=st.sampled_from(COMMANDS), pause=PAUSES)
    def give_a_command(self, chat, sender, text, pause):
        if text == "/remember":
            self.pinning.append(self.note(self.world.say(f"{text} word{next(self.numbers)}.", sender, chat)))
        else:
            self.note_command(self.world.say(text, sender, chat))
        self.wait(pause)

    def note_command(self, heard):
        self.commands.append(heard.message)
        self.numbered[heard.message.id] = next(self.numbers)

    @precondition(lambda self: self.pinning)
    @rule(index=st.integers(0, 2), name=st.sampled_from(["remember", "remember", "forgetme"]), pause=PAUSES)
    def edit_a_command(self, index, name, pause):
        """A pin follows the edit. No other command is carried out by one."""
        heard = self.pinning[-1 - index % len(self.pinning)]
        token = f"word{next(self.numbers)}."
        command = replace(heard.command, name=name, argument=token if name == "remember" else "yes")
        self.note(self.world.edit(replace(heard, command=command), f"/{name} {token}"))
        self.wait(pause)

    @rule(
        chat=st.sampled_from(TWO),
        sender=st.sampled_from([ANA, BO]),
        text=st.sampled_from(["why?", "why?", *COMMANDS[:3]]),
        pause=PAUSES,
    )
    def whisper(self, chat, sender, text, pause):
        """A reply to a post that only this member sees. It has no id in the chat."""
        messenger, number = self.world.messenger, next(self.numbers)
        heard = messenger.say(sender, text if text in COMMANDS else f"{text} word{number}.", None, Place(chat))
        self.positions[FIRST_WHISPER + number] = heard.message.id
        heard = self.world.push(replace(heard, message=replace(heard.message, id=FIRST_WHISPER + number)))
        if heard.command:
            self.note_command(heard)
        else:
            self.words[f"word{number}."] = heard.message
        self.wait(1 + pause)  # Only its date tells what came after it.

    @precondition(lambda self: self.said)
    @rule(index=st.integers(0, 5), pause=PAUSES)
    def drop(self, index, pause):
        own = self.earlier(index)
        self.excused |= {own.id, *(m.id for m in self.words.values() if own.album and m.album == own.album)}
        self.commands.append(self.world.say("/drop", own.sender, own.chat, own.id).message)
        self.wait(pause)

    @precondition(lambda self: self.daily < 1)
    @rule(chat=st.sampled_from(TWO), backlog=st.sampled_from([0, 300]))
    def use_up_the_day_and_go_on_to_the_next(self, chat, backlog):
        for _ in range(6):
            self.ask(chat, ANA, 3, remarks=0)
        for _ in range(backlog):
            self.world.say("more talk that nobody reads " * 4, BO, chat)
        self.wait(DAY)

    @rule(error=st.sampled_from([0, 2 * HOUR, -2 * HOUR, -3 * DAY, 365 * DAY]), pause=PAUSES)
    def set_the_clock(self, error, pause):
        self.world.clock_error = error
        self.jumps += 1
        self.wait(pause)

    @precondition(lambda self: self.said and not self.is_full and not self.world.unacknowledged)
    @rule(index=st.integers(0, 5))
    def hide(self, index):
        message = self.earlier(index)
        forgetting.hide_messages(self.world.db, message.chat, [message.id])
        if message.id not in self.forwarded:  # A filter has not refused the forward.
            self.hidden.setdefault(self.latest[message.id], len(self.world.model.calls))
        self.excused.add(message.id)

    @rule(chat=st.sampled_from(TWO), fault=SEND_FAULTS)
    def make_a_send_fail(self, chat, fault):
        if fault != Refused("no") or self.may_use(fault):
            self.world.messenger.faults[chat].append(fault)

    @rule(name=st.sampled_from(list(MODEL_FAULTS)), times=st.sampled_from([1, 1, 5]))
    def make_the_model_stray(self, name, times):
        if name != "overflow":
            self.next_faults += [MODEL_FAULTS[name]] * min(times, 10 - len(self.next_faults))
        elif self.may_use(name):
            self.next_faults.append(MODEL_FAULTS[name])

    def may_use(self, fault):
        """More of these in a row are rightly given up on."""
        self.used_faults[fault] += 1
        return self.used_faults[fault] == 1

    @rule(pause=PAUSES)
    def fill_or_free_the_disk(self, pause):
        self.is_full = not self.is_full
        self.world.fill_disk(self.is_full)
        self.wait(pause)

    @rule(awaits=st.integers(0, 12), downtime=st.sampled_from([0, 0, 5, 2 * HOUR]), clean=st.booleans(), pause=PAUSES)
    def restart(self, awaits, downtime, clean, pause):
        async def restart():
            for _ in range(awaits):
                await asyncio.sleep(0)
            await (self.world.stop() if clean else self.world.crash())
            self.world.fill_disk(False)
            await asyncio.sleep(downtime)
            await self.world.start()

        self.is_full = False
        self.runner.run(restart())
        self.wait(pause)

    @rule(chat=st.sampled_from(TWO), moment=st.sampled_from([0.5, 1.05, 1.15]))
    def crash_in_a_turn(self, chat, moment):
        self.ask(chat, ANA, moment, remarks=0)
        self.restart(awaits=0, downtime=0, clean=False, pause=3)

    @invariant()
    def nothing_is_said_or_answered_twice(self):
        posts = [a for a in self.world.messenger.attempts if a.arrived and a.text.startswith("main answer")]
        assert len({post.text for post in posts}) == len({post.reply_to for post in posts}) == len(posts)

    @invariant()
    def no_newcomer_is_read_the_past_and_no_whisper_is_heard_by_all(self):
        assert not self.leaks
        assert not any(map(is_whisper, self.world.column("SELECT id FROM messages")))
        for part, reply_to in self.parts:
            assert not is_whisper(reply_to) or part.only_for

    @invariant()
    def the_providers_bill_is_in_the_ledger_and_under_the_cap(self):
        assert self.world.billed <= self.world.db.value("SELECT total(dollars) FROM calls") + 1e-9
        # A jump of the clock may begin a day that is not over, or that has not come.
        assert self.world.billed <= self.daily * (1 + (self.world.clock() - MIDNIGHT) // DAY + self.jumps)

    @invariant()
    def each_request_extends_the_last_and_holds_nothing_hidden_or_foreign(self):
        calls = self.world.model.calls
        for number, call in enumerate(calls[self.checked :], self.checked):
            tokens = TOKEN.findall(call.text)
            assert len({self.words[token].chat for token in tokens}) <= 1
            assert not [token for token in tokens if self.hidden.get(token, len(calls)) <= number], call.text
            echoes = [f"word{echo}" for echo in ECHO.findall(call.text)]
            assert not {*tokens, *echoes} & set.union(*self.gone(self.done[id(call.request)])), call.text
            if epoch := self.epochs.get(id(call.request)):
                assert REASONS.search(epoch[2]), epoch
                assert {self.words[token].chat for token in tokens} <= {epoch[0]}
                assert call.extends(self.last_calls.get(epoch, call))
                self.last_calls[epoch] = call
        self.checked = len(calls)

    def teardown(self):
        try:
            if hasattr(self, "world"):
                self.world.fill_disk(False)
                self.runner.run(self.world.settled())
                self.nothing_is_said_or_answered_twice()
                self.each_request_extends_the_last_and_holds_nothing_hidden_or_foreign()
                self.no_newcomer_is_read_the_past_and_no_whisper_is_heard_by_all()
                self.only_the_last_words_of_a_command_are_pinned()
                self.all_is_stored_and_what_was_owed_is_answered()
                self.the_next_question_is_answered()
                self.what_was_erased_is_in_no_table()
        finally:
            if hasattr(self, "world"):
                self.runner.run(self.world.stop())
                self.world.db.close()
            self.runner.close()

    def the_next_question_is_answered(self):
        """Once every fault has ended, and the day with it if that was capped."""
        world = self.world
        self.next_faults.clear()
        world.messenger.faults.clear()
        world.clock_error = 0
        for chat in TWO:
            self.wait(DAY if self.daily < 1 else 1)
            question = self.note(world.mention(f"word{next(self.numbers)}.", NEWCOMER, chat)).message
            self.wait(2 * MINUTE)
            said = [post.text for post in world.messenger.attempts if post.reply_to == question.id]
            assert any(map(ECHO.match, said)), said
        self.each_request_extends_the_last_and_holds_nothing_hidden_or_foreign()

    def only_the_last_words_of_a_command_are_pinned(self):
        pinned = dict(map(tuple, self.world.db.rows("SELECT text, message FROM pins")))
        assert all(self.latest[message] == token for token, message in pinned.items())

    def what_was_erased_is_in_no_table(self):
        db = self.world.db
        tables = db.rows("SELECT name FROM sqlite_schema WHERE type = 'table'")
        dump = "\n".join(
            str(value) for (table,) in tables for row in db.rows(f"SELECT * FROM {table}") for value in row
        )
        found = {*TOKEN.findall(dump), *(f"word{echo}" for echo in ECHO.findall(dump))}
        assert not found & self.gone(self.carried_out())[0]

    def all_is_stored_and_what_was_owed_is_answered(self):
        world = self.world
        stored = dict(map(tuple, world.db.rows("SELECT id, text FROM messages")))
        erased = {self.words[token].id for token in self.gone(self.carried_out())[0]}
        assert all(token in stored[id] for id, token in self.latest.items() if id not in erased)
        may_have_gone = [a for a in world.messenger.attempts if not isinstance(a.outcome, TryLater | Refused)]
        # A stop on a full disk loses the news that a post was refused, as a crash in the middle of it would.
        answered = set(world.column("SELECT reply_to FROM outbox WHERE state = 'unknown' AND settles"))
        for post in may_have_gone:
            if found := ECHO.fullmatch(post.text):
                assert self.words[f"word{found[1]}"].id == post.reply_to
                answered.add(post.reply_to)
        commanders = {(command.chat, command.sender) for command in self.commands}
        for message in (self.words[self.latest[id]] for id in self.questions - self.excused - erased):
            reason = world.db.value("SELECT reason FROM verdicts WHERE message = ?", (message.id,))
            assert {
                "mention": message.id in answered,
                "hidden": (message.chat, message.sender) in commanders,
                "stale": world.clock() - message.date > HOUR or self.jumps,
                "capped": self.daily < 1 and world.db.value("SELECT 1 FROM outbox WHERE key LIKE 'capped%'"),
            }.get(reason), (message, reason)


TestPromises = Promises.TestCase
TestPromises.settings = settings(
    max_examples=int(os.environ.get("EXAMPLES", 30)),
    stateful_step_count=25,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
