import pytest

from tests.fakes.provider import say
from tests.media.samples import colour_of


class Aides:
    """The models beside the main one. "eyes" names the colours that it is shown; `instead` overrides any of them."""

    def __init__(self, group):
        self._provider, self.instead = group.provider, {}
        group.provider.respond = self._respond
        group.configure(
            models={"vision": group.model("eyes"), "transcription": group.model("ears", price={"minute": 0.006})}
        )

    def calls(self, model):
        return [request for request in self._provider.requests if request.model == model]

    @property
    def seen(self):
        return sorted(" ".join(map(colour_of, request.images)) for request in self.calls("eyes"))

    def _respond(self, request):
        if request.model in self.instead:
            return self.instead[request.model]
        if request.model == "eyes":
            return say("all " + " then ".join(map(colour_of, request.images)))
        return say("Shall we meet at noon?") if request.model == "ears" else None


@pytest.fixture
def aides(group):
    return Aides(group)
