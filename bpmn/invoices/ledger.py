"""A stand-in for an accounting system, kept in .maestro/ledger.db.

It has the fault that makes retries dangerous: now and then it posts an invoice, and its reply is lost.
Only the idempotency key keeps the retry from posting that invoice again.
"""

import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

FILE = Path(__file__).parent / ".maestro" / "ledger.db"
LOSES_ONE_REPLY_IN = 25

TABLE = """
CREATE TABLE IF NOT EXISTS postings (
    voucher INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    invoice TEXT NOT NULL,
    supplier TEXT NOT NULL,
    cents INTEGER NOT NULL,
    currency TEXT NOT NULL
)
"""


def post(*, key: str, invoice: str, supplier: str, cents: int, currency: str) -> str:
    """Post an invoice and return its voucher. A key seen before gets its first voucher, and posts nothing."""
    FILE.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(FILE, timeout=30, isolation_level=None)) as books:
        books.execute(TABLE)
        is_new = books.execute(
            "INSERT INTO postings (key, invoice, supplier, cents, currency) VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT (key) DO NOTHING",
            (key, invoice, supplier, cents, currency),
        ).rowcount
        (voucher,) = books.execute("SELECT voucher FROM postings WHERE key = ?", (key,)).fetchone()
    if is_new and zlib.crc32(invoice.encode()) % LOSES_ONE_REPLY_IN == 0:
        raise TimeoutError("The ledger did not answer in time")
    return f"V-{voucher:06d}"
