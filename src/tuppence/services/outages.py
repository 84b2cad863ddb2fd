"""Tells the owner when a model keeps failing, in the provider's own words."""

from tuppence.archive.ledger import CallPurpose, Charge
from tuppence.core.chat import MINUTE, Clock
from tuppence.models.types import Failure, Metered, ModelError
from tuppence.services.alerts import Alerts
from tuppence.services.caps import Caps

PATIENCE = 4 * MINUTE  # A waiting answer is tried every minute, so the owner hears within five.
URGENT = (Failure.NO_MONEY, Failure.BAD_KEY)  # No wait will mend these.


class Outages:
    def __init__(self, alerts: Alerts, caps: Caps, clock: Clock) -> None:
        self._alerts = alerts
        self._caps = caps
        self._clock = clock
        # By account, purpose and chat, since one chat's success says nothing of another's request.
        self._failing_since: dict[tuple[str, CallPurpose, int | None], float] = {}

    def succeeded(self, model: Metered, charge: Charge) -> None:
        self._failing_since.pop((model.account, charge.purpose, charge.chat), None)

    def failed(self, model: Metered, charge: Charge, error: ModelError, began: float) -> None:
        """Notes a call that was made at `began` and failed. Tells the owner when it is time."""
        if error.kind in URGENT:
            self.report(model, error)
        # Probes are meant to fail, and a talker that writes nothing may have chosen silence.
        elif charge.purpose is not CallPurpose.RECOVERY and not _is_silence(charge, error):
            since = self._failing_since.setdefault(
                (model.account, charge.purpose, charge.chat), began
            )
            if self._clock() - since >= PATIENCE:
                self.report(model, error)

    def report(self, model: Metered, error: ModelError) -> None:
        """Tells the owner now, but only once a day for each model and class of failure."""
        once = f"{error.kind} {model.account} {self._caps.day(self._clock())}"
        advice = error.kind if error.kind in (*URGENT, Failure.TRANSIENT) else Failure.REJECTED
        self._alerts.tell(once, f"alert-{advice}", model=model.name, said=error.said)


def _is_silence(charge: Charge, error: ModelError) -> bool:
    is_talk = charge.purpose in (CallPurpose.REPLY, CallPurpose.UNPROMPTED)
    return is_talk and error.kind is Failure.EMPTY
