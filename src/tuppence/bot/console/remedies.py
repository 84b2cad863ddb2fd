"""What the buttons under an alert do."""

from dataclasses import dataclass, field

from tuppence.bot.console.live import LiveSettings
from tuppence.bot.console.screens import Refusal
from tuppence.bot.console.trial import Trials
from tuppence.bot.console.visit import Visit
from tuppence.core.background import Background
from tuppence.core.chat import Clock
from tuppence.models.types import ChatModel, ModelError
from tuppence.services.alerts import short_name
from tuppence.services.caps import TOP_UP, CapReached, Caps
from tuppence.services.models import Models
from tuppence.services.reports.money import money


@dataclass(frozen=True)
class Remedies:
    caps: Caps
    models: Models
    live: LiveSettings
    trials: Trials
    background: Background
    clock: Clock
    _probing: set[str] = field(default_factory=set)

    def top_up(self, visit: Visit, period: str, chat: int, alert: str) -> None:
        today = self.caps.day(self.clock())
        if period not in (today, today[:7]):
            raise Refusal("more-late")
        if not self.caps.top_up(period, chat, alert):
            raise Refusal("press-done")
        key = "more-daily" if period == today else "more-monthly"
        visit.say(visit.words(key, dollars=money(TOP_UP)))

    def retry(self, visit: Visit, name: str) -> None:
        """Calls a model that was failing, and tells the owner how that went."""
        models = self.models.roster.chat_models
        if not (model := next((one for one in models if short_name(one.name) == name), None)):
            raise Refusal("retry-by itself")
        if name in self._probing:
            raise Refusal("press-busy")
        self._probing.add(name)
        probe = self.background.spawn(self._probe(visit, model))
        probe.add_done_callback(lambda _: self._probing.remove(name))

    async def _probe(self, visit: Visit, model: ChatModel) -> None:
        try:
            await self.trials.probe(model, visit.owner)
        except ModelError as error:
            visit.say(visit.words("retry-failed", model=model.name, problem=error.said))
        except CapReached:
            visit.say(visit.words("set-capped"))
        else:
            self.models.reconfigure(self.models.roster)  # The fallback steps back.
            self.live.wake_the_waiting()
            visit.say(visit.words("retry-done", model=model.name))
