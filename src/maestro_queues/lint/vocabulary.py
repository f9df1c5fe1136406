"""The variables that the pattern gives a meaning to, whether or not a diagram declares them."""

from maestro_queues.diagram.graph import Diagram

ITEM = "queueItem"
OUTCOME = "itemOutcome"
SOURCE = "sourceItems"
MARK_INPUTS = (
    *("itemOutput", "itemAnalytics"),
    *("failureType", "failureReason", "failureDetail"),
    *("postponeUntil", "postponeDeadline"),
)


def ids_of(diagram: Diagram, name: str) -> set[str]:
    """Everything that `vars.` may be followed by to read the variable of this name."""
    return {name, *(variable.id for variable in diagram.variables.values() if variable.name == name)}


def item_ids(diagram: Diagram) -> set[str]:
    """The variables that hold the item: those that the trigger fills, and the start event's copies of them."""
    inputs = (each for each in diagram.variables.values() if each.direction == "input" and each.scope is None)
    filled = ids_of(diagram, ITEM) | {each.id for each in inputs if each.name.casefold() == ITEM.casefold()}
    sources = {f"=vars.{each}" for each in filled}
    return filled | {row.var for start in diagram.starts() for row in start.outputs if row.var and row.value in sources}
