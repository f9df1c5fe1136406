"""Finds rules that overlap, and values that no rule matches.

The constants of a column cut its values into stretches that every entry treats alike, so one sample stands for each.
An entry that does more than compare with constants is given the benefit of the doubt, so whatever is found is real.
"""

from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import reduce
from itertools import accumulate
from operator import or_, xor
from typing import Any, NamedTuple

from maestro_queues.diagram.dmn.deciding import has_default
from maestro_queues.diagram.dmn.model import SINGLE_HIT, DataType, Decision, InputColumn, Rule, Table
from maestro_queues.expressions.feel.parser import Term
from maestro_queues.expressions.feel.values import DECIMAL128, Months, as_text

_MOST_STEPS = 50_000
_MOST_OVERLAPS = 10


class Overlap(NamedTuple):
    first: Rule
    second: Rule
    example: str


class _Unknown(Exception):
    """An entry that samples cannot settle."""


def overlaps(decision: Decision) -> list[Overlap]:
    """Those that the hit policy forbids."""
    table = decision.logic
    if not isinstance(table, Table) or table.hit_policy not in ("UNIQUE", "ANY"):
        return []
    found: dict[tuple[int, int], Overlap] = {}
    for rules, example in _walk(decision, table, doubt_matches=False, worth=lambda rules: rules.bit_count() > 1):
        first, *others = (table.rules[index] for index in _indexes(rules))
        for other in others:
            if table.hit_policy == "UNIQUE" or _disagree(first, other):
                found.setdefault((first.number, other.number), Overlap(first, other, example))
        if len(found) >= _MOST_OVERLAPS:
            break
    return [found[key] for key in sorted(found)[:_MOST_OVERLAPS]]


def gap(decision: Decision) -> str | None:
    """Values for which a table that should give one result gives none."""
    table = decision.logic
    if not isinstance(table, Table) or table.hit_policy not in SINGLE_HIT or has_default(table):
        return None
    cases = _walk(decision, table, doubt_matches=True, worth=lambda _: True)
    return next((example for rules, example in cases if not rules), None)


def _disagree(one: Rule, other: Rule) -> bool:
    pairs = zip(one.outputs, other.outputs, strict=True)
    return any(a.term.kind == b.term.kind == "constant" and a.term.value != b.term.value for a, b in pairs)


def _walk(
    decision: Decision, table: Table, *, doubt_matches: bool, worth: Callable[[int], bool]
) -> Iterator[tuple[int, str]]:
    """Each set of rules that match together, as bits, with values for which they do."""
    # Columns that read the same thing cannot differ.
    groups: dict[str, list[int]] = {}
    for index, column in enumerate(table.inputs):
        groups.setdefault(column.expression.text, []).append(index)
    columns = [_samples(decision, table, indexes, doubt_matches) for indexes in groups.values()]
    pending: list[tuple[int, int, tuple[str, ...]]] = [(0, (1 << len(table.rules)) - 1, ())]
    seen, steps = set(), 0
    while pending and steps < _MOST_STEPS:
        depth, rules, said = pending.pop()
        if depth == len(columns) or not rules:
            yield rules, " and ".join(filter(None, said)) or "the inputs have any value"
            continue
        steps += len(columns[depth])
        for matching, words in reversed(columns[depth].items()):
            if (state := (depth + 1, rules & matching)) not in seen and worth(state[1]):
                seen.add(state)
                pending.append((*state, (*said, words)))


def _samples(decision: Decision, table: Table, indexes: list[int], doubt_matches: bool) -> dict[int, str]:
    """For each set of rules that some value of a column passes, words for such a value."""
    column = table.inputs[indexes[0]]
    entries = [[rule.tests[index].term for index in indexes] for rule in table.rules]
    kind = _type_of(decision, column)
    allowed = kind.allowed.term if kind.allowed else Term("anything")
    try:
        scale = _Scale(kind, (allowed, *(entry for row in entries for entry in row)))
        possible = scale.passing(allowed) & scale.possible
    except _Unknown:
        free = (all(entry.kind == "anything" for entry in row) for row in entries)
        return {sum(1 << index for index, is_free in enumerate(free) if is_free or doubt_matches): ""}
    # Only where a rule begins or ceases to match is noted, which keeps a long table's cost linear.
    changes = [0] * (len(scale.words) + 1)
    for index, row in enumerate(entries):
        passing = scale.everything
        for entry in row:
            try:
                passing &= scale.passing(entry)
            except _Unknown:
                passing &= scale.everything if doubt_matches else 0
        for place in _indexes(passing ^ passing << 1):
            changes[place] ^= 1 << index
    samples: dict[int, str] = {}
    for place, rules in enumerate(accumulate(changes[:-1], xor)):
        if possible >> place & 1:
            samples.setdefault(rules, f"{column.label} is {scale.words[place]}")
    return samples if len(samples) > 1 or 0 in samples else dict.fromkeys(samples, "")


def _type_of(decision: Decision, column: InputColumn) -> DataType:
    """The column's own, completed by that of the input or the decision that it reads."""
    term, own, source = column.expression.term, column.type, DataType()
    if term.kind == "name" and term.value in decision.requires:
        required, name = decision.requires[term.value]
        if isinstance(table := required.logic, Table) and not table.gives_list and not table.aggregation:
            source = next((c.type for c in table.outputs if c.name == name or len(table.outputs) == 1), source)
    elif term.kind == "name":
        source = decision.inputs[term.value]
    is_whole = own.is_whole or source.is_whole
    return DataType(kind=own.kind or source.kind, is_whole=is_whole, allowed=own.allowed or source.allowed)


class _Scale:
    """A column's values in order. Place 2n + 1 is its nth constant, and the even places lie between them."""

    def __init__(self, kind: DataType, entries: Iterable[Term]) -> None:
        constants = [each for entry in entries for each in _constants(entry)]
        kinds = {type(each) for each in constants}
        if len(kinds) > 1 or not kinds <= {Decimal, str, bool, date, datetime, time, timedelta, Months}:
            raise _Unknown
        try:
            values = [False, True] if kinds == {bool} else sorted(set(constants))
        except TypeError:
            raise _Unknown from None
        self._places = {value: 2 * index + 1 for index, value in enumerate(values)}
        self.words: list[str] = []
        self.possible = 0
        for low, high in zip([None, *values], [*values, None], strict=True):
            self._add(_between(low, high, kind.is_whole))
            if high is not None:
                self._add(
                    None
                    if kind.is_whole and isinstance(high, Decimal) and high != high.to_integral_value()
                    else _shown(high)
                )
        self.everything = (1 << len(self.words)) - 1

    def _add(self, words: str | None) -> None:
        self.possible |= (words is not None) << len(self.words)
        self.words.append(words or "")

    def passing(self, test: Term) -> int:
        """The places that pass, as bits."""
        kind, value, parts = test
        if kind == "anything":
            return self.everything
        if kind in ("one of", "none of", "matches", "list"):
            some = reduce(or_, map(self.passing, parts), 0)
            return self.everything & ~some if kind == "none of" else some
        if kind == "range":
            above = self._compared(">=" if value[0] else ">", parts[0])
            return above & self._compared("<=" if value[1] else "<", parts[1])
        return self._compared(value, parts[0]) if kind == "is" else self._compared("=", test)

    def _compared(self, operator: str, term: Term) -> int:
        # Texts have an order too, but there are not always others between two of them.
        if term.kind != "constant" or (isinstance(term.value, str) and operator not in ("=", "!=")):
            raise _Unknown
        if term.value is None:
            return self.everything if operator == "!=" else 0
        at = 1 << self._places[term.value]
        below, above = at - 1, self.everything & ~(2 * at - 1)
        return {"=": at, "!=": below | above, "<": below, "<=": below | at, ">": above, ">=": above | at}[operator]


def _constants(test: Term) -> Iterator[Any]:
    if test.kind == "constant" and test.value is not None:
        yield test.value
    elif test.kind in ("one of", "none of", "matches", "list", "range", "is"):
        for part in test.parts:
            yield from _constants(part)


def _between(low: Any, high: Any, is_whole: bool) -> str | None:
    """Words for a value between two neighbouring constants. None if there is none."""
    known = high if low is None else low
    if known is None:
        return "anything"
    if isinstance(known, (str, bool)):
        return "any other text" if high is None and isinstance(known, str) else None
    if low is None or high is None:
        return f"below {_shown(high)}" if low is None else f"above {_shown(low)}"
    if isinstance(low, Decimal):
        inside = low.to_integral_value("ROUND_FLOOR") + 1 if is_whole else DECIMAL128.divide(low + high, 2)
        return _shown(inside) if low < inside < high else None
    if type(low) is date:
        return _shown(low + timedelta(days=1)) if (high - low).days > 1 else None
    if isinstance(low, Months) and high.count - low.count == 1:
        return None
    return f"between {_shown(low)} and {_shown(high)}"


def _shown(value: Any) -> str:
    return f'"{value}"' if isinstance(value, str) else as_text(value)


def _indexes(bits: int) -> Iterator[int]:
    while bits:
        yield (bits & -bits).bit_length() - 1
        bits &= bits - 1
