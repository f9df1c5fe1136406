"""Files to read, and a way to read them without a database."""

from zoneinfo import ZoneInfo

import openpyxl

from maestro_queues.intake.files import open_file
from maestro_queues.intake.reading import ImportContext
from maestro_queues.project.settings import IntakeSettings

SAO_PAULO = ZoneInfo("America/Sao_Paulo")
INVOICE = {
    "type": "object",
    "required": ["amount"],
    "properties": {
        "customer": {"type": "string"},
        "amount": {"type": "number"},
        "quantity": {"type": "integer"},
        "paid": {"type": "boolean"},
        "issued": {"type": "string", "format": "date"},
        "seen": {"type": "string", "format": "date-time"},
    },
}


def write(folder, content, name="source.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def write_xlsx(folder, rows, name="source.xlsx", change=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    if change:
        change(book)
    book.save(folder / name)
    return folder / name


def opened(path, schema=None, sensitive=(), **settings):
    context = ImportContext(settings=IntakeSettings(**settings), zone=SAO_PAULO, schema=schema, sensitive=sensitive)
    return open_file(path, path.name, context)


def read(path, schema=None, **settings):
    """By row number, each row's item or the reason for rejecting it."""
    return {entry.row: entry.item for entry in opened(path, schema, **settings).entries()}


def items(path, schema=None, **settings):
    return list(read(path, schema, **settings).values())


def column(folder, name, cells, **settings):
    """What one column of the invoice schema makes of these cells."""
    path = write(folder, "\n".join([f"reference\t{name}", *(f"R\t{cell}" for cell in cells)]))
    return [item if isinstance(item, str) else item.specific_data[name] for item in items(path, INVOICE, **settings)]
