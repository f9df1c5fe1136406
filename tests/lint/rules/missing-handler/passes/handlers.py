from maestro_queues import handler


@handler("work")
def work(task):
    return None
