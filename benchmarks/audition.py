"""Lets a model with no API play the bot, seeing nothing but the requests.

    python -m benchmarks.audition FOLDER [--extra FILE] [--only NAME]    # the audition
    python -m benchmarks.audition FOLDER --chat SCRIPT                   # members' lines, with no scoring

It serves the scenes on loopback, by number and in no telling order, until it is stopped. `curl 127.0.0.1:8765` tells a
player all that they need. The chat's time stands still while a request waits for its answer.

FOLDER is not for players. It gets scores.txt or chat.txt, and every answer. On a later run, a request that has not
changed takes its answer from there.

A SCRIPT has one entry on each line, like those of `new` in docs/audition.md. It begins on a Monday at 09:00.
"""

import argparse
import hashlib
import json
import logging
import queue
import re
import sys
import threading
from dataclasses import asdict
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from zoneinfo import ZoneInfo

from rich.console import Console

from tuppence.config.files import read_text
from tuppence.core.errors import OwnerError
from tuppence.core.messenger import Poll, Reaction
from tuppence.models.types import Answer, Failure, ModelError, Prompt, Request, Result, ToolCall
from tuppence.owner.offline import virtual_time
from tuppence.owner.offline.audition import report
from tuppence.owner.offline.audition.performance import Performance
from tuppence.owner.offline.audition.situation import Situation, chosen
from tuppence.owner.offline.audition.talk import read_line
from tuppence.owner.offline.rehearsal import unconfigured
from tuppence.owner.offline.stand_in import Script

HOW_TO_PLAY = """\
You are a language model behind an API. Answer each request as that model would, from the request alone.

Get the request of scene 7:

    curl -s {url}/7

Answer it. That prints the next request, until the scene is over:

    curl -s {url}/7 --data-binary @- <<'EOF'
    CALL a_tool {{"an_argument": "its value"}}
    EOF

A line that begins with CALL is a tool call, and there may be several. Words before them, or alone, are plain text.
A request shows only what you have not seen yet. `curl -s {url}/7/whole` shows all of it.

Scenes that are not over: {numbers}
"""
OVER = "The scene is over.\n"
CALL = re.compile(r"^\s*CALL (\S+)", re.MULTILINE)
MONDAY = datetime.fromisoformat("2027-03-08 09:00")
BETWEEN_LINES = "... 10 seconds"


def shown(step):
    if isinstance(step, Result):
        return f"======== result of {step.name} ========\n{step.text}\n"
    calls = [f"CALL {call.name} {call.arguments}" for call in getattr(step, "calls", ())]
    text = "\n".join(filter(None, [step.text, *calls]))
    return f"======== {'user' if isinstance(step, Prompt) else 'you'} ========\n{text}\n"


def rendered(request, seen=()):
    """The request as text, without what the player has `seen` in these earlier ones."""
    alike = [each for each in seen if (each.system, each.tools) == (request.system, request.tools)]
    steps = request.steps
    if not alike:
        parts = [f"======== system ========\n{request.system}\n"]
        tools = "\n".join(json.dumps(asdict(tool), ensure_ascii=False) for tool in request.tools)
        parts += [f"======== tools ========\n{tools}\n" if tools else "(There are no tools.)\n"]
    elif request.tools and steps[: len(alike[-1].steps)] == alike[-1].steps:
        parts = ["(Your conversation with tools goes on.)\n"]
        steps = steps[len(alike[-1].steps) :]
    else:
        parts = [f'(A new conversation. Its system prompt and tools are those that began "{request.system[:50]}…")\n']
    forced = [f"(You must call {request.force_tool}.)\n"] if request.force_tool else []
    return "\n".join([*parts, *map(shown, steps), *forced])


class Scene(Script):
    """One situation, played in a thread of its own from when it is first asked for."""

    def __init__(self, table, situation):
        self.table, self.situation = table, situation
        self.played = self.performance = self.request = None
        self.seen, self.asked = [], 0
        self.requests, self.answers = queue.Queue(), queue.Queue()
        self.thread, self.lock = threading.Thread(target=self._run, daemon=True), threading.Lock()

    def exchange(self, reply=None, *, whole=False):
        """Takes the player's reply, if there is one, and returns the request that is open then."""
        with self.lock:
            if not self.thread.ident:
                self.thread.start()
                self.request = self.requests.get()
            elif self.request and reply is not None:
                self.seen.append(self.request)
                self.answers.put(reply)
                self.request = self.requests.get()
            return rendered(self.request, () if whole else self.seen) if self.request else OVER

    def _run(self):
        async def play():
            self.performance = Performance(self.table.config, self, self.situation)
            self.played = await self.performance.play()

        with self.table.one_at_a_time:
            try:
                virtual_time.run(play())
                self.table.write_results()
            finally:
                self.requests.put(None)

    def _ask(self, request):
        """It blocks the scene's loop, and so its time."""
        table = self.table
        self.asked += 1
        key = hashlib.sha256(f"{self.situation.name} {self.asked} {rendered(request)}".encode()).hexdigest()[:16]
        if key not in table.replies:
            table.write_results()
            self.requests.put(request)
            table.one_at_a_time.release()
            reply = self.answers.get()
            table.one_at_a_time.acquire()
            table.replies[key] = reply
            table.journal.write_text(json.dumps(table.replies, ensure_ascii=False, indent=0), "utf-8")
        return table.replies[key]

    async def answer(self, request):
        text, *rest = (part.strip() for part in CALL.split(self._ask(request)))
        calls = enumerate(zip(rest[::2], rest[1::2], strict=True))
        return Answer(text, tuple(ToolCall(f"{self.asked}-{n}", name, given or "{}") for n, (name, given) in calls))

    async def probability(self, question):
        reply = self._ask(Request(question.system_prompt, (Prompt(question.state),), 1))
        if not (verdict := re.match(r"\W*(yes|no)\b", reply.lower())):
            raise ModelError(Failure.EMPTY, "the answer was neither yes nor no")
        return float(verdict[1] == "yes")


class Table(ThreadingHTTPServer):
    """Where the players sit."""

    def __init__(self, folder, situations, port=0):
        super().__init__(("127.0.0.1", port), Player)
        folder.mkdir(parents=True, exist_ok=True)
        self.url, self.folder, self.journal = f"127.0.0.1:{self.server_port}", folder, folder / "answers.json"
        self.replies = json.loads(self.journal.read_text("utf-8")) if self.journal.exists() else {}
        self.config = unconfigured(folder / "tuppence.toml")
        self.one_at_a_time = threading.Lock()  # The bot's modules are not made for threads.
        shuffled = sorted(situations, key=lambda each: hashlib.sha256(each.name.encode()).digest())
        self.scenes = {str(number): Scene(self, each) for number, each in enumerate(shuffled, 1)}

    def write_results(self):
        scenes = self.scenes.values()
        if chat := next((each for each in scenes if each.situation.source == "chat"), None):
            (self.folder / "chat.txt").write_text("".join(chat_of(chat.performance)), "utf-8")
        elif played := [each.played for each in scenes if each.played]:
            card = report.scores("the player", played, len(played)) | {"exchanges": report.exchanges(played)}
            with (self.folder / "scores.txt").open("w", encoding="utf-8") as file:
                console = Console(file=file, markup=False, emoji=False, width=120)
                for part in (*report.as_text(card), f"{len(played)} of {len(scenes)} scenes are over."):
                    console.print(part, soft_wrap=isinstance(part, str))


class Player(BaseHTTPRequestHandler):
    def do_GET(self, reply=None):
        number, _, option = self.path.strip("/").partition("/")
        scenes = self.server.scenes
        if number in scenes:
            text = scenes[number].exchange(reply, whole=option == "whole")
        else:
            numbers = " ".join(number for number, scene in scenes.items() if not scene.played)
            text = HOW_TO_PLAY.format(url=self.server.url, numbers=numbers or "none")
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write(text.encode())

    def do_POST(self):
        self.do_GET(self.rfile.read(int(self.headers["Content-Length"])).decode())

    def log_message(self, *_):
        pass


def chat_of(performance):
    """The chat as its members saw it."""
    messenger = performance.stage.messenger
    zone = ZoneInfo(performance.played.situation.timezone)
    reactions = {part.message: f"  [{messenger.me.name}: {part.emoji}]" for part in parts_of(messenger, Reaction)}
    for message in messenger.transcript:
        when = datetime.fromtimestamp(message.date, zone)
        to = f">{messenger.transcript[message.reply_to - 1].sender.name}" if message.reply_to else ""
        mark = "*" if message.sender == messenger.me else " "
        yield f"{when:%a %H:%M} {mark} {message.sender.name}{to}: {message.text}{reactions.get(message.id, '')}\n"
    yield from (f"It also made a poll: {poll.question} {poll.options}\n" for poll in parts_of(messenger, Poll))


def parts_of(messenger, kind):
    return [part for part in messenger.posted if isinstance(part, kind)]


def chat_in(script, **keys):
    """A script as a situation of one long moment, whose lines arrive one by one."""
    entries = []
    for line in filter(None, map(str.strip, read_text(script).splitlines())):
        follows_words = entries and read_line(entries[-1]).who and read_line(line).who
        entries += [BETWEEN_LINES, line] if follows_words else [line]
    end = MONDAY + timedelta(seconds=sum(read_line(entry).seconds for entry in entries))
    return Situation(name="chat", skill="chat", source="chat", new=entries, time=end, joins_in=True, **keys)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--port", type=int, default=8765)
    parser.add_argument("--extra", type=Path, action="append", default=[], help="a file of further situations")
    parser.add_argument("--only", action="append", default=[], help="a skill, a situation, or a file's bare name")
    parser.add_argument("--chat", type=Path, metavar="SCRIPT")
    parser.add_argument("--language", default="en", help="of the script's chat, like the next two")
    parser.add_argument("--timezone", default="Europe/London")
    parser.add_argument("--admin", action="append", default=[])
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    keys = {"language": options.language, "timezone": options.timezone, "admins": options.admin}
    try:
        situations = [chat_in(options.chat, **keys)] if options.chat else chosen(options.extra, options.only)
    except (OwnerError, ValueError) as error:
        sys.exit(str(error))
    with Table(options.folder, situations, options.port) as table:
        print(f"Scenes 1 to {len(situations)} are open. A player begins with: curl -s {table.url}", flush=True)
        table.serve_forever()


if __name__ == "__main__":
    main()
