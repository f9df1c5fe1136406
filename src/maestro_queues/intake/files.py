"""Opening a source file of any kind. The content says what it is: names are often wrong, and a pipe has none."""

import codecs
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

from maestro_queues.errors import NotFound
from maestro_queues.intake.controls import mapped_names
from maestro_queues.intake.delimited import read_delimited
from maestro_queues.intake.grid import Grid
from maestro_queues.intake.header import HeaderFinder
from maestro_queues.intake.json_file import JsonFile
from maestro_queues.intake.problems import BadFile
from maestro_queues.intake.reading import ImportContext
from maestro_queues.intake.rejects import MARKER, restore_rejects
from maestro_queues.intake.table import Table
from maestro_queues.intake.text import assumed_encoding, encoding_of, read_pieces
from maestro_queues.project.field_names import fold
from maestro_queues.project.settings import IntakeSettings
from maestro_queues.sentences import Sentence, public

MAX_FILE_BYTES = 500 * 1024 * 1024
_TOO_LARGE = "it is larger than 500 MB, the limit for one source file. Split it."

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FOREIGN = {b"%PDF-": "a PDF", b"\x1f\x8b": "a gzip archive", b"\x89PNG": "a picture", b"\xff\xd8\xff": "a picture"}
_JSON = re.compile(r'\{\s*["}]|\[\s*[{\[\]"]')
# Report writers also export web pages, whole or packed as a mail, under the name .xls.
_MARKUP = re.compile(
    r"<(\?xml|\?mso|!doctype|!--|(html|head|body|meta|style|div|table|workbook)\b)"
    r"|mime-version:|content-type:|x-document-type:|from: .?saved",
    re.IGNORECASE,
)
_JSON_LINES = (".jsonl", ".ndjson")

SourceFile = Table | JsonFile


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put the file's name in front of whatever refuses it."""
    try:
        yield
    except BadFile as error:
        raise BadFile(Sentence("{file}: {problem}", file=public(name), problem=public(error))) from error
    except FileNotFoundError as error:
        raise NotFound(public(f"There is no file {name}.")) from error
    except OSError as error:
        raise BadFile(public(f"{name} cannot be read: {error.strerror}.")) from error


@contextmanager
def on_disk(source: Path | IO[bytes]) -> Iterator[Path]:
    """A source is read more than once, so a stream or a pipe is first copied to a file."""
    if isinstance(source, Path) and source.is_file():
        yield source
    elif isinstance(source, Path):
        with source.open("rb") as pipe, on_disk(pipe) as path:
            yield path
    else:
        with tempfile.TemporaryDirectory(prefix="maestro-queues-") as folder:
            path = Path(folder, "source")
            with path.open("wb") as copy:
                while block := source.read(1024 * 1024):
                    if copy.tell() + len(block) > MAX_FILE_BYTES:
                        raise BadFile(_TOO_LARGE)
                    copy.write(block)
            yield path


def open_file(path: Path, name: str, context: ImportContext) -> SourceFile:
    """Read the file through once, raising whatever refuses it whole."""
    suffix = Path(name).suffix.lower()
    is_workbook = _is_workbook(path, suffix)
    settings = context.settings if is_workbook else _for_text(path, context.settings)
    expected = [field.name for field in context.fields] + mapped_names(settings.columns)
    expected += [settings.group_by] if settings.group_by else []
    finder = HeaderFinder(expected=frozenset(map(fold, expected)), given=settings.header_row)
    if is_workbook:
        # Its libraries take a tenth of a second to load.
        from maestro_queues.intake.workbook import read_workbook

        return _table(read_workbook(path, settings.sheet, finder, MARKER), finder, context)
    encoding = settings.encoding or encoding_of(path)
    opening = _opening(path, encoding)
    if _JSON.match(opening) or (suffix in (".json", *_JSON_LINES) and not opening.startswith(MARKER)):
        by_line = suffix in _JSON_LINES and not opening.startswith("[")
        file: SourceFile = JsonFile(path, encoding, context, by_line=by_line)
    elif _MARKUP.match(opening):
        raise BadFile("it is HTML or XML. Open it in a spreadsheet, and save it as xlsx or CSV.")
    else:
        file = _table(read_delimited(path, encoding, settings.delimiter, finder), finder, context)
    if settings.encoding is None and not encoding.startswith("utf"):
        file.warnings.append(assumed_encoding(encoding, file.open_texts()))
    return file


def _for_text(path: Path, settings: IntakeSettings) -> IntakeSettings:
    """Without the settings that the file overrules. They describe the source's files, and not our rejects."""
    with path.open("rb") as file:
        start = file.read(100)
    has_mark = start.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    overruled = ["encoding"] if has_mark else []
    if start.replace(b"\0", b"").lstrip(b'\xef\xbb\xbf\xff\xfe"').startswith(MARKER.encode()):
        overruled += ["header_row", "delimiter"]
        overruled += ["encoding"] if encoding_of(path).startswith("utf") else []
    return settings.model_copy(update=dict.fromkeys(overruled))


def _table(grid: Grid, finder: HeaderFinder, context: ImportContext) -> Table:
    restored = restore_rejects(grid)
    if restored is not grid:
        finder = replace(finder, given=next(grid.rows())[0])
    return Table(restored, finder, context)


def _is_workbook(path: Path, suffix: str) -> bool:
    if not 0 < (size := path.stat().st_size) <= MAX_FILE_BYTES:
        raise BadFile(_TOO_LARGE if size else "it is empty.")
    with path.open("rb") as file:
        magic = file.read(8)
    for start, kind in _FOREIGN.items():
        if magic.startswith(start):
            raise BadFile(f"it is {kind}. Give a CSV, xlsx, xls, ods, JSON or JSON Lines file.")
    # Many systems export text under the name .xls, so that one is left to the text readers.
    return magic.startswith(_WORKBOOKS) or suffix in (".xlsx", ".xlsm", ".ods")


def _opening(path: Path, encoding: str) -> str:
    opening = ""
    for line in read_pieces(path, encoding, 4096):
        opening += line.strip().strip(",;|")[:100]
        if len(opening) >= len(MARKER):
            break
    if not opening:
        raise BadFile("it is empty.")
    return opening
