"""How many results one commit takes, and how long it waits for them.

Quick handlers are best served by taking them all. Slow ones are not: they would start together, end together and then
all stand idle through one long commit. Taking a few at a time spreads them out, and they stay that way.

A slot's round is one step and one commit. So the running steps are divided among as many commits as fit into a round.
"""

import math

_MARGIN = 1.15
"""The writing thread also needs time between its commits."""
_WEIGHT_OF_LATEST = 0.1
_FIRST_COMMITS = 10
"""These also prepare statements and start threads, so the quickest of them says most."""
_LONGEST_WAIT_SECONDS = 0.01


class Pacing:
    def __init__(self) -> None:
        self._step_seconds = 0.0
        self._commit_seconds = math.inf
        self._commits = 0

    def step_took(self, seconds: float) -> None:
        self._step_seconds += (seconds - self._step_seconds) * _WEIGHT_OF_LATEST

    def commit_took(self, seconds: float) -> None:
        # A coarse clock may give 0.
        seconds = max(seconds, 1e-4)
        self._commits += 1
        if (usual := self._commit_seconds) > seconds and self._commits < _FIRST_COMMITS:
            self._commit_seconds = seconds
        else:
            # One that waited long for a lock says little about the next.
            self._commit_seconds += (min(seconds, 2 * usual) - usual) * _WEIGHT_OF_LATEST

    def results_per_commit(self, running: int) -> int:
        if running <= 1:
            return 1
        commits_per_round = (1 + self._step_seconds / self._commit_seconds) / _MARGIN
        return math.ceil(running / max(1, math.floor(commits_per_round)))

    def seconds_for_one_more(self, results: int) -> float:
        """How long a commit that has only these results waits for another.

        The slot of a result that just misses it stands idle for a whole commit more. But a wait idles all their slots.
        """
        return min(self._commit_seconds / (results + 1), _LONGEST_WAIT_SECONDS)
