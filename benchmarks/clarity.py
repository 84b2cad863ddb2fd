"""Can a model that sees nothing but a request tell who said what to whom, and reply to any line?

    python -m benchmarks.clarity TRACE.jsonl [--numbered] > quiz.txt       # give this to a model
    python -m benchmarks.clarity TRACE.jsonl [--numbered] --mark answers.txt

`--numbered` renders every line in full, which is the format that the lean one is compared with. The bot's answers are
lines drawn from elsewhere in the trace, so their sense gives no clue to who said them: only the format does.
"""

import argparse
import random
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from zoneinfo import ZoneInfo

from benchmarks.traces import load
from tuppence.context import prompts
from tuppence.context.line_index import LineIndex
from tuppence.context.lines import LineWriter
from tuppence.context.names import Reader
from tuppence.context.targets import find_by_words
from tuppence.core.chat import Sender

ME = Sender(10**9, "Mochi", "mochi_bot", "bot")
READER = Reader(ME, ZoneInfo("UTC"))


def conversation(trace, dice):
    """300 member messages from the middle of a trace, with the bot answering two in five."""
    said, ids = [], {}
    for message in trace[3000:3300]:
        asks = dice.random() < 0.387
        ids[message.id] = len(said)
        text = f"@{ME.username} {message.text}" if asks else message.text
        said.append(replace(message, id=len(said), text=text, reply_to=ids.get(message.reply_to)))
        if asks:
            answer = dice.choice([m.text for m in trace[:2000] if len(m.text.encode()) > 30])
            said.append(replace(message, id=len(said), sender=ME, text=answer, reply_to=len(said) - 1))
    return said


def render(said, line_index, numbered):
    if not numbered:
        return prompts.opening(line_index, READER, prompts.Opening("Chat", "", said, {}), 16_000)
    writer = LineWriter(line_index, READER)
    for message in said:
        writer.chat(message)
    return writer.text()


def questions(said, line_index, dice):
    """Twenty, each with a function that marks an answer."""

    def words(message):
        return message.text.removeprefix(f"@{ME.username} ")

    def names(sender):
        return lambda answer: answer.casefold() in (sender.name.casefold(), "you" if sender == ME else None)

    def points_to(message):
        def mark(answer):
            if answer.isdecimal():
                return line_index.message_at(int(answer)) == message.id
            return find_by_words(answer, said, line_index, READER) == message

        return mark

    counts = Counter(map(words, said))
    distinct = [m for m in said[1:] if counts[words(m)] == 1 and 20 < len(words(m).encode()) < 150]
    members = [m for m in distinct if m.sender != ME]
    for group, count in (
        ([m for m in members if said[m.id - 1].sender == m.sender], 3),
        ([m for m in members if said[m.id - 1].sender == ME], 2),
        ([m for m in distinct if m.sender == ME], 3),
    ):
        for m in dice.sample(group, count):
            yield f'Who wrote "{words(m)}"?', names(m.sender)
    replies = [m for m in distinct if m.reply_to is not None]
    for m in dice.sample([m for m in replies if m.sender != ME], 5) + dice.sample(
        [m for m in replies if m.sender == ME], 2
    ):
        yield f'Whose message does "{words(m)}" answer?', names(said[m.reply_to].sender)
    for m in dice.sample([m for m in distinct if said[m.id - 1].sender != ME and len(said[m.id - 1].text) > 8], 5):
        yield f'What reply_to replies to the message just before "{words(m)}"?', points_to(said[m.id - 1])


def run():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--numbered", action="store_true")
    parser.add_argument("--mark", type=Path)
    options, dice, line_index = parser.parse_args(), random.Random(20), LineIndex()
    said = conversation(load(options.trace), dice)
    chat, quiz = render(said, line_index, options.numbered), list(questions(said, line_index, dice))
    if options.mark:
        answers = dict(re.findall(r"^(\d+)\. *(.*?) *$", options.mark.read_text(), re.MULTILINE))
        wrong = [number for number, (_, mark) in enumerate(quiz, 1) if not mark(answers.get(str(number), "?"))]
        print(f"{len(quiz) - len(wrong)} of {len(quiz)} right; wrong: {wrong}")
        return
    print(f"[system]\n{prompts.system(ME.name, [], '')}")
    print("\n[tool]\nsend: reply_to is a line number, else `Ana: some words`.")
    print(f"\n[user]\n{chat}\n\n[questions]\nAnswer each as `N. answer`, with only a name or a value.")
    print("\n".join(f"{number}. {question}" for number, (question, _) in enumerate(quiz, 1)))


if __name__ == "__main__":
    run()
