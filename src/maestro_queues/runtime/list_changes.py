"""Can a loop's list be matched with the lists that it had earlier? Nothing here touches the database.

An element is known only by its value. Once some step has finished for one, two changes have more than one meaning:
it leaves the list while an unknown one comes, which may be its changed form; or some of its equals leave, and nothing
says which.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from typing import Any

from maestro_queues.engine.round_keys import LoopPass, digest_of

Progress = Mapping[str, Set[tuple[str, str]]]
"""By key, the visits to steps that took effect in that round, or may have. A round with none is left out."""


@dataclass(frozen=True, kw_only=True, slots=True)
class ListHistory:
    last: list[str] = field(default_factory=list)
    """The keys of the latest pass that was let through."""
    earlier: list[str] = field(default_factory=list)
    """Those of other passes. Any two keys in the history are known to be different work."""
    aliases: dict[str, str] = field(default_factory=dict)

    @property
    def known(self) -> list[str]:
        return self.earlier + self.last

    def as_json(self) -> dict[str, Any]:
        return {"last": self.last, "earlier": self.earlier, "aliases": self.aliases}


class ListChange:
    def __init__(self, history: ListHistory, loop: LoopPass) -> None:
        self._history, self._loop = history, loop
        self._present = set(loop.keys)
        self._unknown = self._present.difference(history.known)
        known, last = _by_digest(history.known), _by_digest(history.last)
        self._thinned = [
            (equals, known[digest])
            for digest, equals in _by_digest(loop.keys).items()
            if not self._present.issuperset(last.get(digest) or known.get(digest, ()))
        ]
        """For equal elements of which some have left: the keys that the rest have now, and all that they could have."""

    @property
    def is_plain(self) -> bool:
        """Whether it is clear whatever has finished."""
        return not (self._unknown or self._thinned)

    def is_unclear(self, progress: Progress) -> bool:
        return bool(self._unknown and self._gone(progress)) or any(
            progress.get(key) != progress.get(every[0]) for _, every in self._thinned for key in every
        )

    def as_finished_work(self, progress: Progress) -> list[str]:
        """The keys of the pass, if each element in question is one that has been worked on."""
        keys, last = self._loop.keys, self._history.last
        if self._is_edited_in_place(progress):
            pairs = zip(keys, last, strict=True)
            return [key if key in self._unknown and old not in progress else old for key, old in pairs]
        keys = self._with_equals_chosen(progress, furthest=True)
        chosen = set(keys)
        gone = (key for key in self._gone(progress) if key not in chosen)
        return [next(gone, key) if key in self._unknown else key for key in keys]

    def as_new_work(self, progress: Progress) -> list[str]:
        return self._with_equals_chosen(progress, furthest=False)

    def history_after(self, keys: list[str], progress: Progress, *, keeps_all: bool = False) -> ListHistory:
        """An open element that leaves as an unknown one comes was perhaps corrected, so it is forgotten."""
        present, loop = set(keys), self._loop
        keeps_all = keeps_all or not self._unknown
        earlier = [key for key in self._history.known if key not in present and (keeps_all or key in progress)]
        # Once a key has gone to another value, as when the list is put back, the earlier choice no longer holds.
        aliases = {
            own: key
            for own, key in self._history.aliases.items()
            if key not in present or digest_of(own) == digest_of(key)
        } | dict(zip(loop.own_keys, keys, strict=True))
        return ListHistory(last=keys, earlier=earlier, aliases={own: key for own, key in aliases.items() if own != key})

    def _gone(self, progress: Progress) -> list[str]:
        return [key for key in self._history.known if key in progress and key not in self._present]

    def _is_edited_in_place(self, progress: Progress) -> bool:
        keys, last = self._loop.keys, self._history.last
        return (
            len(keys) == len(last)
            and set(self._gone(progress)) <= set(last)
            and all(
                key in self._unknown or digest_of(key) == digest_of(old) for key, old in zip(keys, last, strict=True)
            )
        )

    def _with_equals_chosen(self, progress: Progress, *, furthest: bool) -> list[str]:
        chosen: dict[str, str] = {}
        for equals, every in self._thinned:
            ranked = sorted(every, key=lambda key: (len(done := progress.get(key, ())), sorted(done)), reverse=furthest)
            chosen.update(zip((key for key in equals if key not in self._unknown), ranked, strict=False))
        return [chosen.get(key, key) for key in self._loop.keys]


def _by_digest(keys: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key in keys:
        groups[digest_of(key)].append(key)
    return groups
