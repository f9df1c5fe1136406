"""The one step of the performer that needs Python. The script and the review are in the diagram."""

from maestro_queues import BusinessError, Task, handler, success

CLOSED_ACCOUNTS = {"ACC-0000"}


@handler("per_item_action")
def pay_claim(task: Task):
    if task.item.specific_data["account"] in CLOSED_ACCOUNTS:
        # The diagram's failure net catches this, and marks the claim.
        raise BusinessError("The employee's bank account is closed")
    # A real payment goes here. The step is not declared idempotent, so a crash never repeats it.
    return success({"paid": task.vars["total"]})
