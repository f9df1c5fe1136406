"""Telling a total from other formulas."""

import re

from maestro_queues.intake.names import column_letter

# Files hold English names whatever the spreadsheet's language. 9 and 109 are the numbers of SUM.
_SUM = re.compile(r"(?:of:)?=?\+?(?:ROUND\()?(?:SUM\(|(?P<visible>SUBTOTAL\((?:10)?9|(?:[\w.]+\.)?AGGREGATE\(9)[,;])")
_RANGE = re.compile(r"(?<![!\w$.'])(?:\[\.)?\$?([A-Z]{1,3})\$?\d+(?::\.?|\]?[,;]\[?\.?)\$?\1\$?\d+")


def sums_its_column(formula: str, column: int) -> bool:
    """A running total sums another column, and a line's amount sums its own row. Neither is a row of totals."""
    if (function := _SUM.match(formula)) is None:
        return False
    # The total row of an Excel table: SUBTOTAL(109,[Amount]).
    if function["visible"] and re.fullmatch(r"\w*\[[^.@#\[].*\]\)", formula[function.end() :]):
        return True
    return column_letter(column) in _RANGE.findall(formula[:1000])
