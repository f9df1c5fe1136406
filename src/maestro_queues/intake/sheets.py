"""What the readers of xlsx, xls and ods have in common: the sheet that each gives, and the limits on a workbook.

A workbook is compressed, so a small one can unpack to more than any server holds. Every limit is checked as it is read.
"""

import zipfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree.ElementTree import Element, XMLPullParser

from maestro_queues.intake.cells import Cell
from maestro_queues.intake.grid import MOST_COLUMNS
from maestro_queues.intake.problems import BadFile

DAYS_TO_1904 = 1462
"""How much later the dates of a workbook from an early Mac are than their serial numbers suggest."""

_MB = 1024 * 1024
_MOST_CELLS = 50_000_000
_LARGEST_ELEMENT = 4 * _MB
_DEEPEST = 100
# A strict workbook differs from the usual kind in this name.
_STRICT, _USUAL = b"purl.oclc.org/ooxml/spreadsheetml/main", b"schemas.openxmlformats.org/spreadsheetml/2006/main"


class SheetRow(NamedTuple):
    number: int
    cells: list[Cell]
    hidden: bool = False
    sums_its_column: bool = False
    """Whether it has a formula that adds up other rows."""


class Merge(NamedTuple):
    """A cell merged down several rows."""

    first_row: int
    last_row: int
    column: int


@dataclass(frozen=True, kw_only=True)
class Sheet:
    name: str
    visible: bool
    read: Callable[[], Iterator[SheetRow | Merge]]


def largest_unpacked(size: int) -> int:
    """Real workbooks unpack to between 5 and 50 times their size."""
    return min(1024 * _MB, max(20 * _MB, 200 * size))


def check_unpacked(unpacked: int, limit: int) -> None:
    if unpacked > limit:
        raise BadFile(
            f"the workbook unpacks to more than {limit // _MB:,} MB, the limit for a file of its size. "
            "Save the sheet as CSV."
        )


def check_span(rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS or rows * columns > _MOST_CELLS:
        raise BadFile(
            f"a sheet spans too many cells: {rows:,} rows by {columns:,} columns, and the limit is {_MOST_CELLS:,}. "
            "Delete the stray cells far from the table."
        )


def xml_elements(
    archive: zipfile.ZipFile, member: str, whole: Collection[str], opening: Collection[str] = ()
) -> Iterator[Element]:
    """The elements with the tags in `whole` as each ends, and those in `opening` as each starts. Nothing is kept."""
    parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
    path: list[Element] = []
    inside = held = 0
    with archive.open(member) as file:
        block = file.read(32 * 1024).replace(_STRICT, _USUAL)
        if b"<!DOCTYPE" in block:
            raise ValueError("it declares a document type")
        while block:
            if (held := held + len(block)) > _LARGEST_ELEMENT or len(path) > _DEEPEST:
                raise BadFile("a row of the workbook unpacks to more than 4 MB. Remove it, or save the sheet as CSV.")
            parser.feed(block)
            for event, element in parser.read_events():  # type: ignore[misc]
                assert isinstance(element, Element)
                if event == "start":
                    path.append(element)
                    if element.tag in whole:
                        inside += 1
                    elif element.tag in opening and not inside:
                        yield element
                    continue
                path.pop()
                if element.tag in whole and not (inside := inside - 1):
                    yield element
                if not inside and path:
                    del path[-1][0]
                    held = 0
            block = file.read(32 * 1024)
        parser.close()
