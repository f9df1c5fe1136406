"""Whether a task is someone's to decide. Names and groups are compared without regard to letter case."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import ColumnElement, FromClause, and_, func, not_, or_


class Membership(NamedTuple):
    group: str
    queue_ids: frozenset[int] | None = None
    """Where it counts. None is every queue."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Decider:
    name: str
    groups: tuple[Membership, ...] = ()
    other_names: tuple[str, ...] = ()
    """Such as a mail address or a former name. They exclude their bearer, and never make a task theirs."""

    def is_assigned(self, assignee: str | None, queue_id: int | None) -> bool:
        """Everyone is, to a task that names nobody."""
        named = names_in([assignee or ""])
        groups = (each.group for each in self.groups if each.queue_ids is None or queue_id in each.queue_ids)
        return not named or any(folded(name) in named for name in (self.name, *groups))

    def is_excluded(self, exclude: Iterable[str]) -> bool:
        named = names_in(exclude)
        return any(folded(name) in named for name in self._every_name())

    def inbox_condition(self, tasks: FromClause) -> ColumnElement[bool]:
        """Assigned and not excluded, for a table whose `assignees` and `excluded` were written by `searchable`."""
        c = tasks.c
        assigned = [c.assignees.is_(None), _names(c.assignees, self.name)]
        for group, queue_ids in self.groups:
            named = _names(c.assignees, group)
            assigned.append(named if queue_ids is None else and_(named, c.queue_id.in_(queue_ids)))
        excluded = (_names(func.coalesce(c.excluded, ""), name) for name in self._every_name())
        return and_(or_(*assigned), not_(or_(*excluded)))

    def _every_name(self) -> list[str]:
        return [self.name, *self.other_names, *(each.group for each in self.groups)]


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def names_in(texts: Iterable[str]) -> set[str]:
    """Each text may list several, and may give one as a mail program does: `Ana <ana@example.com>`."""
    return {folded(part) for text in texts for part in re.split(r"[,;<>\n]", text)} - {""}


def searchable(texts: Iterable[str]) -> str | None:
    names = names_in(texts)
    return f",{','.join(sorted(names))}," if names else None


def _names(column: ColumnElement[str], name: str) -> ColumnElement[bool]:
    return column.contains(f",{folded(name)},", autoescape=True)
