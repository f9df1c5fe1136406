"""What a row's neighbours make of it: rows that are one item, and rows that claim to be the same item but differ.

Such rows may be far apart, so a source that has any is spooled whole before its first entry is given out.
"""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from maestro_queues.errors import Invalid
from maestro_queues.intake.controls import list_names, list_rows
from maestro_queues.intake.problems import quoted
from maestro_queues.intake.reading import LINES, Entry, ImportContext
from maestro_queues.intake.spool import Spool
from maestro_queues.jsondata import MAX_BYTES
from maestro_queues.project.field_names import fold
from maestro_queues.queues.fingerprints import differences, fingerprint
from maestro_queues.queues.item import NewItem, Priority
from maestro_queues.sentences import Sentence, public

_BUCKETS = 64


class Candidate(NamedTuple):
    """A row, with as much as can be told of where it belongs, even if it is rejected."""

    entry: Entry
    reference: str | None = None
    group: str | None = None
    strays: tuple[str, ...] = ()
    """Other texts in an unreadable row, any of which may name its group."""
    may_continue: bool = True
    """Whether, naming no group, it may be meant as a line of the group above it."""


def combine(
    candidates: Iterable[Candidate], references: Iterable[str | None], context: ImportContext
) -> Iterator[Entry]:
    """The entries, in the order of their first rows.

    `references` are those of the candidates. They are quicker to read, and in most sources no two are the same.
    """
    if context.settings.group_by:
        candidates = _Grouping(context, context.settings.group_by).of(candidates)
    if context.settings.changed_duplicates == "skip":
        return (candidate.entry._replace(may_differ=True) for candidate in candidates)
    if context.unique and (context.settings.group_by or _may_repeat(references)):
        return _without_conflicts(candidates)
    return (candidate.entry for candidate in candidates)


def _may_repeat(references: Iterable[str | None]) -> bool:
    """By their hashes, which take eight bytes a row. A set of them all would take eight times as much."""
    buckets = [array("q") for _ in range(_BUCKETS)]
    for hashed in map(hash, filter(None, references)):
        buckets[hashed % _BUCKETS].append(hashed)
    return any(len(set(bucket)) < len(bucket) for bucket in buckets)


def _key(entry: Entry, name: str | None) -> str | None:
    """Each file stands alone."""
    return f"{entry.file}\0{name}" if name else None


def _without_conflicts(candidates: Iterable[Candidate]) -> Iterator[Entry]:
    keyed = ((_key(each.entry, each.reference), each.entry) for each in candidates)
    spool = Spool((key, (key, entry)) for key, entry in keyed)
    conflicts: dict[str | None, str] = {}
    for shared in spool.shared_keys():
        if reason := _conflict(entry for _, entry in spool.under(shared)):
            conflicts[shared] = reason
    for key, entry in spool:
        yield entry._replace(item=conflicts[key]) if key in conflicts and not isinstance(entry.item, str) else entry


def _conflict(entries: Iterable[Entry]) -> str | None:
    rows, unread, first, reference = [], [], None, None
    fields: dict[str, None] = {}
    for entry in entries:
        rows.append(entry.row)
        if isinstance(entry.item, str):
            unread.append(entry.row)
        elif first is None:
            first, reference = fingerprint(entry.item), entry.item.reference
        else:
            fields |= dict.fromkeys(differences(first, fingerprint(entry.item)))
    if not fields and not unread:
        return None
    return Sentence(
        "{rows} share the reference '{reference}', but {how}. Mend or remove one. If they are lines of one item, "
        "name their shared column with --group-by (group_by in maestro.toml).",
        rows=public(list_rows(rows)),
        reference=reference,
        how=public(f"differ in {list_names(list(fields))}" if fields else f"{list_rows(unread)} cannot be read"),
    )


class _Grouping:
    def __init__(self, context: ImportContext, column: str) -> None:
        self._column, self._shared = column, context.shared_fields
        self._of_lines = {field.name for field in context.line_fields}
        self._spoiled: dict[str | None, int] = {}
        """By key, a row that may belong to the group, though it does not say so."""

    def of(self, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
        spool = Spool(self._keyed(candidates))
        refused: dict[str, str] = {}
        for (key, candidate), is_first in spool.with_firsts():
            entry = candidate.entry
            if key is not None and is_first:
                try:
                    yield self._merged(key, (member for _, member in spool.under(key)))
                except Invalid as error:
                    refused[key] = str(error)
            if key in refused and not isinstance(entry.item, str):
                yield candidate._replace(entry=entry._replace(item=refused[key]))
            elif key is None or key in refused:
                yield candidate

    def _keyed(self, candidates: Iterable[Candidate]) -> Iterator[tuple[str | None, tuple[str | None, Candidate]]]:
        above, file = None, None
        for candidate in candidates:
            entry = candidate.entry
            key = None if is_grouped(entry.item) else _key(entry, candidate.group)
            suspects = [_key(entry, text) for text in candidate.strays]
            if key is None and not is_grouped(entry.item):
                # Many reports write an invoice's number only on its first line.
                if candidate.may_continue and entry.file == file:
                    suspects.append(above)
                if not isinstance(entry.item, str):
                    reason = f"{self._column}: it is empty, and the rows are grouped by it."
                    candidate = candidate._replace(entry=entry._replace(item=reason))
            self._spoiled |= dict.fromkeys(filter(None, suspects), entry.row)
            above, file = (key, entry.file) if key else (above, file)
            yield key, (key, candidate._replace(strays=()))

    def _merged(self, key: str, members: Iterator[Candidate]) -> Candidate:
        # No line takes less than three bytes of the payload.
        group = list(islice(members, MAX_BYTES // 3))
        entries = [member.entry for member in group]
        items = [entry.item for entry in entries if not isinstance(entry.item, str)]
        bad = [entry.row for entry in entries if isinstance(entry.item, str)]
        if bad := bad or ([self._spoiled[key]] if key in self._spoiled else []):
            raise Invalid(f"its group is kept out whole, because of {list_rows(bad)}.")
        if next(members, None) is not None:
            raise Invalid(f"its group has more than {len(group):,} rows, which no payload can hold.")
        rows = [entry.row for entry in entries]
        controls = {
            name: _agreed(name, (getattr(item, name) for item in items), rows)
            for name in ("reference", "priority", "deadline", "postpone_until")
        }
        item = replace(items[0], **{name: value for name, value in controls.items() if value is not None})
        item = replace(item, reference=item.reference or group[0].group, specific_data=self._payload(items, rows))
        return Candidate(entries[0]._replace(item=item, more=tuple(rows[1:])), item.reference)

    def _payload(self, items: list[NewItem], rows: list[int]) -> dict[str, Any]:
        lines = [item.specific_data for item in items]
        names = dict.fromkeys(name for line in lines for name in line if name not in self._of_lines)
        shared = {}
        for name in names:
            if fold(name) == fold(self._column):
                shared[name] = lines[0].get(name)
            elif name in self._shared:
                shared[name] = _agreed(name, (line.get(name) for line in lines), rows)
        return shared | {LINES: [{name: value for name, value in line.items() if name not in shared} for line in lines]}


def is_grouped(item: NewItem | str) -> bool:
    """A dispatcher's items pass through here twice, and a program may give its lines ready made."""
    return not isinstance(item, str) and isinstance(item.specific_data.get(LINES), list)


def _agreed(name: str, values: Iterable[Any], rows: list[int]) -> Any:
    """The one value that a group's rows give, where some may leave it blank."""
    given = [value for value in values if value is not None and value != "" and value is not Priority.NORMAL]
    if any(value != given[0] for value in given):
        raise Invalid(f"{list_rows(rows)} are one group, but differ in {quoted(name)}, of which an item has one.")
    return given[0] if given else None
