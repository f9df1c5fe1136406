from maestro_queues import handler


@handler("wrok")
def work(task):
    return None
