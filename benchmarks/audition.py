"""Lets a model with no API play the audition, seeing nothing but the requests.

    python -m benchmarks.audition FOLDER [--extra FILE] [--only NAME] [--failures] [--json]

Each run is one round: it plays every situation through the real bot as far as the replies in FOLDER
reach, and writes out the requests that come next (see rounds.py). When none is open, it prints the
scores. Until then it prints nothing that would help the player.
"""

import argparse
import asyncio
import json
import logging
import sys
from pathlib import Path

from rich.console import Console

from benchmarks.rounds import Rounds
from tuppence.config.files import Config, parse
from tuppence.config.secrets import Secrets
from tuppence.core.errors import OwnerError
from tuppence.owner.offline.audition import report, stage
from tuppence.owner.offline.audition.situation import chosen
from tuppence.owner.offline.audition.trial import Played, Trial

PRICE = {"input": 0.14, "output": 0.28}  # A free model would be asked in other words.


def settings_for(url):
    """The default bot, with the player as its model."""
    player = {"model": "openai-chat:player", "base_url": url, "context_window": 131072, "price": PRICE}
    return {"telegram": {"chats": []}, "models": {"main": player}, "bots": [{"name": "Mochi"}]}


async def outcomes_of(situations, url):
    config = Config(Path("tuppence.toml"), parse(settings_for(url)), Secrets({}))
    with Trial(config, situations, config.settings.models.main).candidate() as (candidate, _):
        return [(await stage.play(config, candidate, situation))[0] for situation in situations]


async def one_round(folder, situations, play=outcomes_of):
    """The round's open requests, and its scorecard, which counts only if there are none."""
    rounds = Rounds(folder)
    async with rounds.serving() as url:
        outcomes = await play(situations, url)
    return rounds, report.Scorecard("player", len(situations), list(map(Played, situations, outcomes)))


def main(play=outcomes_of):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--extra", type=Path, action="append", default=[], help="a file of further situations")
    parser.add_argument(
        "--only", action="append", default=[], help="a skill, a situation, or a file's name without .toml"
    )
    parser.add_argument("--failures", action="store_true", help="show each failed exchange with the scores")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    try:
        situations = chosen(options.extra, options.only)
    except OwnerError as error:
        sys.exit(str(error))
    rounds, card = asyncio.run(one_round(options.folder, situations, play))
    if rounds.unanswered:
        print(*sorted(rounds.complaints), f"{len(rounds.unanswered)} requests are open in {rounds.open}.", sep="\n")
        print(f"Answer them as {options.folder / 'README.txt'} says, and run this again.")
    elif options.json:
        print(json.dumps(report.as_object(card, with_failures=options.failures), ensure_ascii=False))
    else:
        console = Console(markup=False, highlight=False, emoji=False)
        for part in report.as_text(card, with_failures=options.failures):
            console.print(part, soft_wrap=isinstance(part, str))


if __name__ == "__main__":
    main()
