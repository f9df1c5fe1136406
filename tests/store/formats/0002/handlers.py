from maestro_queues import TechnicalError, defer, failure, handler, success


@handler("first", idempotent=True)
def first(task):
    return {"kind": task.item.reference, "carried": f"before {task.item.reference}"}


@handler("backoff", idempotent=True)
def backoff(task):
    pass


@handler("per_item_action", idempotent=True)
def last(task):
    if task.item.reference == "failed":
        return failure("Blocked")
    if task.item.reference == "retried" and task.item.attempt == 1:
        return failure("Timed out", technical=True)
    if task.item.reference == "postponed" and not task.item.postponements:
        return defer("1h")
    return success({"carried": task.vars["carried"], "payload": task.item.specific_data})


@handler("pay", once=True)
def pay(task):
    if task.item.reference == "in doubt":
        raise TechnicalError("The bank did not answer", code="OutcomeUnknown")
    return {"voucher": f"V {task.item.reference}"}


@handler("check_line", idempotent=True)
def check_line(task):
    return {"last_line": task.iterator["loopCounter"]}


@handler("confirm", idempotent=True)
def confirm(task):
    if task.item.reference == "paid" and not task.item.postponements:
        return defer("1h")
    return success({"voucher": task.vars["voucher"], "last_line": task.vars["last_line"]})
