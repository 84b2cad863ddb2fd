"""A help desk with a real manual, in a real process: `python -m benchmarks.helpdesk MANUAL OTHER...`.

MANUAL is debian-reference.en.pdf, from Debian's package debian-reference-en. OTHER are files or folders that make the
documents about ten times as long, such as the html folder of postgresql-doc-15. A third run takes one PDF with 20
copies of the manual, where only the times mean anything. While it is read, another chat keeps asking.

A model wrote the questions, and chose for each the words that an answer needs. Search is by words alone.
"""

import asyncio
import itertools
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import pypdfium2

from benchmarks.live import cpu_seconds, live, megabytes, stalls
from tests.fakes.telegram import GROUP, person
from tests.stage import eventually
from tuppence.context.tokens import estimate

COPIES = 20
QUESTIONS = {
    "How do I change the time zone?": "tzdata",
    "I forgot the root password, what can I do?": "init=/bin/sh",
    "how can I stop a package from being upgraded": "hold",
    "Which package does this file belong to?": "dpkg -S",
    "my keyboard layout is wrong on the console": "keyboard-configuration",
    "How do I log in over ssh without typing a password every time?": "ssh-keygen",
    "can security updates be installed automatically?": "unattended-upgrades",
    "How do I make a swap file?": "mkswap",
    "how to encrypt a USB stick": "cryptsetup",
    "How can I see the log of the last boot?": "journalctl",
    "Can I run a script every night?": "crontab",
    "the clock drifts, how do I keep it in sync?": "NTP",
    "How do I make an ISO image from a folder?": "genisoimage",
    "how do I convert a text file from GBK to UTF-8": "iconv",
    "I deleted a file by accident. Can I get it back?": "undelete",
    "How do I change the default editor?": "update-alternatives",
    "how do I give a user sudo rights": "/etc/sudoers",
    "How can I set a static IP address?": "static.network",
    "apt fills my disk with old downloads, how do I clear them?": "autoclean",
    "How do I wipe a disk before selling it?": "shred",
    "which process has this file open?": "lsof",
    "How do I get newer packages on stable?": "backports",
    "How can I start a service at boot?": "systemctl enable",
    "what does umask 022 mean": "0022",
}
ASKERS = (person(id, "Newcomer") for id in itertools.count(9000))


async def ask(stage, text, chat):
    """The seconds until the answer."""
    began = time.perf_counter()
    said = stage.telegram.say(f"@{stage.bot.username} {text}", sender=next(ASKERS), chat=chat)
    await eventually(lambda: any((p.chat, p.reply_to) == (chat, said["message_id"]) for p in stage.telegram.posts), 120)
    return time.perf_counter() - began


async def meanwhile(stage, other, name, documents, is_done):
    began, cpu, stalled, waits, memory = time.perf_counter(), cpu_seconds(stage), len(stalls(stage)), [], 0
    stage.configure(chats=[{"id": GROUP, "mode": "help", "documents": documents}])
    while not stage.rows(is_done)[0][0]:
        waits.append(await ask(stage, "still there?", other))
        memory = max(memory, megabytes(stage))
        await asyncio.sleep(0.25)
    waits.append(await ask(stage, "and now?", other))
    print(
        f"  {name}: {time.perf_counter() - began:.0f} s, {cpu_seconds(stage) - cpu:.1f} s of the bot's own CPU, "
        f"{memory:.0f} MB with workers, longest stall {max(stalls(stage)[stalled:], default=0)} ms; the other chat's "
        f"answers took {1000 * statistics.median(waits):.0f} ms, at most {1000 * max(waits):.0f}"
    )


async def measure(name, documents):
    print(name)
    async with live(watched=True) as stage:
        other = stage.telegram.add_chat()
        # No cache, and a span that starts a new epoch for each question: none profits from another's passages.
        price = {"input": 1, "output": 5}
        await stage.spawn(telegram={"chats": [GROUP, other]}, models={"main": {"price": price}}, context={"span": 1})
        await ask(stage, "hello", other)
        await meanwhile(stage, other, "reading", documents, "SELECT min(stamp NOTNULL) FROM documents")
        [(passages, tokens)] = stage.rows("SELECT count(*), (SELECT sum(tokens) FROM documents) FROM passages")
        found, sizes, cpu = 0, [], cpu_seconds(stage)
        for question, needed in QUESTIONS.items():
            await ask(stage, question, GROUP)
            request = json.loads(stage.provider.last_turn)
            found += needed in request["messages"][-1]["content"].partition("Passages of")[2]
            sizes.append(estimate(json.dumps(request["tools"]) + "".join(m["content"] for m in request["messages"])))
        print(
            f"  {passages:,} passages, {tokens:,} tokens. The needed words came with {found} of {len(QUESTIONS)} "
            f"questions. An answer: about {statistics.mean(sizes):,.0f} tokens, "
            f"{1000 * (cpu_seconds(stage) - cpu) / len(QUESTIONS):.0f} ms of CPU"
        )
        await meanwhile(stage, other, "removing", [], "SELECT count(*) = 0 FROM documents")


async def main(manual, *others):
    pages = pypdfium2.PdfDocument(manual)
    await measure(f"The manual, {len(pages)} pages", [manual])
    await measure("With the other documents", [manual, *others])
    with tempfile.NamedTemporaryFile(suffix=".pdf") as file:
        thick = pypdfium2.PdfDocument.new()
        for _ in range(COPIES):
            thick.import_pages(pages)
        thick.save(file.name)
        await measure(f"One PDF of {len(thick):,} pages", [file.name])


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    asyncio.run(main(*(str(Path(path).resolve()) for path in sys.argv[1:])))
