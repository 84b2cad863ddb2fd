"""What a chat would cost, for the configured model and beside popular ones."""

import gc
import logging
import os
import signal
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tuppence.archive.database import Database
from tuppence.bot.agent.warming import can_be_warmed
from tuppence.config.files import Config
from tuppence.config.settings import ModelRoles
from tuppence.models.catalog import POPULAR, Facts
from tuppence.owner.offline import virtual_time
from tuppence.owner.offline.forecast.past import COMPARED_MESSAGES, Past
from tuppence.owner.offline.forecast.replay import Assumptions, Forecast, replay
from tuppence.owner.offline.rehearsal import changed, rehearsal

MOST_PROCESSES = 4


def forecasts(config: Config, past: Past, assumed: Assumptions, *, compare: bool) -> list[Forecast]:
    """A forecast for the configured model, then with `compare` one for each popular model.

    A popular model takes every role. To compare, only the newest messages are replayed, and they
    stand for the rest.
    """
    own = rehearsal(config, past.chat)
    main = own.settings.models.main
    configs = [own] + [
        changed(own, models=ModelRoles(main=popular))
        for popular in POPULAR
        if compare and popular.model != main.model
    ]
    facts = Facts("models.main", main)
    if is_timed := facts.with_shorter_lifetimes() or (
        own.settings.context.keep_warm and can_be_warmed(facts)
    ):
        longest = {"main": {"cache_ttl": facts.cache_ttl}}
        configs.append(changed(own, models=longest, context={"keep_warm": False}))
    sample = past.newest(COMPARED_MESSAGES if compare else past.total)
    with ProcessPoolExecutor(min(MOST_PROCESSES, os.cpu_count() or 1)) as pool:
        found = list(pool.map(partial(_in_a_worker, sample, assumed), configs))
    if is_timed:
        found[0].dollars_per_month_with_plain_cache = found.pop().dollars_per_month
    return found


def _in_a_worker(past: Past, assumed: Assumptions, config: Config) -> Forecast:
    logging.disable(logging.WARNING)  # Warnings about an imagined bot would alarm for nothing.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.set_threshold(50_000)  # A replay makes millions of short-lived objects, and few cycles.
    return virtual_time.run(replay(config, past, assumed, Database(None)))
