"""Queue the orders of a paged API. ORDERS_API is its address, and ORDERS_TOKEN its bearer token if it needs one."""

import os

import httpx

from maestro_queues import Task, handler


@handler("fetch_source", idempotent=True)
def open_orders(task: Task):
    token = os.environ.get("ORDERS_TOKEN")
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with httpx.Client(base_url=os.environ.get("ORDERS_API", "http://127.0.0.1:8765"), headers=headers) as api:
        cursor = ""
        while cursor is not None:
            # A page that fails faults the dispatch, and nothing is queued until every page has been read.
            page = api.get("/orders", params={"cursor": cursor}).raise_for_status().json()
            for order in page["orders"]:
                yield {
                    "reference": order["id"],
                    "priority": "high" if order["express"] else "normal",
                    "specific_data": {"customer": order["customer"], "cents": order["cents"]},
                }
            cursor = page["next"]
