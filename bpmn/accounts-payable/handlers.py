"""The steps that talk to the ERP. Locks, limits, retries and approvals are in maestro.toml and the diagrams."""

from base64 import b64encode

import httpx

from maestro_queues import BusinessError, Task, TechnicalError, handler, resource, success


@resource("erp")
def erp(slot):
    with httpx.Client(base_url=slot.bindings["erp_url"], trust_env=False) as session:
        reply = session.post("/login", json={"password": slot.bindings["erp_password"]})
        if reply.status_code == httpx.codes.UNAUTHORIZED:
            # A business error is not tried again, which would lock the account.
            raise BusinessError("The ERP refused the password")
        reply.raise_for_status()
        yield session
        session.post("/logout")


def call(task: Task, action: str, **fields):
    invoice = task.item.specific_data
    about = {"supplier": invoice["supplier"], "invoice": invoice["invoice"]}
    return task.resources["erp"].post(f"/{action}", json=about | fields).raise_for_status().json()


@handler("match", idempotent=True)
def match(task: Task):
    invoice = task.item.specific_data
    found = call(task, "look-up", order=invoice.get("order"))
    if found["blocked"]:
        raise BusinessError("The supplier is blocked")
    total = round(sum(line["amount"] for line in invoice["lines"]), 2)
    return {"total": total, "matchesOrder": total == found["ordered"]}


@handler("book", once=True)
def book(task: Task):
    documents = {name: b64encode(file.read_bytes()).decode() for name, file in task.attachments.items()}
    return call(task, "book", total=task.vars["total"], documents=documents)


@handler("pay", once=True)
def pay(task: Task):
    try:
        return call(task, "pay", voucher=task.vars["voucher"])
    except httpx.TransportError as error:
        # The money may have moved. The item waits, in doubt, for a person to look.
        raise TechnicalError("The ERP did not answer", code="OutcomeUnknown") from error


@handler("advise", idempotent=True)
def advise(task: Task):
    call(task, "advise", payment=task.vars["payment"])
    return success(
        {"payment": task.vars["payment"], "checked_by": task.vars["checkedBy"], "released_by": task.vars["releasedBy"]}
    )
