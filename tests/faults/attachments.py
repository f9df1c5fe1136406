"""Some items come with an invoice. Their last step reads it, and attaches a receipt."""

from random import Random

INVOICE, RECEIPT = "invoice.pdf", "receipt.pdf"
ATTACHED, MISREAD = "attached", "misread"
"""Kinds of entry in the ledger."""
MISSING_FILE, CORRUPT_FILE, STRAY_FILE = (
    "attachments missing",
    "attachments corrupt, or not readable by a handler",
    "stored contents that nothing names",
)


def content_of(reference, name):
    random = Random(f"{reference} {name}")
    return random.randbytes(random.randint(1, 20_000))


def check_attachments(invoiced, entries, rows, loose, store):
    """`invoiced` are references. `rows` are the attachments, `loose` the uploads, and `store` a folder."""
    due = {(reference, INVOICE) for reference in invoiced}
    due |= {(entry.reference, RECEIPT) for entry in entries if entry.kind == ATTACHED}
    files = {path.relative_to(store).as_posix(): path for path in store.glob("*/*")}
    kept = [row for row in rows if row.place in files]
    wrong = [row for row in kept if files[row.place].read_bytes() != content_of(row.reference, row.file_name)]
    named = {row.place for row in (*rows, *loose)}
    named |= {f"{row.place.partition('/')[0]}/{row.key}.partial" for row in loose}
    return {
        MISSING_FILE: sorted((due | _names(rows)) - _names(kept)),
        CORRUPT_FILE: sorted(_names(wrong)) + [entry.reference for entry in entries if entry.kind == MISREAD],
        STRAY_FILE: sorted(files.keys() - named),
    }


def _names(rows):
    return {(row.reference, row.file_name) for row in rows}
