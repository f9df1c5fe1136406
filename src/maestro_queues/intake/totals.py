"""Finding the rows of a table that are totals or footer lines. Queued, a total would pay everything above it again.

A row is left out only on evidence: a formula, or numbers that are the sums of the rows above. A row that only looks
like a total is rejected, so that a person decides.
"""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from decimal import Decimal

from maestro_queues.intake.cells import Cell
from maestro_queues.intake.grid import Row, filled
from maestro_queues.intake.numbers import number_readings

_WORD = (
    r"(?:sub-?|zwischen|gesamt|end|rechnungs)?(?:totals?|totais|totales|sum|soma|somatório|suma|summe|gesamt|ergebnis)"
    r"|gesamt(?:betrag|wert)|übertrag"
)
_QUALIFIER = r"grand|gran|net|gross|amount|due|invoice|overall|valor|importe|geral|general|a pagar|netto|brutto"
_HINT = re.compile("tota|sum|soma|gesamt|ergebnis|übertrag")
_LABEL = re.compile(rf"[* ]*(?:(?:{_WORD})\b[ :-]*(?P<after>.*?)|(?P<before>.*?)[ -]+(?:{_WORD}))[ :*]*")
_GENERIC = re.compile(rf"(?:(?:{_QUALIFIER}) ?)*")
_FOOTER = re.compile(
    r"\W*(?:(?:report |relatório |bericht )?(?:printed|generated|exported|prepared|impress?o|gerado|generado|emitido"
    r"|exportado|gedruckt|erstellt|exportiert)(?::| (?:on|at|by|em|el|por|am|von|\d))"
    r"|(?:page|p[aá]gina|pág\.?|seite) \d+(?: ?(?:of|de|von|/) ?\d+)?$"
    r"|\d[\d.,]* (?:rows?|row\(s\)|records?|linhas|filas|registros|zeilen|datensätze)\b"
    r"|end of (?:report|list|file)|fi[mn] del? (?:informe|reporte)|fim do relatório|ende de[rs] (?:liste|berichts))"
)
# A file holds rounded amounts, and their total was rounded only once.
_TOLERANCE = Decimal("0.02")

_IS_TOTAL, _IS_FOOTER = "a total", "a footer"
_CURE = "Delete it. If it is an item, add it with --totals read (totals in maestro.toml)."
_LIKE_TOTAL = f"the row looks like a total, not an item. {_CURE}"
_LIKE_FOOTER = f"the row looks like a footer, not an item. {_CURE}"

_Sums = dict[tuple[int, str], Decimal]
"""By column and decimal mark."""


class Totals:
    """`observe` every row, then `finish`."""

    def __init__(
        self, rows: Callable[[], Iterator[Row]], width: int, references: Sequence[int], formulas: Collection[int]
    ) -> None:
        self.left_out: dict[int, str] = {}
        self.rejected: dict[int, str] = {}
        self._width, self._references, self._formulas = width, references, formulas
        self._above: list[Cell] = []
        """The last item."""
        self._usual: list[int] = []
        """The columns that every item so far has filled."""
        self._previous = self._last_item = self._last_total = self._total_if_last = 0
        self._closing: list[tuple[int, bool]] = []
        """The lone lines since the last item, and whether each is prose."""
        self._set_apart = False
        # Most tables have no row worth checking, so the sums are made by a second pass that moves only when asked.
        self._behind = rows()
        self._pending: Row = (0, [])
        self._sums: _Sums = defaultdict(Decimal)
        self._count = 0
        self._starts: deque[tuple[int, _Sums]] = deque(maxlen=64)
        """The count and the sums at each recent total, where the next may start."""

    def observe(self, number: int, cells: list[Cell]) -> None:
        follows_gap, self._previous = number > self._previous + 1, number
        if len(cells) < self._width:
            cells = cells + [""] * (self._width - len(cells))
        lacks = "" in cells and any(cells[index] == "" for index in self._usual)
        hinted = _HINT.search("\t".join([cell for cell in cells if type(cell) is str]).lower())
        if number in self._formulas:
            verdict: str | None = _IS_TOTAL
        else:
            verdict = self._as_total(number, cells, lacks) if lacks or hinted else None
        if verdict is not None:
            (self.left_out if verdict == _IS_TOTAL else self.rejected)[number] = verdict
            self._last_total = number
        elif not (lacks and self._is_footer(number, cells, follows_gap)):
            if lacks or not self._above:
                usual = self._usual if self._above else range(self._width)
                self._usual = [index for index in usual if cells[index] != ""]
            self._above, self._last_item, self._last_total = cells, number, 0
            self._closing.clear()

    def finish(self) -> None:
        if self._total_if_last and self._total_if_last == self._last_item and not self._last_total:
            self.rejected[self._total_if_last] = _LIKE_TOTAL
        for number, is_prose in self._closing:
            if is_prose and self._last_total in self.left_out:
                self.left_out[number] = _IS_FOOTER
            elif self._last_total or (is_prose and self._set_apart):
                self.rejected[number] = _LIKE_FOOTER

    def _is_footer(self, number: int, cells: list[Cell], follows_gap: bool) -> bool:
        """Or may turn out to be one, if no item follows."""
        first = next((cell for cell in cells if cell != ""), "")
        if not isinstance(first, str):
            return False
        if filled(cells) <= max(1, len(self._usual) - 1) and _FOOTER.match(first[:200].lower()):
            self.left_out[number] = _IS_FOOTER
            return True
        if len(self._closing) == 20 or not (filled(cells) == 1 or first.endswith(":")) or _values(first):
            return False
        self._set_apart = follows_gap or (self._set_apart and bool(self._closing))
        self._closing.append((number, " " in first or first.endswith(":")))
        return True

    def _as_total(self, number: int, cells: list[Cell], lacks: bool) -> str | None:
        above = self._above + [""] * (len(cells) - len(self._above))
        fresh = {index: cell for index, cell in enumerate(cells) if cell != "" and cell != above[index]}
        labels = {index: label for index, cell in fresh.items() if (label := _label(cell)) is not None}
        has_reference = all(cells[index] != "" and index not in labels for index in self._references)
        # Under the reference of the row above, a labelled row may be the total of an invoice's lines.
        if self._references and has_reference and (not labels or any(index in fresh for index in self._references)):
            return None
        numbers = {index: values for index, cell in enumerate(cells) if (values := _values(cell))}
        words = fresh.keys() - labels.keys() - numbers.keys()
        if not numbers or not (lacks or (labels and not words)):
            return None
        # "Grand total", or "Acme total" below Acme's rows. "Total Energies" is neither.
        names = {cell.lower() for cell in above if isinstance(cell, str)}
        is_plain = any(_GENERIC.fullmatch(label) or label in names for label in labels.values())
        summed = {index: rows for index, values in numbers.items() if (rows := self._summed(number, index, values))}
        rows = max(summed.values(), default=0)
        own = [index for index in fresh if index in numbers and index not in summed]
        own = [index for index in own if not {0, rows} & set(numbers[index].values())]
        if words:
            # Such as "All vendors", or a total with a remark beside it.
            return _LIKE_TOTAL if rows > 1 and not own else None
        if not labels:
            return None if own or not rows else _IS_TOTAL if rows > 1 or self.left_out else _LIKE_TOTAL
        if (rows and not own and (is_plain or lacks)) or (rows > 1 and is_plain and lacks):
            return _IS_TOTAL
        is_reference = any(index in labels for index in self._references)
        if lacks or (rows > 1 and not own) or (is_plain and (is_reference or (not self._above and "" in cells))):
            return _LIKE_TOTAL
        # Further up the table, "Total" in an ordinary column is more likely a supplier's name.
        self._total_if_last = number if is_plain else 0
        return None

    def _summed(self, number: int, column: int, values: dict[str, Decimal]) -> int:
        """How many of the rows above add up to the value: all of them, or those since a total. 0 if none do."""
        self._sum_to(number)
        for count, start in ((0, {}), *self._starts):
            for mark, value in values.items():
                total = self._sums[column, mark] - start.get((column, mark), 0)
                if value and abs(total - value) < min(_TOLERANCE, abs(value) / 100):
                    return self._count - count
        return 0

    def _sum_to(self, end: int) -> None:
        while self._pending[0] < end:
            number, cells = self._pending
            if number in self.left_out or number in self.rejected:
                self._starts.append((self._count, dict(self._sums)))
            elif cells:
                self._count += 1
                for column, cell in enumerate(cells):
                    for mark, value in _values(cell).items():
                        self._sums[column, mark] += value
            self._pending = next(self._behind)


def _label(cell: Cell) -> str | None:
    """For text that starts or ends with a word for a total, the rest of it."""
    found = _LABEL.fullmatch(cell.lower()) if isinstance(cell, str) and len(cell) <= 100 else None
    return found and (found["after"] or found["before"] or "")


def _values(cell: Cell) -> dict[str, Decimal]:
    if isinstance(cell, float):
        return dict.fromkeys(".,", Decimal(f"{cell:.15g}")) if abs(cell) < 1e15 else {}
    return number_readings(cell) if isinstance(cell, str) and cell else {}
