"""What the buttons under an alert do."""

from tuppence.bot.console import trial
from tuppence.bot.console.dialog import Dialog, Refusal
from tuppence.core.texts import short_hash
from tuppence.models.types import ChatModel, ModelError
from tuppence.services.caps import TOP_UP, CapReached
from tuppence.services.reports.money import money


def top_up(dialog: Dialog, period: str, chat: int, alert: str) -> None:
    caps = dialog.app.caps
    today = caps.day(dialog.app.clock())
    if period not in (today, today[:7]):
        raise Refusal("more-late")
    if not caps.top_up(period, chat, alert):
        raise Refusal("press-done")
    dialog.say("more-daily" if period == today else "more-monthly", dollars=money(TOP_UP))


def retry(dialog: Dialog, name: str, under_way: set[str]) -> None:
    """Calls a model that was failing, and tells the owner how that went."""
    models = {short_hash(model.name): model for model in dialog.app.models.roster.chat_models}
    if name not in models:
        raise Refusal("retry-by itself")
    if name in under_way:
        raise Refusal("press-busy")
    under_way.add(name)
    probe = dialog.app.background.spawn(_probe(dialog, models[name]))
    probe.add_done_callback(lambda _: under_way.remove(name))


async def _probe(dialog: Dialog, model: ChatModel) -> None:
    app = dialog.app
    try:
        await trial.probe(dialog, model)
    except ModelError as error:
        dialog.say("retry-failed", model=model.name, problem=error.said)
    except CapReached as cap:
        dialog.explain(cap)
    else:
        app.models.reconfigure(app.models.roster)  # The fallback steps back.
        app.live.wake_the_waiting()
        dialog.say("retry-done", model=model.name)
