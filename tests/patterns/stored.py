from maestro_queues.operations.views import ItemView
from maestro_queues.queues.lookup import item_from, select_items
from maestro_queues.runtime.workspace import Workspace


def items_of(folder):
    """Every item of a project as JSON, oldest first."""
    with Workspace.open(folder) as workspace, workspace.database.read() as tx:
        found = [ItemView.of(item_from(row), tx.now).model_dump(mode="json") for row in tx.execute(select_items())]
    return sorted(found, key=lambda item: item["id"])
