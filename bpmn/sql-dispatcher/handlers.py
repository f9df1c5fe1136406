"""Queue the approved orders. Set ERP_DATABASE to a SQLAlchemy URL to read a real database instead of the sample."""

import os
from pathlib import Path

from sqlalchemy import NullPool, create_engine, text

from maestro_queues import Task, handler

# Control columns are named as in a file. The others become the payload.
APPROVED_ORDERS = text("""
    SELECT branch || '-' || number AS reference,
           CASE WHEN express = 1 THEN 'high' ELSE 'normal' END AS priority,
           ship_by AS deadline,
           customer,
           cents
    FROM orders
    WHERE status = :status
    ORDER BY branch, number
""")


@handler("fetch_source", idempotent=True)
def approved_orders(task: Task):
    url = os.environ.get("ERP_DATABASE")
    with create_engine(url or "sqlite://", poolclass=NullPool).connect() as connection:
        if not url:
            connection.connection.executescript(Path(__file__).with_name("sample.sql").read_text(encoding="utf-8"))
        # The query need not know what is queued already: the queue skips references that it has seen.
        for row in connection.execute(APPROVED_ORDERS, {"status": "approved"}).mappings():
            yield dict(row)
