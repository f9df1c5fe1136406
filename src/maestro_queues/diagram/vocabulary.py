"""The variables that the pattern gives a meaning to, whether or not a diagram declares them."""

ITEM = "queueItem"
SOURCE = "sourceItems"
OUTCOME = "itemOutcome"
OUTCOMES = ("success", "failure", "defer")
MARK_INPUTS = (
    *("itemOutput", "itemAnalytics"),
    *("failureType", "failureReason", "failureDetail"),
    *("postponeUntil", "postponeDeadline"),
)
