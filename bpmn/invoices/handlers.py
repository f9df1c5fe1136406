"""The work behind the performer's one step: check an invoice, and post it."""

from decimal import Decimal

import ledger

from maestro_queues import Task, defer, failure, handler, success

BLOCKED_SUPPLIERS = {"Northgate Salvage"}
LIMIT_WITHOUT_ORDER = 5_000


# The ledger ignores a key that it has seen, so this step may run again if a worker dies in the middle of it.
@handler("per_item_action", idempotent=True)
def post_invoice(task: Task):
    invoice = task.item.specific_data
    if invoice["supplier"] in BLOCKED_SUPPLIERS:
        return failure("The supplier is blocked")
    if invoice["amount"] > LIMIT_WITHOUT_ORDER and not invoice.get("purchase_order"):
        return failure(f"An invoice of more than {LIMIT_WITHOUT_ORDER:,} needs a purchase order")
    if not invoice["goods_received"]:
        return defer("1d")

    # A time-out is left to propagate: it is a technical failure, and the queue retries it under the same key.
    task.progress("Posting to the ledger")
    voucher = ledger.post(
        key=task.idempotency_key,
        invoice=task.item.reference,
        supplier=invoice["supplier"],
        cents=round(Decimal(str(invoice["amount"])) * 100),
        currency=invoice["currency"],
    )
    return success({"voucher": voucher})
