"""How many results one commit takes.

Quick handlers are best served by taking them all. Slow ones are not: they would start together, end together and then
all stand idle through one long commit. Taking a few at a time spreads them out, and they stay that way.
"""

import math

_SHARE_FOR_COMMITS = 1 / 3
"""Of a handler's time, what may go on the fixed cost of commits."""
_WEIGHT_OF_LATEST = 0.1


class Pacing:
    def __init__(self) -> None:
        self._step_seconds = 0.0
        self._commit_seconds = math.inf

    def step_took(self, seconds: float) -> None:
        self._step_seconds += (seconds - self._step_seconds) * _WEIGHT_OF_LATEST

    def commit_took(self, seconds: float) -> None:
        """The quickest of the recent commits stands for the fixed cost."""
        self._commit_seconds = min(seconds, self._commit_seconds * 1.01)

    def results_per_commit(self, running: int) -> int:
        commits = self._step_seconds * _SHARE_FOR_COMMITS / self._commit_seconds
        return max(1, math.ceil(running / max(1, commits)))
