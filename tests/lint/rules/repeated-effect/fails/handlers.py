from maestro_queues import handler


@handler("pay")
def pay(task):
    return None


@handler("confirm")
def confirm(task):
    return None
