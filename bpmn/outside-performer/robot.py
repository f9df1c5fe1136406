"""A performer with no diagram. It needs only MAESTRO_QUEUES_URL and MAESTRO_QUEUES_TOKEN."""

from maestro_queues import BusinessError
from maestro_queues.client import Client


def book_shipment(item):
    """Stands in for a carrier's API. A real one would be given `item.key`, so that a retry books nothing twice."""
    if item.specific_data["weight_kg"] > 30:
        raise BusinessError("The carrier takes at most 30 kg")
    if item.specific_data["country"] == "NZ" and item.attempt == 1:
        raise TimeoutError("The carrier did not answer")
    return f"TRK-{item.reference}"


with Client() as client:
    # Without `drain`, the loop waits for new items for ever.
    for item in client.items("orders", drain=True):
        with item:
            if item.specific_data["in_stock"]:
                item.succeed({"tracking": book_shipment(item)})
                print(item.reference, "shipped")
            else:
                item.postpone("4h")
