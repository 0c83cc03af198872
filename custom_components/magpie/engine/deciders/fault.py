"""Takes the place of a decider that could not be set up."""

from dataclasses import dataclass

from ..core.decisions import Decision, Situation, failed
from ..core.outcomes import Cause


@dataclass(frozen=True, slots=True)
class Fault:
    """Fails every slot and says why, while the other traders and the stops carry on."""

    label: str
    cause: Cause
    message: str
    timeframes = ()

    async def decide(self, situation: Situation) -> Decision:
        """Fail."""
        return failed(self.cause, self.message)
