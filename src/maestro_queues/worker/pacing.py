"""How many results one commit takes.

Quick handlers are best served by taking them all. Slow ones are not: they would start together, end together and then
all stand idle through one long commit. Taking a few at a time spreads them out, and they stay that way.

A slot's round is one step and one commit. So a commit keeps up if it takes the same share of the running steps as it
has of that round.
"""

import math

_MARGIN = 1.1
"""So that the results which gather during a slow commit are caught up with."""
_WEIGHT_OF_LATEST = 0.1


class Pacing:
    def __init__(self) -> None:
        self._step_seconds = 0.0
        self._commit_seconds = math.inf

    def step_took(self, seconds: float) -> None:
        self._step_seconds += (seconds - self._step_seconds) * _WEIGHT_OF_LATEST

    def commit_took(self, seconds: float) -> None:
        # A coarse clock may give 0.
        seconds = max(seconds, 1e-4)
        if math.isinf(usual := self._commit_seconds):
            self._commit_seconds = seconds
        else:
            # One that waited long for a lock says little about the next.
            self._commit_seconds += (min(seconds, 2 * usual) - usual) * _WEIGHT_OF_LATEST

    def results_per_commit(self, running: int) -> int:
        commits_per_round = 1 + self._step_seconds / self._commit_seconds
        return max(1, math.ceil(running * min(1, _MARGIN / commits_per_round)))
