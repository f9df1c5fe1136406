from maestro_queues import defer, failure, handler, success


@handler("first")
def first(task):
    return {"kind": task.item.reference, "carried": f"before {task.item.reference}"}


@handler("backoff")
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
