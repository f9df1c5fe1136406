from maestro_queues.queues.lookup import item_from, select_items
from maestro_queues.runtime.workspace import Workspace


def items_of(folder):
    """Every item of a project as JSON, oldest first."""
    with Workspace.open(folder) as workspace, workspace.database.read() as tx:
        found = [item_from(row).as_json(tx.now) for row in tx.execute(select_items())]
    return sorted(found, key=lambda item: item["id"])
